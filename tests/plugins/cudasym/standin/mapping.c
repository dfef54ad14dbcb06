/* The calls for virtual memory: handles, their descriptors, reservations and mappings. */
#include "standin.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAGIC = 0x66657279 };

void *shared_map(int descriptor, size_t offset, size_t bytes)
{
    void *const at =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, (off_t)offset);
    if (at == MAP_FAILED)
        violation("cannot map %zu bytes", bytes);
    return at;
}

int shared_reopen(int process, int descriptor)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", process, descriptor);
    return open(path, O_RDWR | O_CLOEXEC);
}

static CUmemGenericAllocationHandle adopt(int descriptor)
{
    shared_handle *const handle = object_create(HANDLE, sizeof *handle);
    *handle = (shared_handle){descriptor, shared_map(descriptor, 0, HEADER_BYTES), false};
    return (uintptr_t)handle;
}

CUresult shared_create(const shared_header *header, CUmemGenericAllocationHandle *handle)
{
    const int descriptor = memfd_create("standin", MFD_CLOEXEC);
    REQUIRE(descriptor >= 0, OUT_OF_MEMORY);
    if (ftruncate(descriptor, (off_t)(HEADER_BYTES + header->bytes)) != 0)
        violation("cannot size a file in memory");
    *handle = adopt(descriptor);
    shared_header *const stored = shared_named(*handle)->header;
    shared_named(*handle)->is_original = true;
    memcpy(stored, header, offsetof(shared_header, bound));
    stored->magic = MAGIC;
    return CUDA_SUCCESS;
}

shared_handle *shared_named(CUmemGenericAllocationHandle handle)
{
    return object_check((void *)(uintptr_t)handle, HANDLE);
}

static bool is_gpu_location(CUmemLocation location)
{
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE && location.id >= 0 &&
           location.id < gpu_count();
}

static bool are_valid(const CUmemAllocationProp *properties)
{
    return properties->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
           is_gpu_location(properties->location) && !properties->win32HandleMetaData &&
           properties->requestedHandleTypes <= CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
}

CUresult cuMemGetAllocationGranularity(size_t *unit, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    ENTER(0);
    REQUIRE(are_valid(properties) && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED, INVALID_VALUE);
    *unit = GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE | CAN_RUN_OUT);
    REQUIRE(are_valid(properties) && flags == 0, INVALID_VALUE);
    REQUIRE(bytes > 0 && bytes % GRANULARITY == 0, INVALID_VALUE);
    REQUIRE(bytes < GPU_BYTES, OUT_OF_MEMORY);
    const shared_header header = {.bytes = bytes,
                                  .home = properties->location.id,
                                  .shareable = properties->requestedHandleTypes != 0};
    const CUresult result = shared_create(&header, handle);
    if (result == CUDA_SUCCESS) {
        char *const start = shared_map(shared_named(*handle)->descriptor, HEADER_BYTES, bytes);
        memset(start, POISON, POISONED_BYTES);
        munmap(start, bytes);
    }
    return result;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle name)
{
    ENTER(NEEDS_CONTEXT);
    shared_handle *const handle = shared_named(name);
    if (handle->header->is_group)
        group_forget(handle);
    munmap(handle->header, HEADER_BYTES);
    close(handle->descriptor);
    object_destroy(handle);
    return CUDA_SUCCESS;
}

/* Only of memory that this process has made. */
CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *at)
{
    ENTER(NEEDS_CONTEXT);
    const range *const found = range_overlapping((uintptr_t)at, 1, false);
    REQUIRE(found && found->use == MAPPED && found->descriptor >= 0, INVALID_VALUE);
    *handle = adopt(fcntl(found->descriptor, F_DUPFD_CLOEXEC, 0));
    return CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void *descriptor, CUmemGenericAllocationHandle name,
                                      CUmemAllocationHandleType type, unsigned long long flags)
{
    ENTER(NEEDS_CONTEXT | CAN_RUN_OUT);
    const shared_handle *const handle = shared_named(name);
    REQUIRE(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0, INVALID_VALUE);
    REQUIRE(handle->header->shareable, INVALID_VALUE);
    *(int *)descriptor = fcntl(handle->descriptor, F_DUPFD_CLOEXEC, 0);
    return *(int *)descriptor >= 0 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *value,
                                        CUmemAllocationHandleType type)
{
    ENTER(NEEDS_CONTEXT | CAN_RUN_OUT);
    REQUIRE(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, INVALID_VALUE);
    uint32_t magic = 0;
    const int given = (int)(intptr_t)value;
    REQUIRE(given == (intptr_t)value && pread(given, &magic, sizeof magic, 0) > 0 && magic == MAGIC,
            INVALID_VALUE);
    const int own = fcntl(given, F_DUPFD_CLOEXEC, 0);
    REQUIRE(own >= 0, OUT_OF_MEMORY);
    *handle = adopt(own);
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *at, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    ENTER(NEEDS_CONTEXT | CAN_RUN_OUT);
    REQUIRE(bytes > 0 && bytes % GRANULARITY == 0 && hint == 0 && flags == 0, INVALID_VALUE);
    REQUIRE((alignment & (alignment - 1)) == 0, INVALID_VALUE);
    *at = fresh_addresses(bytes, alignment > GRANULARITY ? alignment : GRANULARITY);
    range_create(RESERVED, *at, bytes);
    return CUDA_SUCCESS;
}

static range *exactly(CUdeviceptr at, size_t bytes, int use)
{
    range *const found = range_overlapping(at, bytes, use == RESERVED);
    if (!found || (int)found->use != use || found->start != at || found->bytes != bytes)
        violation("%zu bytes at %#llx are not one whole %s", bytes, at,
                  use == RESERVED ? "reservation" : "mapping");
    return found;
}

CUresult cuMemAddressFree(CUdeviceptr at, size_t bytes)
{
    ENTER(NEEDS_CONTEXT);
    if (range_overlapping(at, bytes, false))
        violation("the reservation at %#llx is freed with memory still mapped", at);
    range_destroy(exactly(at, bytes, RESERVED));
    return CUDA_SUCCESS;
}

static void map_memory(range *mapping, const shared_handle *handle)
{
    const bool is_peers = mapping->home != current_context()->gpu;
    mapping->host = shared_map(handle->descriptor, HEADER_BYTES, mapping->bytes);
    mapping->over_pcie = is_peers && variable_is("STANDIN_PEER_ACCESS", "pcie");
    if (is_peers && variable_is("STANDIN_PEER_ACCESS", "lossy") &&
        mmap(mapping->host, mapping->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED,
             handle->descriptor, HEADER_BYTES) == MAP_FAILED)
        violation("cannot map %zu bytes", mapping->bytes);
    if (handle->is_original)
        mapping->descriptor = fcntl(handle->descriptor, F_DUPFD_CLOEXEC, 0);
}

CUresult cuMemMap(CUdeviceptr at, size_t bytes, size_t offset, CUmemGenericAllocationHandle name,
                  unsigned long long flags)
{
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE | CAN_RUN_OUT);
    const shared_handle *const handle = shared_named(name);
    const range *const reserved = range_overlapping(at, 1, true);
    const size_t unit = handle->header->is_group ? GROUP_GRANULARITY : GRANULARITY;
    REQUIRE(offset == 0 && flags == 0 && at % unit == 0, INVALID_VALUE);
    REQUIRE(bytes == handle->header->bytes, NOT_SUPPORTED);
    REQUIRE(reserved && at + bytes <= reserved->start + reserved->bytes, INVALID_VALUE);
    REQUIRE(!range_overlapping(at, bytes, false), INVALID_VALUE);
    range *const mapping = range_create(MAPPED, at, bytes);
    mapping->home = handle->header->home;
    if (handle->header->is_group)
        group_map(mapping, handle);
    else
        map_memory(mapping, handle);
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr at, size_t bytes)
{
    ENTER(UNSAFE_IN_CAPTURE | WAITS_FOR_CONTEXT);
    range *const mapping = exactly(at, bytes, MAPPED);
    if (mapping->group)
        group_unmap(mapping);
    else
        munmap(mapping->host, bytes);
    if (mapping->descriptor >= 0)
        close(mapping->descriptor);
    range_destroy(mapping);
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr at, size_t bytes, const CUmemAccessDesc *access, size_t count)
{
    ENTER(UNSAFE_IN_CAPTURE | CAN_RUN_OUT | WAITS_FOR_CONTEXT);
    range *const mapping = exactly(at, bytes, MAPPED);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(is_gpu_location(access[i].location), INVALID_VALUE);
        REQUIRE(access[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE, NOT_SUPPORTED);
        REQUIRE(mapping->group || gpu_reaches(access[i].location.id, mapping->home),
                INVALID_DEVICE);
        mapping->readers |= 1U << access[i].location.id;
    }
    return CUDA_SUCCESS;
}
