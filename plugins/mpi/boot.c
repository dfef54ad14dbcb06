/* Decides whether a set of ranks is MPI's, and exchanges a new world's first data over MPI. */
#include "boot.h"

#include "finalize.h"
#include "launcher.h"
#include "library.h"
#include "settings.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const ferry_services *core;
    MPI_Comm parent;
} boot_state;

/* A collective never matches the program's messages, so its own communicator serves. */
static ferry_status boot_allgather(ferry_boot *boot, const void *mine, void *all, size_t bytes)
{
    const boot_state *state = boot->state;
    const size_t total = bytes * (size_t)boot->size;
    char *copy = bytes <= INT_MAX ? malloc(total) : NULL;
    if (!copy)
        return state->core->error(FERRY_ERR_RESOURCE, "no memory for the ranks' start-up data");
    memcpy(copy + bytes * (size_t)boot->rank, mine, bytes);

    MPI_Request request = MPI_REQUEST_NULL;
    const int code = MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, copy, (int)bytes, MPI_BYTE,
                                    state->parent, &request);
    const ferry_status status =
        library_await(state->core, "MPI_Iallgather", code, &request, boot->timeout, copy);
    if (status != FERRY_OK)
        return status;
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
        MPI_Comm_test_inter(library_parent(instance), &is_inter);
    if (is_inter)
        return instance->core->error(FERRY_ERR_ARGUMENT, "the communicator to adopt must be "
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
    const bool running = library_is_started() && !ending_is_finalized();
    if (!instance->adopt && !running && !(boot->may_start && is_launched(instance)))
        return instance->core->error(FERRY_DECLINED, "MPI is not running");
    ferry_status status = library_start(instance);
    if (status == FERRY_OK)
        status = check_parent(instance);
    if (status != FERRY_OK)
        return status;

    boot_state *state = malloc(sizeof *state);
    if (!state)
        return instance->core->error(FERRY_ERR_RESOURCE, "no memory to start over MPI");
    *state = (boot_state){instance->core, library_parent(instance)};
    MPI_Comm_rank(state->parent, &boot->rank);
    MPI_Comm_size(state->parent, &boot->size);
    boot->state = state;
    boot->allgather = boot_allgather;
    boot->close = boot_close;
    return FERRY_OK;
}

/* Where this process stands among MPI's ranks. Before MPI starts, only the launcher knows. */
typedef struct {
    int rank, size; /* -1 if unknown */
    int started;
    char library[52];
} standing;

static standing own_standing(const ferry_instance *instance)
{
    const launcher by = launcher_find();
    standing own = {.rank = by.rank, .size = by.size, .started = library_is_started()};
    char name[MPI_MAX_LIBRARY_VERSION_STRING];
    library_name(name);
    (void)snprintf(own.library, sizeof own.library, "%.*s", (int)sizeof own.library - 1, name);
    if (own.started) {
        MPI_Comm_rank(library_parent(instance), &own.rank);
        MPI_Comm_size(library_parent(instance), &own.size);
    }
    return own;
}

static ferry_status decline_strangers(const ferry_view *view)
{
    return view->instance->core->error(FERRY_DECLINED,
                                       "these ranks are not the ones that an MPI launcher "
                                       "started; use mpirun, or ferry run --backend mpi");
}

ferry_status boot_accepts(const ferry_view *view)
{
    const ferry_instance *instance = view->instance;
    if (instance->state)
        return FERRY_OK;
    if (instance->threads)
        return instance->core->error(FERRY_DECLINED, "ranks that are threads cannot use MPI");
    if (!library_is_started() && !is_launched(instance))
        return decline_strangers(view);
    if (library_check(instance) != FERRY_OK)
        return FERRY_DECLINED;

    const standing own = own_standing(instance);
    if (own.size < 0 || own.size == view->size)
        return FERRY_OK;
    if (own.size < view->size || !own.started)
        return decline_strangers(view);
    /* A part of MPI's world is set apart with messages, which the program's receives could take. */
    if (!library_is_ours())
        return instance->core->error(FERRY_DECLINED, "these are only some of MPI's ranks; pass "
                                                     "their communicator as the options' adopt");
    return FERRY_OK;
}

static int by_rank(const void *left, const void *right)
{
    return ((const standing *)left)->rank - ((const standing *)right)->rank;
}

/* The children of one launched process all inherit its rank. Sorts `all`. */
static bool are_distinct(standing *all, int count)
{
    qsort(all, (size_t)count, sizeof *all, by_rank);
    for (int i = 1; i < count; i++)
        if (all[i].started != all[0].started || all[i].size != all[0].size ||
            (all[i].rank >= 0 && all[i].rank == all[i - 1].rank))
            return false;
    return true;
}

/* Two libraries can each suit the launcher, and yet hang or crash in MPI_Init together. */
static ferry_status check_libraries(const ferry_view *view, const standing *all)
{
    const ferry_instance *instance = view->instance;
    if (library_is_started() || !instance->settings[SETTING_CHECK_LAUNCHER].number)
        return FERRY_OK;
    for (int i = 1; i < view->size; i++)
        if (strcmp(all[i].library, all[0].library) != 0)
            return instance->core->error(
                FERRY_ERR_CONFIG,
                "rank %d has loaded %s, but rank %d %s; give all the same MPI library, or set "
                "mpi.check_launcher = off if the two work together",
                instance->world_ranks[0], all[0].library, instance->world_ranks[i], all[i].library);
    return FERRY_OK;
}

ferry_status boot_join(ferry_view *view, int *parent_ranks)
{
    const ferry_services *core = view->instance->core;
    standing *all = calloc((size_t)view->size, sizeof *all);
    if (!all)
        return core->error(FERRY_ERR_RESOURCE, "no memory for a list of MPI's ranks");
    standing own = own_standing(view->instance);
    ferry_status status = core->allgather(view, &own, all, sizeof own);
    if (status == FERRY_OK)
        status = check_libraries(view, all);
    if (status == FERRY_OK && !are_distinct(all, view->size))
        status = decline_strangers(view);
    free(all);

    if (status == FERRY_OK)
        status = library_start(view->instance);
    if (status != FERRY_OK)
        return status;
    own = own_standing(view->instance);
    if (own.size < view->size)
        return decline_strangers(view);
    return core->allgather(view, &own.rank, parent_ranks, sizeof own.rank);
}
