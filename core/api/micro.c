/* Entry points of micro messages. */
#include "comm/micro.h"
#include "api/host_only.h"
#include "api/outcome.h"

ferry_status ferry_micro_send(ferry_comm *comm, const void *buf, size_t bytes, int dest)
{
    TRY(check_on_host("micro_send", comm));
    TRY(check_rank("micro_send", comm, dest, "the destination"));
    if (bytes > FERRY_MICRO_BYTES_MAX)
        return REFUSE("micro_send", "the message has %zu bytes, but may have %d: use ferry_isend()",
                      bytes, FERRY_MICRO_BYTES_MAX);
    TRY(check_buffer("micro_send", buf, bytes, "the buffer"));
    TRY(world_enter(comm->world));
    return world_leave(comm->world, micro_send(comm, buf, bytes, dest));
}

static ferry_status receive(ferry_comm *comm, void *buf, size_t capacity, ferry_message *got)
{
    TRY(check_on_host("micro_recv", comm));
    TRY(check_buffer("micro_recv", buf, capacity, "the buffer"));
    TRY(world_enter(comm->world));
    return world_leave(comm->world, micro_receive(comm, buf, capacity, got));
}

ferry_status ferry_micro_recv(ferry_comm *comm, void *buf, size_t capacity, ferry_message *got)
{
    ferry_message message;
    const ferry_status status = receive(comm, buf, capacity, &message);
    if (!got || (status != FERRY_OK && status != FERRY_ERR_TRUNCATED))
        return outcome_tell(NULL, status, got);
    *got = message;
    got->status = status;
    return status;
}

ferry_status ferry_micro_mute(ferry_comm *comm, int rank, bool muted)
{
    TRY(check_on_host("micro_mute", comm));
    TRY(check_rank("micro_mute", comm, rank, "the rank"));
    TRY(world_enter(comm->world));
    return world_leave(comm->world, micro_mute(comm, rank, muted));
}
