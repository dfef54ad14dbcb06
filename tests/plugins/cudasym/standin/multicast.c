/* Multicast groups. A group's header lists, for each GPU, the process and the descriptor of the
 * memory that it has bound, and whoever uses the group opens those through /proc. */
#include "standin.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct group {
    shared_header *header;
    char *copies[GPUS_MAX];
    int count; /* 0 until it is first used */
};

static shared_header *group_named(CUmemGenericAllocationHandle name)
{
    shared_header *const header = shared_named(name)->header;
    if (!header->is_group)
        violation("the handle is not a multicast group's");
    return header;
}

/* The real calls would block, and for ever if another rank had failed. */
static void require_all_added(const shared_header *header, const char *call)
{
    if ((unsigned)__builtin_popcount(header->added) != header->wanted)
        violation("%s before all devices have joined the group", call);
}

CUresult cuMulticastGetGranularity(size_t *unit, const CUmulticastObjectProp *properties,
                                   CUmulticastGranularity_flags option)
{
    ENTER(0);
    REQUIRE(!variable_is("STANDIN_MULTICAST", "off"), NOT_SUPPORTED);
    REQUIRE(properties->flags == 0, INVALID_VALUE);
    *unit = option == CU_MULTICAST_GRANULARITY_MINIMUM ? GROUP_GRANULARITY : (size_t)512 << 20;
    return CUDA_SUCCESS;
}

CUresult cuMulticastCreate(CUmemGenericAllocationHandle *handle,
                           const CUmulticastObjectProp *properties)
{
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE | CAN_RUN_OUT);
    REQUIRE(!variable_is("STANDIN_MULTICAST", "off"), NOT_SUPPORTED);
    REQUIRE(properties->numDevices > 1 && properties->flags == 0, INVALID_VALUE);
    REQUIRE(properties->size > 0 && properties->size % GROUP_GRANULARITY == 0, INVALID_VALUE);
    const shared_header header = {.is_group = true,
                                  .bytes = properties->size,
                                  .shareable = properties->handleTypes != 0,
                                  .wanted = properties->numDevices};
    return shared_create(&header, handle);
}

CUresult cuMulticastAddDevice(CUmemGenericAllocationHandle name, CUdevice gpu)
{
    ENTER(NEEDS_CONTEXT | CAN_RUN_OUT);
    shared_header *const header = group_named(name);
    REQUIRE((unsigned)__builtin_popcount(header->added) < header->wanted, INVALID_VALUE);
    REQUIRE(!(atomic_fetch_or(&header->added, 1U << gpu) >> gpu & 1), INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult cuMulticastBindMem(CUmemGenericAllocationHandle name, size_t offset,
                            CUmemGenericAllocationHandle memory_name, size_t memory_offset,
                            size_t bytes, unsigned long long flags)
{
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE | CAN_RUN_OUT);
    shared_header *const header = group_named(name);
    const shared_handle *const memory = shared_named(memory_name);
    const CUdevice gpu = memory->header->home;
    require_all_added(header, "cuMulticastBindMem");
    REQUIRE(offset == 0 && memory_offset == 0 && bytes == header->bytes, NOT_SUPPORTED);
    REQUIRE(flags == 0 && bytes <= memory->header->bytes, INVALID_VALUE);
    REQUIRE(header->added >> gpu & 1 && !header->bound[gpu].process, INVALID_VALUE);
    REQUIRE(memory->header->shareable || !header->shareable, INVALID_VALUE);
    REQUIRE(gpu != 1 || !variable_is("STANDIN_MULTICAST", "broken"), ILLEGAL_STATE);
    header->bound[gpu].descriptor = fcntl(memory->descriptor, F_DUPFD_CLOEXEC, 0);
    header->bound[gpu].process = getpid();
    return CUDA_SUCCESS;
}

CUresult cuMulticastUnbind(CUmemGenericAllocationHandle name, CUdevice gpu, size_t offset,
                           size_t bytes)
{
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    shared_header *const header = group_named(name);
    if (offset != 0 || bytes != header->bytes || header->bound[gpu].process != getpid())
        violation("cuMulticastUnbind is not given the range that was bound");
    header->bound[gpu].process = -1;
    close(header->bound[gpu].descriptor);
    return CUDA_SUCCESS;
}

void group_map(range *mapping, const shared_handle *handle)
{
    require_all_added(handle->header, "cuMemMap");
    mapping->group = must_allocate(sizeof *mapping->group);
    mapping->group->header = shared_map(handle->descriptor, 0, HEADER_BYTES);
}

void group_unmap(range *mapping)
{
    for (int i = 0; i < mapping->group->count; i++)
        munmap(mapping->group->copies[i], mapping->bytes);
    munmap(mapping->group->header, HEADER_BYTES);
    free(mapping->group);
}

/* A member that has unbound or died is left out, as the switch would leave it. */
static void find_copies(struct group *group)
{
    const shared_header *const header = group->header;
    for (int gpu = 0; gpu < GPUS_MAX; gpu++) {
        if (!(header->added >> gpu & 1))
            continue;
        if (!header->bound[gpu].process)
            violation("a multicast access before GPU %d has bound its memory", gpu);
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/fd/%d", header->bound[gpu].process,
                 header->bound[gpu].descriptor);
        const int descriptor = open(path, O_RDWR | O_CLOEXEC);
        if (descriptor < 0)
            continue;
        group->copies[group->count++] = shared_map(descriptor, HEADER_BYTES, header->bytes);
        close(descriptor);
    }
}

int group_copies(range *mapping, size_t offset, char *copies[GPUS_MAX])
{
    struct group *const group = mapping->group;
    if (group->count == 0)
        find_copies(group);
    for (int i = 0; i < group->count; i++)
        copies[i] = group->copies[i] + offset;
    return group->count;
}
