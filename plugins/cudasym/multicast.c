/* Forms a multicast group, and binds memory to it. Each step ends in a vote, because some block
 * until every rank has done the one before. */
#include "multicast.h"

#include "handles.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LEAVING_MILLISECONDS = 100 };

typedef struct binding {
    struct binding *next; /* at a higher offset */
    size_t offset, bytes;
    CUmemGenericAllocationHandle memory; /* a reference of its own, which outlives the window */
} binding;

struct multicast_group {
    CUdevice gpu;
    size_t bytes;
    CUmemGenericAllocationHandle handle;
    CUdeviceptr range;
    bool has_handle, mapped;
    binding *bindings;
    /* A pipe that hangs up when the last rank leaves: each holds the writing end until then. */
    int users[2];
    multicast_group *next_closed;
};

static CUmulticastObjectProp properties(const topology *all)
{
    const size_t step = (size_t)1 << 32; /* a multiple of every granularity */
    size_t bytes = 0;
    for (int rank = 0; rank < all->size; rank++)
        bytes = all->members[rank].memory_bytes > bytes ? all->members[rank].memory_bytes : bytes;
    return (CUmulticastObjectProp){.numDevices = (unsigned)all->size,
                                   .size = (bytes + step - 1) / step * step,
                                   .handleTypes = BY_DESCRIPTOR};
}

size_t multicast_granularity(const topology *all)
{
    const CUmulticastObjectProp group = properties(all);
    size_t unit = 0; /* if it is not known, making the group will fail and say why */
    (void)driver.cuMulticastGetGranularity(&unit, &group, CU_MULTICAST_GRANULARITY_MINIMUM);
    return unit;
}

/* ---- Bindings ------------------------------------------------------------------------------- */

static void unbind(const multicast_group *self, binding **link)
{
    binding *const gone = *link;
    *link = gone->next;
    (void)driver.cuMulticastUnbind(self->handle, self->gpu, gone->offset, gone->bytes);
    (void)driver.cuMemRelease(gone->memory);
    free(gone);
}

/* All ranks bind and unbind in the same order, and so find the same gap. */
static ferry_status bind_in_first_gap(multicast_group *self, symmetric *memory)
{
    binding fresh = {.bytes = memory->stride}, **link = &self->bindings;
    for (; *link && (*link)->offset - fresh.offset < fresh.bytes; link = &(*link)->next)
        fresh.offset = (*link)->offset + (*link)->bytes;
    fresh.next = *link;
    TRY(CUDA(cuMemRetainAllocationHandle, &fresh.memory, (void *)(uintptr_t)memory->own));
    binding *const added = malloc(sizeof *added);
    const ferry_status status =
        added
            ? CUDA(cuMulticastBindMem, self->handle, fresh.offset, fresh.memory, 0, fresh.bytes, 0)
            : core->error(FERRY_ERR_RESOURCE, "out of memory for a multicast binding");
    if (!added || status != FERRY_OK) {
        (void)driver.cuMemRelease(fresh.memory);
        free(added);
        return status;
    }
    *added = fresh;
    *link = added;
    memory->multicast = self->range + fresh.offset;
    return FERRY_OK;
}

ferry_status multicast_bind(multicast_group *group, const topology *all, symmetric *memory)
{
    const ferry_status status = core->vote(all->view, bind_in_first_gap(group, memory));
    if (status != FERRY_OK) {
        multicast_unbind(group, memory);
        memory->multicast = 0;
    }
    return status;
}

void multicast_unbind(multicast_group *group, const symmetric *memory)
{
    if (!group)
        return;
    binding **link = &group->bindings;
    while (*link && group->range + (*link)->offset != memory->multicast)
        link = &(*link)->next;
    if (*link)
        unbind(group, link);
}

/* ---- The end -------------------------------------------------------------------------------- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static multicast_group *closed; /* and still in use by some peer */

static bool all_have_left(const multicast_group *self, int milliseconds)
{
    struct pollfd users = {.fd = self->users[0]};
    return !self->bindings || poll(&users, 1, milliseconds) > 0;
}

/* None of these calls depends on the context in which the group was made. */
static void destroy(multicast_group *self)
{
    while (self->bindings)
        unbind(self, &self->bindings);
    if (self->has_handle)
        (void)driver.cuMemRelease(self->handle);
    if (self->users[0] >= 0)
        close(self->users[0]);
    free(self);
}

static void destroy_unused(multicast_group *just_closed)
{
    pthread_mutex_lock(&lock);
    if (just_closed) {
        just_closed->next_closed = closed;
        closed = just_closed;
    }
    for (multicast_group **link = &closed; *link;) {
        multicast_group *const each = *link;
        if (all_have_left(each, 0)) {
            *link = each->next_closed;
            destroy(each);
        } else {
            link = &each->next_closed;
        }
    }
    pthread_mutex_unlock(&lock);
}

void multicast_leave(multicast_group *group)
{
    if (!group || group->users[1] < 0)
        return;
    close(group->users[1]);
    group->users[1] = -1;
}

void multicast_close(multicast_group **group)
{
    multicast_group *const self = *group;
    if (!self)
        return;
    *group = NULL;
    multicast_leave(self);
    if (self->mapped)
        (void)driver.cuMemUnmap(self->range, self->bytes);
    if (self->range)
        (void)driver.cuMemAddressFree(self->range, self->bytes);
    (void)all_have_left(self, LEAVING_MILLISECONDS);
    destroy_unused(self);
}

/* ---- The beginning -------------------------------------------------------------------------- */

static ferry_status create(multicast_group *self, const topology *all)
{
    if (pipe2(self->users, O_CLOEXEC) != 0)
        return core->error(FERRY_ERR_RESOURCE, "cannot make a pipe: %s", strerror(errno));
    const CUmulticastObjectProp wanted = properties(all);
    TRY(CUDA(cuMulticastCreate, &self->handle, &wanted));
    self->has_handle = true;
    return FERRY_OK;
}

static ferry_status map(multicast_group *self, const topology *all)
{
    TRY(CUDA(cuMemAddressReserve, &self->range, self->bytes, multicast_granularity(all), 0, 0));
    TRY(handle_map(self->handle, self->range, self->bytes, self->gpu));
    self->mapped = true;
    return FERRY_OK;
}

/* Threads import the group too: each needs a reference of its own, to end when it likes. */
static ferry_status form(multicast_group *self, const topology *all, symmetric *memory)
{
    ferry_view *const view = all->view;
    TRY(core->vote(view, all->rank == 0 ? create(self, all) : FERRY_OK));
    for (int end = 0; end < 2; end++)
        TRY(core->share_descriptor(view, 0, &self->users[end]));
    TRY(handle_share(all, 0, &self->handle));
    self->has_handle = true;
    TRY(core->vote(view, CUDA(cuMulticastAddDevice, self->handle, self->gpu)));
    TRY(core->vote(view, map(self, all)));
    return multicast_bind(self, all, memory);
}

ferry_status multicast_open(multicast_group **group, const topology *all, symmetric *memory)
{
    destroy_unused(NULL);
    multicast_group *const self = *group = malloc(sizeof *self);
    if (!self)
        return core->vote(all->view,
                          core->error(FERRY_ERR_RESOURCE, "out of memory for a multicast group"));
    *self = (multicast_group){.gpu = all->gpu, .bytes = properties(all).size, .users = {-1, -1}};
    const ferry_status status = form(self, all, memory);
    if (status != FERRY_OK)
        multicast_close(group);
    return status;
}
