/* Collects a group's messages, and hands them to a device plugin or starts them one by one. */
#include "comm/message_group.h"

#include "base/error.h"
#include "runtime/compound.h"
#include "runtime/failure.h"
#include "runtime/message.h"

#include <stdlib.h>

void message_group_open(ferry_comm *comm)
{
    comm->group.open = true;
    comm->group.count = 0;
    comm->plain_ranks = NO_PLAIN_RANKS;
}

/* The index of the next send to this rank itself, or receive from it; or else `count`. */
static size_t next_own(const ferry_comm *comm, const ferry_group_entry *entries, size_t count,
                       size_t from, bool sends)
{
    while (from < count && (entries[from].rank != comm->rank || entries[from].sends != sends))
        from++;
    return from;
}

static ferry_status check_own(const ferry_comm *comm, const ferry_group_entry *entries,
                              size_t count)
{
    for (size_t send = 0, receive = 0;; send++, receive++) {
        send = next_own(comm, entries, count, send, true);
        receive = next_own(comm, entries, count, receive, false);
        if (send == count && receive == count)
            return FERRY_OK;
        if (send == count || receive == count || entries[send].bytes != entries[receive].bytes ||
            entries[send].tag != entries[receive].tag)
            return error_set(FERRY_ERR_ARGUMENT,
                             "group on %s: rank %d's sends to itself and its receives from itself "
                             "must pair up within the group, with equal tags and lengths",
                             comm->name, comm->rank);
    }
}

static ferry_status fail_world(const ferry_comm *comm, ferry_status status)
{
    world *const w = comm->world;
    return failure_raise(w, status, w->rank, "a group on %s failed on rank %d: %s", comm->name,
                         w->rank, ferry_last_error());
}

/* FERRY_DECLINED says that the messages must be started one by one. */
static ferry_status enqueue(ferry_comm *comm, const ferry_group_entry *entries, size_t count)
{
    TRY(check_own(comm, entries, count));
    if (count == 0)
        return FERRY_OK;
    binding *const first = comm->bindings;
    if (!comm->on_device || !first->slots->enqueue_group)
        return FERRY_DECLINED;
    const ferry_status status = first->slots->enqueue_group(&first->view, entries, count);
    const bool harmless =
        status == FERRY_OK || status == FERRY_DECLINED || status == FERRY_ERR_ARGUMENT;
    return harmless ? status : fail_world(comm, status);
}

ferry_status message_group_add(ferry_comm *comm, const ferry_group_entry *entry)
{
    message_group *const group = &comm->group;
    if (!group->open) {
        const ferry_status status = enqueue(comm, entry, 1);
        if (status != FERRY_DECLINED)
            return status;
        return error_set(FERRY_ERR_UNSUPPORTED,
                         "a message on %s needs the host, so it cannot be captured in a graph: "
                         "make the call outside the capture",
                         comm->name);
    }
    if (group->count == group->capacity) {
        const size_t capacity = group->capacity ? 2 * group->capacity : 16;
        ferry_group_entry *const grown = reallocarray(group->entries, capacity, sizeof *grown);
        if (!grown)
            return error_memory("a group's messages");
        group->entries = grown;
        group->capacity = capacity;
    }
    group->entries[group->count++] = *entry;
    return FERRY_OK;
}

/* A receive takes its sender's next message, whatever the tag, so that a difference shows. */
static void compare(const ferry_request *receive)
{
    const ferry_comm *const comm = receive->comm;
    const ferry_transfer *const got = &receive->transfer;
    const int tag = (int)receive->attachment.room[0];
    if (got->length != got->bytes || got->envelope.tag != tag)
        (void)failure_raise(comm->world, FERRY_ERR_MISMATCH, comm->world_ranks[got->rank],
                            "the groups on %s disagree: rank %d sent %zu bytes with tag %d, but "
                            "rank %d receives %zu bytes with tag %d",
                            comm->name, got->rank, got->length, got->envelope.tag, comm->rank,
                            got->bytes, tag);
}

static void end_step(ferry_request *step)
{
    ferry_request *const whole = step->owner;
    if (step->kind == REQUEST_RECEIVE &&
        (step->status == FERRY_OK || step->status == FERRY_ERR_TRUNCATED))
        compare(step);
    request_destroy(step);
    if (whole)
        compound_drop(whole);
}

static ferry_status start_step(ferry_request *whole, const ferry_group_entry *entry)
{
    ferry_request *const step = request_create(whole->comm);
    if (!step)
        return FERRY_ERR_RESOURCE;
    step->then = end_step;
    step->attachment.room[0] = (uint64_t)entry->tag;
    const ferry_status status = entry->sends
                                    ? message_send(step, TRAFFIC_GROUPED, entry->buffer,
                                                   entry->bytes, entry->rank, entry->tag, false)
                                    : message_receive(step, TRAFFIC_GROUPED, entry->buffer,
                                                      entry->bytes, entry->rank, FERRY_ANY_TAG);
    if (status != FERRY_OK && status != FERRY_AGAIN && status != FERRY_ERR_TRUNCATED) {
        request_destroy(step);
        return status;
    }
    request_record_start(step);
    if (status != FERRY_AGAIN)
        request_record_end(step, false);
    compound_add(whole, step);
    return FERRY_OK;
}

/* Receives go first, so that few messages come early. Once one has started, a refusal is fatal. */
static ferry_status start_steps(ferry_request *whole, const message_group *group)
{
    ferry_status status = FERRY_OK;
    compound_begin(whole);
    for (int sends = 0; sends < 2; sends++)
        for (size_t i = 0; i < group->count && status == FERRY_OK; i++)
            if (group->entries[i].sends == sends)
                status = start_step(whole, &group->entries[i]);
    const bool started = whole->compound.steps > 0;
    if (status != FERRY_OK && started)
        (void)fail_world(whole->comm, status);
    compound_close(whole);
    return started ? FERRY_AGAIN : (whole->status = status);
}

static ferry_status start(ferry_request *whole, const message_group *group)
{
    ferry_comm *const comm = whole->comm;
    const ferry_status status = enqueue(comm, group->entries, group->count);
    if (status == FERRY_DECLINED)
        return start_steps(whole, group);
    request_begin(whole, REQUEST_COMPOUND, NULL);
    return whole->status = status;
}

/* A device plugin may let other threads in, so the entries are out of their way meanwhile. */
ferry_status message_group_close(ferry_comm *comm, ferry_request *whole)
{
    comm->group.open = false;
    if (!comm->on_device)
        comm->plain_ranks = comm->size;
    if (!whole)
        return FERRY_OK;
    const message_group closed = comm->group;
    comm->group = (message_group){0};
    const ferry_status status = start(whole, &closed);
    if (comm->group.open || comm->group.entries)
        free(closed.entries);
    else
        comm->group = closed;
    return status;
}
