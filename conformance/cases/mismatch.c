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

MISMATCH_CASE(in_uneven_counts)
{
    expect_mismatch_in_counts(t);
}
