/* Entry points that start and end a group. */
#include "api/check.h"
#include "api/outcome.h"
#include "comm/message_group.h"
#include "runtime/wait.h"

ferry_status ferry_group_start(ferry_comm *comm)
{
    TRY(check_and_enter("group_start", comm));
    if (comm->group.open)
        return world_leave(
            comm->world,
            REFUSE("group_start", "%s has an open group, and groups do not nest", comm->name));
    message_group_open(comm);
    return world_leave(comm->world, FERRY_OK);
}

static ferry_status enter_to_end(const char *call, ferry_comm *comm)
{
    TRY(check_and_enter(call, comm));
    return comm->group.open ? FERRY_OK
                            : world_leave(comm->world, REFUSE(call,
                                                              "%s has no open group: call "
                                                              "ferry_group_start() first",
                                                              comm->name));
}

ferry_status ferry_group_end(ferry_comm *comm)
{
    TRY(enter_to_end("group_end", comm));
    world *const w = comm->world;
    ferry_request whole;
    request_init(&whole, comm_retain(comm));
    (void)message_group_close(comm, &whole);
    const ferry_status status = wait_for(&whole);
    comm_release(comm);
    return world_leave(w, status);
}

ferry_status ferry_igroup_end(ferry_comm *comm, ferry_request **request)
{
    TRY(check_given("igroup_end", request, "the place for the request"));
    *request = NULL;
    TRY(enter_to_end("igroup_end", comm));
    ferry_request *const whole = request_create(comm);
    const ferry_status started = message_group_close(comm, whole);
    return world_leave(comm->world,
                       whole ? outcome_hand_over(whole, started, request) : FERRY_ERR_RESOURCE);
}
