/* Shares the program's memory by the means that suits its allocator: ranks of one context need
 * none, cudaMalloc() has IPC handles, and virtual memory has a descriptor for each piece. */
#include "exposure.h"

#include "handles.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    CUdeviceptr base;
    CUdeviceptr start, end; /* of the allocation or pieces that hold it; 0 if there is no need */
    size_t pieces;          /* 0 unless it is virtual memory */
    CUipcMemHandle handle;
} description;

static bool is_reachable(CUdeviceptr at)
{
    CUdeviceptr seen = 0;
    return driver.cuPointerGetAttribute(&seen, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, at) ==
               CUDA_SUCCESS &&
           seen == at;
}

ferry_status exposure_check(CUdeviceptr base, size_t bytes)
{
    if (bytes == 0 || (is_reachable(base) && is_reachable(base + bytes - 1)))
        return FERRY_OK;
    return core->error(FERRY_ERR_ARGUMENT,
                       "the window's %zu bytes at %#llx are not all memory that this GPU can reach",
                       bytes, base);
}

static bool is_virtual(CUdeviceptr at)
{
    CUmemGenericAllocationHandle handle = 0;
    if (driver.cuMemRetainAllocationHandle(&handle, (void *)(uintptr_t)at) != CUDA_SUCCESS)
        return false;
    (void)driver.cuMemRelease(handle);
    return true;
}

static ferry_status describe(description *own, size_t bytes)
{
    CUdeviceptr start = 0;
    size_t length = 0;
    TRY(CUDA(cuMemGetAddressRange, &own->start, &length, own->base));
    own->end = own->start + length;
    if (!is_virtual(own->base))
        return own->base + bytes <= own->end
                   ? CUDA(cuIpcGetMemHandle, &own->handle, own->start)
                   : core->error(FERRY_DECLINED, "it lies in several allocations");
    for (own->pieces = 1; own->end < own->base + bytes; own->pieces++) {
        TRY(CUDA(cuMemGetAddressRange, &start, &length, own->end));
        own->end = start + length;
    }
    return FERRY_OK;
}

static ferry_status open_allocation(peer_memory *peer, const topology *all, int rank,
                                    const description *theirs)
{
    if (topology_same_process(all, all->rank, rank))
        return core->error(FERRY_DECLINED, "CUDA's IPC does not work within one process");
    return CUDA(cuIpcOpenMemHandle, &peer->opened, theirs->handle,
                CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
}

static ferry_status reserve(peer_memory *peer, const description *theirs)
{
    peer->piece_bytes = calloc(theirs->pieces, sizeof *peer->piece_bytes);
    if (!peer->piece_bytes)
        return core->error(FERRY_ERR_RESOURCE, "out of memory for a window");
    peer->reserved_bytes = theirs->end - theirs->start;
    return CUDA(cuMemAddressReserve, &peer->reserved, peer->reserved_bytes, 0, 0, 0);
}

static ferry_status retain_piece(CUdeviceptr at, size_t *bytes,
                                 CUmemGenericAllocationHandle *handle)
{
    CUdeviceptr start = 0;
    TRY(CUDA(cuMemGetAddressRange, &start, bytes, at));
    return CUDA(cuMemRetainAllocationHandle, handle, (void *)(uintptr_t)at);
}

/* Collective: ranks with reserved addresses map the root's piece at `offset`, which moves on. */
static ferry_status map_piece(peer_memory *peer, const topology *all, int root,
                              const description *theirs, size_t *offset)
{
    CUmemGenericAllocationHandle handle = 0;
    size_t bytes = 0, lengths[RANKS_MAX];
    const bool gives = all->rank == root;
    const ferry_status retained =
        gives ? retain_piece(theirs->start + *offset, &bytes, &handle) : FERRY_OK;
    ferry_status status = core->vote(all->view, retained);
    if (status == FERRY_OK)
        status = core->allgather(all->view, &bytes, lengths, sizeof bytes);
    if (status == FERRY_OK)
        status = handle_share(all, root, &handle);
    if (gives && retained == FERRY_OK)
        (void)driver.cuMemRelease(handle);
    TRY(status);
    if (peer->reserved)
        status = handle_map(handle, peer->reserved + *offset, lengths[root], all->gpu);
    if (peer->reserved && status == FERRY_OK)
        peer->piece_bytes[peer->pieces_mapped++] = lengths[root];
    if (!gives)
        (void)driver.cuMemRelease(handle);
    *offset += lengths[root];
    return core->vote(all->view, status);
}

static ferry_status reach(peer_memory *peer, const topology *all, int rank,
                          const description *theirs, CUdeviceptr *part)
{
    const bool is_near = theirs->end == 0 || topology_same_context(all, all->rank, rank);
    TRY(core->vote(all->view, is_near          ? FERRY_OK
                              : theirs->pieces ? reserve(peer, theirs)
                                               : open_allocation(peer, all, rank, theirs)));
    for (size_t piece = 0, offset = 0; piece < theirs->pieces; piece++)
        TRY(map_piece(peer, all, rank, theirs, &offset));
    const CUdeviceptr start = theirs->pieces ? peer->reserved : peer->opened;
    *part = is_near ? theirs->base : start + (theirs->base - theirs->start);
    return FERRY_OK;
}

ferry_status exposure_open(exposure *self, const topology *all, CUdeviceptr base, size_t bytes,
                           CUdeviceptr parts[RANKS_MAX])
{
    bool one_context = true;
    for (int rank = 1; rank < all->size; rank++)
        one_context &= topology_same_context(all, 0, rank);
    description own, described[RANKS_MAX];
    memset(&own, 0, sizeof own);
    own.base = base;
    TRY(core->vote(all->view, one_context || bytes == 0 ? FERRY_OK : describe(&own, bytes)));
    TRY(core->allgather(all->view, &own, described, sizeof own));
    for (int rank = 0; rank < all->size; rank++)
        TRY(reach(&self->of[rank], all, rank, &described[rank], &parts[rank]));
    return FERRY_OK;
}

void exposure_close(exposure *self)
{
    for (peer_memory *peer = self->of; peer < self->of + RANKS_MAX; peer++) {
        if (peer->opened)
            (void)driver.cuIpcCloseMemHandle(peer->opened);
        for (size_t piece = 0, offset = 0; piece < peer->pieces_mapped;
             offset += peer->piece_bytes[piece++])
            (void)driver.cuMemUnmap(peer->reserved + offset, peer->piece_bytes[piece]);
        if (peer->reserved)
            (void)driver.cuMemAddressFree(peer->reserved, peer->reserved_bytes);
        free(peer->piece_bytes);
        *peer = (peer_memory){0};
    }
}
