/* Decides whether a set of ranks is MPI's, finds them through MPI, and connects them. */
#include "environment.h"
#include "instance.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ferry_status start_library(const ferry_instance *instance)
{
    const ferry_status status = library_start(instance);
    if (library_is_in_use())
        finalize_watch();
    return status;
}

/* Waits for a collective that `call` has started with the result `code`. MPI cannot take one back,
 * so after an error the caller must abandon the memory that it has given. */
static ferry_status await(const char *call, int code, MPI_Request *request, int64_t timeout)
{
    for (const int64_t start = core->now(); code == MPI_SUCCESS; library_pause(start)) {
        int done = 0;
        code = mpi.Test(request, &done, MPI_STATUS_IGNORE);
        if (code == MPI_SUCCESS && done)
            return FERRY_OK;
        if (timeout && core->now() - start > timeout)
            return core->error(FERRY_ERR_TIMEOUT,
                               "start-up: not all of MPI's ranks have arrived after %g s (in %s); "
                               "all must call ferry_init",
                               (double)timeout / SECOND, call);
        finalize_sweep();
    }
    return library_error(call, code);
}

/* A collective never matches the program's messages, so its own communicator serves. */
static ferry_status boot_allgather(ferry_boot *boot, const void *mine, void *all, size_t bytes)
{
    const size_t total = bytes * (size_t)boot->size;
    char *copy = bytes <= INT_MAX ? malloc(total) : NULL;
    if (!copy)
        return core->error(FERRY_ERR_RESOURCE, "no memory for the ranks' start-up data");
    memcpy(copy + bytes * (size_t)boot->rank, mine, bytes);

    MPI_Request request = MPI_REQUEST_NULL;
    const int code = mpi.Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, copy, (int)bytes, MPI_BYTE,
                                    *(const MPI_Comm *)boot->state, &request);
    const ferry_status status = await("MPI_Iallgather", code, &request, boot->timeout);
    if (status != FERRY_OK) {
        finalize_abandon(copy);
        return status;
    }
    memcpy(all, copy, total);
    free(copy);
    return FERRY_OK;
}

static void boot_close(ferry_boot *boot)
{
    free(boot->state);
}

static ferry_status check_parent(const ferry_instance *instance)
{
    int is_inter = 1;
    if (library_parent(instance) != MPI_COMM_NULL)
        mpi.Comm_test_inter(library_parent(instance), &is_inter);
    if (is_inter)
        return core->error(FERRY_ERR_ARGUMENT, "the communicator to adopt must be "
                                               "neither MPI_COMM_NULL nor an "
                                               "intercommunicator");
    return FERRY_OK;
}

/* One rank needs no MPI, and is quicker without. */
static bool is_launched(const ferry_instance *instance)
{
    const launcher by = launcher_find();
    if (by.kind == LAUNCHER_NONE)
        return !instance->settings[SETTING_CHECK_LAUNCHER].number;
    return by.size != 1;
}

ferry_status boot_start(const ferry_instance *instance, ferry_boot *boot)
{
    const bool running = library_is_started() && !library_is_finalized();
    if (!instance->adopt && !running && !(boot->may_start && is_launched(instance)))
        return core->error(FERRY_DECLINED, "MPI is not running");
    ferry_status status = start_library(instance);
    if (status == FERRY_OK)
        status = check_parent(instance);
    if (status != FERRY_OK)
        return status;

    MPI_Comm *parent = malloc(sizeof(MPI_Comm));
    if (!parent)
        return core->error(FERRY_ERR_RESOURCE, "no memory to start over MPI");
    *parent = library_parent(instance);
    mpi.Comm_rank(*parent, &boot->rank);
    mpi.Comm_size(*parent, &boot->size);
    boot->state = parent;
    boot->allgather = boot_allgather;
    boot->close = boot_close;
    return FERRY_OK;
}

/* Who this process is among MPI's ranks. Before MPI starts, only the launcher knows. */
typedef struct {
    int rank, size; /* -1 if unknown */
    int started;
    char library[52];
} identity;

static identity own_identity(const ferry_instance *instance)
{
    const launcher by = launcher_find();
    identity own = {.rank = by.rank, .size = by.size, .started = library_is_started()};
    char name[MPI_MAX_LIBRARY_VERSION_STRING];
    library_name(name);
    (void)snprintf(own.library, sizeof own.library, "%.*s", (int)sizeof own.library - 1, name);
    if (own.started) {
        mpi.Comm_rank(library_parent(instance), &own.rank);
        mpi.Comm_size(library_parent(instance), &own.size);
    }
    return own;
}

static ferry_status decline_strangers(void)
{
    return core->error(FERRY_DECLINED, "these ranks are not the ones that an MPI launcher "
                                       "started; use mpirun, or ferry run --backend mpi");
}

ferry_status boot_accepts(const ferry_view *view)
{
    const ferry_instance *instance = view->instance;
    if (instance->state)
        return FERRY_OK;
    if (instance->threads)
        return core->error(FERRY_DECLINED, "ranks that are threads cannot use MPI");
    if (!library_is_started() && !is_launched(instance))
        return decline_strangers();
    if (library_check(instance) != FERRY_OK)
        return FERRY_DECLINED;

    const identity own = own_identity(instance);
    if (own.size < 0 || own.size == view->size)
        return FERRY_OK;
    if (own.size < view->size || !own.started)
        return decline_strangers();
    /* A part of MPI's world is set apart with messages, which the program's receives could take. */
    if (!library_is_ours())
        return core->error(FERRY_DECLINED, "these are only some of MPI's ranks; pass "
                                           "their communicator as the options' adopt");
    return FERRY_OK;
}

static int by_rank(const void *left, const void *right)
{
    return ((const identity *)left)->rank - ((const identity *)right)->rank;
}

/* The children of one launched process all inherit its rank. Sorts `all`. */
static bool are_distinct(identity *all, int count)
{
    qsort(all, (size_t)count, sizeof *all, by_rank);
    for (int i = 1; i < count; i++)
        if (all[i].started != all[0].started || all[i].size != all[0].size ||
            (all[i].rank >= 0 && all[i].rank == all[i - 1].rank))
            return false;
    return true;
}

/* Two libraries can each suit the launcher, and yet hang or crash in MPI_Init together. */
static ferry_status check_libraries(const ferry_view *view, const identity *all)
{
    const ferry_instance *instance = view->instance;
    if (library_is_started() || !instance->settings[SETTING_CHECK_LAUNCHER].number)
        return FERRY_OK;
    for (int i = 1; i < view->size; i++)
        if (strcmp(all[i].library, all[0].library) != 0)
            return core->error(
                FERRY_ERR_CONFIG,
                "rank %d has loaded %s, but rank %d %s; give all the same MPI library, or set "
                "mpi.check_launcher = off if the two work together",
                instance->world_ranks[0], all[0].library, instance->world_ranks[i], all[i].library);
    return FERRY_OK;
}

/* Starts MPI if need be, and gives each of the view's ranks in library_parent(). */
static ferry_status join(ferry_view *view, int *parent_ranks)
{
    identity *all = calloc((size_t)view->size, sizeof *all);
    if (!all)
        return core->error(FERRY_ERR_RESOURCE, "no memory for a list of MPI's ranks");
    identity own = own_identity(view->instance);
    ferry_status status = core->allgather(view, &own, all, sizeof own);
    if (status == FERRY_OK)
        status = check_libraries(view, all);
    if (status == FERRY_OK && !are_distinct(all, view->size))
        status = decline_strangers();
    free(all);

    if (status == FERRY_OK)
        status = start_library(view->instance);
    if (status != FERRY_OK)
        return status;
    own = own_identity(view->instance);
    if (own.size < view->size)
        return decline_strangers();
    return core->allgather(view, &own.rank, parent_ranks, sizeof own.rank);
}

/* It is allocated before the ranks meet, so that none gives up while the others wait in MPI. */
typedef struct {
    MPI_Comm made; /* MPI may write to it for ever, if a rank has given up */
    int parent_ranks[];
} connecting;

static ferry_status duplicate(const ferry_view *view, connecting *scratch, MPI_Comm parent,
                              MPI_Comm *copy)
{
    MPI_Request request = MPI_REQUEST_NULL;
    const int code = mpi.Comm_idup(parent, &scratch->made, &request);
    const ferry_status status = await("MPI_Comm_idup", code, &request, view->instance->timeout);
    if (status != FERRY_OK)
        return status;
    *copy = scratch->made;
    mpi.Comm_set_errhandler(*copy, MPI_ERRORS_RETURN);
    return FERRY_OK;
}

/* MPI can select or reorder ranks only by blocking. A split, unlike the other way, sends nothing
 * that the program's receives could match. */
static ferry_status select_ranks(const ferry_view *view, connecting *scratch, MPI_Comm *comm)
{
    MPI_Comm parent = library_parent(view->instance);
    int size = 0;
    mpi.Comm_size(parent, &size);
    int in_order = 0;
    while (in_order < view->size && scratch->parent_ranks[in_order] == in_order)
        in_order++;
    if (in_order == size)
        return duplicate(view, scratch, parent, comm);
    if (size != view->size)
        return library_make_comm(parent, view->size, scratch->parent_ranks, comm);
    const int code = mpi.Comm_split(parent, 0, view->rank, comm);
    if (code != MPI_SUCCESS)
        return library_error("MPI_Comm_split", code);
    mpi.Comm_set_errhandler(*comm, MPI_ERRORS_RETURN);
    return FERRY_OK;
}

ferry_status boot_connect(mpi_instance *self, ferry_view *view)
{
    connecting *scratch = calloc(1, sizeof *scratch + (size_t)view->size * sizeof(int));
    if (!scratch)
        return core->error(FERRY_ERR_RESOURCE, "no memory for a list of MPI's ranks");
    ferry_status status = join(view, scratch->parent_ranks);
    finalize_sweep();
    const bool joined = status == FERRY_OK;
    if (joined)
        status = select_ranks(view, scratch, &self->packets);
    if (status == FERRY_OK)
        status = duplicate(view, scratch, self->packets, &self->payloads);
    if (joined && status != FERRY_OK)
        finalize_abandon(scratch);
    else
        free(scratch);
    return status;
}
