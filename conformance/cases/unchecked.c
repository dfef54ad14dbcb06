/* For a backend whose own collectives find mismatches without `check = on`. No promise asks that of
 * it, so these run on request. */
#include "failure.h"

#define UNCHECKED_CASE(id)                                                        \
    CASE(id, .promise = 9, .min_ranks = 2, .ends_world = true, .host_only = true, \
         .on_request = true)

static const call_shape sum = {
    .collective = FERRY_ALLREDUCE, .type = FERRY_INT32, .op = FERRY_SUM, .count = 12};

UNCHECKED_CASE(in_collective)
{
    expect_mismatch(t, sum, (call_shape){.collective = FERRY_BARRIER}, "allreduce", "barrier");
}

UNCHECKED_CASE(in_form)
{
    call_shape odd = sum;
    odd.nonblocking = true;
    expect_mismatch(t, sum, odd, "allreduce", "non-blocking");
}

UNCHECKED_CASE(in_count)
{
    call_shape odd = sum;
    odd.count = 54321;
    expect_mismatch(t, sum, odd, " 12 ", " 54321 ");
}

UNCHECKED_CASE(in_type)
{
    call_shape odd = sum;
    odd.type = FERRY_FLOAT32;
    expect_mismatch(t, sum, odd, "int32", "float32");
}

UNCHECKED_CASE(in_operation)
{
    call_shape odd = sum;
    odd.op = FERRY_MAX;
    expect_mismatch(t, sum, odd, "sum", "max");
}

UNCHECKED_CASE(in_user_operation)
{
    call_shape usual = sum, odd = usual;
    usual.op = reference_user_op();
    odd.op = reference_renamed_op();
    expect_mismatch(t, usual, odd, "\"scramble\"", "\"" REFERENCE_OTHER_NAME "\"");
}

UNCHECKED_CASE(in_a_share)
{
    const size_t n = (size_t)t->size;
    size_t *counts = trial_allocate(t, n, sizeof *counts);
    int32_t *all = trial_allocate(t, n, sizeof *all), mine[2] = {0};
    for (size_t rank = 0; rank < n; rank++)
        counts[rank] = 1;
    let_one_be_last(t, 1);
    EXPECT_STATUS(
        ferry_gatherv(t->comm, mine, t->rank == 1 ? 2 : 1, all, counts, NULL, FERRY_INT32, 0),
        FERRY_ERR_MISMATCH);
    EXPECT_ERROR_SAYS("counts of gatherv #");
    EXPECT_ERROR_SAYS("rank 1 sends 2 elements to rank 0, which expects 1");
}

UNCHECKED_CASE(in_root)
{
    const call_shape usual = {.collective = FERRY_BCAST, .type = FERRY_INT32, .count = 12};
    call_shape odd = usual;
    odd.root = 1;
    expect_mismatch(t, usual, odd, "root 0", "root 1");
}
