/* Mismatches are found without `check = on`. A plugin with collectives of its own need not do that,
 * so these run on request. */
#include "failure.h"

#include <string.h>

#define UNCHECKED_CASE(id)                                                        \
    CASE(id, .promise = 9, .min_ranks = 2, .ends_world = true, .host_only = true, \
         .on_request = true)

static const call_shape sum = {
    .collective = FERRY_ALLREDUCE, .type = FERRY_INT32, .op = FERRY_SUM, .count = 12};

/* In two levels, the error may know only a step of the other rank's call. */
static void expect_found(trial *t, call_shape usual, call_shape odd, const char *one_side,
                         const char *other_side)
{
    ferry_choice choice = {0};
    (void)ferry_explain(t->comm, sum.collective, sum.count, sum.type, sum.op, &choice);
    const bool flat = strcmp(choice.algorithm, "two_levels") != 0;
    expect_mismatch(t, usual, odd, flat ? one_side : "disagree", flat ? other_side : "rank ");
}

UNCHECKED_CASE(in_collective)
{
    expect_found(t, sum, (call_shape){.collective = FERRY_BARRIER}, "allreduce", "barrier");
}

UNCHECKED_CASE(in_form)
{
    call_shape odd = sum;
    odd.nonblocking = true;
    expect_found(t, sum, odd, "allreduce", "non-blocking");
}

UNCHECKED_CASE(in_count)
{
    call_shape odd = sum;
    odd.count = 54321;
    expect_found(t, sum, odd, " 12 ", " 54321 ");
}

UNCHECKED_CASE(in_type)
{
    call_shape odd = sum;
    odd.type = FERRY_FLOAT32;
    expect_found(t, sum, odd, "int32", "float32");
}

UNCHECKED_CASE(in_operation)
{
    call_shape odd = sum;
    odd.op = FERRY_MAX;
    expect_found(t, sum, odd, "sum", "max");
}

UNCHECKED_CASE(in_user_operation)
{
    call_shape usual = sum, odd = usual;
    usual.op = reference_user_op();
    odd.op = reference_renamed_op();
    expect_found(t, usual, odd, "\"scramble\"", "\"" REFERENCE_OTHER_NAME "\"");
}

/* ---- Calls in which a rank may run ahead ---------------------------------------------------- */

/* A rank that only sent may get FERRY_OK, but then not from its next call that needs the others. */
static void expect_found_by_now(trial *t, ferry_status status, bool only_sent)
{
    if (status == FERRY_OK && only_sent)
        status = ferry_barrier(t->comm);
    EXPECT_STATUS(status, FERRY_ERR_MISMATCH);
    expect_failed_world(t, t->comm, FERRY_ERR_MISMATCH, ANY_RANK);
}

UNCHECKED_CASE(in_a_share)
{
    const size_t n = (size_t)t->size;
    size_t *counts = trial_allocate(t, n, sizeof *counts);
    int32_t *all = trial_allocate(t, n, sizeof *all), mine[2] = {0};
    for (size_t rank = 0; rank < n; rank++)
        counts[rank] = 1;
    let_one_be_last(t, 1);
    const ferry_status status =
        ferry_gatherv(t->comm, mine, t->rank == 1 ? 2 : 1, all, counts, NULL, FERRY_INT32, 0);
    expect_found_by_now(t, status, t->rank != 0);
    EXPECT_ERROR_SAYS("counts of gatherv #");
    EXPECT_ERROR_SAYS("rank 1 sends 2 elements to rank 0, which expects 1");
}

UNCHECKED_CASE(in_the_list_of_counts)
{
    expect_mismatch_in_counts(t);
}

/* Ranks that got rank 0's data, as they asked to, have a right result. */
UNCHECKED_CASE(in_root)
{
    const bool is_odd = t->rank == t->size - 1;
    int32_t value = t->rank;
    let_one_be_last(t, t->size - 1);
    const ferry_status status = ferry_bcast(t->comm, &value, 1, FERRY_INT32, is_odd ? 1 : 0);
    expect_found_by_now(t, status, is_odd ? t->rank == 1 : value == 0);
}

/* The pieces of the shorter message are the first of the longer one. */
UNCHECKED_CASE(in_the_length_of_a_long_bcast)
{
    enum { SHORTER = 4 << 20 };
    const bool is_odd = t->rank == t->size - 1;
    uint8_t *data = trial_allocate(t, 2, SHORTER);
    let_one_be_last(t, t->size - 1);
    expect_found_by_now(
        t, ferry_bcast(t->comm, data, is_odd ? SHORTER : 2 * SHORTER, FERRY_BYTE, 0), !is_odd);
}

/* By the time that the root asks, the other ranks may have forgotten the call. */
UNCHECKED_CASE(long_before)
{
    int32_t value = 1, result = 0;
    let_one_be_last(t, t->size - 1);
    ferry_status status = ferry_reduce(t->comm, &value, &result, 1, FERRY_INT32,
                                       t->rank == t->size - 1 ? FERRY_MAX : FERRY_SUM, 0);
    for (int i = 0; i < 100 && status == FERRY_OK && t->rank != 0; i++)
        status = ferry_reduce(t->comm, &value, &result, 1, FERRY_INT32, FERRY_SUM, 0);
    expect_found_by_now(t, status, t->rank != 0);
}

/* No rank waits in the bcasts. They may run in levels, and the alltoall in the transport. */
UNCHECKED_CASE(in_a_call_that_all_ran_ahead_of)
{
    int32_t *all = trial_allocate(t, (size_t)t->size, sizeof *all), value = 0;
    ferry_status status = ferry_barrier(t->comm);
    if (status == FERRY_OK)
        status = ferry_bcast(t->comm, &value, 1, FERRY_INT32, t->rank);
    if (status == FERRY_OK)
        status = ferry_alltoall(t->comm, all, all, 1, FERRY_INT32);
    expect_found_by_now(t, status, false);
}

/* Every rank takes itself for the root, so none waits for anything. */
static void scatter_from_everywhere(trial *t, ferry_comm *comm)
{
    int32_t *all = trial_allocate(t, (size_t)t->size, sizeof *all), mine = 0;
    ferry_status status = ferry_barrier(comm); /* the others' mismatch may overtake its end */
    if (status == FERRY_OK)
        status = ferry_scatter(comm, all, &mine, 1, FERRY_INT32, t->rank);
    if (status == FERRY_OK)
        t->final_status = FERRY_ERR_MISMATCH;
    else
        EXPECT_STATUS(status, FERRY_ERR_MISMATCH);
}

CASE(in_the_last_call, .promise = 9, .min_ranks = 2, .ends_world = true, .checks_finalize = true,
     .host_only = true, .on_request = true)
{
    scatter_from_everywhere(t, t->comm);
}

CASE(in_the_last_call_of_a_freed_communicator, .promise = 9, .min_ranks = 2, .ends_world = true,
     .checks_finalize = true, .host_only = true, .on_request = true)
{
    ferry_comm *copy;
    EXPECT_OK(ferry_comm_dup(t->comm, &copy));
    scatter_from_everywhere(t, copy);
    EXPECT_OK(ferry_comm_free(copy));
}
