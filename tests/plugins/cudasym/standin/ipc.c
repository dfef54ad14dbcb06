/* Shares ordinary allocations between processes. One moves into a file when it is first exported.
 */
#include "standin.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    int process, descriptor;
    CUdeviceptr start; /* never used twice, unlike the descriptor */
} exported;

typedef struct opening {
    struct opening *next;
    exported name;
    range *memory;
} opening;

static opening *openings;

static CUresult move_into_a_file(range *allocation)
{
    CUmemGenericAllocationHandle handle = 0;
    const shared_header header = {.bytes = allocation->bytes, .home = allocation->home};
    REQUIRE(shared_create(&header, &handle) == CUDA_SUCCESS, OUT_OF_MEMORY);
    shared_handle *const file = shared_named(handle);
    char *const host = shared_map(file->descriptor, HEADER_BYTES, allocation->bytes);
    memcpy(host, allocation->host, allocation->bytes);
    free(allocation->host);
    allocation->host = host;
    allocation->descriptor = file->descriptor;
    allocation->header = file->header;
    object_destroy(file);
    return CUDA_SUCCESS;
}

static void unmap_file(range *memory)
{
    munmap(memory->host, memory->bytes);
    munmap(memory->header, HEADER_BYTES);
}

void ipc_free(range *allocation)
{
    if (allocation->header->importers > 0)
        violation("%#llx is freed while another process has it open", allocation->start);
    unmap_file(allocation);
    close(allocation->descriptor);
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr at)
{
    ENTER(UNSAFE_IN_CAPTURE | CAN_RUN_OUT | WAITS_FOR_CONTEXT);
    range *const found = range_overlapping(at, 1, false);
    REQUIRE(found && found->use == ALLOCATED && found->start == at && !found->of_a_graph,
            INVALID_VALUE);
    REQUIRE(found->header || move_into_a_file(found) == CUDA_SUCCESS, OUT_OF_MEMORY);
    *handle = (CUipcMemHandle){{0}};
    memcpy(handle, &(exported){getpid(), found->descriptor, at}, sizeof(exported));
    return CUDA_SUCCESS;
}

static range *open_file(const exported *name)
{
    const int descriptor = shared_reopen(name->process, name->descriptor);
    if (descriptor < 0)
        return NULL;
    shared_header *const header = shared_map(descriptor, 0, HEADER_BYTES);
    range *const memory = range_create(OPENED, fresh_addresses(header->bytes, 256), header->bytes);
    memory->header = header;
    memory->home = header->home;
    memory->host = shared_map(descriptor, HEADER_BYTES, header->bytes);
    memory->readers = 1U << current_context()->gpu;
    header->importers++;
    close(descriptor);
    opening *const added = must_allocate(sizeof *added);
    *added = (opening){openings, *name, memory};
    openings = added;
    return memory;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *at, CUipcMemHandle handle, unsigned flags)
{
    ENTER(UNSAFE_IN_CAPTURE | CAN_RUN_OUT | WAITS_FOR_CONTEXT);
    exported name;
    memcpy(&name, &handle, sizeof name);
    REQUIRE(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, INVALID_VALUE);
    REQUIRE(name.process != getpid(), INVALID_CONTEXT);
    const opening *each = openings;
    while (each && (memcmp(&each->name, &name, sizeof name) != 0 ||
                    each->memory->readers != 1U << current_context()->gpu))
        each = each->next;
    range *const memory = each ? each->memory : open_file(&name);
    REQUIRE(memory, INVALID_HANDLE);
    memory->openings++;
    *at = memory->start;
    return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr at)
{
    ENTER(UNSAFE_IN_CAPTURE | WAITS_FOR_CONTEXT);
    opening **link = &openings;
    while (*link && (*link)->memory->start != at)
        link = &(*link)->next;
    opening *const found = *link;
    if (!found)
        violation("%#llx is closed, but was not opened", at);
    if (--found->memory->openings > 0)
        return CUDA_SUCCESS;
    found->memory->header->importers--;
    unmap_file(found->memory);
    range_destroy(found->memory);
    *link = found->next;
    free(found);
    return CUDA_SUCCESS;
}
