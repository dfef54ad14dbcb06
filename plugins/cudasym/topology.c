/* Finds out what the ranks have, and passes descriptors among them. */
#include "topology.h"

#include <errno.h>
#include <pthread.h>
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

static ferry_status require(const topology *all, CUdevice_attribute attribute, const char *what)
{
    int has = 0;
    TRY(CUDA(cuDeviceGetAttribute, &has, attribute, all->gpu));
    return has ? FERRY_OK : core->error(FERRY_DECLINED, "the GPU lacks %s", what);
}

static ferry_status describe(topology *all, member *me)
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
    TRY(CUDA(cuDeviceGetAttribute, &me->has_mps, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, all->gpu));
    TRY(CUDA(cuDeviceTotalMem, &me->memory_bytes, all->gpu));
    TRY(require(all, CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS,
                "stream memory operations"));
    TRY(require(all, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                "virtual memory management"));
    return require(all, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
                   "memory that can be shared by descriptor");
}

static bool same_gpu(const CUuuid *a, const CUuuid *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* The kernels' flags must be atomic in a peer's memory, which peer access does not promise. */
static ferry_status check_link(const topology *all, CUdevice other, int rank)
{
    int reaches = 0, is_atomic = 0;
    TRY(CUDA(cuDeviceCanAccessPeer, &reaches, all->gpu, other));
    if (!reaches)
        return core->error(FERRY_DECLINED, "its GPU has no peer access to rank %d's", rank);
    TRY(CUDA(cuDeviceGetP2PAttribute, &is_atomic, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED,
             all->gpu, other));
    return is_atomic
               ? FERRY_OK
               : core->error(FERRY_DECLINED,
                             "its GPU has no NVLink to rank %d's: it lacks native atomics", rank);
}

/* A GPU that this process cannot see is not asked about: mapping its memory, and link_check(), will
 * tell. */
static ferry_status check_peer_access(const topology *all)
{
    int visible = 0;
    TRY(CUDA(cuDeviceGetCount, &visible));
    for (int ordinal = 0; ordinal < visible; ordinal++) {
        CUdevice other = 0;
        CUuuid name;
        TRY(CUDA(cuDeviceGet, &other, ordinal));
        TRY(CUDA(cuDeviceGetUuid, &name, other));
        for (int rank = 0; rank < all->size && other != all->gpu; rank++)
            if (same_gpu(&name, &all->members[rank].gpu))
                TRY(check_link(all, other, rank));
    }
    return FERRY_OK;
}

ferry_status topology_gather(topology *all, ferry_view *view, CUcontext context, int gpu_sharers)
{
    *all = (topology){.view = view, .rank = view->rank, .size = view->size};
    member me;
    memset(&me, 0, sizeof me);
    me.context = (uintptr_t)context;
    me.gpu_sharers = gpu_sharers;
    me.stream = name_stream(view->stream);
    TRY(core->vote(all->view, describe(all, &me)));
    TRY(core->allgather(view, &me, all->members, sizeof me));
    return core->vote(all->view, check_peer_access(all));
}

ferry_status topology_share_descriptors(const topology *all, int givers, int shared[RANKS_MAX])
{
    for (int root = 0; root < givers; root++)
        TRY(core->share_descriptor(all->view, root, &shared[root]));
    return FERRY_OK;
}

void topology_close_descriptors(int descriptors[RANKS_MAX])
{
    for (int rank = 0; rank < RANKS_MAX; rank++) {
        if (descriptors[rank] >= 0)
            close(descriptors[rank]);
        descriptors[rank] = -1;
    }
}

bool topology_same_process(const topology *all, int rank, int other)
{
    const member *const a = &all->members[rank], *const b = &all->members[other];
    return a->process[0] == b->process[0] && a->process[1] == b->process[1];
}

bool topology_same_context(const topology *all, int rank, int other)
{
    return topology_same_process(all, rank, other) &&
           all->members[rank].context == all->members[other].context;
}

int topology_most_on_a_gpu(const topology *all)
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

bool topology_slices_a_gpu(const topology *all)
{
    for (int rank = 0; rank < all->size; rank++)
        for (int other = 0; other < rank; other++) {
            const member *const a = &all->members[rank], *const b = &all->members[other];
            if (same_gpu(&a->gpu, &b->gpu) && !topology_same_context(all, rank, other) &&
                !(a->has_mps && b->has_mps))
                return true;
        }
    return false;
}

bool topology_shares_a_context(const topology *all)
{
    for (int rank = 0; rank < all->size; rank++)
        for (int other = 0; other < rank; other++)
            if (topology_same_context(all, rank, other))
                return true;
    return false;
}

bool topology_began_with(const topology *all, CUstream stream)
{
    return name_stream(stream) == all->members[all->rank].stream;
}

int topology_rank_with_stream(const topology *all, CUstream stream)
{
    const member *const me = &all->members[all->rank];
    if (stream == CU_STREAM_PER_THREAD || !topology_began_with(all, stream))
        return -1;
    for (int rank = 0; rank < all->size; rank++)
        if (rank != all->rank && topology_same_context(all, all->rank, rank) &&
            all->members[rank].stream == me->stream)
            return rank;
    return -1;
}
