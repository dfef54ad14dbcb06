/* Under `check = on`, ranks that disagree about a collective all learn of it, with both sides. */
#include "failure.h"

#define MISMATCH_CASE(id) \
    CASE(id, .promise = 9, .min_ranks = 2, .ends_world = true, .settings = "check = on")

static call_shape usual_shape(ferry_collective collective)
{
    return (call_shape){
        .collective = collective, .type = FERRY_INT32, .op = FERRY_SUM, .count = 12};
}

MISMATCH_CASE(in_collective)
{
    expect_mismatch(t, usual_shape(FERRY_ALLREDUCE), usual_shape(FERRY_BARRIER), "allreduce",
                    "barrier");
}

MISMATCH_CASE(in_form)
{
    call_shape usual = usual_shape(FERRY_ALLGATHER), odd = usual;
    odd.nonblocking = true;
    expect_mismatch(t, usual, odd, "allgather", "non-blocking");
}

MISMATCH_CASE(in_count)
{
    call_shape usual = usual_shape(FERRY_ALLREDUCE), odd = usual;
    odd.count = 54321;
    expect_mismatch(t, usual, odd, " 12 ", " 54321 ");
}

MISMATCH_CASE(in_type)
{
    call_shape usual = usual_shape(FERRY_ALLTOALL), odd = usual;
    odd.type = FERRY_FLOAT32;
    expect_mismatch(t, usual, odd, "int32", "float32");
}

MISMATCH_CASE(in_operation)
{
    call_shape usual = usual_shape(FERRY_ALLREDUCE), odd = usual;
    odd.op = FERRY_MAX;
    expect_mismatch(t, usual, odd, "sum", "max");
}

MISMATCH_CASE(in_user_operation)
{
    call_shape usual = usual_shape(FERRY_ALLREDUCE), odd = usual;
    usual.op = reference_user_op();
    odd.op = reference_renamed_op();
    expect_mismatch(t, usual, odd, "\"scramble\"", "\"" REFERENCE_OTHER_NAME "\"");
}

MISMATCH_CASE(in_root)
{
    call_shape usual = usual_shape(FERRY_BCAST), odd = usual;
    odd.root = 1;
    expect_mismatch(t, usual, odd, "root 0", "root 1");
}

/* Each rank's own arguments are consistent, and the last expects more than rank 0 gives. */
MISMATCH_CASE(in_uneven_counts)
{
    const size_t n = (size_t)t->size;
    size_t *counts = trial_allocate(t, n, sizeof *counts);
    int32_t *all = trial_allocate(t, n + 1, sizeof *all), mine = 0;
    for (size_t rank = 0; rank < n; rank++)
        counts[rank] = 1;
    counts[0] += t->rank == t->size - 1;
    let_one_be_last(t, t->size - 1);
    EXPECT_STATUS(ferry_allgatherv(t->comm, &mine, 1, all, counts, NULL, FERRY_INT32),
                  FERRY_ERR_MISMATCH);
    expect_failed_world(t, t->comm, FERRY_ERR_MISMATCH, ANY_RANK);
}
