/* Entry points that make the next world. */
#include "recovery/recovery.h"
#include "api/check.h"
#include "base/clock.h"
#include "boot/boot.h"
#include "comm/options.h"
#include "fault/lineage.h"

static ferry_status go_on(const char *call, ferry_comm *comm, const ferry_options *options,
                          int ranks, int64_t wait, ferry_comm **next)
{
    TRY(check_given(call, comm, "the world"));
    if (comm != comm->world->comm)
        return REFUSE(call, "%s is not a world: give the one that it was made from", comm->name);
    saved_error before;
    error_save(&before);
    const ferry_status status = recovery_go_on(comm->world, options, ranks, wait, next);
    return status == FERRY_OK ? error_restore(&before, status)
                              : error_set(status, "%s: %s", call, ferry_last_error());
}

ferry_status ferry_shrink(ferry_comm *comm, ferry_comm **next)
{
    TRY(check_given("shrink", next, "the place for the next world"));
    *next = NULL;
    return go_on("shrink", comm, &(ferry_options){0}, 0, 0, next);
}

ferry_status ferry_grow(ferry_comm *comm, const ferry_options *options, int ranks, double seconds,
                        ferry_comm **next)
{
    TRY(check_given("grow", next, "the place for the next world"));
    *next = NULL;
    if (ranks < 1 || ranks > 1 << FERRY_RANK_BITS)
        return REFUSE("grow", "a world has 1 to %d ranks, not %d", 1 << FERRY_RANK_BITS, ranks);
    if (!(seconds > 0))
        return REFUSE("grow", "the wait for newcomers must be above 0 seconds, and is %g", seconds);
    ferry_options whole;
    TRY(options_read(options, &whole));
    if (!whole.address)
        boot_launchers_address(&whole);
    return go_on("grow", comm, &whole, ranks, clock_from_seconds(seconds), next);
}

int ferry_old_rank(const ferry_comm *comm, int rank)
{
    const int *const old_ranks = comm ? comm->world->lineage->old_ranks : NULL;
    return old_ranks && rank >= 0 && rank < comm->size ? old_ranks[comm->world_ranks[rank]] : -1;
}

int ferry_generation(const ferry_comm *comm)
{
    return comm ? comm->world->lineage->generation : -1;
}
