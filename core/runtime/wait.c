/* Waiting for requests: spin, then yield, then sleep. */
#include "runtime/wait.h"

#include "fault/departure.h"
#include "fault/inquiry.h"
#include "fault/timeout.h"
#include "runtime/failure.h"
#include "runtime/message.h"
#include "runtime/sleep.h"
#include "trace/trace.h"

#define SEARCH_STEP (10 * MILLISECOND)  /* of the search for a late rank */
#define HOGGED_SPIN (100 * MICROSECOND) /* enough for a sleeping peer to wake and answer */

enum { POLLS_BETWEEN_CLOCKS = 64 };

typedef struct {
    world *world;
    size_t n;
    ferry_request *const *requests;
    int64_t start, idle_since; /* 0 until the clock is read */
    int64_t yielded_at;
    int64_t next_round;  /* of questions, or 0 before the first */
    int64_t until;       /* when it returns although nothing has ended, or 0 */
    int64_t slept_since; /* the `idle_since` of its last sleep */
    bool warned, expired;
} waiting;

static INLINED bool has_ended(ferry_request *request)
{
    return request->status != FERRY_AGAIN || (UNLIKELY(request->kind == REQUEST_PROBE) &&
                                              message_probe_again(request) != FERRY_AGAIN);
}

/* Or `n`, if none has. */
static INLINED size_t first_ended(size_t n, ferry_request *const *requests)
{
    size_t i = 0;
    while (i < n && !(requests[i] && has_ended(requests[i])))
        i++;
    return i;
}

/* The first of the requests with the longest timeout, where none is the longest. */
static const ferry_request *most_patient(const waiting *wait)
{
    const ferry_request *found = NULL;
    for (size_t i = 0; i < wait->n && (!found || found->comm->timeout != 0); i++) {
        const ferry_request *const next = wait->requests[i];
        if (next &&
            (!found || next->comm->timeout == 0 || next->comm->timeout > found->comm->timeout))
            found = next;
    }
    return found;
}

/* Returns how long the wait may sleep before this must look again. */
static int64_t check_deadlines(waiting *wait, int64_t now)
{
    world *const w = wait->world;
    const ferry_request *const request = most_patient(wait);
    const ferry_comm *const comm = request->comm;
    const int64_t waited = now - wait->start;
    const int64_t round =
        wait->next_round ? wait->next_round : wait->start + inquiry_delay(comm, true);
    int64_t limit = round - now;
    if (limit <= 0) {
        inquiry_round(w, request, now);
        wait->next_round = now + inquiry_delay(comm, false);
        limit = 0;
    }
    if (w->last_departure != 0) {
        limit = limit < DEPARTURE_GRACE / 4 ? limit : DEPARTURE_GRACE / 4;
        if (now - w->last_departure > DEPARTURE_GRACE && now - wait->idle_since > DEPARTURE_GRACE)
            departure_check(w, wait->n, wait->requests);
    }
    if (wait->until != 0) {
        wait->expired = now >= wait->until;
        limit = limit < wait->until - now ? limit : wait->until - now;
    }
    if (comm->timeout > 0) {
        const int64_t left = waited < comm->timeout ? comm->timeout - waited : SEARCH_STEP;
        limit = limit < left ? limit : left;
        if (waited >= comm->timeout && !has_failed(w))
            timeout_expire(request, wait->start + comm->timeout);
    } else if (waited >= STALL_WARNING && !wait->warned) {
        for (size_t i = 0; i < wait->n && !wait->warned; i++)
            wait->warned = wait->requests[i] && timeout_warn(wait->requests[i]);
    }
    return limit;
}

/* Another thread needs this core, or the lock. */
static INLINED bool must_give_way(const world *w)
{
    return w->crowding > 0 || atomic_load_explicit(&w->lock.contenders, memory_order_relaxed) > 0;
}

/* Returns whether the wait is still spinning. */
static bool be_patient(waiting *wait, bool idle)
{
    world *const w = wait->world;
    const int64_t now = clock_now();
    if (wait->start == 0)
        wait->start = now;
    if (wait->idle_since == 0)
        wait->idle_since = now;
    const int64_t limit = check_deadlines(wait, now);

    if (!idle || wait->expired)
        return true;
    /* Beside a busy task, a sleeper gets its core back at once, and one that yields does not. */
    const bool hogged = now < w->hogged_until && !must_give_way(w);
    if (now - wait->idle_since >=
        w->spin + (hogged && w->yield > HOGGED_SPIN ? HOGGED_SPIN : w->yield)) {
        /* A thread that already sleeps on the plugins has not asked them to wake it for this. */
        if (wait->slept_since != wait->idle_since)
            lock_wake(&w->lock);
        wait->slept_since = wait->idle_since;
        sleep_until_work(w, limit);
        return false;
    }
    /* A yield that runs nobody only delays the news, so another spin follows it. */
    const int64_t since = wait->yielded_at > wait->idle_since ? wait->yielded_at : wait->idle_since;
    if (hogged || (now - since < w->spin && !must_give_way(w)))
        return true;
    sleep_yield(w);
    wait->yielded_at = now;
    return false;
}

/* Returns the index of a request that has ended, or `n` once the wait has expired. */
static size_t keep_waiting(waiting *wait)
{
    world *const w = wait->world;
    bool spinning = !must_give_way(w);
    bool worked = true; /* so that the first turn only looks and polls */
    w->waiters++;
    for (unsigned polls = 1;; polls++) {
        const size_t i = first_ended(wait->n, wait->requests);
        if (i < wait->n || wait->expired) {
            w->waiters--;
            if (wait->next_round != 0 && i < wait->n)
                inquiry_end(w);
            return i;
        }
        if (worked && polls > 1)
            wait->idle_since = 0;
        if (polls % POLLS_BETWEEN_CLOCKS == 0 || (!worked && !spinning))
            spinning = be_patient(wait, !worked);
        worked = progress(w);
    }
}

static OUT_OF_LINE size_t wait_long(world *w, size_t n, ferry_request *const *requests)
{
    waiting wait = {.world = w, .n = n, .requests = requests};
    return keep_waiting(&wait);
}

/* Most waits end in this loop, which keeps no record and never reads the clock. */
INLINED size_t wait_any(world *w, size_t n, ferry_request *const *requests)
{
    for (unsigned polls = 0; polls < POLLS_BETWEEN_CLOCKS; polls++) {
        const size_t ended = first_ended(n, requests);
        if (ended < n)
            return ended;
        if (UNLIKELY(must_give_way(w)))
            break;
        (void)progress(w);
    }
    return wait_long(w, n, requests);
}

/* It goes on as if the earlier waits for this request had been its beginning. */
bool wait_briefly(ferry_request *request, int64_t nanoseconds)
{
    if (has_ended(request))
        return true;
    poll_time *const spent = timeout_poll_time(request);
    const int64_t now = clock_now();
    waiting wait = {.world = request->comm->world,
                    .n = 1,
                    .requests = &request,
                    .start = now - spent->total,
                    .idle_since = spent->idle_since,
                    .next_round = spent->next_round,
                    .until = now + nanoseconds,
                    .warned = spent->total >= STALL_WARNING};
    if (keep_waiting(&wait) == 0)
        return true;
    spent->total = clock_now() - wait.start;
    spent->idle_since = wait.idle_since;
    spent->next_round = wait.next_round;
    return false;
}

static OUT_OF_LINE ferry_status wait_for_running(ferry_request *request)
{
    world *const w = request->comm->world;
    if (UNLIKELY(w->trace) && request->number)
        trace_wait(request);
    (void)wait_any(w, 1, &request);
    return request->status;
}

INLINED ferry_status wait_for(ferry_request *request)
{
    const ferry_status status =
        request->status == FERRY_AGAIN ? wait_for_running(request) : request->status;
    return LIKELY(status == FERRY_OK) ? status : request_outcome(request);
}

size_t wait_for_any(world *w, size_t n, ferry_request *const *requests)
{
    /* Which one the program was blocked on shows only after its end, which clears its number. */
    bool traced = w->trace;
    for (size_t i = 0; traced && i < n; i++)
        if (requests[i])
            traced = timeout_poll_time(requests[i])->number != 0;
    const int64_t since = traced ? clock_now() : 0;
    const size_t ended = wait_any(w, n, requests);
    if (traced && w->trace)
        trace_waited(w, requests[ended]->polled.number, since);
    return ended;
}

/* A loop of tests that find nothing to do asks its questions as a wait does. */
static void ask_while_polling(const ferry_comm *comm, const ferry_request *waited)
{
    world *const w = comm->world;
    const int64_t now = clock_now();
    if (w->next_round == 0) {
        w->next_round = now + inquiry_delay(comm, true);
    } else if (now >= w->next_round) {
        inquiry_round(w, waited, now);
        w->next_round = now + inquiry_delay(comm, false);
    }
}

/* `looks_out` says that the caller only looks for whatever may come, and so awaits no rank. */
static OUT_OF_LINE bool poll_running(ferry_request *request, bool looks_out, poll_state *polled)
{
    world *const w = request->comm->world;
    const bool first = *polled == NOT_POLLED;
    if (first)
        *polled = progress(w) ? POLLED_WITH_WORK : POLLED_IN_VAIN;
    /* A transport may have stopped at a message for another request. */
    if (first && *polled == POLLED_WITH_WORK && !has_ended(request))
        (void)progress(w);
    if (has_ended(request)) {
        w->next_round = 0;
        return true;
    }
    if (*polled == POLLED_WITH_WORK)
        return false;
    if (first && !request->comm->hidden)
        sleep_after_vain_poll(w);
    if (first && (!looks_out || ++w->polls % POLLS_BETWEEN_CLOCKS == 0))
        ask_while_polling(request->comm, looks_out ? NULL : request);
    if (w->last_departure != 0 && clock_now() - w->last_departure > DEPARTURE_GRACE)
        departure_check(w, looks_out ? 0 : 1, &request);
    /* A plugin polls its hidden communicator whether or not the program waits. */
    if (!looks_out && !request->comm->hidden && !has_failed(w))
        timeout_count_test(request);
    if (!has_failed(w))
        return false;
    (void)progress(w);
    return has_ended(request);
}

static INLINED bool poll_once(ferry_request *request, bool looks_out, poll_state *polled)
{
    return has_ended(request) || poll_running(request, looks_out, polled);
}

ferry_status wait_poll(ferry_request *request)
{
    const bool looks_out =
        request->kind == REQUEST_PROBE ||
        (request->kind == REQUEST_RECEIVE && request->transfer.rank == FERRY_ANY_SOURCE);
    return poll_once(request, looks_out, &(poll_state){NOT_POLLED}) ? request_outcome(request)
                                                                    : FERRY_AGAIN;
}

INLINED bool wait_look_out(ferry_request *request, poll_state *polled)
{
    return poll_once(request,
                     request->kind == REQUEST_RECEIVE ||
                         (request->kind == REQUEST_COMPOUND && request->compound.only_receives),
                     polled);
}

INLINED bool wait_peek(ferry_request *request, poll_state *polled)
{
    return poll_once(request, true, polled);
}
