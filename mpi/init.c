/* Starts and ends MPI, and tells how far that has got. */
#include "process.h"

#include "communicator.h"
#include "freed.h"
#include "op.h"

#include <stdatomic.h>
#include <stdlib.h>

static int level_provided(const ferry_comm *world, int required)
{
    static const int levels[] = {[FERRY_THREAD_DEFAULT] = MPI_THREAD_SERIALIZED,
                                 [FERRY_THREAD_SINGLE] = MPI_THREAD_SINGLE,
                                 [FERRY_THREAD_FUNNELED] = MPI_THREAD_FUNNELED,
                                 [FERRY_THREAD_SERIALIZED] = MPI_THREAD_SERIALIZED,
                                 [FERRY_THREAD_MULTIPLE] = MPI_THREAD_MULTIPLE};
    const int possible = levels[ferry_thread_level_provided(world)];
    return required < possible ? required : possible;
}

static int start(int required, int *provided)
{
    if (process.stage != NOT_STARTED)
        return FAIL(MPI_ERR_OTHER, "MPI starts once in a process, and has been started before");
    if (required < MPI_THREAD_SINGLE || required > MPI_THREAD_MULTIPLE)
        return FAIL(MPI_ERR_ARG, "%d is not a thread level", required);
    TRY(check_given(provided, "provided"));

    const ferry_options options = {.size = sizeof options,
                                   .thread_level = required == MPI_THREAD_MULTIPLE
                                                       ? FERRY_THREAD_MULTIPLE
                                                       : FERRY_THREAD_DEFAULT};
    TRY(from_ferry(ferry_init(&options, &process.world)));
    process.main_thread = pthread_self();
    process.level = *provided = level_provided(process.world, required);
    process.zeros = calloc((size_t)ferry_size(process.world), sizeof *process.zeros);
    TRY(check_memory(process.zeros));
    TRY(communicators_open(process.world));
    TRY(ops_open());
    process.stage = RUNNING;
    return MPI_SUCCESS;
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    (void)argc;
    (void)argv;
    return finish(MPI_COMM_WORLD, __func__, start(required, provided));
}

int MPI_Init(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    int provided = 0;
    return finish(MPI_COMM_WORLD, __func__, start(MPI_THREAD_SINGLE, &provided));
}

static int end_world(void)
{
    ferry_comm *const world = process.world;
    process.world = NULL;
    const ferry_status status = ferry_finalize(world);
    if (status == FERRY_ERR_ARGUMENT) /* a request was never waited for */
        return FAIL(MPI_ERR_PENDING, "%s", ferry_last_error());
    return from_ferry(status);
}

int MPI_Finalize(void)
{
    TRY(finish(MPI_COMM_WORLD, __func__, process_check_running()));
    freed_requests_close();
    /* ferry_finalize() is silent about an earlier failure. */
    const int class =
        finish(MPI_COMM_WORLD, __func__, from_ferry(ferry_comm_status(process.world, NULL)));
    const int ended = finish(MPI_COMM_WORLD, __func__, end_world());
    communicators_close();
    ops_close();
    handles_free_all(HANDLE_DATATYPE);
    free(process.zeros);
    process.stage = FINALIZED;
    return class != MPI_SUCCESS ? class : ended;
}

int MPI_Initialized(int *flag)
{
    return finish(MPI_COMM_WORLD, __func__, give(flag, "flag", process.stage != NOT_STARTED));
}

int MPI_Finalized(int *flag)
{
    return finish(MPI_COMM_WORLD, __func__, give(flag, "flag", process.stage == FINALIZED));
}

int MPI_Query_thread(int *provided)
{
    TRY(finish(MPI_COMM_WORLD, __func__, process_check_running()));
    return finish(MPI_COMM_WORLD, __func__, give(provided, "provided", process.level));
}

int MPI_Is_thread_main(int *flag)
{
    TRY(finish(MPI_COMM_WORLD, __func__, process_check_running()));
    return finish(MPI_COMM_WORLD, __func__, give(flag, "flag", process_is_main_thread()));
}
