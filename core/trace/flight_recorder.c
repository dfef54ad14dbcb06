/* Puts a rank's last calls into words. */
#include "trace/flight_recorder.h"

#include "trace/describe.h"

#include <inttypes.h>
#include <string.h>

void recorder_forget(flight_recorder *past, const ferry_comm *comm)
{
    for (int i = 0; i < RECORDER_CALLS; i++)
        if (past->calls[i].comm == comm)
            past->calls[i].comm = NULL;
}

static uint64_t oldest_kept(const flight_recorder *past)
{
    return past->count > RECORDER_CALLS ? past->count - RECORDER_CALLS + 1 : 1;
}

static void describe_past(text *to, const recorded_call *entry)
{
    if (entry->kind == REQUEST_CALL) {
        ferry_call call = {.collective = (ferry_collective)entry->collective,
                           .form = (ferry_form)entry->form,
                           .type = entry->type,
                           .op = entry->op,
                           .root = entry->rank,
                           .count = entry->count,
                           .sequence = entry->sequence};
        memcpy(call.op_name, entry->op_name, sizeof call.op_name);
        describe_call(to, &call);
    } else {
        describe_message(to, (request_kind)entry->kind, entry->rank, entry->tag);
        if (entry->kind != REQUEST_PROBE)
            text_add(to, " of %s%zu bytes", entry->kind == REQUEST_RECEIVE ? "up to " : "",
                     entry->count);
    }
    text_add(to, " on %s", entry->comm ? entry->comm->name : "a communicator since freed");
    if (entry->status == RECORDER_CANCELLED)
        text_add(to, ": cancelled");
    else if (entry->status != FERRY_OK)
        text_add(to, ": %s",
                 entry->status == FERRY_AGAIN ? "running"
                                              : ferry_status_name((ferry_status)entry->status));
}

void recorder_log(const flight_recorder *past, const logger *log, ferry_log_level level)
{
    for (uint64_t number = oldest_kept(past); number <= past->count; number++) {
        char bytes[256];
        text line = text_in(bytes, sizeof bytes);
        describe_past(&line, &past->calls[number % RECORDER_CALLS]);
        log_write(log, level, "call %" PRIu64 " of %" PRIu64 ": %s", number, past->count, bytes);
    }
}

/* Whether the call could not have ended here before rank `rank` of `comm` had begun its part. */
static bool has_needed(const recorded_call *entry, const ferry_comm *comm, int rank)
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

static bool is_sighting(const recorded_call *entry, const ferry_comm *comm, int world_rank)
{
    /* A call on a device ends once it is queued, whoever has arrived. */
    if (!comm || comm->on_device || entry->status != FERRY_OK)
        return false;
    for (int rank = 0; rank < comm->size; rank++)
        if (comm->world_ranks[rank] == world_rank)
            return has_needed(entry, comm, rank);
    return false;
}

void recorder_describe_sighting(text *to, const flight_recorder *past, int rank)
{
    for (uint64_t number = past->count; number >= oldest_kept(past); number--) {
        const recorded_call *const entry = &past->calls[number % RECORDER_CALLS];
        const ferry_comm *const comm = entry->comm;
        if (!is_sighting(entry, comm, rank))
            continue;
        text_add(to, "; rank %d is known to have reached ", rank);
        if (entry->kind == REQUEST_CALL)
            text_add(to, "%s #%" PRIu64, ferry_collective_name((ferry_collective)entry->collective),
                     entry->sequence);
        else if (entry->tag == FERRY_ANY_TAG)
            text_add(to, "a send");
        else
            text_add(to, "a send with tag %d", entry->tag);
        text_add(to, " on %s", comm->name);
        return;
    }
}
