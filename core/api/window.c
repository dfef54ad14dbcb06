/* Entry points that make, describe and free windows. */
#include "rma/window.h"
#include "api/check.h"
#include "fault/timeout.h"

static ferry_status create(const char *call, ferry_comm *comm, window_flavor flavor, void *base,
                           size_t bytes, ferry_window **window)
{
    WAITING_IN(call);
    TRY(check_given(call, window, "the place for the window"));
    *window = NULL;
    TRY(check_size(call, bytes, 1, &bytes));
    TRY(check_given(call, comm, "the communicator"));
    if (flavor == WINDOW_EXPOSED)
        TRY(check_buffer(call, base, bytes, "the memory"));
    if (flavor == WINDOW_DYNAMIC)
        TRY(check_on_host(call, comm));
    world *const w = comm->world;
    TRY(world_enter(w));
    return world_leave(w, window_create(comm, flavor, base, bytes, window));
}

ferry_status ferry_window_create(ferry_comm *comm, size_t bytes, ferry_window **window)
{
    return create("window_create", comm, WINDOW_EQUAL, NULL, bytes, window);
}

ferry_status ferry_window_allocate(ferry_comm *comm, size_t bytes, ferry_window **window)
{
    return create("window_allocate", comm, WINDOW_ALLOCATED, NULL, bytes, window);
}

ferry_status ferry_window_expose(ferry_comm *comm, void *base, size_t bytes, ferry_window **window)
{
    return create("window_expose", comm, WINDOW_EXPOSED, base, bytes, window);
}

ferry_status ferry_window_create_dynamic(ferry_comm *comm, ferry_window **window)
{
    return create("window_create_dynamic", comm, WINDOW_DYNAMIC, NULL, PTRDIFF_MAX, window);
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

static const window_target *part_of(const ferry_window *window, int rank)
{
    static const window_target none;
    return window && rank >= 0 && rank < window->comm->size ? &window->targets[rank] : &none;
}

void *ferry_window_base_of(const ferry_window *window, int rank)
{
    return window_place(part_of(window, rank), 0);
}

size_t ferry_window_size_of(const ferry_window *window, int rank)
{
    return part_of(window, rank)->bytes;
}

void *ferry_window_base(const ferry_window *window)
{
    return window ? ferry_window_base_of(window, window->comm->rank) : NULL;
}

size_t ferry_window_size(const ferry_window *window)
{
    return window ? ferry_window_size_of(window, window->comm->rank) : 0;
}

static ferry_status enter_dynamic(const char *call, const ferry_window *window)
{
    TRY(check_given(call, window, "the window"));
    if (window->flavor != WINDOW_DYNAMIC)
        return REFUSE(call, "the window is not from %s", "ferry_window_create_dynamic()");
    return world_enter_anyway(window->comm->world);
}

ferry_status ferry_window_attach(ferry_window *window, void *base, size_t bytes)
{
    TRY(check_size("window_attach", bytes, 1, &bytes));
    TRY(check_buffer("window_attach", base, bytes, "the memory"));
    TRY(enter_dynamic("window_attach", window));
    return world_leave(window->comm->world, ranges_add(&window->attached, (uintptr_t)base, bytes));
}

ferry_status ferry_window_detach(ferry_window *window, const void *base)
{
    TRY(enter_dynamic("window_detach", window));
    const bool found = ranges_remove(&window->attached, (uintptr_t)base);
    return world_leave(window->comm->world,
                       found ? FERRY_OK
                             : REFUSE("window_detach", "nothing is attached at %p", base));
}
