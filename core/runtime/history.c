/* A rank's last calls. Recording one costs a few stores, and never reads the clock. */
#include "runtime/history.h"

#include "runtime/describe.h"
#include "runtime/trace.h"

#include <inttypes.h>

static past_call *next_call(ferry_request *request)
{
    const ferry_comm *const comm = request->comm;
    history *const past = &comm->world->history;
    request->number = ++past->count;
    past_call *const entry = &past->calls[request->number % HISTORY_CALLS];
    entry->context = comm->contexts[comm->rank];
    entry->kind = (unsigned char)request->kind;
    entry->status = FERRY_AGAIN;
    entry->cancelled = false;
    return entry;
}

void history_begin_call(ferry_request *request)
{
    if (request->parent || request->comm->hidden)
        return;
    const ferry_call *const call = &request->call;
    past_call *const entry = next_call(request);
    entry->sequence = call->sequence;
    entry->count = call->count;
    entry->collective = call->collective;
    entry->form = call->form;
    entry->type = call->type;
    entry->op = call->op;
    entry->rank = call->root;
    if (request->comm->world->trace)
        trace_begin(request);
}

void history_begin_transfer(ferry_request *request)
{
    if (request->comm->hidden)
        return;
    past_call *const entry = next_call(request);
    entry->count = request->transfer.bytes;
    entry->rank = request->transfer.rank;
    entry->tag = request->transfer.envelope.tag;
    if (request->comm->world->trace)
        trace_begin(request);
}

void history_end(ferry_request *request, bool cancelled)
{
    world *const w = request->comm->world;
    if (w->history.count - request->number < HISTORY_CALLS) {
        past_call *const entry = &w->history.calls[request->number % HISTORY_CALLS];
        entry->status = request->status;
        entry->cancelled = cancelled;
    }
    if (w->trace)
        trace_end(request, cancelled);
    request->number = 0;
}

static uint64_t oldest_kept(const history *past)
{
    return past->count > HISTORY_CALLS ? past->count - HISTORY_CALLS + 1 : 1;
}

static const ferry_comm *comm_of(const world *w, const past_call *entry)
{
    LIST_EACH (const ferry_comm, comm, &w->comms, link)
        if (comm->contexts[comm->rank] == entry->context)
            return comm;
    return NULL;
}

static void describe_past(text *to, const world *w, const past_call *entry)
{
    if (entry->kind == REQUEST_CALL) {
        describe_call(to, &(ferry_call){.collective = entry->collective,
                                        .form = entry->form,
                                        .type = entry->type,
                                        .op = entry->op,
                                        .root = entry->rank,
                                        .count = entry->count,
                                        .sequence = entry->sequence});
    } else {
        describe_message(to, (request_kind)entry->kind, entry->rank, entry->tag);
        if (entry->kind != REQUEST_PROBE)
            text_add(to, " of %s%zu bytes", entry->kind == REQUEST_RECEIVE ? "up to " : "",
                     entry->count);
    }
    const ferry_comm *const comm = comm_of(w, entry);
    text_add(to, " on %s", comm ? comm->name : "a communicator since freed");
    if (entry->cancelled)
        text_add(to, ": cancelled");
    else if (entry->status != FERRY_OK)
        text_add(to, ": %s",
                 entry->status == FERRY_AGAIN ? "running" : ferry_status_name(entry->status));
}

void history_log(const world *w, ferry_log_level level)
{
    const history *const past = &w->history;
    for (uint64_t number = oldest_kept(past); number <= past->count; number++) {
        char bytes[256];
        text line = text_in(bytes, sizeof bytes);
        describe_past(&line, w, &past->calls[number % HISTORY_CALLS]);
        log_write(&w->log, level, "call %" PRIu64 " of %" PRIu64 ": %s", number, past->count,
                  bytes);
    }
}

/* Whether the call could not have ended here before rank `rank` of `comm` had begun its part. */
static bool has_needed(const past_call *entry, const ferry_comm *comm, int rank)
{
    if (entry->kind != REQUEST_CALL)
        return entry->kind != REQUEST_SEND && entry->rank == rank;
    switch (entry->collective) {
    case FERRY_BARRIER:
        return true;
    case FERRY_ALLREDUCE:
    case FERRY_REDUCE_SCATTER:
    case FERRY_ALLGATHER:
    case FERRY_ALLTOALL:
        return entry->count > 0;
    case FERRY_BCAST:
    case FERRY_SCATTER:
        return entry->count > 0 && entry->rank == rank;
    case FERRY_REDUCE:
    case FERRY_GATHER:
        return entry->count > 0 && entry->rank == comm->rank;
    default:
        return false;
    }
}

static bool is_sighting(const past_call *entry, const ferry_comm *comm, int world_rank)
{
    /* A call on a device ends once it is queued, whoever has arrived. */
    if (!comm || comm->on_device || entry->status != FERRY_OK || entry->cancelled)
        return false;
    for (int rank = 0; rank < comm->size; rank++)
        if (comm->world_ranks[rank] == world_rank)
            return has_needed(entry, comm, rank);
    return false;
}

void history_describe_sighting(text *to, const world *w, int rank)
{
    for (uint64_t number = w->history.count; number >= oldest_kept(&w->history); number--) {
        const past_call *const entry = &w->history.calls[number % HISTORY_CALLS];
        const ferry_comm *const comm = comm_of(w, entry);
        if (!is_sighting(entry, comm, rank))
            continue;
        text_add(to, "; rank %d was last seen in ", rank);
        if (entry->kind == REQUEST_CALL)
            text_add(to, "%s #%" PRIu64, ferry_collective_name(entry->collective), entry->sequence);
        else if (entry->tag == FERRY_ANY_TAG)
            text_add(to, "a send");
        else
            text_add(to, "a send with tag %d", entry->tag);
        text_add(to, " on %s", comm->name);
        return;
    }
}
