/* Puts and gets as MPI's one-sided requests. */
#include "rma.h"

#include "finalize.h"
#include "epochs.h"
#include "library.h"

#include <stdlib.h>

/* MPI promises no alignment, so each rank's memory begins with 1 to 64 bytes of padding. */
enum { ALIGNMENT = 64 };

typedef struct {
    epoch *epoch; /* the list of epochs owns it once it is open */
    MPI_Win handle;
    uint8_t *padding; /* an entry a rank */
    bool *written;    /* likewise: whether it has had a put since the last flush */
} window;

static void window_destroy(window *w)
{
    free(w->padding);
    free(w->written);
    free(w);
}

/* Where MPI has no windows on this network, or no memory for one, the core will try. */
static ferry_status allocate(ferry_region *region, window *w)
{
    ferry_view *view = region->view;
    const ferry_services *core = view->instance->core;
    MPI_Comm comm = MPI_COMM_NULL;
    ferry_status status = core->allgather(view, NULL, NULL, 0);
    if (status != FERRY_OK)
        return status;
    if (link_make_comm(view, &comm) != FERRY_OK)
        return FERRY_DECLINED;
    /* MPICH misplaces the ranks' parts unless their lengths are round. */
    const size_t bytes = (region->bytes / ALIGNMENT + 2) * ALIGNMENT;
    void *memory = NULL;
    const int code = epoch_open(w->epoch, comm, bytes, &memory);
    MPI_Comm_free(&comm);
    if (code != MPI_SUCCESS) {
        library_error(core, "MPI_Win_allocate", code);
        return FERRY_DECLINED;
    }
    w->handle = w->epoch->window;
    const uint8_t padding = (uint8_t)(ALIGNMENT - (uintptr_t)memory % ALIGNMENT);
    region->base = (char *)memory + padding;
    return core->allgather(view, &padding, w->padding, sizeof padding);
}

/* Open MPI names a window's shared memory after a number that disjoint communicators can share. If
 * two make windows at once on one host, puts go astray and no call fails. */
static bool may_collide(const ferry_view *view)
{
    int everyone = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &everyone);
    return view->size < everyone && library_is_open_mpi();
}

ferry_status windows_create(ferry_region *region)
{
    mpi_link *link = link_of(region->view);
    if (link->staged)
        return link->core->error(FERRY_DECLINED, "MPI's windows cannot time out");
    /* Two threads could make the ranks block in MPI for different windows. */
    if (link->instance->thread_level == FERRY_THREAD_MULTIPLE)
        return link->core->error(FERRY_DECLINED, "threads cannot make MPI's windows at once");
    if (region->bytes > PTRDIFF_MAX / 2 || !link_is_usable(link))
        return link->core->error(FERRY_DECLINED, "MPI cannot make this window");
    if (may_collide(region->view))
        return link->core->error(FERRY_DECLINED, "Open MPI's windows are safe only on all ranks");
    window *w = calloc(1, sizeof *w);
    if (!w)
        return link->core->error(FERRY_ERR_RESOURCE, "no memory for a window");
    w->handle = MPI_WIN_NULL;
    w->epoch = epoch_create(link);
    w->padding = calloc((size_t)region->view->size, sizeof *w->padding);
    w->written = calloc((size_t)region->view->size, sizeof *w->written);
    const ferry_status status =
        w->epoch && w->padding && w->written
            ? allocate(region, w)
            : link->core->error(FERRY_ERR_RESOURCE, "no memory for a window");
    if (status == FERRY_OK) {
        region->state = w;
        return FERRY_OK;
    }
    if (w->epoch && w->handle == MPI_WIN_NULL)
        epoch_close(w->epoch);
    window_destroy(w);
    return status;
}

/* With `failed` MPI's window stays for now, so a late peer still writes into memory of its own. */
void windows_free(ferry_region *region, bool failed)
{
    window *w = region->state;
    if (!failed && !ending_is_finalized())
        epoch_close(w->epoch);
    window_destroy(w);
}

static ferry_status start(ferry_access *access, bool is_put)
{
    mpi_link *link = link_of(access->task.view);
    window *w = access->region->state;
    task_begin(&access->task, NULL);
    w->written[access->rank] |= is_put;
    for (size_t done = 0; done < access->bytes && link_is_usable(link); done += PIECE_BYTES) {
        char *here = (char *)access->buffer + done;
        const MPI_Aint there = (MPI_Aint)(w->padding[access->rank] + access->offset + done);
        const int n = piece_at(done, access->bytes, PIECE_BYTES);
        MPI_Request *request =
            operations_add(link, &(operation){.task = &access->task, .bytes = n, .exposed = true});
        if (!request)
            break;
        if (is_put)
            link_check(
                link, "MPI_Rput",
                MPI_Rput(here, n, MPI_BYTE, access->rank, there, n, MPI_BYTE, w->handle, request));
        else
            link_check(
                link, "MPI_Rget",
                MPI_Rget(here, n, MPI_BYTE, access->rank, there, n, MPI_BYTE, w->handle, request));
    }
    return FERRY_AGAIN;
}

ferry_status windows_put(ferry_access *access)
{
    return start(access, true);
}

ferry_status windows_get(ferry_access *access)
{
    return start(access, false);
}

static ferry_status flush_now(ferry_task *task)
{
    const window *w = ((ferry_access *)task)->region->state;
    int code = MPI_Win_flush_all(w->handle);
    if (code == MPI_SUCCESS)
        code = MPI_Win_sync(w->handle);
    return code == MPI_SUCCESS ? FERRY_OK
                               : library_error(task->view->instance->core, "MPI_Win_flush", code);
}

/* MPI's flush blocks, and on some networks until the target calls MPI. So first a byte of padding
 * is read from each target, which does not block, and ends once that target is answering. */
ferry_status windows_flush(ferry_access *access)
{
    mpi_link *link = link_of(access->task.view);
    window *w = access->region->state;
    if (!link_is_usable(link))
        return FERRY_AGAIN;
    const task_state *state = task_begin(&access->task, flush_now);
    for (int rank = 0; rank < access->task.view->size; rank++) {
        if (w->written[rank])
            operations_read(link, &access->task, NULL, 1, w->handle, rank, 0);
        w->written[rank] = false;
    }
    return state->unfinished > 0 ? FERRY_AGAIN : flush_now(&access->task);
}
