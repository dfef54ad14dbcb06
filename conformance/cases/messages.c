/* Messages: their contents, their order, and what matches what. Most cases send round a ring, so on
 * one rank they test sends to self. */
#include "call.h"

#include <string.h>

static buffer *outgoing(trial *t, size_t bytes, uint64_t id)
{
    return buffer_create(t, bytes, id % 16, mix(id, (uint64_t)t->rank));
}

/* Room for `capacity` bytes, which should come to hold what outgoing() made on `source`. */
static buffer *incoming(trial *t, size_t capacity, size_t bytes, uint64_t id, int source)
{
    buffer *b = buffer_create(t, capacity, id / 16 % 16, ~id);
    fill_pattern(b->model, bytes, mix(id, (uint64_t)source));
    return b;
}

static void expect_message(trial *t, ferry_message got, int source, int tag, size_t bytes)
{
    EXPECT_EQUAL(got.source, source);
    EXPECT_EQUAL(got.tag, tag);
    EXPECT_EQUAL(got.bytes, bytes);
}

typedef enum { RECEIVE_FIRST, SEND_FIRST, SYNCHRONOUS, TIMING_COUNT } timing;

static void pass_round(trial *t, size_t bytes, size_t capacity, timing order)
{
    trial_note(t, "a message of %zu bytes into %zu, timing %d", bytes, capacity, order);
    const uint64_t id = trial_random(t);
    const int tag = (int)(id % FERRY_TAG_MAX), from = previous_rank(t);
    const ferry_status wanted = bytes > capacity ? FERRY_ERR_TRUNCATED : FERRY_OK;
    buffer *sent = outgoing(t, bytes, id);
    buffer *received = incoming(t, capacity, wanted ? 0 : bytes, id, from);
    ferry_request *send = NULL, *receive = NULL;
    ferry_message got;
    if (order == RECEIVE_FIRST) {
        EXPECT_OK(ferry_irecv(t->comm, received->data, capacity, FERRY_BYTE, from, tag, &receive));
        EXPECT_OK(ferry_barrier(t->host));
        EXPECT_OK(ferry_send(t->comm, sent->data, bytes, FERRY_BYTE, next_rank(t), tag));
        EXPECT_STATUS(ferry_wait(&receive, &got), wanted);
    } else {
        EXPECT_OK((order == SYNCHRONOUS ? ferry_issend : ferry_isend)(
            t->comm, sent->data, bytes, FERRY_BYTE, next_rank(t), tag, &send));
        EXPECT_OK(ferry_probe(t->comm, from, tag, &got));
        expect_message(t, got, from, tag, bytes);
        EXPECT_STATUS(ferry_recv(t->comm, received->data, capacity, FERRY_BYTE, from, tag, &got),
                      wanted);
        EXPECT_OK(ferry_wait(&send, NULL));
    }
    EXPECT(!send && !receive);
    EXPECT_STATUS(got.status, wanted);
    expect_message(t, got, from, tag, bytes);
    if (wanted) /* what a truncated message leaves inside the buffer is unspecified */
        memcpy(received->model, buffer_download(t, received), capacity);
    EXPECT_BUFFER(received);
    EXPECT_BUFFER(sent);
    buffer_free(t, sent);
    buffer_free(t, received);
}

static void pass_round_somehow(trial *t, size_t bytes)
{
    const size_t spare = trial_below(t, 2) * 100;
    pass_round(t, bytes, bytes + spare, (timing)trial_below(t, TIMING_COUNT));
}

CASE(every_short_length, .promise = 0)
{
    for (size_t bytes = 0; bytes <= 130; bytes++)
        if (trial_samples(t))
            pass_round_somehow(t, bytes);
}

CASE(around_powers_of_two, .promise = 0)
{
    for (size_t power = 256; power <= t->max_bytes; power *= 2)
        for (size_t bytes = power - 1; bytes <= power + 1; bytes++)
            if (trial_samples(t))
                pass_round_somehow(t, bytes);
    pass_round_somehow(t, t->max_bytes);
}

CASE(around_each_threshold, .promise = 0)
{
    size_t thresholds[THRESHOLDS_MAX];
    const size_t n = trial_thresholds(t, thresholds);
    for (size_t i = 0; i < n; i++)
        for (size_t bytes = thresholds[i] - 1; bytes <= thresholds[i] + 1; bytes++)
            for (timing order = 0; order < TIMING_COUNT; order++)
                if (trial_samples(t))
                    pass_round(t, bytes, bytes, order);
}

CASE(truncation, .promise = 3)
{
    const size_t longest = t->max_bytes;
    const size_t sizes[][2] = {
        {1, 0}, {9, 8}, {200, 3}, {5000, 4999}, {longest, 0}, {longest, 5}, {longest, longest - 1}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        for (timing order = 0; order < TIMING_COUNT; order++)
            if (i == 1 || trial_samples(t)) {
                pass_round(t, sizes[i][0], sizes[i][1], order);
                pass_round_somehow(t, 40);
            }
}

CASE(counts_are_in_elements, .promise = 0)
{
    for (ferry_type each = FIRST_TYPE; each <= LAST_TYPE + 1; each++) {
        const ferry_type type = each <= LAST_TYPE ? each : FERRY_OPAQUE(13);
        const size_t bytes = 3 * reference_size(type);
        buffer *sent = buffer_create(t, bytes, 0, mix(0, (uint64_t)t->rank));
        buffer *received = incoming(t, 2 * bytes, bytes, 0, previous_rank(t));
        ferry_request *send;
        ferry_message got;
        EXPECT_EQUAL(ferry_type_size(type), reference_size(type));
        EXPECT_OK(ferry_isend(t->comm, sent->data, 3, type, next_rank(t), 0, &send));
        EXPECT_OK(ferry_recv(t->comm, received->data, 6, type, previous_rank(t), 0, &got));
        EXPECT_OK(ferry_wait(&send, NULL));
        EXPECT_EQUAL(got.bytes, bytes);
        EXPECT_BUFFER(received);
    }
}

CASE(count_zero, .promise = 2)
{
    ferry_request *send;
    ferry_message got;
    EXPECT_OK(ferry_isend(t->comm, NULL, 0, FERRY_FLOAT64, next_rank(t), 5, &send));
    EXPECT_OK(ferry_recv(t->comm, NULL, 0, FERRY_FLOAT64, previous_rank(t), 5, &got));
    EXPECT_OK(ferry_wait(&send, NULL));
    expect_message(t, got, previous_rank(t), 5, 0);
}

CASE(between_all_pairs, .promise = 0)
{
    const size_t n = (size_t)t->size, bytes = 1 + (t->max_bytes / 4 / n);
    ferry_request **requests = trial_allocate(t, 2 * n, sizeof(ferry_request *));
    buffer **received = trial_allocate(t, n, sizeof(buffer *));
    for (int peer = 0; peer < t->size; peer++) {
        received[peer] = incoming(t, bytes, bytes, (uint64_t)t->rank, peer);
        EXPECT_OK(ferry_isend(t->comm, outgoing(t, bytes, (uint64_t)peer)->data, bytes, FERRY_BYTE,
                              peer, 1, &requests[peer]));
    }
    for (int peer = t->size - 1; peer >= 0; peer--)
        EXPECT_OK(ferry_irecv(t->comm, received[peer]->data, bytes, FERRY_BYTE, peer, 1,
                              &requests[t->size + peer]));
    EXPECT_OK(ferry_waitall(2 * n, requests, NULL));
    for (size_t peer = 0; peer < n; peer++)
        EXPECT_BUFFER(received[peer]);
}

/* A short message must not overtake a long one, whichever wildcards the receives have. */
static void check_order(trial *t, bool receive_first)
{
    enum { N = 40 };
    size_t bytes[N];
    buffer *received[N];
    ferry_request *sends[N], *receives[N];
    ferry_message got[N];
    for (size_t i = 0; i < N; i++) {
        bytes[i] = trial_below(t, i % 8 == 0 ? t->max_bytes / 2 : (i % 2 ? 30 : 3000));
        received[i] = incoming(t, bytes[i], bytes[i], i, previous_rank(t));
    }
    for (int phase = 0; phase < 2; phase++) {
        for (size_t i = 0; i < N && phase == receive_first; i++)
            EXPECT_OK((i % 7 ? ferry_isend : ferry_issend)(t->comm, outgoing(t, bytes[i], i)->data,
                                                           bytes[i], FERRY_BYTE, next_rank(t), 3,
                                                           &sends[i]));
        for (size_t i = 0; i < N && phase != receive_first; i++)
            EXPECT_OK(ferry_irecv(t->comm, received[i]->data, bytes[i], FERRY_BYTE,
                                  i % 3 ? previous_rank(t) : FERRY_ANY_SOURCE,
                                  i % 5 < 3 ? 3 : FERRY_ANY_TAG, &receives[i]));
        EXPECT_OK(ferry_barrier(t->host));
    }
    EXPECT_OK(ferry_waitall(N, receives, got));
    EXPECT_OK(ferry_waitall(N, sends, NULL));
    for (size_t i = 0; i < N; i++) {
        trial_note(t, "message %zu of those with one tag", i);
        expect_message(t, got[i], previous_rank(t), 3, bytes[i]);
        EXPECT_BUFFER(received[i]);
    }
}

/* With equal lengths, a wrong order shows as that, and not as a truncation. */
CASE(order_of_equal_lengths, .promise = 1, .host_only = true)
{
    static const int32_t places[] = {0, 1, 2, 3};
    ferry_request *sends[COUNT_OF(places)];
    for (size_t i = 0; i < COUNT_OF(places); i++)
        EXPECT_OK(ferry_isend(t->comm, &places[i], 1, FERRY_INT32, next_rank(t), 0, &sends[i]));
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        int32_t place_in_sending_order = -1;
        EXPECT_OK(ferry_recv(t->comm, &place_in_sending_order, 1, FERRY_INT32, FERRY_ANY_SOURCE, 0,
                             NULL));
        EXPECT_EQUAL(place_in_sending_order, places[i]);
    }
    EXPECT_OK(ferry_waitall(COUNT_OF(places), sends, NULL));
}

CASE(order_when_sent_first, .promise = 1)
{
    check_order(t, false);
}

CASE(order_when_received_first, .promise = 1)
{
    check_order(t, true);
}

/* Every bit of a tag counts. */
CASE(tags_select, .promise = 1)
{
    enum { BITS = 19, N = BITS + 2 };
    int tags[N] = {[BITS] = 0, [BITS + 1] = FERRY_TAG_MAX};
    ferry_request *sends[N];
    for (int bit = 0; bit < BITS; bit++)
        tags[bit] = 1 << bit;
    for (size_t i = 0; i < N; i++)
        EXPECT_OK(ferry_isend(t->comm, outgoing(t, 8, i)->data, 8, FERRY_BYTE, next_rank(t),
                              tags[i], &sends[i]));
    for (size_t i = N; i-- > 0;) {
        trial_note(t, "the message with tag %d", tags[i]);
        buffer *received = incoming(t, 8, 8, i, previous_rank(t));
        ferry_message got;
        EXPECT_OK(
            ferry_recv(t->comm, received->data, 8, FERRY_BYTE, FERRY_ANY_SOURCE, tags[i], &got));
        expect_message(t, got, previous_rank(t), tags[i], 8);
        EXPECT_BUFFER(received);
    }
    EXPECT_OK(ferry_waitall(N, sends, NULL));
}

CASE(any_source_keeps_each_senders_order, .promise = 1, .min_ranks = 2, .host_only = true)
{
    enum { EACH = 50 };
    for (int32_t i = 0; i < EACH && t->rank > 0; i++) {
        const int32_t words[2] = {t->rank, i};
        EXPECT_OK(ferry_send(t->comm, words, 2, FERRY_INT32, 0, EACH - i));
    }
    int *seen = trial_allocate(t, (size_t)t->size, sizeof *seen);
    for (int i = 0; i < EACH * (t->size - 1) && t->rank == 0; i++) {
        int32_t words[2];
        ferry_message got;
        EXPECT_OK(
            ferry_recv(t->comm, words, 2, FERRY_INT32, FERRY_ANY_SOURCE, FERRY_ANY_TAG, &got));
        EXPECT(words[0] > 0 && words[0] < t->size);
        expect_message(t, got, words[0], EACH - words[1], sizeof words);
        EXPECT_EQUAL(words[1], seen[got.source]++);
    }
}

/* Enough to fill any ring of slots before the first is received, and the last is wanted first. */
CASE(many_early_messages, .promise = 1, .host_only = true)
{
    enum { N = 1500 };
    uint32_t *values = trial_allocate(t, N, sizeof *values);
    ferry_request **sends = trial_allocate(t, N, sizeof(ferry_request *));
    for (uint32_t i = 0; i < N; i++) {
        values[i] = i;
        EXPECT_OK(
            ferry_isend(t->comm, &values[i], 1, FERRY_UINT32, next_rank(t), i == N - 1, &sends[i]));
    }
    for (uint32_t i = 0; i < N; i++) {
        uint32_t value;
        EXPECT_OK(ferry_recv(t->comm, &value, 1, FERRY_UINT32, previous_rank(t), i == 0, NULL));
        EXPECT_EQUAL(value, (i + N - 1) % N);
    }
    EXPECT_OK(ferry_waitall(N, sends, NULL));
}

CASE(a_synchronous_send_waits_for_its_receive, .promise = 0, .host_only = true)
{
    for (size_t bytes = 0; bytes <= 8; bytes += 8) {
        uint64_t sent = 77, received = 0;
        ferry_request *request;
        EXPECT_OK(ferry_issend(t->comm, &sent, bytes, FERRY_BYTE, next_rank(t), 0, &request));
        EXPECT_OK(ferry_probe(t->comm, previous_rank(t), 0, NULL));
        EXPECT_OK(ferry_barrier(t->comm));
        EXPECT_STATUS(ferry_test(&request, NULL), FERRY_AGAIN);
        EXPECT_OK(ferry_barrier(t->comm));
        EXPECT_OK(ferry_recv(t->comm, &received, bytes, FERRY_BYTE, previous_rank(t), 0, NULL));
        EXPECT_OK(ferry_wait(&request, NULL));

        EXPECT_OK(ferry_irecv(t->comm, &received, 8, FERRY_BYTE, previous_rank(t), 1, &request));
        EXPECT_OK(ferry_ssend(t->comm, &sent, bytes, FERRY_BYTE, next_rank(t), 1));
        EXPECT_OK(ferry_wait(&request, NULL));
        EXPECT_EQUAL(received, bytes ? 77 : 0);
    }
}

CASE(a_sent_buffer_is_free_at_once, .promise = 0)
{
    for (size_t bytes = 16; bytes <= t->max_bytes; bytes *= 8) {
        buffer *sent = outgoing(t, bytes, bytes);
        buffer *received = incoming(t, bytes, bytes, bytes, previous_rank(t));
        ferry_request *receive;
        EXPECT_OK(
            ferry_irecv(t->comm, received->data, bytes, FERRY_BYTE, previous_rank(t), 0, &receive));
        EXPECT_OK(ferry_send(t->comm, sent->data, bytes, FERRY_BYTE, next_rank(t), 0));
        memset(sent->model, 0, bytes);
        buffer_upload(t, sent);
        EXPECT_OK(ferry_wait(&receive, NULL));
        EXPECT_BUFFER(received);
    }
}

CASE(probes_leave_the_message, .promise = 0)
{
    const int from = previous_rank(t);
    ferry_request *sends[2];
    ferry_message got;
    EXPECT_STATUS(ferry_iprobe(t->comm, FERRY_ANY_SOURCE, FERRY_ANY_TAG, &got), FERRY_AGAIN);
    EXPECT_OK(ferry_barrier(t->host));
    for (size_t i = 0; i < 2; i++)
        EXPECT_OK(ferry_isend(t->comm, outgoing(t, 10 + i, i)->data, 10 + i, FERRY_BYTE,
                              next_rank(t), 20 + (int)i, &sends[i]));

    ferry_status status;
    while ((status = ferry_iprobe(t->comm, from, 21, &got)) == FERRY_AGAIN)
        sleep_milliseconds(1);
    EXPECT_OK(status);
    expect_message(t, got, from, 21, 11);
    EXPECT_STATUS(ferry_iprobe(t->comm, from, 22, NULL), FERRY_AGAIN);
    for (size_t i = 0; i < 2; i++) {
        buffer *received = incoming(t, 10 + i, 10 + i, i, from);
        EXPECT_OK(ferry_probe(t->comm, FERRY_ANY_SOURCE, FERRY_ANY_TAG, &got));
        expect_message(t, got, from, 20 + (int)i, 10 + i);
        EXPECT_OK(
            ferry_recv(t->comm, received->data, got.bytes, FERRY_BYTE, got.source, got.tag, NULL));
        EXPECT_BUFFER(received);
    }
    EXPECT_OK(ferry_waitall(2, sends, NULL));
}

/* A transport that caches what it pinned must still send what the memory holds now. */
CASE(in_registered_memory, .promise = 0, .host_only = true)
{
    const size_t bytes = t->max_bytes / 2;
    buffer *b = buffer_create(t, 2 * bytes, 0, 0);
    for (uint64_t round = 0; round < 3; round++) {
        ferry_request *send;
        if (round == 0)
            EXPECT_OK(ferry_register(t->comm, b->data, b->bytes));
        if (round == 2)
            EXPECT_OK(ferry_deregister(t->comm, b->data));
        fill_pattern(b->model, bytes, mix(round, (uint64_t)t->rank));
        buffer_upload(t, b);
        fill_pattern(b->model + bytes, bytes, mix(round, (uint64_t)previous_rank(t)));
        EXPECT_OK(ferry_isend(t->comm, b->data, bytes, FERRY_BYTE, next_rank(t), 0, &send));
        EXPECT_OK(
            ferry_recv(t->comm, b->data + bytes, bytes, FERRY_BYTE, previous_rank(t), 0, NULL));
        EXPECT_OK(ferry_wait(&send, NULL));
        EXPECT_BUFFER(b);
    }
    EXPECT_STATUS(ferry_deregister(t->comm, b->data), FERRY_ERR_ARGUMENT);
}
