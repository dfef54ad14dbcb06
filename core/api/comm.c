/* Entry points that describe, split and free communicators. */
#include "api/check.h"
#include "api/outcome.h"
#include "comm/device.h"
#include "comm/split.h"
#include "fault/timeout.h"
#include "runtime/failure.h"
#include "runtime/progress.h"

#include <string.h>

static bool has_rank(const ferry_comm *comm, int rank)
{
    return comm && rank >= 0 && rank < comm->size;
}

static const member *member_at(const ferry_comm *comm, int rank)
{
    return &comm->world->members[comm->world_ranks[rank]];
}

int ferry_rank(const ferry_comm *comm)
{
    return comm ? comm->rank : -1;
}

int ferry_size(const ferry_comm *comm)
{
    return comm ? comm->size : -1;
}

const char *ferry_backend(const ferry_comm *comm)
{
    return comm ? (comm->on_device ? device_first(comm) : comm->transport)->slots->name : NULL;
}

ferry_thread_level ferry_thread_level_provided(const ferry_comm *comm)
{
    return comm ? comm->world->thread_level : FERRY_THREAD_DEFAULT;
}

int ferry_host_count(const ferry_comm *comm)
{
    return comm ? comm->host_count : -1;
}

int ferry_host_index(const ferry_comm *comm, int rank)
{
    return has_rank(comm, rank) ? comm->hosts[rank] : -1;
}

const char *ferry_host_name(const ferry_comm *comm, int rank)
{
    return has_rank(comm, rank) ? member_at(comm, rank)->host_name : NULL;
}

int ferry_local_rank(const ferry_comm *comm, int rank)
{
    return has_rank(comm, rank) ? comm->local_ranks[rank] : -1;
}

const char *ferry_switch_name(const ferry_comm *comm, int rank)
{
    return has_rank(comm, rank) ? member_at(comm, rank)->switch_name : NULL;
}

bool ferry_comm_is_direct(const ferry_comm *device_comm)
{
    return device_comm && device_comm->on_device && device_first(device_comm)->view.direct;
}

static void set_timeout(ferry_comm *comm, int64_t timeout)
{
    if (!comm)
        return;
    comm->timeout = timeout;
    for (int i = 0; comm->on_device && i < comm->binding_count; i++)
        set_timeout(comm->bindings[i].view.host, timeout);
    set_timeout(comm->within_host, timeout);
    set_timeout(comm->within_domain, timeout);
    set_timeout(comm->across_domains, timeout);
}

ferry_status ferry_comm_set_timeout(ferry_comm *comm, double seconds)
{
    if (!(seconds >= 0))
        return REFUSE("comm_set_timeout", "%g seconds is no time: give 0 or more", seconds);
    TRY(check_and_enter("comm_set_timeout", comm));
    set_timeout(comm, clock_from_seconds(seconds));
    return world_leave(comm->world, FERRY_OK);
}

/* The start of every call that makes a communicator. */
static ferry_status check_making(const char *call, const ferry_comm *comm, ferry_comm **made)
{
    TRY(check_given(call, made, "the place for the new communicator"));
    *made = NULL;
    return check_given(call, comm, "the communicator");
}

static ferry_status split(ferry_comm *comm, int color, int key, bool on_device, void *stream,
                          ferry_comm **made)
{
    if (device_is_capturing(comm))
        return error_set(
            FERRY_ERR_UNSUPPORTED,
            "the stream of %s is being captured: split or duplicate it before or after",
            comm->name);
    /* A device plugin may still have calls to make on its host communicator, and those go first. */
    if (comm->on_device)
        TRY(ferry_barrier(comm));
    TRY(world_enter(comm->world));
    saved_error before;
    error_save(&before);
    ferry_comm *part = NULL;
    ferry_status status = comm_split(comm_host(comm), color, key, &part);
    if (part && on_device)
        status = comm_put_on_device(part, stream, made);
    else
        *made = part;
    /* Where ranks share a GPU, a part that is still being made may wait for all kernels there. So
     * no rank may launch one that waits for that part's ranks. */
    if (comm->on_device && ferry_barrier(comm_host(comm)) != FERRY_OK) {
        *made = NULL;
        status = failure_report(comm->world);
    }
    status = world_leave(comm->world, error_restore(&before, status));
    if (on_device && *made)
        device_watch(*made);
    return status;
}

/* The part of a device communicator is one too, on the same stream. */
static ferry_status split_alike(ferry_comm *comm, int color, int key, ferry_comm **part)
{
    return split(comm, color, key, comm->on_device, comm->transport->view.stream, part);
}

ferry_status ferry_comm_split(ferry_comm *comm, int color, int key, ferry_comm **part)
{
    WAITING_IN("comm_split");
    TRY(check_making("comm_split", comm, part));
    if (color < 0 && color != FERRY_NO_COLOR)
        return REFUSE("comm_split", "the color is %d: give 0 or more, or FERRY_NO_COLOR", color);
    return split_alike(comm, color, key, part);
}

ferry_status ferry_comm_split_host(ferry_comm *comm, ferry_comm **part)
{
    WAITING_IN("comm_split_host");
    TRY(check_making("comm_split_host", comm, part));
    return split_alike(comm, comm->hosts[comm->rank], 0, part);
}

ferry_status ferry_comm_split_switch(ferry_comm *comm, ferry_comm **part)
{
    WAITING_IN("comm_split_switch");
    TRY(check_making("comm_split_switch", comm, part));
    const char *const mine = member_at(comm, comm->rank)->switch_name;
    int first = 0;
    while (strcmp(member_at(comm, first)->switch_name, mine) != 0)
        first++;
    return split_alike(comm, first, 0, part);
}

ferry_status ferry_comm_subset(ferry_comm *comm, int workers, ferry_comm **part)
{
    WAITING_IN("comm_subset");
    TRY(check_making("comm_subset", comm, part));
    if (workers < 0 || workers > comm->size)
        return REFUSE("comm_subset", "%d workers are asked for, but %s has %d ranks", workers,
                      comm->name, comm->size);
    return split_alike(comm, comm->rank < workers ? 0 : FERRY_NO_COLOR, 0, part);
}

ferry_status ferry_comm_dup(ferry_comm *comm, ferry_comm **copy)
{
    WAITING_IN("comm_dup");
    TRY(check_making("comm_dup", comm, copy));
    return split_alike(comm, 0, 0, copy);
}

ferry_status ferry_comm_idup(ferry_comm *comm, ferry_comm **copy, ferry_request **request)
{
    TRY(check_given("comm_idup", request, "the place for the request"));
    *request = NULL;
    TRY(check_making("comm_idup", comm, copy));
    TRY(check_on_host("comm_idup", comm));
    world *const w = comm->world;
    TRY(world_enter(w));
    ferry_request *const started = request_create(comm);
    if (!started)
        return world_leave(w, failure_raise(w, FERRY_ERR_RESOURCE, w->rank, "rank %d is %s",
                                            w->rank, ferry_last_error()));
    return world_leave(w, outcome_hand_over(started, comm_start_dup(started, copy), request));
}

ferry_status ferry_comm_create(ferry_comm *parent, const int *ranks, int count, int tag,
                               ferry_comm **created)
{
    WAITING_IN("comm_create");
    TRY(check_making("comm_create", parent, created));
    TRY(check_given("comm_create", ranks, "the list of ranks"));
    TRY(check_on_host("comm_create", parent));
    if (count < 1 || count > parent->size)
        return REFUSE("comm_create", "%d ranks are listed, but give 1 to %d", count, parent->size);
    if (tag < 0 || tag > FERRY_TAG_MAX)
        return REFUSE("comm_create", "the tag is %d, but tags run from 0 to %d", tag,
                      FERRY_TAG_MAX);
    for (int i = 0; i < count; i++)
        TRY(check_rank("comm_create", parent, ranks[i], "a listed rank"));
    TRY(world_enter(parent->world));
    world *const w = parent->world;
    saved_error before;
    error_save(&before);
    return world_leave(w, error_restore(&before, comm_create(parent, ranks, count, tag, created)));
}

ferry_status ferry_comm_on_device(ferry_comm *comm, void *stream, ferry_comm **device_comm)
{
    WAITING_IN("comm_on_device");
    TRY(check_making("comm_on_device", comm, device_comm));
    return split(comm, 0, 0, true, stream, device_comm);
}

ferry_status ferry_comm_set_stream(ferry_comm *device_comm, void *stream)
{
    TRY(check_given("comm_set_stream", device_comm, "the communicator"));
    if (!device_comm->on_device)
        return REFUSE("comm_set_stream", "%s is not from ferry_comm_on_device()",
                      device_comm->name);
    TRY(world_enter(device_comm->world));
    return world_leave(device_comm->world, device_set_stream(device_comm, stream));
}

ferry_status ferry_comm_free(ferry_comm *comm)
{
    if (!comm)
        return FERRY_OK;
    world *const w = comm->world;
    if (comm == w->comm)
        return REFUSE("comm_free", "%s is freed by ferry_finalize()", "the world");
    TRY(world_enter_anyway(w));
    if (has_failed(w))
        (void)progress(w); /* no plugin may hold a task of a view that is detached */
    comm_release(comm);
    return world_leave(w, FERRY_OK);
}
