/* Starts MPI, once it is clear that this will neither abort nor make a world of each rank. */
#include "library.h"

#include "finalize.h"
#include "launcher.h"
#include "settings.h"
#include "signals.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t user; /* the process in which a world first used MPI */
static atomic_bool started_here;

ferry_status library_error(const ferry_services *core, const char *call, int code)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(code, text, &length);
    return core->error(FERRY_ERR_TRANSPORT, "%s failed: %s", call, text);
}

ferry_status library_await(const ferry_services *core, const char *call, int code,
                           MPI_Request *request, int64_t timeout, void *memory)
{
    const int64_t start = clock_now();
    while (code == MPI_SUCCESS) {
        int done = 0;
        code = MPI_Test(request, &done, MPI_STATUS_IGNORE);
        if (code == MPI_SUCCESS && done)
            return FERRY_OK;
        if (timeout && clock_now() - start > timeout)
            break;
        ending_sweep();
        clock_pause(start);
    }
    ending_abandon(memory);
    if (code != MPI_SUCCESS)
        return library_error(core, call, code);
    return core->error(FERRY_ERR_TIMEOUT,
                       "start-up: not all of MPI's ranks have arrived after %g s (in %s); all must "
                       "call ferry_init",
                       (double)timeout / SECOND, call);
}

bool library_is_started(void)
{
    int started = 0;
    MPI_Initialized(&started);
    return started;
}

bool library_is_ours(void)
{
    return started_here;
}

MPI_Comm library_parent(const ferry_instance *instance)
{
    return instance->adopt ? *(const MPI_Comm *)instance->adopt : MPI_COMM_WORLD;
}

void library_name(char name[MPI_MAX_LIBRARY_VERSION_STRING])
{
    int length = 0;
    name[0] = '\0';
    MPI_Get_library_version(name, &length);
    size_t kept = 0;
    for (const char *at = name; *at && *at != ',' && *at != '\n'; at++) {
        const bool blank = *at == ' ' || *at == '\t';
        if (!blank)
            name[kept++] = *at;
        else if (kept > 0 && name[kept - 1] != ' ')
            name[kept++] = ' ';
    }
    name[kept] = '\0';
}

/* 0 for any other library. */
static long open_mpi_version(const char *name)
{
    static const char prefix[] = "Open MPI v";
    return strncmp(name, prefix, strlen(prefix)) == 0 ? strtol(name + strlen(prefix), NULL, 10) : 0;
}

bool library_is_open_mpi(void)
{
    char name[MPI_MAX_LIBRARY_VERSION_STRING];
    library_name(name);
    return open_mpi_version(name) > 0;
}

/* As the libraries are usually built. Sites that know better turn mpi.check_launcher off. */
static bool starts_under(const char *name, launcher_kind kind)
{
    const long version = open_mpi_version(name);
    if (version == 0)
        return kind == LAUNCHER_PMI;
    if (kind == LAUNCHER_OPEN_MPI_5)
        return version >= 5;
    return kind == LAUNCHER_OPEN_MPI_4 || kind == LAUNCHER_PMIX;
}

static ferry_status check_launcher(const ferry_instance *instance)
{
    const launcher by = launcher_find();
    char name[MPI_MAX_LIBRARY_VERSION_STRING];
    library_name(name);
    if (!instance->settings[SETTING_CHECK_LAUNCHER].number || starts_under(name, by.kind))
        return FERRY_OK;
    return instance->core->error(FERRY_ERR_CONFIG,
                                 "the MPI library (%s) does not match the launcher, which is %s; "
                                 "use the library's own mpirun or another mpi.library, or set "
                                 "mpi.check_launcher = off if it was built for this launcher",
                                 name, by.name);
}

/* Under a foreign launcher, MPI may well start, as a world of one rank in each process. */
static ferry_status check_size(const ferry_instance *instance)
{
    const launcher by = launcher_find();
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size > 1 || by.size <= 1)
        return FERRY_OK;
    char name[MPI_MAX_LIBRARY_VERSION_STRING];
    library_name(name);
    return instance->core->error(FERRY_ERR_CONFIG,
                                 "the MPI library (%s) does not match the launcher: it sees one "
                                 "rank, but %s started %d; use the library's own mpirun",
                                 name, by.name, by.size);
}

ferry_status library_check(const ferry_instance *instance)
{
    const ferry_services *core = instance->core;
    if (user != 0 && user != getpid())
        return core->error(FERRY_ERR_CONFIG, "a child made by fork() cannot use its parent's MPI");
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (finalized)
        return core->error(FERRY_ERR_CONFIG, "MPI cannot start again after MPI_Finalize; call "
                                             "that after the last ferry_finalize");
    if (library_is_started())
        return check_size(instance);
    if (instance->adopt)
        return core->error(FERRY_ERR_ARGUMENT,
                           "the options name an MPI communicator to adopt, but MPI has not been "
                           "started; call MPI_Init first");
    if (launcher_is_taken())
        return core->error(FERRY_ERR_CONFIG,
                           "MPI cannot start, since srun's PMI serves one client and Ferry has "
                           "used it; list mpi in the first world's backend, as in inmem,mpi");
    return check_launcher(instance);
}

/* Open MPI 5 aborts if the process is a PMIx client already, as it is where the ranks have met
 * through PMIx. So that reference to the connection is given up, and taken again from MPI's. */
static int init_beside_pmix(int level)
{
    char name[MPI_MAX_LIBRARY_VERSION_STRING];
    library_name(name);
    int (*is_connected)(void) = NULL;
    int (*disconnect)(const void *info, size_t count) = NULL;
    int (*connect)(void *process, void *info, size_t count) = NULL;
    *(void **)&is_connected = dlsym(RTLD_DEFAULT, "PMIx_Initialized");
    *(void **)&disconnect = dlsym(RTLD_DEFAULT, "PMIx_Finalize");
    *(void **)&connect = dlsym(RTLD_DEFAULT, "PMIx_Init");
    const bool in_the_way =
        open_mpi_version(name) >= 5 && is_connected && disconnect && connect && is_connected();

    if (in_the_way)
        disconnect(NULL, 0);
    int provided = 0;
    const int code = MPI_Init_thread(NULL, NULL, level, &provided);
    if (in_the_way)
        connect(NULL, NULL, 0);
    return code;
}

static ferry_status initialize(const ferry_instance *instance)
{
    /* The level is for good, and later worlds may be called at once. */
    const int level =
        instance->thread_level == FERRY_THREAD_SINGLE ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE;
    signal_handlers handlers;
    signals_save(&handlers);
    const int code = init_beside_pmix(level);
    signals_restore(&handlers);
    if (code != MPI_SUCCESS)
        return instance->core->error(FERRY_ERR_TRANSPORT, "MPI_Init_thread failed with %d", code);

    started_here = true;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    ending_finalize_at_exit();
    return check_size(instance);
}

ferry_status library_start(const ferry_instance *instance)
{
    pthread_mutex_lock(&starting);
    ferry_status status = library_check(instance);
    if (status == FERRY_OK && !library_is_started())
        status = initialize(instance);
    if (user == 0 && (status == FERRY_OK || started_here)) {
        user = getpid();
        ending_watch_finalize();
    }
    pthread_mutex_unlock(&starting);
    return status;
}
