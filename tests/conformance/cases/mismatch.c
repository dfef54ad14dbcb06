/* Under `check = on`, ranks that disagree about a collective all learn of it, with both sides. */
#include "call.h"
#include "failure.h"

#include <string.h>

#define MISMATCH_CASE(id)                                                         \
    CASE(id, .promise = 9, .min_ranks = 2, .ends_world = true, .host_only = true, \
         .settings = "check = on")

static call_shape usual_shape(ferry_collective collective)
{
    return (call_shape){
        .collective = collective, .type = FERRY_INT32, .op = FERRY_SUM, .count = 12};
}

/* The last rank makes the odd call. */
static void disagree(trial *t, call_shape usual, call_shape odd, const char *one_side,
                     const char *other_side)
{
    call *c = call_prepare(t, t->comm, t->rank == t->size - 1 ? &odd : &usual);
    ferry_request *request = NULL;
    let_one_be_last(t, t->size - 1);
    ferry_status status = call_start(c, &request);
    if (status == FERRY_OK)
        status = ferry_wait(&request, NULL);
    EXPECT_STATUS(status, FERRY_ERR_MISMATCH);
    EXPECT_ERROR_SAYS(one_side);
    EXPECT_ERROR_SAYS(other_side);
    expect_failed_world(t, t->comm, FERRY_ERR_MISMATCH, ANY_RANK);

    buffer *output = c->out.memory; /* may hold anything, but its guards must be whole */
    if (output) {
        memcpy(output->model, buffer_download(t, output), output->bytes);
        EXPECT_BUFFER(output);
    }
}

MISMATCH_CASE(in_collective)
{
    disagree(t, usual_shape(FERRY_ALLREDUCE), usual_shape(FERRY_BARRIER), "allreduce", "barrier");
}

MISMATCH_CASE(in_form)
{
    call_shape usual = usual_shape(FERRY_ALLGATHER), odd = usual;
    odd.nonblocking = true;
    disagree(t, usual, odd, "allgather", "non-blocking");
}

MISMATCH_CASE(in_count)
{
    call_shape usual = usual_shape(FERRY_ALLREDUCE), odd = usual;
    odd.count = 54321;
    disagree(t, usual, odd, " 12 ", " 54321 ");
}

MISMATCH_CASE(in_type)
{
    call_shape usual = usual_shape(FERRY_ALLTOALL), odd = usual;
    odd.type = FERRY_FLOAT32;
    disagree(t, usual, odd, "int32", "float32");
}

MISMATCH_CASE(in_operation)
{
    call_shape usual = usual_shape(FERRY_ALLREDUCE), odd = usual;
    odd.op = FERRY_MAX;
    disagree(t, usual, odd, "sum", "max");
}

MISMATCH_CASE(in_root)
{
    call_shape usual = usual_shape(FERRY_BCAST), odd = usual;
    odd.root = 1;
    disagree(t, usual, odd, "root 0", "root 1");
}
