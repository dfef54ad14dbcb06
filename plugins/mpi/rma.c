/* Serves windows as MPI's, each in one passive epoch that lasts for its whole life. The ranks of
 * one host get shared memory instead, in which an access is the processor's own.
 *
 * MPI frees a window only with all its ranks, and some libraries crash in MPI_Finalize if one is
 * left. So those that a world leaves behind stay in a list, with their memory, into which a late
 * peer may still write, until all ranks are known to be there. */
#include "instance.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 64 };

typedef struct window {
    shared_window *shared; /* if it is not NULL, nothing else is used */
    MPI_Win handle;        /* MPI_WIN_NULL until it is made, and in the list */
    const mpi_instance *owner;
    struct window *next, **link; /* `link` is what points to it */
    char *alias;                 /* a second mapping of an attached window's pages; or NULL */
    size_t alias_bytes;
    int flushed;   /* by the flush that is running: a rank, or FERRY_ALL_RANKS */
    bool *written; /* for each rank: whether it has had a put since the last flush */
    /* For each rank: where its part begins in MPI's window, for which MPI promises no alignment. */
    uint8_t padding[];
} window;

/* ---- The list of windows, in the order made, which is the same on all ranks ----------------- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static window *oldest, **end = &oldest;

static void enlist(window *w)
{
    pthread_mutex_lock(&lock);
    w->link = end;
    *end = w;
    end = &w->next;
    pthread_mutex_unlock(&lock);
}

static void unlist(const window *w)
{
    pthread_mutex_lock(&lock);
    *w->link = w->next;
    if (w->next)
        w->next->link = w->link;
    else
        end = w->link;
    pthread_mutex_unlock(&lock);
}

static void release(window *w)
{
    if (w->alias)
        munmap(w->alias, w->alias_bytes);
    free(w);
}

/* Collective, and blocks. */
static void destroy(window *w)
{
    unlist(w);
    mpi.Win_unlock_all(w->handle);
    mpi.Win_free(&w->handle);
    release(w);
}

static window *oldest_of(const mpi_instance *self)
{
    pthread_mutex_lock(&lock);
    window *w = oldest;
    while (w && self && w->owner != self)
        w = w->next;
    pthread_mutex_unlock(&lock);
    return w;
}

bool rma_any_left(const mpi_instance *self)
{
    return oldest_of(self) != NULL;
}

void rma_free_all(const mpi_instance *self)
{
    for (window *w; (w = oldest_of(self));)
        destroy(w);
}

void rma_disown(const mpi_instance *self)
{
    pthread_mutex_lock(&lock);
    for (window *w = oldest; w; w = w->next)
        if (w->owner == self)
            w->owner = NULL;
    pthread_mutex_unlock(&lock);
}

/* ---- Making and freeing --------------------------------------------------------------------- */

static ferry_status check_suitable(const ferry_region *region)
{
    const ferry_view *view = region->view;
    if (instance_of(view)->staged)
        return core->error(FERRY_DECLINED, "MPI's windows cannot time out");
    /* Two threads could make the ranks block in MPI for different windows. */
    if (view->instance->thread_level == FERRY_THREAD_MULTIPLE)
        return core->error(FERRY_DECLINED, "threads cannot make MPI's windows at once");
    if (region->bytes > PTRDIFF_MAX / 2 || !instance_is_usable(instance_of(view)))
        return core->error(FERRY_DECLINED, "MPI cannot make this window");
    /* Open MPI names a window's shared memory after a number that disjoint communicators can share.
     * If two make windows at once on one host, puts go astray and no call fails. */
    int everyone = 0;
    mpi.Comm_size(MPI_COMM_WORLD, &everyone);
    if (view->size < everyone && library_is_open_mpi())
        return core->error(FERRY_DECLINED, "Open MPI's windows are safe only on all ranks");
    /* MPICH reads the memory model through MPII_Win_get_attr, a name that Ferry's library holds. */
    if (library_is_beside_ferrys() && !library_is_open_mpi())
        return core->error(FERRY_DECLINED, "MPICH's windows do not work beside Ferry's own MPI");
    return FERRY_OK;
}

/* The core frees its memory when the world fails, and MPI cannot let go of it then. So MPI gets a
 * mapping of its own, which mremap() makes from an old size of 0 if the pages are shared. */
static ferry_status map_alias(window *w, const ferry_region *region)
{
    const size_t lead = (uintptr_t)region->base % (size_t)sysconf(_SC_PAGESIZE);
    w->alias_bytes = lead + region->bytes;
    void *alias = mremap((char *)region->base - lead, 0, w->alias_bytes, MREMAP_MAYMOVE);
    if (alias == MAP_FAILED)
        return core->error(FERRY_DECLINED, "MPI can be given only memory in a shared mapping");
    w->alias = alias;
    return FERRY_OK;
}

/* Blocks in MPI. Where that has no windows on this network, or no memory, the core will try. */
static ferry_status open_in_mpi(window *w, const ferry_region *region, MPI_Comm comm, char **memory)
{
    /* MPICH misplaces the ranks' parts unless their lengths are round. */
    const size_t padded = (region->bytes / ALIGNMENT + 2) * ALIGNMENT;
    MPI_Win handle = MPI_WIN_NULL;
    const int code =
        w->alias
            ? mpi.Win_create(w->alias + w->alias_bytes - region->bytes, (MPI_Aint)region->bytes, 1,
                             MPI_INFO_NULL, comm, &handle)
            : mpi.Win_allocate((MPI_Aint)padded, 1, MPI_INFO_NULL, comm, (void *)memory, &handle);
    if (code != MPI_SUCCESS) {
        library_error(w->alias ? "MPI_Win_create" : "MPI_Win_allocate", code);
        return FERRY_DECLINED;
    }
    w->handle = handle;
    enlist(w);
    mpi.Win_set_errhandler(handle, MPI_ERRORS_RETURN);
    mpi.Win_lock_all(MPI_MODE_NOCHECK, handle);
    if (*memory)
        memset(*memory, 0, padded);
    mpi.Win_sync(handle);

    /* Only in that model do plain stores, also those of a host's other ranks, mix with puts. */
    const int *model = NULL;
    int found = 0;
    mpi.Win_get_attr(handle, MPI_WIN_MODEL, (void *)&model, &found);
    return found && *model == MPI_WIN_UNIFIED
               ? FERRY_OK
               : core->error(FERRY_DECLINED, "MPI's windows lack the unified memory model");
}

static ferry_status establish(window *w, ferry_region *region, bool attaches)
{
    ferry_view *view = region->view;
    ferry_status status = check_suitable(region);
    if (status == FERRY_OK && attaches)
        status = map_alias(w, region);
    status = core->vote(view, status);
    if (status != FERRY_OK)
        return status;

    MPI_Comm comm = MPI_COMM_NULL;
    char *memory = NULL;
    status = progress_commit_to_comm(view, &comm);
    if (status == FERRY_OK) {
        status = open_in_mpi(w, region, comm, &memory);
        mpi.Comm_free(&comm);
    }
    status = core->vote(view, status == FERRY_ERR_TRANSPORT ? FERRY_DECLINED : status);
    if (status != FERRY_OK || attaches)
        return status;
    const uint8_t padding = (uint8_t)((0 - (uintptr_t)memory) % ALIGNMENT);
    region->base = memory + padding;
    return core->allgather(view, &padding, w->padding, sizeof padding);
}

static ferry_status make(ferry_region *region, bool attaches)
{
    const size_t ranks = (size_t)region->view->size;
    window *w = calloc(1, sizeof *w + ranks * (sizeof *w->padding + sizeof *w->written));
    if (!w)
        return core->error(FERRY_ERR_RESOURCE, "no memory for a window");
    w->handle = MPI_WIN_NULL;
    w->owner = instance_of(region->view);
    w->written = (bool *)(w->padding + ranks);
    const ferry_status status = establish(w, region, attaches);
    if (status == FERRY_OK)
        region->state = w;
    else if (w->handle == MPI_WIN_NULL)
        release(w);
    return status;
}

static ferry_status make_shared(ferry_region *region)
{
    window *w = calloc(1, sizeof *w);
    if (!w)
        return core->error(FERRY_ERR_RESOURCE, "no memory for a window");
    const ferry_status status = shared_create(region, &w->shared);
    if (status != FERRY_OK) {
        release(w);
        return status;
    }
    region->state = w;
    region->base = shared_part(w->shared, region->view->rank);
    return FERRY_OK;
}

/* One host's ranks that cannot share memory get no MPI_Win either: it would need such memory. */
ferry_status rma_create(ferry_region *region)
{
    return region->view->host_count == 1 ? make_shared(region) : rma_create_unshared(region);
}

ferry_status rma_create_unshared(ferry_region *region)
{
    return make(region, false);
}

ferry_status rma_attach(ferry_region *region)
{
    return make(region, true);
}

void *rma_part(const ferry_region *region, int rank, void **locks)
{
    const window *w = region->state;
    if (!w->shared)
        return NULL;
    char *const part = shared_part(w->shared, rank);
    *locks = part - FERRY_PART_LOCK_BYTES;
    return part;
}

/* A premature MPI_Finalize may have freed `w`. It is not read then, so a shared one leaks. */
void rma_free(ferry_region *region, bool failed)
{
    window *w = region->state;
    if (!library_is_finalized() && w->shared) {
        shared_free(w->shared);
        release(w);
    } else if (!failed && progress_commit(region->view)) {
        destroy(w);
    }
}

/* ---- Puts, gets and flushes ----------------------------------------------------------------- */

/* A failed peer may never call MPI again, and MPI would then keep the buffer. So the access stays
 * pending, for the world's failure to end. */
static ferry_status start(ferry_access *access, bool is_put)
{
    mpi_instance *self = instance_of(access->task.view);
    if (!instance_is_usable(self))
        return FERRY_AGAIN;
    window *w = access->region->state;
    const int rank = access->rank;
    if (w->shared) {
        char *const there = shared_part(w->shared, rank) + access->offset;
        memmove(is_put ? there : access->buffer, is_put ? access->buffer : there, access->bytes);
        return FERRY_OK;
    }
    receive_look_for_stopped(self);
    w->written[rank] |= is_put;
    task_begin(&access->task, NULL);
    for (size_t done = 0; done < access->bytes && !self->peer_failed; done += PIECE_BYTES) {
        char *here = (char *)access->buffer + done;
        const MPI_Aint there = (MPI_Aint)(w->padding[rank] + access->offset + done);
        const int n = piece_at(done, access->bytes, PIECE_BYTES);
        MPI_Request *handle =
            requests_add(self, (request_entry){.task = &access->task, .bytes = n, .exposed = true});
        if (handle && is_put)
            CALL_MPI(self, Rput, here, n, MPI_BYTE, rank, there, n, MPI_BYTE, w->handle, handle);
        else if (handle)
            CALL_MPI(self, Rget, here, n, MPI_BYTE, rank, there, n, MPI_BYTE, w->handle, handle);
    }
    return FERRY_AGAIN;
}

ferry_status rma_put(ferry_access *access)
{
    return start(access, true);
}

ferry_status rma_get(ferry_access *access)
{
    return start(access, false);
}

void rma_read(const ferry_region *region, ferry_task *task, void *to, int bytes, int rank,
              size_t offset)
{
    mpi_instance *self = instance_of(task->view);
    const window *w = region->state;
    void *memory = instance_allocate(self, (size_t)bytes);
    MPI_Request *handle = requests_add(
        self, (request_entry){.task = task, .memory = memory, .copy_to = to, .bytes = bytes});
    if (memory && handle)
        CALL_MPI(self, Rget, memory, bytes, MPI_BYTE, rank, (MPI_Aint)(w->padding[rank] + offset),
                 bytes, MPI_BYTE, w->handle, handle);
}

static ferry_status flush_now(ferry_task *task)
{
    const ferry_access *access = (ferry_access *)task;
    const window *w = access->region->state;
    int code = w->flushed == FERRY_ALL_RANKS ? mpi.Win_flush_all(w->handle)
                                             : mpi.Win_flush(w->flushed, w->handle);
    if (code == MPI_SUCCESS)
        code = mpi.Win_sync(w->handle);
    return code == MPI_SUCCESS ? FERRY_OK : library_error("MPI_Win_flush", code);
}

/* MPI's flush blocks, and on some networks until the target calls MPI. So first a byte is read from
 * each target, which does not block, and ends once that target is answering. */
static ferry_status flush(ferry_access *access, int only)
{
    if (!instance_is_usable(instance_of(access->task.view)))
        return FERRY_AGAIN;
    window *w = access->region->state;
    if (w->shared)
        return FERRY_OK;
    w->flushed = only;
    const task_state *state = task_begin(&access->task, flush_now);
    const bool all = only == FERRY_ALL_RANKS;
    for (int rank = all ? 0 : only; rank < (all ? access->task.view->size : only + 1); rank++) {
        if (w->written[rank])
            rma_read(access->region, &access->task, NULL, 1, rank, 0);
        w->written[rank] = false;
    }
    return state->unfinished > 0 ? FERRY_AGAIN : flush_now(&access->task);
}

ferry_status rma_flush(ferry_access *access)
{
    return flush(access, FERRY_ALL_RANKS);
}

ferry_status rma_flush_to(ferry_access *access)
{
    return flush(access, access->rank);
}
