/* The matching queue against two plain lists, in a random mix of sends, receives, probes and
 * cancellations. A rank sends to itself, so what matches does not depend on when it arrives. */
#include "harness.h"

#include <stdlib.h>

enum { STEPS = 4000, WAVE = 400, TAGS = 12, LONGEST = 2000, UNMATCHED = -1 };

/* A send, or a receive. */
typedef struct {
    ferry_comm *comm;
    int source, tag;
    size_t bytes;
    bool sends;
    int partner;
    ferry_request *request; /* NULL once cancelled */
    unsigned char data[LONGEST];
} step;

static step steps[STEPS];

static bool accepts(const step *receive, const step *send)
{
    return receive->comm == send->comm &&
           (receive->source == FERRY_ANY_SOURCE || receive->source == send->source) &&
           (receive->tag == FERRY_ANY_TAG || receive->tag == send->tag);
}

static bool waits(const step *each)
{
    return each->partner == UNMATCHED && each->request;
}

static int oldest_partner(int index)
{
    const step *const new = &steps[index];
    for (int i = 0; i < index; i++) {
        const step *const old = &steps[i];
        if (waits(old) && old->sends != new->sends &&
            (new->sends ? accepts(old, new) : accepts(new, old)))
            return i;
    }
    return UNMATCHED;
}

static void probe(const step *receive)
{
    ferry_message got;
    if (receive->partner == UNMATCHED) {
        CHECK_EQUAL(ferry_iprobe(receive->comm, receive->source, receive->tag, &got), FERRY_AGAIN);
        return;
    }
    CHECK_OK(ferry_probe(receive->comm, receive->source, receive->tag, &got));
    CHECK(got.tag == steps[receive->partner].tag && got.bytes == steps[receive->partner].bytes);
}

/* Sends and receives take turns to be the more frequent, so both kinds pile up. */
static void take_step(int index, ferry_comm *comm, unsigned *seed)
{
    const int rank = ferry_rank(comm);
    step *const new = &steps[index];
    *new = (step){.comm = comm, .source = rank, .tag = rand_r(seed) % TAGS};
    new->sends = (rand_r(seed) % 5 == 0) == index / WAVE % 2;
    if (new->sends) {
        new->bytes = sizeof index + (size_t)rand_r(seed) % (LONGEST - sizeof index);
        memset(new->data, index, new->bytes);
        memcpy(new->data, &index, sizeof index);
    } else {
        new->source = (const int[]){rank, rank, FERRY_ANY_SOURCE, 1 - rank}[rand_r(seed) % 4];
        new->tag = rand_r(seed) % 4 == 0 ? FERRY_ANY_TAG : new->tag;
    }
    new->partner = oldest_partner(index);
    if (new->partner != UNMATCHED)
        steps[new->partner].partner = index;
    if (!new->sends && rand_r(seed) % 3 == 0)
        probe(new);
    CHECK_OK(new->sends ? ferry_isend(comm, new->data, new->bytes, FERRY_BYTE, rank, new->tag,
                                      &new->request)
                        : ferry_irecv(comm, new->data, LONGEST, FERRY_BYTE, new->source, new->tag,
                                      &new->request));
}

static void cancel_if_waiting(step *each)
{
    if (!each->sends && waits(each))
        CHECK_OK(ferry_cancel(&each->request));
}

static void expect_message(const unsigned char *data, ferry_message got, const step *send)
{
    CHECK(got.tag == send->tag && got.bytes == send->bytes);
    CHECK(memcmp(data, send->data, got.bytes) == 0);
}

static void finish(step *each)
{
    ferry_message got;
    if (each->sends && each->partner == UNMATCHED) {
        unsigned char data[LONGEST];
        CHECK_OK(ferry_recv(each->comm, data, LONGEST, FERRY_BYTE, FERRY_ANY_SOURCE, FERRY_ANY_TAG,
                            &got));
        expect_message(data, got, each);
    }
    CHECK_OK(ferry_wait(&each->request, &got));
    if (!each->sends && each->partner != UNMATCHED)
        expect_message(each->data, got, &steps[each->partner]);
}

static void the_oldest_that_fits_matches(ferry_comm *world)
{
    ferry_comm *comms[] = {world, NULL};
    CHECK_OK(ferry_comm_dup(world, &comms[1]));
    unsigned seed = 1 + (unsigned)ferry_rank(world);
    for (int index = 0; index < STEPS; index++) {
        take_step(index, comms[rand_r(&seed) % 2], &seed);
        cancel_if_waiting(&steps[rand_r(&seed) % (index + 1)]);
    }
    for (int index = 0; index < STEPS; index++)
        cancel_if_waiting(&steps[index]);
    for (int index = 0; index < STEPS; index++)
        finish(&steps[index]);
    CHECK_OK(ferry_barrier(world));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_JOB(the_oldest_that_fits_matches, .ranks = 2, .settings = "inmem.eager_limit = 1500"),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
