/* Multicast groups. A group's header lists, for each GPU, the process and the descriptor of each
 * piece of memory that it has bound, and whoever uses the group opens those through /proc. */
#include "standin.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

_Static_assert(sizeof(shared_header) <= HEADER_BYTES, "the header has one page");

/* What the members had bound at one place when it was first used. */
typedef struct piece {
    struct piece *next;
    size_t offset, bytes;
    int members, count; /* those that have died have no copy */
    const binding *bindings[GPUS_MAX];
    uint32_t serials[GPUS_MAX];
    char *copies[GPUS_MAX];
} piece;

struct group {
    shared_header *header;
    piece *pieces; /* stale ones stay, since stores may be on their way there */
};

static unsigned groups_held;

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
    REQUIRE(groups_held < variable_or("STANDIN_GROUPS", 128), OUT_OF_MEMORY);
    const CUresult result = shared_create(&header, handle);
    groups_held += result == CUDA_SUCCESS;
    return result;
}

void group_forget(const shared_handle *handle)
{
    groups_held -= handle->is_original;
}

CUresult cuMulticastAddDevice(CUmemGenericAllocationHandle name, CUdevice gpu)
{
    ENTER(NEEDS_CONTEXT | CAN_RUN_OUT);
    shared_header *const header = group_named(name);
    REQUIRE((unsigned)__builtin_popcount(header->added) < header->wanted, INVALID_VALUE);
    REQUIRE(!(atomic_fetch_or(&header->added, 1U << gpu) >> gpu & 1), INVALID_VALUE);
    return CUDA_SUCCESS;
}

/* The GPU's binding that holds any of these bytes, or NULL. */
static binding *bound_at(shared_header *header, CUdevice gpu, size_t offset, size_t bytes)
{
    for (binding *each = header->bound[gpu]; each < header->bound[gpu] + BINDINGS_MAX; each++)
        if (each->serial % 2 == 1 && offset + bytes > (size_t)each->first * GROUP_GRANULARITY &&
            offset < (size_t)(each->first + each->count) * GROUP_GRANULARITY)
            return each;
    return NULL;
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
    REQUIRE(memory_offset == 0, NOT_SUPPORTED);
    REQUIRE(flags == 0 && bytes <= memory->header->bytes, INVALID_VALUE);
    REQUIRE((offset | bytes) % GROUP_GRANULARITY == 0 && offset + bytes <= header->bytes,
            INVALID_VALUE);
    REQUIRE(header->added >> gpu & 1 && !bound_at(header, gpu, offset, bytes), INVALID_VALUE);
    REQUIRE(memory->header->shareable || !header->shareable, INVALID_VALUE);
    REQUIRE(gpu != 1 || !variable_is("STANDIN_MULTICAST", "broken"), ILLEGAL_STATE);
    binding *entry = header->bound[gpu];
    while (entry->serial % 2 == 1)
        REQUIRE(++entry < header->bound[gpu] + BINDINGS_MAX, OUT_OF_MEMORY);
    entry->first = (uint32_t)(offset / GROUP_GRANULARITY);
    entry->count = (uint32_t)(bytes / GROUP_GRANULARITY);
    entry->process = getpid();
    entry->descriptor = fcntl(memory->descriptor, F_DUPFD_CLOEXEC, 0);
    entry->serial++;
    return CUDA_SUCCESS;
}

CUresult cuMulticastUnbind(CUmemGenericAllocationHandle name, CUdevice gpu, size_t offset,
                           size_t bytes)
{
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    binding *const entry = bound_at(group_named(name), gpu, offset, bytes);
    if (!entry || (size_t)entry->first * GROUP_GRANULARITY != offset ||
        (size_t)entry->count * GROUP_GRANULARITY != bytes || entry->process != getpid())
        violation("cuMulticastUnbind is not given the range that was bound");
    entry->serial++;
    close(entry->descriptor);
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
    while (mapping->group->pieces) {
        piece *const first = mapping->group->pieces;
        mapping->group->pieces = first->next;
        for (int i = 0; i < first->count; i++)
            munmap(first->copies[i], first->bytes);
        free(first);
    }
    munmap(mapping->group->header, HEADER_BYTES);
    free(mapping->group);
}

/* Membership is permanent, so the switch sends an access to every GPU, bound there or not. What it
 * does for a process that has died is not known: here that one is left out. */
static piece *add_piece(struct group *group, size_t offset)
{
    piece *const added = must_allocate(sizeof *added);
    for (CUdevice gpu = 0; gpu < GPUS_MAX; gpu++) {
        if (!(group->header->added >> gpu & 1))
            continue;
        const binding *const entry = bound_at(group->header, gpu, offset, 1);
        if (!entry)
            violation("a multicast access where GPU %d has no memory bound", gpu);
        added->offset = (size_t)entry->first * GROUP_GRANULARITY;
        added->bytes = (size_t)entry->count * GROUP_GRANULARITY;
        added->serials[added->members] = entry->serial;
        added->bindings[added->members++] = entry;
        const int descriptor = shared_reopen(entry->process, entry->descriptor);
        if (descriptor < 0)
            continue;
        added->copies[added->count++] = shared_map(descriptor, HEADER_BYTES, added->bytes);
        close(descriptor);
    }
    added->next = group->pieces;
    return group->pieces = added;
}

static bool still_holds(const piece *each, size_t offset)
{
    bool holds = offset - each->offset < each->bytes;
    for (int i = 0; holds && i < each->members; i++)
        holds = each->bindings[i]->serial == each->serials[i];
    return holds;
}

int group_copies(range *mapping, size_t offset, char *copies[GPUS_MAX])
{
    const piece *found = mapping->group->pieces;
    while (found && !still_holds(found, offset))
        found = found->next;
    if (!found)
        found = add_piece(mapping->group, offset);
    for (int i = 0; i < found->count; i++)
        copies[i] = found->copies[i] + (offset - found->offset);
    return found->count;
}
