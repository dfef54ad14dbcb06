/* Starts and ends MPI, and tells how far that has got. */
#include "base/staging.h"
#include "collectives/op.h"
#include "communicators/communicator.h"
#include "messages/freed.h"
#include "rma/window.h"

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
    TRY(GIVEN(provided));

    const ferry_options options = {.size = sizeof options,
                                   .thread_level = required == MPI_THREAD_MULTIPLE
                                                       ? FERRY_THREAD_MULTIPLE
                                                       : FERRY_THREAD_DEFAULT};
    TRY(from_ferry(ferry_init(&options, &process.world)));
    process.main_thread = pthread_self();
    const char *const application = getenv("FERRY_APPNUM");
    process.application = application ? (int)strtol(application, NULL, 10) : 0;
    process.level = *provided = level_provided(process.world, required);
    TRY(communicators_open());
    TRY(ops_open());
    process.stage = RUNNING;
    return MPI_SUCCESS;
}

ENTRY(Init_thread, int *argc, char ***argv, int required, int *provided)
{
    (void)argc;
    (void)argv;
    return END(start(required, provided));
}

ENTRY(Init, int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    int provided = 0;
    return END(start(MPI_THREAD_SINGLE, &provided));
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

/* Libraries end themselves in these attributes' delete functions, which may still use all of MPI.
 */
static int delete_attributes(MPI_Comm comm, const char *call)
{
    return finish(comm, call, attributes_clear(&communicator_of(comm)->attributes, comm));
}

ENTRY(Finalize, void)
{
    NEED(process_check_running());
    TRY(delete_attributes(MPI_COMM_SELF, CALL));
    TRY(delete_attributes(MPI_COMM_WORLD, CALL));
    windows_close();
    freed_requests_close();
    staging_close();
    /* ferry_finalize() is silent about an earlier failure. */
    const int earlier = END(from_ferry(ferry_comm_status(process.world, NULL)));
    const int ended = END(end_world());
    communicator_of(MPI_COMM_WORLD)->handler = MPI_ERRORS_ARE_FATAL;
    communicator_of(MPI_COMM_SELF)->handler = MPI_ERRORS_ARE_FATAL;
    process.stage = FINALIZED;
    return earlier != MPI_SUCCESS ? earlier : ended;
}

ENTRY(Initialized, int *flag)
{
    return END(GIVE(flag, process.stage != NOT_STARTED));
}

ENTRY(Finalized, int *flag)
{
    return END(GIVE(flag, process.stage == FINALIZED));
}

ENTRY(Query_thread, int *provided)
{
    NEED(process_check_running());
    return END(GIVE(provided, process.level));
}

ENTRY(Is_thread_main, int *flag)
{
    NEED(process_check_running());
    return END(GIVE(flag, process_is_main_thread()));
}
