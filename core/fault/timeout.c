/* Says what a wait that has gone on too long is waiting for. */
#include "fault/timeout.h"

#include "fault/departure.h"
#include "fault/inquiry.h"
#include "runtime/failure.h"
#include "trace/describe.h"

/* To make a stall: a long pause between two tests is the program's own work. */
enum { FEWEST_TESTS = 10 };

/* The search for the late rank ends after this, however long the chain of waits. */
#define LONGEST_SEARCH (2 * SECOND)

static _Thread_local const char *entry_point;

const char *timeout_enter(const char *call)
{
    const char *const outer_call = entry_point;
    if (!outer_call)
        entry_point = call;
    return outer_call;
}

void timeout_leave(const char *const *outer_call)
{
    entry_point = *outer_call;
}

static void describe_stall(text *to, const ferry_request *request, int64_t waited,
                           const rank_set *late)
{
    const world *const w = request->comm->world;
    if (entry_point)
        text_add(to, "%s, at ", entry_point);
    describe_request(to, request);
    text_add(to, ": rank %d has waited ", w->rank);
    describe_duration(to, waited);
    for (int i = 0; i < late->count; i++) {
        text_add(to, "%s", i == 0 ? " for " : ", ");
        describe_rank(to, w, late->ranks[i]);
    }
    if (late->more)
        text_add(to, " and more");
    if (late->count > 0)
        recorder_describe_sighting(to, &w->recorder, late->ranks[0]);
}

void timeout_expire(const ferry_request *request, int64_t deadline)
{
    world *const w = request->comm->world;
    const rank_set awaited = awaited_ranks(request);
    rank_set late = {0};
    bool deadlock = false;
    bool searching = false;
    for (int i = 0; i < awaited.count; i++) {
        const int rank = inquiry_find_late(request->comm, awaited.ranks[i], deadline, &deadlock);
        searching |= rank < 0;
        rank_set_add(&late, rank < 0 ? awaited.ranks[i] : rank);
    }
    if (searching && clock_now() - deadline < LONGEST_SEARCH)
        return;

    late.more = awaited.more && late.count == awaited.count;
    char bytes[sizeof w->failure.text];
    text sentence = text_in(bytes, sizeof bytes);
    describe_stall(&sentence, request, request->comm->timeout, &late);
    if (late.count > 0 && late.ranks[0] != awaited.ranks[0])
        text_add(&sentence, "; it holds up rank %d", awaited.ranks[0]);
    (void)failure_raise(w, FERRY_ERR_TIMEOUT, late.count > 0 ? late.ranks[0] : -1, "%s; %s", bytes,
                        deadlock ? "the ranks wait for each other in a circle"
                                 : "if that can be right, raise `timeout`");
}

bool timeout_warn(const ferry_request *request)
{
    /* A split or a fence waits for messages of the core's own. */
    const bool is_compound = request->kind == REQUEST_COMPOUND;
    if (is_compound && !request->compound.has_collective)
        return false;
    const bool collective =
        !request_is_transfer(request) || request_traffic(request) != TRAFFIC_USER;
    if (!collective && !request->unwanted && !departure_leaves_to_self(request))
        return false;
    const char *const remark = request->unwanted ? "; a send cannot be taken back"
                                                 : "; no other rank can match it any more";
    const world *const w = request->comm->world;
    char bytes[sizeof w->failure.text];
    text sentence = text_in(bytes, sizeof bytes);
    const rank_set awaited = awaited_ranks(request);
    describe_stall(&sentence, request, STALL_WARNING, &awaited);
    log_write(&w->log, FERRY_LOG_WARNING, "%s%s; the wait goes on, and `timeout` would end it",
              bytes, collective ? "" : remark);
    return true;
}

poll_time *timeout_poll_time(ferry_request *request)
{
    if (request->polled.number != request->number)
        request->polled = (poll_time){.number = request->number};
    return &request->polled;
}

void timeout_note_unwanted(ferry_request *send)
{
    if (!send->unwanted) /* earlier tests may have used up their one chance to warn */
        timeout_poll_time(send)->total = 0;
    send->unwanted = true;
}

void timeout_count_test(ferry_request *request)
{
    const int64_t timeout = request->comm->timeout;
    const int64_t limit = timeout > 0 ? timeout : STALL_WARNING;
    poll_time *const spent = timeout_poll_time(request);
    if (spent->total >= limit) { /* from here on, `last_test` is when it got there */
        if (timeout > 0)
            timeout_expire(request, spent->last_test);
        return;
    }
    const int64_t now = clock_now();
    const int64_t pause = spent->last_test != 0 ? now - spent->last_test : 0;
    const int64_t longest = limit / FEWEST_TESTS + 1;
    spent->last_test = now;
    spent->total += pause < longest ? pause : longest;
    if (spent->total >= limit && timeout > 0)
        timeout_expire(request, now);
    else if (spent->total >= limit)
        (void)timeout_warn(request);
}
