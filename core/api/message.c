/* Entry points that send, receive and probe. */
#include "runtime/message.h"
#include "api/check.h"
#include "api/outcome.h"
#include "comm/device.h"
#include "comm/message_group.h"
#include "runtime/wait.h"

typedef enum { SEND, SYNCHRONOUS_SEND, RECEIVE } verb;

typedef struct {
    const char *call;
    verb action;
    const void *buffer;
    size_t count;
    ferry_type type;
    int rank, tag;
    traffic kind;
    size_t bytes; /* set by check_data() */
} arguments;

static INLINED ferry_status check_address(const char *call, const ferry_comm *comm, bool receiving,
                                          int rank, int tag)
{
    TRY(check_given(call, comm, "the communicator"));
    if (rank != FERRY_NO_RANK && (!receiving || rank != FERRY_ANY_SOURCE))
        TRY(check_rank(call, comm, rank, receiving ? "the source" : "the destination"));
    if ((tag < 0 || tag > FERRY_TAG_MAX) && (!receiving || tag != FERRY_ANY_TAG))
        return REFUSE(call, "the tag is %d, but tags run from 0 to %d", tag, FERRY_TAG_MAX);
    return FERRY_OK;
}

/* Whether the address is right, and the message goes straight to its transport. */
static INLINED bool is_plain(const ferry_comm *comm, const arguments *given)
{
    const bool receiving = given->action == RECEIVE;
    return comm && given->rank >= (receiving ? FERRY_ANY_SOURCE : 0) &&
           given->rank < comm->plain_ranks && given->tag >= (receiving ? FERRY_ANY_TAG : 0) &&
           given->tag <= FERRY_TAG_MAX;
}

static INLINED ferry_status check_data(arguments *given)
{
    const size_t element_bytes = ferry_type_size(given->type);
    if (element_bytes == 0)
        return REFUSE(given->call, "%#x is not a ferry_type", given->type);
    TRY(check_size(given->call, given->count, element_bytes, &given->bytes));
    return check_buffer(given->call, given->buffer, given->bytes, "the buffer");
}

/* The request ends at once, and tells what the message will be. */
static ferry_status join_group(ferry_request *request, const arguments *given)
{
    const bool receiving = given->action == RECEIVE;
    if (given->action == SYNCHRONOUS_SEND || given->rank < 0 || given->tag < 0)
        return request->status = REFUSE(given->call, "a group's message cannot %s",
                                        receiving ? "have a wildcard: name its source and tag"
                                                  : "be synchronous: use send or isend");
    const ferry_group_entry entry = {(void *)given->buffer, given->bytes, given->rank, given->tag,
                                     .sends = !receiving};
    request->kind = receiving ? REQUEST_RECEIVE : REQUEST_SEND;
    request->transfer = (ferry_transfer){.envelope = {.source = given->rank, .tag = given->tag},
                                         .length = given->bytes};
    return request->status = message_group_add(request->comm, &entry);
}

/* What a capture cannot take as a group is left for the plugin to refuse. */
static bool joins_group(const ferry_comm *comm, const arguments *given)
{
    return comm->group.open ? given->kind == TRAFFIC_USER
                            : given->action != SYNCHRONOUS_SEND && given->rank >= 0 &&
                                  given->tag >= 0 && device_is_capturing(comm);
}

static INLINED ferry_status start(ferry_request *request, const arguments *given, bool plain)
{
    if (!plain && given->rank == FERRY_NO_RANK)
        return message_skip(request, given->action == RECEIVE ? REQUEST_RECEIVE : REQUEST_SEND);
    if (!plain && joins_group(request->comm, given))
        return join_group(request, given);
    if (given->action == RECEIVE)
        return message_receive(request, given->kind, (void *)given->buffer, given->bytes,
                               given->rank, given->tag);
    return message_send(request, given->kind, given->buffer, given->bytes, given->rank, given->tag,
                        given->action == SYNCHRONOUS_SEND);
}

static INLINED ferry_status check(const ferry_comm *comm, arguments *given, bool plain)
{
    if (!plain)
        TRY(check_address(given->call, comm, given->action == RECEIVE, given->rank, given->tag));
    return check_data(given);
}

static INLINED ferry_status run_as(bool plain, ferry_comm *comm, arguments given,
                                   ferry_message *got)
{
    ferry_status status = check(comm, &given, plain);
    if (status == FERRY_OK)
        status = world_enter(comm->world);
    if (status != FERRY_OK)
        return outcome_tell(NULL, status, got);

    world *const w = comm->world;
    ferry_request request;
    request_init(&request, comm_retain(comm));
    request.awaited = true;
    (void)start(&request, &given, plain);
    status = wait_for(&request);
    comm_release(comm);
    return outcome_tell(&request, world_leave(w, status), got);
}

static INLINED ferry_status launch_as(bool plain, ferry_comm *comm, arguments given,
                                      ferry_request **handle)
{
    TRY(check_given(given.call, handle, "the place for the request"));
    *handle = NULL;
    TRY(check(comm, &given, plain));
    TRY(world_enter(comm->world));
    ferry_request *const request = request_create(comm);
    return world_leave(comm->world,
                       request ? outcome_hand_over(request, start(request, &given, plain), handle)
                               : FERRY_ERR_RESOURCE);
}

static OUT_OF_LINE ferry_status run_the_long_way(ferry_comm *comm, const arguments *given,
                                                 ferry_message *got)
{
    return run_as(false, comm, *given, got);
}

static OUT_OF_LINE ferry_status launch_the_long_way(ferry_comm *comm, const arguments *given,
                                                    ferry_request **handle)
{
    return launch_as(false, comm, *given, handle);
}

/* The long way gets a copy, so that the short way's arguments stay in registers. */
static INLINED ferry_status run(ferry_comm *comm, arguments given, ferry_message *got)
{
    if (LIKELY(is_plain(comm, &given)))
        return run_as(true, comm, given, got);
    const arguments copy = given;
    return run_the_long_way(comm, &copy, got);
}

static INLINED ferry_status launch(ferry_comm *comm, arguments given, ferry_request **handle)
{
    if (LIKELY(is_plain(comm, &given)))
        return launch_as(true, comm, given, handle);
    const arguments copy = given;
    return launch_the_long_way(comm, &copy, handle);
}

ferry_status ferry_send(ferry_comm *comm, const void *buf, size_t count, ferry_type type, int dest,
                        int tag)
{
    return run(comm, (arguments){"send", SEND, buf, count, type, dest, tag, TRAFFIC_USER, 0}, NULL);
}

ferry_status ferry_ssend(ferry_comm *comm, const void *buf, size_t count, ferry_type type, int dest,
                         int tag)
{
    return run(comm,
               (arguments){"ssend", SYNCHRONOUS_SEND, buf, count, type, dest, tag, TRAFFIC_USER, 0},
               NULL);
}

ferry_status ferry_recv(ferry_comm *comm, void *buf, size_t count, ferry_type type, int source,
                        int tag, ferry_message *got)
{
    return run(comm, (arguments){"recv", RECEIVE, buf, count, type, source, tag, TRAFFIC_USER, 0},
               got);
}

ferry_status ferry_isend(ferry_comm *comm, const void *buf, size_t count, ferry_type type, int dest,
                         int tag, ferry_request **request)
{
    return launch(comm, (arguments){"isend", SEND, buf, count, type, dest, tag, TRAFFIC_USER, 0},
                  request);
}

ferry_status ferry_issend(ferry_comm *comm, const void *buf, size_t count, ferry_type type,
                          int dest, int tag, ferry_request **request)
{
    return launch(
        comm, (arguments){"issend", SYNCHRONOUS_SEND, buf, count, type, dest, tag, TRAFFIC_USER, 0},
        request);
}

ferry_status ferry_irecv(ferry_comm *comm, void *buf, size_t count, ferry_type type, int source,
                         int tag, ferry_request **request)
{
    return launch(comm,
                  (arguments){"irecv", RECEIVE, buf, count, type, source, tag, TRAFFIC_USER, 0},
                  request);
}

static ferry_status launch_aside(ferry_comm *comm, arguments given, ferry_request **request)
{
    if (request)
        *request = NULL;
    TRY(check_given(given.call, comm, "the communicator"));
    TRY(check_on_host(given.call, comm));
    return launch(comm, given, request);
}

ferry_status ferry_isend_aside(ferry_comm *comm, const void *buf, size_t bytes, int dest, int tag,
                               bool synchronous, ferry_request **request)
{
    const verb action = synchronous ? SYNCHRONOUS_SEND : SEND;
    return launch_aside(
        comm,
        (arguments){"isend_aside", action, buf, bytes, FERRY_BYTE, dest, tag, TRAFFIC_ASIDE, 0},
        request);
}

ferry_status ferry_irecv_aside(ferry_comm *comm, void *buf, size_t bytes, int source, int tag,
                               ferry_request **request)
{
    return launch_aside(
        comm,
        (arguments){"irecv_aside", RECEIVE, buf, bytes, FERRY_BYTE, source, tag, TRAFFIC_ASIDE, 0},
        request);
}

static INLINED ferry_status probe(const char *call, ferry_comm *comm, int source, int tag,
                                  ferry_status (*look)(ferry_request *), ferry_message *got)
{
    ferry_status status = check_address(call, comm, true, source, tag);
    if (status == FERRY_OK)
        status = world_enter(comm->world);
    if (status != FERRY_OK)
        return outcome_tell(NULL, status, got);

    world *const w = comm->world;
    ferry_request request;
    request_init(&request, comm_retain(comm));
    if (source == FERRY_NO_RANK) {
        status = message_skip(&request, REQUEST_PROBE);
    } else {
        message_begin_probe(&request, TRAFFIC_USER, source, tag);
        status = look(&request);
    }
    comm_release(comm);
    return outcome_tell(&request, world_leave(w, status), got);
}

/* Only a probe that waits is recorded: a loop of the others would push all else out. */
static ferry_status wait_for_probe(ferry_request *request)
{
    request_record_start(request);
    const ferry_status status = wait_for(request);
    request_record_end(request, false);
    return status;
}

ferry_status ferry_probe(ferry_comm *comm, int source, int tag, ferry_message *got)
{
    return probe("probe", comm, source, tag, wait_for_probe, got);
}

ferry_status ferry_iprobe(ferry_comm *comm, int source, int tag, ferry_message *got)
{
    return probe("iprobe", comm, source, tag, wait_poll, got);
}
