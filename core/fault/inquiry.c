/* Asks awaited ranks what they are doing, and answers those that ask. */
#include "fault/inquiry.h"

#include "base/clock.h"
#include "base/error.h"
#include "fault/mismatch.h"
#include "runtime/control.h"
#include "runtime/failure.h"
#include "runtime/route.h"
#include "trace/describe.h"

#include <stdlib.h>

#define FIRST_ROUND (250 * MILLISECOND)
#define LATER_ROUNDS SECOND
/* A rank that is inside Ferry answers within this time, even on a busy host. */
#define LEAST_PATIENCE (100 * MILLISECOND)
/* A rank's answer can overtake the last of its data, but not by this much. */
#define OVERTAKING (500 * MILLISECOND)

/* What this rank knows of another. Times are 0 for never. */
typedef struct {
    int unanswered;
    int awaits;       /* by its last answer */
    int64_t asked_at; /* when the unanswered questions were sent */
    int64_t answered_at;
    const ferry_request *topic; /* of the last question; only ever compared */
} contact;

struct inquiries {
    int awaits;       /* whom this rank's wait was for, or -1, */
    int64_t known_at; /* at that time */
    contact ranks[];
};

ferry_status inquiry_open(world *w)
{
    w->inquiries = calloc(1, sizeof *w->inquiries + (size_t)w->size * sizeof(contact));
    if (!w->inquiries)
        return error_memory("the list of ranks");
    w->inquiries->awaits = -1;
    return FERRY_OK;
}

int64_t inquiry_delay(const ferry_comm *comm, bool first)
{
    const int64_t usual = first ? FIRST_ROUND : LATER_ROUNDS;
    return comm->timeout > 0 && comm->timeout / 4 < usual ? comm->timeout / 4 : usual;
}

/* ---- Asking --------------------------------------------------------------------------------- */

static int rank_in(const ferry_comm *comm, int world_rank)
{
    int rank = 0;
    while (rank < comm->size && comm->world_ranks[rank] != world_rank)
        rank++;
    return rank < comm->size ? rank : -1;
}

/* A rank gets no more questions while it owes answers to an earlier round, so they cannot pile up
 * at one that is late. */
static void ask(world *w, int rank, const ferry_request *whole, int64_t now)
{
    contact *const other = &w->inquiries->ranks[rank];
    if (rank == w->rank || w->stage == STAGE_STARTING ||
        (other->unanswered > 0 && (other->asked_at != now || other->topic == whole)))
        return;
    other->unanswered++;
    other->asked_at = now;
    other->topic = whole;

    question asked;
    memset(&asked, 0, sizeof asked);
    if (whole && whole->kind == REQUEST_CALL && !whole->comm->on_device) {
        const ferry_comm *const comm = whole->comm;
        asked.call = mismatch_describe(whole);
        asked.context = comm->contexts[rank_in(comm, rank)];
        asked.askers_context = comm->contexts[comm->rank];
        asked.askers_rank = comm->rank;
    }
    const route way = route_to(w->comm, rank);
    control_send_bytes(instance_of(way.by->view.instance), way.peer, NOTICE_QUESTION, &asked,
                       sizeof asked);
}

static void ask_all(world *w, const rank_set *ranks, const ferry_request *whole, int64_t now)
{
    for (int i = 0; i < ranks->count; i++)
        ask(w, ranks->ranks[i], whole, now);
}

static bool is_step_of_a_schedule(const ferry_request *request)
{
    const ferry_request *const whole = request_whole(request);
    return request->parent && whole->kind == REQUEST_CALL && !whole->task.view;
}

/* Questions are sends, which may end other requests: so a round first notes what it will ask. */
void inquiry_round(world *w, const ferry_request *waited, int64_t now)
{
    enum { MOST_STEPS = 256 };
    struct {
        const ferry_request *whole;
        rank_set ranks;
    } steps[MOST_STEPS];
    size_t count = 0;
    LIST_EACH (const ferry_request, step, &w->pending, link) {
        if (count == MOST_STEPS || !is_step_of_a_schedule(step))
            continue;
        steps[count].whole = request_whole(step);
        steps[count].ranks = (rank_set){0};
        awaited_add(&steps[count++].ranks, step);
    }
    const rank_set own = waited ? awaited_ranks(waited) : (rank_set){0};
    w->inquiries->awaits = own.count > 0 ? own.ranks[0] : -1;
    w->inquiries->known_at = now;

    for (size_t i = 0; i < count; i++)
        ask_all(w, &steps[i].ranks, steps[i].whole, now);
    ask_all(w, &own, waited, now);
}

void inquiry_end(world *w)
{
    w->inquiries->awaits = -1;
}

int inquiry_find_late(const ferry_comm *comm, int rank, int64_t since, bool *deadlock)
{
    world *const w = comm->world;
    const int64_t now = clock_now();
    const int64_t round = inquiry_delay(comm, true);
    const int64_t patience = round > LEAST_PATIENCE ? round : LEAST_PATIENCE;
    int last = rank;
    for (int hops = 0; hops < w->size && last != w->rank; hops++) {
        const contact *const other = &w->inquiries->ranks[last];
        if (w->stage == STAGE_STARTING)
            return last;
        if (other->answered_at < since) {
            ask(w, last, NULL, now);
            return now - other->asked_at >= patience ? last : -1;
        }
        if (other->awaits < 0)
            return last;
        last = other->awaits;
    }
    *deadlock |= rank != w->rank;
    return rank;
}

/* ---- Answering ------------------------------------------------------------------------------ */

static const ferry_comm *find_comm(const world *w, uint32_t context)
{
    LIST_EACH (const ferry_comm, comm, &w->comms, link)
        if (comm->contexts[comm->rank] == context)
            return comm;
    return NULL;
}

static const ferry_request *find_call(const ferry_comm *comm, uint64_t sequence)
{
    LIST_EACH (const ferry_request, request, &comm->world->pending, link)
        if (request->kind == REQUEST_CALL && request->comm == comm &&
            request->call.sequence == sequence)
            return request;
    return NULL;
}

/* Compares the asker's call with this rank's, as far as that is still known. Returns whether this
 * rank is past it. */
static bool compare(const ferry_comm *comm, const question *heard)
{
    const ferry_request *const running = find_call(comm, heard->call.sequence);
    const call_description mine = running ? mismatch_describe(running) : comm->unconfirmed;
    if (mine.sequence == heard->call.sequence)
        mismatch_compare(comm, &mine, heard->askers_rank, &heard->call);
    return !running && (comm->sequence >= heard->call.sequence || comm->is_freed);
}

void inquiry_hear_question(instance *self, int peer, const question *heard)
{
    world *const w = self->world;
    const ferry_comm *const comm = heard->call.sequence ? find_comm(w, heard->context) : NULL;
    const bool is_waiting = clock_now() - w->inquiries->known_at < 2 * LATER_ROUNDS;
    answer reply;
    memset(&reply, 0, sizeof reply);
    reply.sequence = heard->call.sequence;
    reply.askers_context = heard->askers_context;
    reply.awaits = is_waiting ? w->inquiries->awaits : -1;
    reply.is_past_it = heard->call.sequence && (!comm || compare(comm, heard));
    /* The asker waits for what this rank will never do, and needs its goodbye. */
    if (w->stage == STAGE_CLOSING && !reply.is_past_it)
        w->stage = STAGE_LEAVING;
    control_send_bytes(self, peer, NOTICE_ANSWER, &reply, sizeof reply);
}

/* ---- Hearing answers ------------------------------------------------------------------------ */

static void refuse_overtaken(const ferry_request *whole, int world_rank)
{
    char bytes[192];
    text call = text_in(bytes, sizeof bytes);
    describe_call(&call, &whole->call);
    (void)failure_raise(whole->comm->world, FERRY_ERR_MISMATCH, world_rank,
                        "the ranks of %s disagree: rank %d called %s, but rank %d has gone on, or "
                        "freed the communicator, without its part in that; set `check = on` to "
                        "see both calls",
                        whole->comm->name, whole->comm->rank, bytes,
                        rank_in(whole->comm, world_rank));
}

/* A step that goes on waiting for a rank which is past the call can never end. */
static void check_steps(world *w, int world_rank, const answer *heard, int64_t now)
{
    LIST_EACH (ferry_request, step, &w->pending, link) {
        const ferry_request *const whole = request_whole(step);
        if (!is_step_of_a_schedule(step) || whole->call.sequence != heard->sequence ||
            whole->comm->contexts[whole->comm->rank] != heard->askers_context)
            continue;
        const int rank = rank_in(step->comm, world_rank);
        if (rank < 0 || !awaited_by(step, rank))
            continue;
        if (step->overtaken_at == 0)
            step->overtaken_at = now;
        else if (now - step->overtaken_at > OVERTAKING)
            refuse_overtaken(whole, world_rank);
    }
}

void inquiry_hear_answer(instance *self, int peer, const answer *heard)
{
    world *const w = self->world;
    const int rank = self->face.world_ranks[peer];
    contact *const other = &w->inquiries->ranks[rank];
    other->unanswered--;
    other->answered_at = clock_now();
    other->awaits = heard->awaits;
    if (heard->is_past_it)
        check_steps(w, rank, heard, other->answered_at);
}
