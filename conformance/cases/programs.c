/* Seeded random programs. All ranks go through one list of steps and take their part in each. A
 * rank waits only for earlier steps, so no program can deadlock, but each waits in its own order.
 */
#include "call.h"

enum { STEPS = 240, COMMS = 3, SLOTS = 24 };

/* What a request in flight is to be checked by. */
typedef struct {
    call *collective;
    buffer *message;
    ferry_message wanted;
} outcome;

typedef struct {
    ferry_comm *comms[COMMS];
    ferry_request *requests[SLOTS];
    outcome outcomes[SLOTS];
    uint64_t own_random; /* differs between ranks */
} program;

static void finish_slot(trial *t, program *p, size_t slot)
{
    const outcome o = p->outcomes[slot];
    ferry_message got;
    if (!p->requests[slot])
        return;
    if (o.collective)
        call_note(t, o.collective);
    else
        trial_note(t, "a message of %zu bytes, source %d", o.message->bytes, o.wanted.source);
    EXPECT_OK(ferry_wait(&p->requests[slot], &got));
    EXPECT_EQUAL(got.source, o.wanted.source);
    EXPECT_EQUAL(got.tag, o.wanted.tag);
    EXPECT_EQUAL(got.bytes, o.wanted.bytes);
    if (o.collective) {
        call_finish(t, o.collective);
    } else {
        EXPECT_BUFFER(o.message);
        buffer_free(t, o.message);
    }
}

/* Frees two slots, next to each other, and returns the first. */
static size_t take_slots(trial *t, program *p)
{
    const size_t slot = mix(p->own_random++, 0) % (SLOTS - 1);
    for (size_t i = slot; i < slot + 2; i++) {
        finish_slot(t, p, i);
        p->outcomes[i] = (outcome){.wanted = {FERRY_OK, -1, -1, 0}};
    }
    return slot;
}

static size_t random_bytes(trial *t)
{
    const size_t limits[] = {16, 300, 300, 9000, t->max_bytes / 2};
    return trial_below(t, limits[trial_below(t, COUNT_OF(limits))]);
}

static void step_collective(trial *t, program *p, ferry_comm *comm)
{
    call_shape shape =
        random_shape(t, (ferry_collective)trial_below(t, COLLECTIVE_COUNT), ferry_size(comm));
    shape.count = random_bytes(t) / (size_t)t->size / reference_size(shape.type);
    shape.nonblocking = trial_below(t, 4) != 0;
    if (!shape.nonblocking) {
        call_check(t, comm, &shape);
        return;
    }
    const size_t slot = take_slots(t, p);
    p->outcomes[slot].collective = call_prepare(t, comm, &shape);
    EXPECT_OK(call_start(p->outcomes[slot].collective, &p->requests[slot]));
}

/* Receives name their source and are posted in the order of the sends, so each must get its own. */
static void step_message(trial *t, program *p, ferry_comm *comm)
{
    const int from = (int)trial_below(t, (size_t)ferry_size(comm));
    const int to = (int)trial_below(t, (size_t)ferry_size(comm)), tag = (int)trial_below(t, 3);
    const size_t bytes = random_bytes(t);
    const uint64_t seed = trial_random(t);
    if (ferry_rank(comm) != from && ferry_rank(comm) != to)
        return;
    const size_t send = take_slots(t, p), receive = send + 1;
    if (ferry_rank(comm) == from) {
        buffer *b = p->outcomes[send].message = buffer_create(t, bytes, seed % 8, seed);
        EXPECT_OK((seed % 5 ? ferry_isend : ferry_issend)(comm, b->data, bytes, FERRY_BYTE, to, tag,
                                                          &p->requests[send]));
    }
    if (ferry_rank(comm) == to) {
        buffer *b = buffer_create(t, bytes, 0, ~seed);
        fill_pattern(b->model, bytes, seed);
        p->outcomes[receive] = (outcome){.message = b, .wanted = {FERRY_OK, from, tag, bytes}};
        EXPECT_OK(ferry_irecv(comm, b->data, bytes, FERRY_BYTE, from,
                              seed % 3 ? tag : FERRY_ANY_TAG, &p->requests[receive]));
    }
}

static void run_program(trial *t)
{
    program p = {.comms = {t->comm}, .own_random = mix(trial_random(t), (uint64_t)t->rank)};
    const uint64_t order = trial_random(t);
    EXPECT_OK(ferry_comm_dup(t->comm, &p.comms[1]));
    EXPECT_OK(ferry_comm_split(t->comm, t->rank % 2, (int)(mix(order, (uint64_t)t->rank) % 100),
                               &p.comms[2]));
    for (int step = 0; step < STEPS; step++) {
        ferry_comm *comm = p.comms[trial_below(t, COMMS)];
        if (trial_below(t, 3))
            step_message(t, &p, comm);
        else if (trial_samples(t) || step % 4 == 0)
            step_collective(t, &p, comm);
    }
    for (size_t slot = 0; slot < SLOTS; slot++)
        finish_slot(t, &p, slot);
    for (size_t i = 1; i < COMMS; i++)
        EXPECT_OK(ferry_comm_free(p.comms[i]));
}

CASE(mixed_traffic, .promise = 5, .host_only = true)
{
    run_program(t);
}

CASE(mixed_traffic_under_check, .promise = 5, .host_only = true, .settings = "check = on")
{
    run_program(t);
}
