/* Compares the ranks' calls. On the host that is a barrier whose messages describe them: a rank
 * that sees a difference goes no further, so nobody gets through. */
#include "collectives/check.h"

#include "base/error.h"
#include "collectives/algorithms.h"
#include "collectives/call.h"
#include "collectives/engine.h"
#include "fault/mismatch.h"
#include "runtime/failure.h"
#include "runtime/message.h"
#include "runtime/progress.h"
#include "runtime/wait.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    call_description call;
    uint64_t sends; /* how many elements the sender has for the receiver, where only they know */
} description;

/* The check's schedule is that of a call whose elements are descriptions. */
static const ferry_call descriptions = {.element_bytes = sizeof(description)};

/* ---- The schedule --------------------------------------------------------------------------- */

static void tell(schedule *s, place mine, size_t count, int peer)
{
    schedule_add(s, (step){.kind = STEP_DESCRIBE, .to = mine, .count = count});
    schedule_send(s, mine, 1, peer);
}

static void compare(schedule *s, place theirs, size_t count, int peer)
{
    schedule_add(s, (step){.kind = STEP_COMPARE, .from = theirs, .count = count, .peer = peer});
}

/* A comparison does not wait for its round's send, whose receiver may have finalized. */
static void compare_calls(schedule *s, place mine, place theirs)
{
    schedule_add(s, (step){.kind = STEP_DESCRIBE, .to = mine});
    for (int distance = 1; distance < s->size; distance *= 2) {
        schedule_receive(s, theirs, 1, wrap(s, s->rank - distance));
        const size_t received = s->actions;
        schedule_send(s, mine, 1, wrap(s, s->rank + distance));
        schedule_wait_for(s, received);
        compare(s, theirs, 0, wrap(s, s->rank - distance));
    }
    schedule_wait(s);
}

static bool has_block_for(const ferry_call *call, int from, int to)
{
    if (call->collective == FERRY_GATHERV)
        return to == call->root;
    return call->collective == FERRY_ALLTOALLV || from == call->root;
}

/* For the collectives where only the two ends of a block know its count. */
static void compare_blocks(schedule *s, const ferry_call *call, place mine, place theirs)
{
    for (int distance = 1; distance < s->size; distance++) {
        const int source = wrap(s, s->rank - distance);
        const int dest = wrap(s, s->rank + distance);
        const bool receives = has_block_for(call, source, s->rank);
        const bool sends = has_block_for(call, s->rank, dest);
        if (receives)
            schedule_receive(s, theirs, 1, source);
        if (sends)
            tell(s, mine, block_of(input_blocks(call), dest).count, dest);
        if (receives || sends)
            schedule_wait(s);
        if (receives)
            compare(s, theirs, block_of(output_blocks(call), source).count, source);
    }
}

void check_build(const ferry_comm *comm, const ferry_call *call, schedule *s)
{
    schedule_begin(s, &descriptions, comm->rank, comm->size, NULL, 0);
    const place mine = schedule_scratch(s, 1);
    const place theirs = schedule_scratch(s, 1);
    compare_calls(s, mine, theirs);
    if (ONLY(call->collective) &
        (ONLY(FERRY_GATHERV) | ONLY(FERRY_SCATTERV) | ONLY(FERRY_ALLTOALLV))) {
        compare_blocks(s, call, mine, theirs);
        barrier_dissemination(s);
    }
}

/* ---- Its steps ------------------------------------------------------------------------------ */

void check_describe(const ferry_request *request, size_t count, void *to)
{
    const description mine = {.call = mismatch_describe(request), .sends = count};
    memcpy(to, &mine, sizeof mine);
}

static void expect_same(const ferry_comm *comm, const description *mine, int peer,
                        const description *theirs)
{
    mismatch_compare(comm, &mine->call, peer, &theirs->call);
    if (theirs->sends != mine->sends)
        (void)failure_raise(comm->world, FERRY_ERR_MISMATCH, comm->world_ranks[peer],
                            "%s #%" PRIu64 " on %s: rank %d has a count of %" PRIu64
                            " for rank %d, which expects a count of %" PRIu64,
                            ferry_collective_name((ferry_collective)mine->call.collective),
                            mine->call.sequence, comm->name, peer, theirs->sends, comm->rank,
                            mine->sends);
}

void check_compare(const ferry_request *request, size_t count, int peer, const void *from)
{
    description mine;
    description theirs;
    check_describe(request, count, &mine);
    memcpy(&theirs, from, sizeof theirs);
    expect_same(request->comm, &mine, peer, &theirs);
}

/* ---- On a device ----------------------------------------------------------------------------
 *
 * Every rank sends its description straight to every other, on the host communicator. The order of
 * the collectives there is the plugin's, so this cannot be one. */

enum { TAG_CHECK = 2 }; /* a bootstrap group's is 0, and the links' is 1 */

typedef struct {
    ferry_request request; /* first, so that it leads here */
    struct comparison *whole;
    description theirs;
} letter;

/* It may outlive its call and the device communicator, and keeps the host communicator alive. It
 * frees itself once its letters have ended, which they do in a failed world too. */
typedef struct comparison {
    list link; /* in the host communicator's engine */
    ferry_comm *host;
    description mine;
    size_t holders;
    letter letters[]; /* for each other rank a receive and a send */
} comparison;

static void release(comparison *self)
{
    if (--self->holders > 0)
        return;
    ferry_comm *const host = self->host;
    list_remove(&self->link);
    free(self);
    comm_release(host);
}

static void end_letter(ferry_request *request)
{
    const letter *const ended = (letter *)request;
    comparison *const self = ended->whole;
    if (request->kind == REQUEST_RECEIVE && request->status == FERRY_OK)
        expect_same(self->host, &self->mine, request->transfer.rank, &ended->theirs);
    release(self);
}

static void start_letter(comparison *self, letter *next, request_kind kind, int peer,
                         ferry_request *parent)
{
    ferry_request *const request = &next->request;
    request_init(request, self->host);
    request->parent = parent;
    request->then = end_letter;
    next->whole = self;
    self->holders++;
    const size_t bytes = sizeof(description);
    const ferry_status status =
        kind == REQUEST_SEND
            ? message_send(request, TRAFFIC_SETUP, &self->mine, bytes, peer, TAG_CHECK, false)
            : message_receive(request, TRAFFIC_SETUP, &next->theirs, bytes, peer, TAG_CHECK);
    if (status != FERRY_AGAIN)
        end_letter(request);
}

void check_on_device(ferry_request *request)
{
    ferry_comm *const host = request->comm->transport->view.host;
    world *const w = host->world;
    const size_t count = 2 * (size_t)(host->size - 1);
    comparison *const self = malloc(sizeof *self + count * sizeof(letter));
    if (!self) {
        const ferry_status status = error_memory("comparing the ranks' calls");
        (void)failure_raise(w, status, w->rank, "rank %d is %s", w->rank, ferry_last_error());
        return;
    }
    *self = (comparison){.host = comm_retain(host), .holders = 1};
    list_append(&host->engine->comparisons, &self->link);
    check_describe(request, 0, &self->mine);

    const bool waits = request->call.form == FERRY_BLOCKING;
    for (size_t i = 0; i < count; i++)
        start_letter(self, &self->letters[i], i % 2 ? REQUEST_SEND : REQUEST_RECEIVE,
                     (host->rank + 1 + (int)(i / 2)) % host->size, waits ? request : NULL);
    if (waits) {
        for (size_t i = 0; i < count; i++)
            (void)wait_for(&self->letters[i].request);
        (void)progress(w); /* a letter that has ended may not have been compared yet */
    }
    release(self);
}

void check_abandon(list *comparisons)
{
    LIST_EACH (comparison, each, comparisons, link)
        free(each);
}
