/* Says what a wait that has gone on too long is waiting for. */
#include "fault/timeout.h"

#include "fault/departure.h"
#include "runtime/failure.h"
#include "trace/describe.h"

enum {
    RANKS_NAMED = 4,
    FEWEST_TESTS = 10 /* to make a stall: a long pause between two is the program's own work */
};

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

/* The first few world ranks that are awaited. */
typedef struct {
    int ranks[RANKS_NAMED];
    int count;
    bool more;
} awaited;

static void add_rank(awaited *all, int rank)
{
    for (int i = 0; i < all->count; i++)
        if (all->ranks[i] == rank)
            return;
    if (all->count < RANKS_NAMED)
        all->ranks[all->count++] = rank;
    else
        all->more = true;
}

static void add_awaited(awaited *all, const ferry_request *request)
{
    const ferry_comm *const comm = request->comm;
    if (request_is_transfer(request) && request->transfer.rank != FERRY_ANY_SOURCE)
        add_rank(all, comm->world_ranks[request->transfer.rank]);
    if (request->kind != REQUEST_CALL || !request->task.view)
        return;
    const ferry_plugin_descriptor *const slots = binding_of(request->task.view)->slots;
    for (int rank = 0; slots->awaits && rank < comm->size; rank++)
        if (slots->awaits(&request->call, rank))
            add_rank(all, comm->world_ranks[rank]);
}

static const ferry_request *whole_of(const ferry_request *step)
{
    while (step->parent)
        step = step->parent;
    return step;
}

/* Returns the first rank that is awaited, or -1. */
static int describe_stall(text *to, const ferry_request *request, int64_t waited)
{
    const world *const w = request->comm->world;
    awaited all = {0};
    add_awaited(&all, request);
    LIST_EACH (const ferry_request, step, &w->pending, link)
        if (whole_of(step) == request)
            add_awaited(&all, step);
    /* A collective that waits its turn waits for whatever those ahead of it do. */
    if (all.count == 0 && request->kind == REQUEST_CALL)
        LIST_EACH (const ferry_request, step, &w->pending, link)
            if (whole_of(step)->kind == REQUEST_CALL && whole_of(step)->comm == request->comm)
                add_awaited(&all, step);

    if (entry_point)
        text_add(to, "%s, at ", entry_point);
    describe_request(to, request);
    text_add(to, ": rank %d has waited ", w->rank);
    describe_duration(to, waited);
    for (int i = 0; i < all.count; i++) {
        text_add(to, "%s", i == 0 ? " for " : ", ");
        describe_rank(to, w, all.ranks[i]);
    }
    if (all.more)
        text_add(to, " and more");
    if (all.count > 0)
        recorder_describe_sighting(to, &w->recorder, all.ranks[0]);
    return all.count > 0 ? all.ranks[0] : -1;
}

void timeout_expire(const ferry_request *request)
{
    world *const w = request->comm->world;
    char bytes[sizeof w->failure.text];
    text sentence = text_in(bytes, sizeof bytes);
    const int rank = describe_stall(&sentence, request, w->timeout);
    (void)failure_raise(w, FERRY_ERR_TIMEOUT, rank, "%s; if that can be right, raise `timeout`",
                        bytes);
}

bool timeout_warn(const ferry_request *request)
{
    /* A split or a fence waits for messages of the core's own. */
    const bool collective =
        !request_is_transfer(request) || request_traffic(request) != TRAFFIC_USER;
    if (!collective && !request->unwanted && !departure_leaves_to_self(request))
        return false;
    const char *const remark = request->unwanted ? "; a send cannot be taken back"
                                                 : "; no other rank can match it any more";
    const world *const w = request->comm->world;
    char bytes[sizeof w->failure.text];
    text sentence = text_in(bytes, sizeof bytes);
    (void)describe_stall(&sentence, request, STALL_WARNING);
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
    const int64_t timeout = request->comm->world->timeout;
    const int64_t limit = timeout > 0 ? timeout : STALL_WARNING;
    poll_time *const spent = timeout_poll_time(request);
    if (spent->total >= limit)
        return;
    const int64_t now = clock_now();
    const int64_t pause = spent->last_test != 0 ? now - spent->last_test : 0;
    const int64_t longest = limit / FEWEST_TESTS + 1;
    spent->last_test = now;
    spent->total += pause < longest ? pause : longest;
    if (spent->total >= limit && timeout > 0)
        timeout_expire(request);
    else if (spent->total >= limit)
        (void)timeout_warn(request);
}
