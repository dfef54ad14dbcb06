/* Waiting for, testing and cancelling requests. */
#include "suite.h"

#include <sched.h>

static ferry_request *receive_from_previous(trial *t, int32_t *value, int tag)
{
    ferry_request *request;
    EXPECT_OK(ferry_irecv(t->comm, value, 1, FERRY_INT32, previous_rank(t), tag, &request));
    return request;
}

static void send_to_next(trial *t, int32_t value, int tag)
{
    EXPECT_OK(ferry_send(t->comm, &value, 1, FERRY_INT32, next_rank(t), tag));
}

static void expect_no_message(trial *t, ferry_message got)
{
    EXPECT_OK(got.status);
    EXPECT_EQUAL(got.source, -1);
    EXPECT_EQUAL(got.tag, -1);
    EXPECT_EQUAL(got.bytes, 0);
}

CASE(null_requests_have_ended, .promise = 0)
{
    ferry_request *requests[2] = {NULL, NULL};
    ferry_message got[4];
    size_t index = 0;
    fill_pattern(got, sizeof got, 1);
    EXPECT_OK(ferry_wait(&requests[0], &got[0]));
    EXPECT_OK(ferry_test(&requests[0], &got[1]));
    EXPECT_OK(ferry_waitall(2, requests, &got[2]));
    for (size_t i = 0; i < COUNT_OF(got); i++)
        expect_no_message(t, got[i]);
    EXPECT_OK(ferry_waitany(2, requests, &index, NULL));
    EXPECT(index == SIZE_MAX);
    EXPECT_OK(ferry_waitall(0, NULL, NULL));
}

CASE(reaping_ends_what_it_may_and_fills_no_more, .promise = 0, .host_only = true)
{
    enum { NEVER, TRUNCATED = 3, REQUESTS = 6, UNTOUCHED = 99 };
    int32_t values[REQUESTS][2], indices[4] = {[3] = UNTOUCHED};
    ferry_request *requests[REQUESTS] = {NULL};
    ferry_message got[4] = {[0].tag = UNTOUCHED, [3].tag = UNTOUCHED};
    for (int i = 0; i < REQUESTS; i += i == NEVER ? 2 : 1)
        EXPECT_OK(ferry_irecv(t->comm, values[i], i == TRUNCATED ? 1 : 2, FERRY_INT32, t->rank, i,
                              &requests[i]));
    size_t count = REQUESTS;
    EXPECT_STATUS(ferry_reap(REQUESTS, requests, &count, indices, got), FERRY_AGAIN);
    EXPECT(count == 0 && got[0].tag == UNTOUCHED);

    for (int i = 2; i < REQUESTS; i++) {
        EXPECT_OK(ferry_send(t->comm, (int32_t[]){i, i}, 2, FERRY_INT32, t->rank, i));
        while (!ferry_peek(requests[i]))
            sched_yield();
    }
    /* A loop that kept the count of 0 would go on for ever. */
    EXPECT_STATUS(ferry_reap(REQUESTS, requests, &count, indices, got), FERRY_ERR_ARGUMENT);
    EXPECT_ERROR_SAYS("the count is 0");
    count = 3;
    EXPECT_STATUS(ferry_reap(REQUESTS, requests, &count, indices, got), FERRY_ERR_TRUNCATED);
    EXPECT_ERROR_SAYS("has 8 bytes");
    EXPECT(count == 3 && indices[3] == UNTOUCHED && got[3].tag == UNTOUCHED && requests[5]);
    for (int i = 0; i < 3; i++) {
        EXPECT(indices[i] == i + 2 && got[i].tag == i + 2 && !requests[i + 2]);
        EXPECT_EQUAL(got[i].status, i + 2 == TRUNCATED ? FERRY_ERR_TRUNCATED : FERRY_OK);
    }
    EXPECT_OK(ferry_reap(REQUESTS, requests, &count, NULL, NULL));
    EXPECT(count == 1 && values[5][1] == 5);
    EXPECT_OK(ferry_cancel(&requests[NEVER]));
    EXPECT_OK(ferry_reap(REQUESTS, requests, &count, indices, got));
    EXPECT_EQUAL(count, 0);
    EXPECT_STATUS(ferry_reap(REQUESTS, requests, NULL, indices, got), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_reap(REQUESTS, NULL, &count, indices, got), FERRY_ERR_ARGUMENT);
}

CASE(waitsome_waits_for_one_and_starves_none, .promise = 5, .host_only = true)
{
    int32_t value = 0, indices[2];
    ferry_message got[2];
    ferry_request *requests[2] = {NULL, receive_from_previous(t, &value, 1)};
    size_t count = 2;
    EXPECT_OK(ferry_barrier(t->comm));
    send_to_next(t, 7, 1);
    EXPECT_OK(ferry_waitsome(2, requests, &count, indices, got));
    EXPECT(count == 1 && indices[0] == 1 && got[0].tag == 1 && value == 7);

    for (int place = 0; place < 2; place++) {
        requests[place] = receive_from_previous(t, &value, 2);
        EXPECT_OK(ferry_barrier(t->comm));
        send_to_next(t, 8 + place, 2);
        for (; requests[place]; sched_yield()) { /* the other has always ended before the call */
            ferry_request **const other = &requests[!place];
            EXPECT_OK(ferry_isend(t->comm, NULL, 0, FERRY_BYTE, FERRY_NO_RANK, 0, other));
            EXPECT_OK(ferry_waitsome(2, requests, &(size_t){2}, indices, got));
        }
        EXPECT(indices[place] == place && got[place].tag == 2 && value == 8 + place);
    }
    EXPECT_OK(ferry_waitsome(2, requests, &count, indices, got));
    EXPECT_EQUAL(count, 0);
}

CASE(testing_alone_makes_progress, .promise = 5, .host_only = true)
{
    const size_t count = t->max_bytes / sizeof(int32_t);
    int32_t *sent = trial_allocate(t, count, sizeof *sent);
    int32_t *received = trial_allocate(t, count, sizeof *received), sum = 1;
    ferry_request *requests[3];
    ferry_message got[3];
    sent[count - 1] = 1 + t->rank;
    EXPECT_OK(
        ferry_irecv(t->comm, received, count, FERRY_INT32, previous_rank(t), 0, &requests[0]));
    EXPECT_STATUS(ferry_test(&requests[0], NULL), FERRY_AGAIN);
    EXPECT(requests[0] != NULL);
    EXPECT_OK(ferry_barrier(t->comm));
    EXPECT_OK(ferry_isend(t->comm, sent, count, FERRY_INT32, next_rank(t), 0, &requests[1]));
    EXPECT_OK(ferry_iallreduce(t->comm, &sum, &sum, 1, FERRY_INT32, FERRY_SUM, &requests[2]));
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        ferry_status status;
        while ((status = ferry_test(&requests[i], &got[i])) == FERRY_AGAIN)
            sched_yield();
        EXPECT_OK(status);
        EXPECT(requests[i] == NULL);
    }
    EXPECT_EQUAL(got[0].bytes, count * sizeof *sent);
    expect_no_message(t, got[1]);
    expect_no_message(t, got[2]);
    EXPECT_EQUAL(received[count - 1], 1 + previous_rank(t));
    EXPECT_EQUAL(sum, t->size);
}

CASE(waitany_ends_the_one_that_is_ready, .promise = 0, .host_only = true)
{
    static const int order[] = {3, 0, 4, 1};
    int32_t values[5] = {0};
    ferry_request *requests[5] = {NULL};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        requests[order[i]] = receive_from_previous(t, &values[order[i]], order[i]);
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        size_t index;
        ferry_message got;
        EXPECT_OK(ferry_barrier(t->comm));
        send_to_next(t, 100 + order[i], order[i]);
        EXPECT_OK(ferry_waitany(COUNT_OF(requests), requests, &index, &got));
        EXPECT_EQUAL(index, order[i]);
        EXPECT_EQUAL(got.tag, order[i]);
        EXPECT_EQUAL(values[index], 100 + order[i]);
        EXPECT(requests[index] == NULL);
    }
}

CASE(waitall_ends_all_and_returns_the_first_error, .promise = 3, .host_only = true)
{
    const int32_t two[2] = {1, 2};
    int32_t values[3] = {0};
    ferry_request *requests[3];
    ferry_message got[3];
    for (int tag = 0; tag < 3; tag++)
        requests[tag] = receive_from_previous(t, &values[tag], tag);
    send_to_next(t, 7, 0);
    send_to_next(t, 9, 2);
    EXPECT_OK(ferry_send(t->comm, two, 2, FERRY_INT32, next_rank(t), 1));
    EXPECT_STATUS(ferry_waitall(3, requests, got), FERRY_ERR_TRUNCATED);
    for (int tag = 0; tag < 3; tag++) {
        EXPECT(requests[tag] == NULL);
        EXPECT_EQUAL(got[tag].tag, tag);
        EXPECT_EQUAL(got[tag].status, tag == 1 ? FERRY_ERR_TRUNCATED : FERRY_OK);
    }
    EXPECT_EQUAL(values[0], 7);
    EXPECT_EQUAL(values[2], 9);
    EXPECT_OK(ferry_comm_status(t->comm, NULL));
}

CASE(a_cancelled_receive_takes_nothing, .promise = 0, .host_only = true)
{
    int32_t values[3] = {0};
    ferry_request *requests[3];
    EXPECT_OK(ferry_irecv(t->comm, &values[0], 1, FERRY_INT32, FERRY_ANY_SOURCE, FERRY_ANY_TAG,
                          &requests[0]));
    requests[1] = receive_from_previous(t, &values[1], 4);
    requests[2] = receive_from_previous(t, &values[2], 4);
    EXPECT_OK(ferry_cancel(&requests[1]));
    EXPECT_OK(ferry_cancel(&requests[0]));
    EXPECT(!requests[0] && !requests[1]);
    EXPECT_OK(ferry_barrier(t->comm));
    send_to_next(t, 5, 4);
    EXPECT_OK(ferry_wait(&requests[2], NULL));
    EXPECT(values[0] == 0 && values[1] == 0 && values[2] == 5);
}

CASE(a_withdrawn_receive_ends_with_no_message, .promise = 0, .host_only = true)
{
    int32_t values[2] = {0};
    ferry_message got;
    ferry_request *withdrawn = receive_from_previous(t, &values[0], 4);
    ferry_request *kept = receive_from_previous(t, &values[1], 4);
    ferry_request *barrier;
    EXPECT_OK(ferry_withdraw(withdrawn));
    EXPECT_OK(ferry_ibarrier(t->comm, &barrier));
    EXPECT_STATUS(ferry_withdraw(barrier), FERRY_ERR_ARGUMENT);
    EXPECT_OK(ferry_wait(&barrier, NULL));
    send_to_next(t, 5, 4);
    EXPECT_OK(ferry_wait(&kept, NULL));
    EXPECT_OK(ferry_wait(&withdrawn, &got));
    EXPECT(got.source == -1 && got.tag == FERRY_WITHDRAWN && got.bytes == 0);
    EXPECT(values[0] == 0 && values[1] == 5);
}

CASE(a_matched_receive_cannot_be_cancelled, .promise = 0, .host_only = true)
{
    int32_t sent = 6, received = 0;
    ferry_request *receive = receive_from_previous(t, &received, 0), *send;
    EXPECT_OK(ferry_issend(t->comm, &sent, 1, FERRY_INT32, next_rank(t), 0, &send));
    EXPECT_STATUS(ferry_cancel(&send), FERRY_ERR_ARGUMENT);
    EXPECT_OK(ferry_wait(&send, NULL));
    EXPECT_OK(ferry_barrier(t->comm));
    EXPECT_STATUS(ferry_cancel(&receive), FERRY_AGAIN);
    EXPECT_OK(ferry_wait(&receive, NULL));
    EXPECT_EQUAL(received, 6);
}

/* Whichever wins, the message arrives exactly once. */
CASE(cancelling_races_with_the_message, .promise = 0, .host_only = true)
{
    for (int32_t round = 1; round <= 30; round++) {
        int32_t first = 0, second = 0;
        ferry_request *receive = receive_from_previous(t, &first, 0), *send;
        EXPECT_OK(ferry_isend(t->comm, &round, 1, FERRY_INT32, next_rank(t), 0, &send));
        const ferry_status status = ferry_cancel(&receive);
        EXPECT(status == FERRY_OK || status == FERRY_AGAIN);
        if (status == FERRY_OK)
            receive = receive_from_previous(t, &second, 0);
        EXPECT_OK(ferry_wait(&receive, NULL));
        EXPECT_OK(ferry_wait(&send, NULL));
        EXPECT_EQUAL(first, status == FERRY_OK ? 0 : round);
        EXPECT_EQUAL(first + second, round);
    }
}
