/* Finds out what the ranks have, and votes. */
#include "team.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* Process ids repeat between containers, and a child of fork() inherits the number: it takes both.
 */
static uint64_t process_number;

static void draw_process_number(void)
{
    while (getrandom(&process_number, sizeof process_number, 0) < 0 && errno == EINTR)
        continue;
}

static void name_process(uint64_t name[2])
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, draw_process_number);
    name[0] = process_number;
    name[1] = (uint64_t)getpid();
}

static uint64_t name_stream(CUstream stream)
{
    return (uintptr_t)(stream ? stream : CU_STREAM_LEGACY);
}

static ferry_status require(const team *all, CUdevice_attribute attribute, const char *what)
{
    int has = 0;
    TRY(CUDA(cuDeviceGetAttribute, &has, attribute, all->gpu));
    return has ? FERRY_OK : core->error(FERRY_DECLINED, "the GPU lacks %s", what);
}

static ferry_status describe(team *all, member *me)
{
    name_process(me->process);
    TRY(CUDA(cuCtxGetDevice, &all->gpu));
    TRY(CUDA(cuDeviceGetUuid, &me->gpu, all->gpu));
    TRY(CUDA(cuDeviceGetAttribute, &me->multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
             all->gpu));
    TRY(CUDA(cuDeviceGetAttribute, &me->generation, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
             all->gpu));
    TRY(CUDA(cuDeviceGetAttribute, &me->has_multicast, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED,
             all->gpu));
    TRY(require(all, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                "virtual memory management"));
    return require(all, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
                   "memory that can be shared by descriptor");
}

static bool same_gpu(const CUuuid *a, const CUuuid *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* A GPU that this process cannot see is not asked about: mapping its memory will tell. */
static ferry_status check_peer_access(const team *all)
{
    int visible = 0;
    TRY(CUDA(cuDeviceGetCount, &visible));
    for (int ordinal = 0; ordinal < visible; ordinal++) {
        CUdevice other = 0;
        CUuuid name;
        TRY(CUDA(cuDeviceGet, &other, ordinal));
        TRY(CUDA(cuDeviceGetUuid, &name, other));
        for (int rank = 0; rank < all->size && other != all->gpu; rank++) {
            int reaches = 1;
            if (same_gpu(&name, &all->members[rank].gpu))
                TRY(CUDA(cuDeviceCanAccessPeer, &reaches, all->gpu, other));
            if (!reaches)
                return core->error(FERRY_DECLINED, "its GPU has no peer access to rank %d's", rank);
        }
    }
    return FERRY_OK;
}

ferry_status team_meet(team *all, ferry_view *view, CUcontext context, int crowd)
{
    *all = (team){.view = view, .rank = view->rank, .size = view->size};
    member me;
    memset(&me, 0, sizeof me);
    me.context = (uintptr_t)context;
    me.crowd = crowd;
    me.has_timeout = view->instance->timeout > 0;
    me.stream = name_stream(view->stream);
    TRY(team_vote(all, describe(all, &me)));
    TRY(core->allgather(view, &me, all->members, sizeof me));
    return team_vote(all, check_peer_access(all));
}

ferry_status team_vote(const team *all, ferry_status mine)
{
    struct {
        ferry_status status;
        char reason[252];
    } ballot = {.status = mine}, ballots[RANKS_MAX];
    if (mine != FERRY_OK)
        (void)snprintf(ballot.reason, sizeof ballot.reason, "%s", ferry_last_error());
    TRY(core->allgather(all->view, &ballot, ballots, sizeof ballot));
    for (int rank = 0; rank < all->size; rank++)
        if (ballots[rank].status != FERRY_OK)
            return core->error(ballots[rank].status, "on rank %d, %s", rank, ballots[rank].reason);
    return FERRY_OK;
}

static bool same_process(const member *a, const member *b)
{
    return a->process[0] == b->process[0] && a->process[1] == b->process[1];
}

static bool same_context(const member *a, const member *b)
{
    return same_process(a, b) && a->context == b->context;
}

bool team_same_process(const team *all, int rank)
{
    return same_process(&all->members[rank], &all->members[all->rank]);
}

int team_most_on_a_gpu(const team *all)
{
    int most = 1;
    for (int rank = 0; rank < all->size; rank++) {
        int sharers = 0;
        for (int other = 0; other < all->size; other++)
            sharers += same_gpu(&all->members[rank].gpu, &all->members[other].gpu);
        most = sharers > most ? sharers : most;
    }
    return most;
}

bool team_has_a_timeout(const team *all)
{
    bool any = false;
    for (int rank = 0; rank < all->size; rank++)
        any |= all->members[rank].has_timeout != 0;
    return any;
}

bool team_shares_a_context(const team *all)
{
    for (int rank = 0; rank < all->size; rank++)
        for (int other = 0; other < rank; other++)
            if (same_context(&all->members[rank], &all->members[other]))
                return true;
    return false;
}

int team_rival_for(const team *all, CUstream stream)
{
    const member *const me = &all->members[all->rank];
    if (stream == CU_STREAM_PER_THREAD || name_stream(stream) != me->stream)
        return -1;
    for (int rank = 0; rank < all->size; rank++)
        if (rank != all->rank && same_context(me, &all->members[rank]) &&
            all->members[rank].stream == me->stream)
            return rank;
    return -1;
}
