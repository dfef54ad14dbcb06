/* Makes and frees windows. */
#include "rma/window.h"

#include "environment/errhandler.h"
#include "environment/info.h"
#include "rma/lock.h"

#include <stdlib.h>
#include <string.h>

void window_raise(MPI_Win handle, const char *call, int code)
{
    const rma_window *const window = process.world ? handle_find(HANDLE_WIN, handle) : NULL;
    (void)errhandler_raise_on(window ? window->comm : communicator_of(MPI_COMM_WORLD), call, code);
}

int window_check_no_access_epoch(const rma_window *window)
{
    TRY(REQUIRE(window->locked == 0, MPI_ERR_RMA_SYNC,
                "this rank holds a lock on the window: unlock it first"));
    return REQUIRE(!window->is_started, MPI_ERR_RMA_SYNC,
                   "MPI_Win_start has opened an epoch: call MPI_Win_complete first");
}

int window_check_no_epoch(const rma_window *window)
{
    TRY(window_check_no_access_epoch(window));
    return REQUIRE(!window->is_posted, MPI_ERR_RMA_SYNC,
                   "MPI_Win_post has opened an epoch: call MPI_Win_wait first");
}

/* ---- Making --------------------------------------------------------------------------------- */

/* Learns each rank's size and unit. */
static int describe_targets(rma_window *window, MPI_Aint unit)
{
    const communicator *const comm = window->comm;
    const bool is_dynamic = window->flavor == MPI_WIN_FLAVOR_DYNAMIC;
    const rma_target own = {.bytes = is_dynamic ? PTRDIFF_MAX : (size_t)window->size,
                            .unit = unit,
                            .holder = comm->rank};
    return from_ferry(ferry_allgather(comm->ferry, &own, window->targets, sizeof own, FERRY_BYTE));
}

/* The standard has each rank's memory follow that of the rank before. */
static int allocate_shared(rma_window *window)
{
    const communicator *const comm = window->comm;
    size_t total = 0;
    for (int rank = 0; rank < comm->size; rank++) {
        window->targets[rank].holder = 0;
        window->targets[rank].offset = total;
        total += window->targets[rank].bytes;
        TRY(REQUIRE(total <= PTRDIFF_MAX, MPI_ERR_NO_MEM, "the sizes are more than memory holds"));
    }
    TRY(REQUIRE(ferry_host_count(comm->ferry) == 1, MPI_ERR_RMA_SHARED,
                "the ranks are on several hosts: split them with MPI_Comm_split_type first"));
    TRY(from_ferry(
        ferry_window_allocate(comm->ferry, comm->rank == 0 ? total : 0, &window->ferry)));
    /* A plugin maps a window on all ranks or on none. */
    return REQUIRE(ferry_window_base_of(window->ferry, (comm->rank + 1) % comm->size),
                   MPI_ERR_RMA_SHARED, "the ranks share no memory: put inmem first in `backend`");
}

static int open_memory(rma_window *window)
{
    ferry_comm *const comm = window->comm->ferry;
    const size_t bytes = (size_t)window->size;
    switch (window->flavor) {
    case MPI_WIN_FLAVOR_CREATE:
        return from_ferry(ferry_window_expose(comm, window->base, bytes, &window->ferry));
    case MPI_WIN_FLAVOR_ALLOCATE:
        return from_ferry(ferry_window_allocate(comm, bytes, &window->ferry));
    case MPI_WIN_FLAVOR_DYNAMIC:
        return from_ferry(ferry_window_create_dynamic(comm, &window->ferry));
    default:
        return allocate_shared(window);
    }
}

static int establish(rma_window *window, MPI_Aint unit)
{
    communicator *const comm = window->comm;
    TRY(errhandler_set(comm, HANDLE_WIN, MPI_ERRORS_ARE_FATAL));
    TRY(describe_targets(window, unit));
    TRY(open_memory(window));
    TRY(locks_open(window));
    for (int rank = 0; rank < comm->size; rank++) {
        rma_target *const target = &window->targets[rank];
        char *const part = ferry_window_base_of(window->ferry, target->holder);
        target->mapped = part ? part + target->offset : NULL;
    }
    window->base = window->targets[comm->rank].mapped;
    return handle_create_for(HANDLE_WIN, window, &comm->handle);
}

/* Collective. It leaves the communicator, on which the caller may raise the result. */
static ferry_status close_memory(rma_window *window)
{
    const ferry_status status = ferry_window_free(window->ferry);
    const ferry_status later = ferry_window_free(window->locks);
    return status != FERRY_OK ? status : later;
}

static void destroy(rma_window *window)
{
    requests_lock();
    communicator_drop(window->comm);
    requests_unlock();
    free(window);
}

int window_create(int flavor, void *base, MPI_Aint size, MPI_Aint unit, MPI_Info info,
                  MPI_Comm comm, void *place, MPI_Win *win)
{
    const bool allocates = flavor == MPI_WIN_FLAVOR_ALLOCATE || flavor == MPI_WIN_FLAVOR_SHARED;
    communicator *parent = NULL;
    TRY(intracommunicator_find(comm, &parent));
    TRY(GIVE(win, MPI_WIN_NULL));
    TRY(info_check(info));
    TRY(REQUIRE(size >= 0, MPI_ERR_SIZE, "the size is %ld, below 0", size));
    TRY(REQUIRE(unit > 0, MPI_ERR_DISP, "the displacement unit is %ld, below 1", unit));
    TRY(allocates ? REQUIRE(place, MPI_ERR_ARG, "`baseptr` is NULL")
                  : check_array(base, size, "base"));

    rma_window *const window =
        calloc(1, sizeof *window + (size_t)parent->size * sizeof(rma_target));
    TRY(check_memory(window));
    window->base = base;
    window->size = size;
    window->unit = count_or_undefined(unit);
    window->flavor = flavor;
    int code = communicator_clone(parent, &window->comm);
    if (code != MPI_SUCCESS) {
        free(window);
        return code;
    }
    code = establish(window, unit);
    if (code != MPI_SUCCESS) {
        (void)close_memory(window);
        destroy(window);
        return code;
    }
    if (allocates)
        memcpy(place, (const void *)&window->base, sizeof window->base);
    *win = window->comm->handle;
    return MPI_SUCCESS;
}

ENTRY(Win_create_dynamic, MPI_Info info, MPI_Comm comm, MPI_Win *win)
{
    return END_ON(comm, window_create(MPI_WIN_FLAVOR_DYNAMIC, NULL, 0, 1, info, comm, NULL, win));
}

/* ---- Attaching ------------------------------------------------------------------------------ */

static int find_dynamic(MPI_Win win, rma_window **found)
{
    TRY(window_find(win, found));
    return REQUIRE((*found)->flavor == MPI_WIN_FLAVOR_DYNAMIC, MPI_ERR_RMA_FLAVOR,
                   "the window is not from MPI_Win_create_dynamic");
}

ENTRY(Win_attach, MPI_Win win, void *base, MPI_Aint size)
{
    rma_window *window = NULL;
    NEED_WIN(win, find_dynamic(win, &window));
    NEED_WIN(win, REQUIRE(size >= 0, MPI_ERR_SIZE, "the size is %ld, below 0", size));
    return END_WIN(win, REQUIRE(ferry_window_attach(window->ferry, base, (size_t)size) == FERRY_OK,
                                MPI_ERR_RMA_ATTACH, "%s", ferry_last_error()));
}

ENTRY(Win_detach, MPI_Win win, const void *base)
{
    rma_window *window = NULL;
    NEED_WIN(win, find_dynamic(win, &window));
    return END_WIN(win, REQUIRE(ferry_window_detach(window->ferry, base) == FERRY_OK, MPI_ERR_BASE,
                                "%s", ferry_last_error()));
}

/* ---- Freeing -------------------------------------------------------------------------------- */

ENTRY(Win_free, MPI_Win *win)
{
    rma_window *window = NULL;
    NEED(GIVEN(win));
    const MPI_Win handle = *win;
    NEED(window_find(handle, &window));
    NEED_WIN(handle, window_check_no_epoch(window));
    NEED_WIN(handle, attributes_clear(&window->comm->attributes, handle));
    const int code = END_WIN(handle, from_ferry(close_memory(window)));
    destroy(handle_free(handle));
    *win = MPI_WIN_NULL;
    return code;
}

/* MPI_Finalize reports a failure. */
static void leave(void *object)
{
    rma_window *const window = object;
    ferry_request *all_have_left = NULL;
    (void)ferry_flush(window->ferry, FERRY_ALL_RANKS);
    (void)locks_release(window);
    if (ferry_ibarrier(window->comm->ferry, &all_have_left) == FERRY_OK)
        ferry_detach(all_have_left, NULL, NULL);
}

void windows_close(void)
{
    handles_visit(HANDLE_WIN, leave);
}
