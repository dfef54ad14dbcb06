/* Receives from any rank. On several hosts, two transports compete for each. */
#include "suite.h"

enum { EACH = 150, AHEAD = 12, LONG_WORDS = 20000 };

/* Every eighth message is long. */
static size_t words_in(int index)
{
    return index % 8 == 7 ? LONG_WORDS : 2;
}

static void send_all(trial *t)
{
    int32_t *words = trial_allocate(t, LONG_WORDS, sizeof *words);
    for (int index = 0; index < EACH; index++) {
        words[0] = t->rank;
        words[words_in(index) - 1] = index;
        EXPECT_OK(ferry_send(t->comm, words, words_in(index), FERRY_INT32, 0, index % 3));
    }
}

/* Receives are checked in the order of their posting, in which each sender's messages must come. */
static void expect_next(trial *t, const int32_t *words, ferry_message got, int *next)
{
    EXPECT(got.source > 0 && got.source < t->size);
    const int index = next[got.source]++;
    EXPECT_EQUAL(got.tag, index % 3);
    EXPECT_EQUAL(got.bytes, words_in(index) * sizeof *words);
    EXPECT_EQUAL(words[0], got.source);
    EXPECT_EQUAL(words[words_in(index) - 1], index);
}

CASE(receives_posted_ahead_match_once_and_in_order, .promise = 1, .min_ranks = 2, .host_only = true)
{
    if (t->rank != 0) {
        EXPECT_OK(ferry_recv(t->comm, NULL, 0, FERRY_BYTE, 0, 0, NULL));
        send_all(t);
        return;
    }
    const int total = EACH * (t->size - 1);
    int32_t(*words)[LONG_WORDS] = trial_allocate(t, AHEAD, sizeof *words);
    int *next = trial_allocate(t, (size_t)t->size, sizeof *next);
    ferry_request *requests[AHEAD];
    for (int i = 0; i < total + AHEAD; i++) {
        ferry_message got;
        for (int rank = 1; i == AHEAD && rank < t->size; rank++)
            EXPECT_OK(ferry_send(t->comm, NULL, 0, FERRY_BYTE, rank, 0));
        if (i >= AHEAD) {
            EXPECT_OK(ferry_wait(&requests[i % AHEAD], &got));
            expect_next(t, words[i % AHEAD], got, next);
        }
        if (i < total)
            EXPECT_OK(ferry_irecv(t->comm, words[i % AHEAD], LONG_WORDS, FERRY_INT32,
                                  FERRY_ANY_SOURCE, FERRY_ANY_TAG, &requests[i % AHEAD]));
    }
}

CASE(a_cancelled_receive_loses_no_message, .promise = 1, .min_ranks = 2, .host_only = true)
{
    if (t->rank != 0) {
        send_all(t);
        return;
    }
    int32_t *words = trial_allocate(t, LONG_WORDS, sizeof *words);
    int *next = trial_allocate(t, (size_t)t->size, sizeof *next);
    for (int left = EACH * (t->size - 1); left > 0;) {
        ferry_request *request;
        ferry_message got;
        EXPECT_OK(ferry_irecv(t->comm, words, LONG_WORDS, FERRY_INT32, FERRY_ANY_SOURCE,
                              FERRY_ANY_TAG, &request));
        EXPECT_OK(ferry_comm_status(t->comm, NULL));
        if (ferry_cancel(&request) == FERRY_OK) {
            EXPECT_OK(ferry_probe(t->comm, FERRY_ANY_SOURCE, FERRY_ANY_TAG, NULL));
            continue;
        }
        EXPECT_OK(ferry_wait(&request, &got));
        expect_next(t, words, got, next);
        left--;
    }
}

CASE(a_receive_gets_what_a_probe_saw, .promise = 1, .min_ranks = 2, .host_only = true)
{
    if (t->rank != 0) {
        send_all(t);
        return;
    }
    int32_t *words = trial_allocate(t, LONG_WORDS, sizeof *words);
    int *next = trial_allocate(t, (size_t)t->size, sizeof *next);
    for (int i = 0; i < EACH * (t->size - 1); i++) {
        ferry_message seen, got;
        EXPECT_OK(ferry_probe(t->comm, FERRY_ANY_SOURCE, FERRY_ANY_TAG, &seen));
        EXPECT_OK(ferry_comm_status(t->comm, NULL)); /* more may come meanwhile */
        EXPECT_OK(ferry_recv(t->comm, words, LONG_WORDS, FERRY_INT32, FERRY_ANY_SOURCE,
                             FERRY_ANY_TAG, &got));
        EXPECT_EQUAL(got.source, seen.source);
        expect_next(t, words, got, next);
    }
}

CASE(it_comes_before_a_later_receive_from_that_rank, .promise = 1, .min_ranks = 2,
     .host_only = true)
{
    for (int sender = 1; sender < t->size; sender++) {
        int32_t values[2] = {0};
        ferry_request *requests[2] = {NULL};
        if (t->rank == 0) {
            EXPECT_OK(ferry_irecv(t->comm, &values[0], 1, FERRY_INT32, FERRY_ANY_SOURCE, 0,
                                  &requests[0]));
            EXPECT_OK(ferry_irecv(t->comm, &values[1], 1, FERRY_INT32, sender, 0, &requests[1]));
        }
        EXPECT_OK(ferry_barrier(t->comm));
        for (int32_t value = 1; t->rank == sender && value <= 2; value++)
            EXPECT_OK(ferry_send(t->comm, &value, 1, FERRY_INT32, 0, 0));
        EXPECT_OK(ferry_waitall(2, requests, NULL));
        EXPECT(t->rank != 0 || (values[0] == 1 && values[1] == 2));
    }
}
