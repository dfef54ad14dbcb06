/* The address space, ordinary and pinned allocations, and copies. */
#include "standin.h"

#include <stdlib.h>
#include <string.h>

/* No CPU maps addresses up here. */
#define FIRST_DEVICE_ADDRESS (UINT64_C(0x55) << 56 | UINT64_C(1) << 55)

static range *ranges;
/* By bits of the address, since every access of every simulated thread looks one up. */
static range *recent[1024];

bool is_device_address(CUdeviceptr at)
{
    return at >= FIRST_DEVICE_ADDRESS;
}

/* Never used twice, and never next to others. Aligned as asked, and no better. */
CUdeviceptr fresh_addresses(size_t bytes, size_t alignment)
{
    static CUdeviceptr next = FIRST_DEVICE_ADDRESS;
    const CUdeviceptr start = (((next + GRANULARITY) / alignment + 1) | 1) * alignment;
    next = start + bytes;
    return start;
}

range *range_create(int use, CUdeviceptr start, size_t bytes)
{
    range *const created = object_create(RANGE, sizeof *created);
    *created =
        (range){.next = ranges, .use = use, .start = start, .bytes = bytes, .descriptor = -1};
    return ranges = created;
}

void range_destroy(range *gone)
{
    range **link = &ranges;
    while (*link != gone)
        link = &(*link)->next;
    *link = gone->next;
    gone->bytes = 0; /* so that `recent` misses */
    object_destroy(gone);
}

range *range_overlapping(CUdeviceptr at, size_t bytes, bool reservation)
{
    range *each = ranges;
    while (each && (at >= each->start + each->bytes || at + bytes <= each->start ||
                    (each->use == RESERVED) != reservation))
        each = each->next;
    return each;
}

static range *reach(CUdevice gpu, CUdeviceptr at, size_t bytes)
{
    range **const cached = &recent[at / GRANULARITY % (sizeof recent / sizeof *recent)];
    if (!*cached || at - (*cached)->start >= (*cached)->bytes)
        *cached = range_overlapping(at, 1, false);
    range *const found = *cached;
    if (!found || bytes > found->bytes - (at - found->start))
        violation("an access of %zu bytes at %#llx is out of bounds", bytes, at);
    if (!(found->readers >> gpu & 1))
        violation("GPU %d has not been given access to %#llx", gpu, at);
    if (found->over_pcie)
        violation("GPU %d reaches %#llx over PCIe, where flags are not atomic", gpu, at);
    return found;
}

char *memory_reach(CUdevice gpu, CUdeviceptr at, size_t bytes)
{
    const range *const found = reach(gpu, at, bytes);
    if (found->group)
        violation("an ordinary access to the multicast address %#llx", at);
    return found->host + (at - found->start);
}

int memory_reach_group(CUdevice gpu, CUdeviceptr at, size_t bytes, char *copies[GPUS_MAX])
{
    range *const found = reach(gpu, at, bytes);
    if (!found->group)
        violation("a multicast access to the ordinary address %#llx", at);
    return group_copies(found, at - found->start, copies);
}

static range *allocate(int use, size_t bytes)
{
    char *const host = bytes < GPU_BYTES ? malloc(bytes) : NULL;
    if (!host)
        return NULL;
    memset(host, POISON, bytes < POISONED_BYTES ? bytes : POISONED_BYTES);
    range *const created =
        range_create(use, use == PINNED ? (uintptr_t)host : fresh_addresses(bytes, 256), bytes);
    created->host = host;
    created->home = current_context()->gpu;
    created->readers = 1U << current_context()->gpu;
    return created;
}

static CUresult release(int use, CUdeviceptr at)
{
    range *const found = range_overlapping(at, 1, false);
    if (!found || (int)found->use != use || found->start != at)
        violation("%#llx is freed, but was not allocated that way", at);
    if (found->header)
        ipc_free(found);
    else if (use != REGISTERED)
        free(found->host);
    range_destroy(found);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *at, size_t bytes)
{
    ENTER(UNSAFE_IN_CAPTURE | CAN_RUN_OUT | WAITS_FOR_CONTEXT);
    REQUIRE(bytes > 0, INVALID_VALUE);
    const range *const created = allocate(ALLOCATED, bytes);
    REQUIRE(created, OUT_OF_MEMORY);
    *at = created->start;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *at, size_t bytes, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    range *const created = allocate(ALLOCATED, bytes);
    REQUIRE(created, OUT_OF_MEMORY);
    created->of_a_graph = stream_named(stream)->graph != NULL;
    *at = created->start;
    return CUDA_SUCCESS;
}

static void release_in_stream(void *at)
{
    (void)release(ALLOCATED, (uintptr_t)at);
}

/* What a graph has allocated stays, for its next replay. */
CUresult cuMemFreeAsync(CUdeviceptr at, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    const operation work = {
        .kind = CALL_HOST, .host_function = release_in_stream, .host_argument = (void *)at};
    return stream_named(stream)->graph ? CUDA_SUCCESS : stream_submit(stream, &work);
}

CUresult cuMemFree(CUdeviceptr at)
{
    ENTER(UNSAFE_IN_CAPTURE | WAITS_FOR_CONTEXT);
    return release(ALLOCATED, at);
}

/* Only for what the peer has allocated so far. */
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    ENTER(WAITS_FOR_CONTEXT);
    const CUdevice gpu = current_context()->gpu;
    REQUIRE(flags == 0 && peer->gpu != gpu && gpu_reaches(gpu, peer->gpu), INVALID_DEVICE);
    for (range *each = ranges; each; each = each->next)
        if (each->use == ALLOCATED && each->home == peer->gpu)
            each->readers |= 1U << gpu;
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **at, size_t bytes, unsigned flags)
{
    ENTER(UNSAFE_IN_CAPTURE | CAN_RUN_OUT | WAITS_FOR_CONTEXT);
    REQUIRE(bytes > 0 && (flags & ~(unsigned)CU_MEMHOSTALLOC_DEVICEMAP) == 0, INVALID_VALUE);
    range *const created = allocate(PINNED, bytes);
    REQUIRE(created, OUT_OF_MEMORY);
    created->readers = flags ? created->readers : 0;
    *at = created->host;
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *at)
{
    ENTER(UNSAFE_IN_CAPTURE | WAITS_FOR_CONTEXT);
    return release(PINNED, (uintptr_t)at);
}

CUresult cuMemHostRegister(void *at, size_t bytes, unsigned flags)
{
    ENTER(UNSAFE_IN_CAPTURE | CAN_RUN_OUT | WAITS_FOR_CONTEXT);
    REQUIRE(bytes > 0 && flags == CU_MEMHOSTREGISTER_DEVICEMAP, INVALID_VALUE);
    REQUIRE(!range_overlapping((uintptr_t)at, bytes, false), INVALID_VALUE);
    range *const created = range_create(REGISTERED, (uintptr_t)at, bytes);
    created->host = at;
    created->home = current_context()->gpu;
    created->readers = 1U << created->home;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *at)
{
    ENTER(UNSAFE_IN_CAPTURE | WAITS_FOR_CONTEXT);
    return release(REGISTERED, (uintptr_t)at);
}

/* Of mapped memory it gives the one mapping. */
CUresult cuMemGetAddressRange(CUdeviceptr *start, size_t *bytes, CUdeviceptr at)
{
    ENTER(NEEDS_CONTEXT);
    const range *const found = range_overlapping(at, 1, false);
    REQUIRE(found && !found->of_a_graph, NOT_FOUND);
    *start = found->start;
    *bytes = found->bytes;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr at)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER ||
                attribute == CU_POINTER_ATTRIBUTE_ACCESS_FLAGS,
            NOT_SUPPORTED);
    const range *const found = range_overlapping(at, 1, false);
    REQUIRE(found && !found->of_a_graph && found->readers >> current_context()->gpu & 1,
            INVALID_VALUE);
    if (attribute == CU_POINTER_ATTRIBUTE_ACCESS_FLAGS)
        *(unsigned *)value = CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE;
    else
        *(CUdeviceptr *)value = at;
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *at, void *pinned, unsigned flags)
{
    REQUIRE(flags == 0, INVALID_VALUE);
    return cuPointerGetAttribute(at, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, (uintptr_t)pinned);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream handle)
{
    ENTER(NEEDS_CONTEXT);
    if (bytes == 0)
        return CUDA_SUCCESS;
    if (to < from + bytes && from < to + bytes)
        violation("a copy's source and destination overlap");
    const CUresult result =
        stream_submit(handle, &(operation){.kind = COPY, .to = to, .from = from, .bytes = bytes});
    /* With memory that is not pinned, the call waits for the stream. */
    const bool pageable = (!is_device_address(to) && !range_overlapping(to, 1, false)) ||
                          (!is_device_address(from) && !range_overlapping(from, 1, false));
    if (result == CUDA_SUCCESS && pageable && !stream_named(handle)->graph)
        stream_drain(stream_named(handle));
    return result;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    REQUIRE(is_device_address(to) && !is_device_address((uintptr_t)from), INVALID_VALUE);
    return cuMemcpyAsync(to, (uintptr_t)from, bytes, stream);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    REQUIRE(!is_device_address((uintptr_t)to) && is_device_address(from), INVALID_VALUE);
    return cuMemcpyAsync((uintptr_t)to, from, bytes, stream);
}

static CUresult submit_fill(CUdeviceptr at, uint32_t pattern, size_t bytes, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    const operation fill = {.kind = FILL, .to = at, .bytes = bytes, .pattern = pattern};
    return bytes > 0 ? stream_submit(stream, &fill) : CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr at, unsigned char value, size_t count, CUstream stream)
{
    return submit_fill(at, value * 0x01010101U, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr at, unsigned value, size_t count, CUstream stream)
{
    REQUIRE(at % 4 == 0, INVALID_VALUE);
    return submit_fill(at, value, 4 * count, stream);
}
