/* What the cases that fail a world share. */
#include "failure.h"

#include "driver.h"

#include <string.h>

void expect_failed_world(trial *t, ferry_comm *world, ferry_status failure, int rank_concerned)
{
    int concerned = -2;
    int32_t value = 0;
    ferry_request *request;
    ferry_comm *copy;
    EXPECT_STATUS(ferry_comm_status(world, &concerned), failure);
    if (rank_concerned != ANY_RANK)
        EXPECT_EQUAL(concerned, rank_concerned);
    EXPECT_STATUS(ferry_send(world, &value, 1, FERRY_INT32, 0, 0), failure);
    EXPECT_STATUS(ferry_irecv(world, &value, 1, FERRY_INT32, 0, 0, &request), failure);
    EXPECT(request == NULL);
    EXPECT_STATUS(ferry_iprobe(world, 0, 0, NULL), failure);
    EXPECT_STATUS(ferry_comm_dup(world, &copy), failure);
    EXPECT_OK(ferry_abort(world, "a second cause"));
    EXPECT_STATUS(ferry_barrier(world), failure);
}

void let_one_be_last(trial *t, int last)
{
    if (t->rank != last) /* unchecked: the failure that follows may overtake its end */
        ferry_send(t->host, NULL, 0, FERRY_BYTE, last, FERRY_TAG_MAX);
    for (int i = 1; i < t->size && t->rank == last; i++)
        EXPECT_OK(ferry_recv(t->host, NULL, 0, FERRY_BYTE, FERRY_ANY_SOURCE, FERRY_TAG_MAX, NULL));
}

void expect_mismatch(trial *t, call_shape usual, call_shape odd, const char *one_side,
                     const char *other_side)
{
    call *c = call_prepare(t, t->comm, t->rank == t->size - 1 ? &odd : &usual);
    ferry_request *request = NULL;
    let_one_be_last(t, t->size - 1);
    ferry_status status = call_start(c, &request);
    if (status == FERRY_OK)
        status = ferry_wait(&request, NULL);
    /* On a device, a non-blocking call may end before it has been compared. */
    if (t->rank == t->size - 1 && odd.nonblocking && t->suite->memory != &suite_host_memory)
        while (status == FERRY_OK)
            status = ferry_comm_status(t->comm, NULL);
    EXPECT_STATUS(status, FERRY_ERR_MISMATCH);
    EXPECT_ERROR_SAYS(one_side);
    EXPECT_ERROR_SAYS(other_side);
    expect_failed_world(t, t->comm, FERRY_ERR_MISMATCH, ANY_RANK);

    /* It may hold anything, but its guards must be whole. A failed device need not show them. */
    buffer *output = c->out.memory;
    if (output && t->suite->memory == &suite_host_memory) {
        memcpy(output->model, buffer_download(t, output), output->bytes);
        EXPECT_BUFFER(output);
    }
}

void expect_mismatch_in_counts(trial *t)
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
