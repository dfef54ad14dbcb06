/* Sets each counter just short of where it wraps, and goes on past that. */
#include "harness.h"
#include "inmem/queue.h"
#undef TRY
#include "runtime/comm.h"

#include <stdlib.h>

enum { RANKS = 3, CONTEXT_END = 1 << FERRY_CONTEXT_BITS, CALLS = 40 };

static void run(int (*body)(ferry_comm *, void *), void *argument, const char *settings)
{
    const ferry_options options = {.size = sizeof options, .settings = settings};
    CHECK_OK(ferry_run_threads(RANKS, &options, body, argument));
}

/* Each communicator gets a message with its own number, and must see no other. */
static void keep_apart(ferry_comm *const *comms, int count)
{
    const int next = (ferry_rank(*comms) + 1) % RANKS;
    for (int i = 0; i < count; i++)
        CHECK_OK(ferry_send(comms[i], &i, 1, FERRY_INT32, next, 0));
    for (int i = count - 1, got = -1; i >= 0; i--) {
        CHECK_OK(ferry_recv(comms[i], &got, 1, FERRY_INT32, FERRY_ANY_SOURCE, FERRY_ANY_TAG, NULL));
        CHECK(got == i);
    }
}

static int wrap_contexts(ferry_comm *all, void *unused)
{
    (void)unused;
    const int rank = ferry_rank(all), stale = -1;
    ferry_comm *comms[8] = {all}, *freed;
    CHECK_OK(ferry_comm_dup(all, &comms[1]));
    CHECK_OK(ferry_comm_dup(all, &freed));
    CHECK_OK(ferry_send(freed, &stale, 1, FERRY_INT32, (rank + 1) % RANKS, 0));
    CHECK_OK(ferry_probe(freed, FERRY_ANY_SOURCE, 0, NULL));
    CHECK_OK(ferry_comm_free(freed));

    all->world->next_context = CONTEXT_END - (rank + 1) * CONTEXTS_A_COMM;
    all->splits = UINT32_MAX - 2;
    for (int i = 2; i < 8; i++)
        CHECK_OK(ferry_comm_dup(all, &comms[i]));
    CHECK(all->world->contexts_wrapped);
    keep_apart(comms, 8);
    return 0;
}

static void contexts_skip_those_in_use_and_drop_stale_messages(void)
{
    run(wrap_contexts, NULL, NULL);
}

/* Every other context is free when the search comes round, and must be the one that it finds. */
static void the_limit_on_communicators_is_reached_and_not_passed(ferry_comm *all)
{
    enum { LIMIT = 131072 };
    static ferry_comm *comms[LIMIT];
    ferry_comm *too_many;
    for (int i = 1; i < LIMIT; i++)
        CHECK_OK(ferry_comm_dup(all, &comms[i]));
    for (int i = 1; i < LIMIT; i += 2)
        CHECK_OK(ferry_comm_free(comms[i]));
    all->world->next_context = 0;
    all->world->contexts_wrapped = true;
    for (uint32_t i = 1; i < LIMIT; i += 2)
        CHECK(!ferry_comm_dup(all, &comms[i]) && *comms[i]->contexts == i * CONTEXTS_A_COMM);
    CHECK(ferry_comm_dup(all, &too_many) == FERRY_ERR_RESOURCE && !too_many);
    CHECK_CONTAINS(ferry_last_error(), "a rank can be in 131072 communicators at most");
}

static int wrap_sequence(ferry_comm *all, void *start)
{
    ferry_request *requests[CALLS];
    int32_t values[CALLS];
    all->sequence = all->world->recorder.count = *(const uint64_t *)start - CALLS / 2;
    for (int i = 0; i < CALLS; i++) {
        values[i] = i + ferry_rank(all);
        CHECK_OK(
            ferry_iallreduce(all, &values[i], &values[i], 1, FERRY_INT32, FERRY_SUM, &requests[i]));
    }
    for (int i = CALLS - 1; i >= 0; i--) {
        CHECK_OK(ferry_wait(&requests[i], NULL));
        CHECK(values[i] == RANKS * i + RANKS * (RANKS - 1) / 2);
    }
    return 0;
}

/* The sequence itself has 64 bits. The tags of the portable algorithms are made of its low ones. */
static void collectives_pass_the_last_tag_and_32_bits(void)
{
    for (int bits = FERRY_TAG_BITS - 1; bits <= 32; bits++) {
        run(wrap_sequence, &(uint64_t){UINT64_C(1) << bits}, NULL);
        run(wrap_sequence, &(uint64_t){UINT64_C(1) << bits}, "check = on");
    }
}

static void an_inbox_passes_2_to_the_32_messages_and_bytes(void)
{
    static byte_ring ring;
    inbox *const box = aligned_alloc(alignof(inbox), sizeof *box);
    memset(box, 0, sizeof *box);
    const uint32_t first = UINT32_MAX - 2 * INBOX_CELLS;
    box->head = box->tail = box->head_seen = (uint64_t)first << 32 | (0U - 2 * INBOX_BYTES);
    for (uint32_t before = first - INBOX_CELLS; before != first; before++)
        box->cells[before % INBOX_CELLS].stamp = before + 1;

    uint32_t payload[300] = {0}, sent = 0, taken = 0;
    while (taken < 8 * INBOX_CELLS || (uint32_t)box->head > INT32_MAX) {
        for (payload[0] = sent;
             inbox_put(box, &ring, &(cell_header){.bytes = 4 + sent % 1000}, payload);)
            payload[0] = ++sent;
        const uint32_t mark = inbox_mark(box);
        CHECK(!inbox_has_passed(box, mark));
        for (const cell *next; (next = inbox_first(box)); inbox_drop(box, next))
            CHECK_EQUAL(*(const uint32_t *)inbox_payload(box, &ring, next), taken++);
        CHECK_EQUAL(taken, sent);
        CHECK(inbox_has_passed(box, mark));
    }
    free(box);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(contexts_skip_those_in_use_and_drop_stale_messages),
                               TEST_JOB(the_limit_on_communicators_is_reached_and_not_passed,
                                        .ranks = 1, .settings = "log = error"),
                               TEST(collectives_pass_the_last_tag_and_32_bits),
                               TEST(an_inbox_passes_2_to_the_32_messages_and_bytes)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
