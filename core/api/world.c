/* Entry points that start, end and fail a world. */
#include "api/check.h"
#include "base/version.h"
#include "boot/boot.h"
#include "comm/device.h"
#include "comm/lifetime.h"
#include "comm/options.h"
#include "fault/lineage.h"
#include "fault/thread_exit.h"
#include "recovery/recovery.h"
#include "runtime/failure.h"
#include "runtime/progress.h"
#include "trace/describe.h"

const char *ferry_version(void)
{
    return FERRY_VERSION_TEXT;
}

ferry_status ferry_init(const ferry_options *options, ferry_comm **created)
{
    TRY(check_given("init", created, "the place for the world"));
    *created = NULL;
    ferry_options whole;
    TRY(options_read(options, &whole));
    TRY(boot_direct_replacement(&whole));
    saved_error before;
    error_save(&before);
    return error_restore(&before, whole.address ? recovery_join(&whole, created)
                                                : world_start(&whole, created));
}

ferry_status ferry_watch_thread(ferry_comm *comm, bool watched)
{
    TRY(check_given("watch_thread", comm, "the communicator"));
    world *const w = comm->world;
    if (!watched) { /* it stays outside, since the next thread may be at work already */
        TRY(world_check_process(w));
        thread_watch_let_go(w);
        return FERRY_OK;
    }
    TRY(world_enter_unwatched(w));
    return world_leave(w, has_failed(w) ? w->failure.status : thread_watch_begin(w));
}

ferry_status ferry_finalize(ferry_comm *comm)
{
    TRY(check_given("finalize", comm, "the world"));
    if (comm != comm->world->comm)
        return REFUSE("finalize", "%s is not a world: free it with ferry_comm_free()", comm->name);
    TRY(world_enter_unwatched(comm->world));
    return world_end(comm->world);
}

ferry_status ferry_abort(ferry_comm *comm, const char *message)
{
    TRY(check_given("abort", comm, "the communicator"));
    world *const w = comm->world;
    TRY(world_enter_anyway(w));
    if (!has_failed(w))
        boot_note_abort();
    w->lineage->abandoned = true;
    char bytes[160];
    text who = text_in(bytes, sizeof bytes);
    describe_rank(&who, w, w->rank);
    (void)failure_raise(w, FERRY_ERR_ABORTED, w->rank, "%s aborted%s%s", bytes, message ? ": " : "",
                        message ? message : "");
    return world_leave(w, FERRY_OK);
}

ferry_status ferry_comm_status(ferry_comm *comm, int *lost_rank)
{
    if (lost_rank)
        *lost_rank = -1;
    TRY(check_given("comm_status", comm, "the communicator"));
    world *const w = comm->world;
    TRY(world_enter_anyway(w));
    (void)progress(w);
    if (comm->on_device && !has_failed(w) && device_first(comm)->slots->confirm)
        device_first(comm)->slots->confirm(&device_first(comm)->view);
    if (lost_rank)
        *lost_rank = w->failure.rank;
    return world_leave(w, w->failure.status);
}
