/* Entry points of windows. */
#include "rma/window.h"
#include "api/check.h"
#include "fault/timeout.h"

ferry_status ferry_window_create(ferry_comm *comm, size_t bytes, ferry_window **window)
{
    WAITING_IN("window_create");
    TRY(check_given("window_create", window, "the place for the window"));
    *window = NULL;
    TRY(check_size("window_create", bytes, 1, &bytes));
    TRY(check_and_enter("window_create", comm));
    world *const w = comm->world;
    return world_leave(w, window_create(comm, bytes, window));
}

void *ferry_window_base(const ferry_window *window)
{
    return window ? window->memory.face.base : NULL;
}

size_t ferry_window_size(const ferry_window *window)
{
    return window ? window->memory.face.bytes : 0;
}

static INLINED ferry_status check_access(const char *call, const ferry_window *window,
                                         const window_access *access)
{
    TRY(check_given(call, window, "the window"));
    TRY(check_rank(call, window->comm, access->rank, "the rank"));
    const size_t size = ferry_window_size(window);
    if (access->offset > size || access->bytes > size - access->offset)
        return REFUSE(call, "%zu bytes at offset %zu do not lie within the window's %zu",
                      access->bytes, access->offset, size);
    return check_buffer(call, access->buffer, access->bytes, "the buffer");
}

static ferry_status start(const char *call, ferry_window *window, window_access access)
{
    TRY(check_access(call, window, &access));
    TRY(world_enter(window->comm->world));
    return world_leave(window->comm->world, window_start(window, &access));
}

static window_access put_of(const ferry_put_entry *put)
{
    return (window_access){true, (void *)put->from, put->bytes, put->offset, put->rank};
}

ferry_status ferry_put(ferry_window *window, const void *from, size_t bytes, int rank,
                       size_t offset)
{
    return start("put", window, put_of(&(ferry_put_entry){from, bytes, rank, offset}));
}

ferry_status ferry_get(ferry_window *window, void *to, size_t bytes, int rank, size_t offset)
{
    return start("get", window, (window_access){false, to, bytes, offset, rank});
}

ferry_status ferry_put_batch(ferry_window *window, size_t n, const ferry_put_entry *puts)
{
    TRY(check_given("put_batch", window, "the window"));
    if (n > 0)
        TRY(check_given("put_batch", puts, "the array of puts"));
    for (size_t i = 0; i < n; i++) {
        const window_access access = put_of(&puts[i]);
        if (check_access("put", window, &access) != FERRY_OK)
            return REFUSE("put_batch", "entry %zu: %s", i, ferry_last_error());
    }

    TRY(world_enter(window->comm->world));
    ferry_status status = FERRY_OK;
    for (size_t i = 0; i < n && status == FERRY_OK; i++) {
        const window_access access = put_of(&puts[i]);
        status = window_start(window, &access);
    }
    return world_leave(window->comm->world, status);
}

ferry_status ferry_fence(ferry_window *window)
{
    WAITING_IN("fence");
    TRY(check_given("fence", window, "the window"));
    TRY(world_enter(window->comm->world));
    return world_leave(window->comm->world, window_fence(window));
}

ferry_status ferry_window_free(ferry_window *window)
{
    WAITING_IN("window_free");
    if (!window)
        return FERRY_OK;
    world *const w = window->comm->world;
    TRY(world_enter_anyway(w));
    return world_leave(w, window_free(window));
}
