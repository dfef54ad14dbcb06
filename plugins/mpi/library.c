/* Binds to the real MPI, and starts it unless that would abort or make a world of each rank. */
#include "library.h"

#include "environment.h"

#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

const ferry_services *core;
mpi_functions mpi;
atomic_bool library_finalized;

static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER; /* also over binding */
static bool beside_ferrys_mpi;
static _Atomic pid_t user; /* the process in which a world first used MPI */
static atomic_bool started_here;

/* The dynamic linker's choice stands, with any profiling layer or compatible library that the user
 * gave it, unless it has taken Ferry's own MPI library for a real one. */
static ferry_status bind_functions(const ferry_services *services)
{
#define ENTRY(name) {"PMPI_" #name, (void *)&mpi.name},
    static const struct {
        const char *name;
        void *slot;
    } entries[] = {MPI_FUNCTIONS(ENTRY)};
#undef ENTRY
    beside_ferrys_mpi = !real_mpi_among(RTLD_DEFAULT);
    void *scope = beside_ferrys_mpi ? dlopen(REAL_MPI_PATH, RTLD_NOW | RTLD_LOCAL) : RTLD_DEFAULT;
    if (beside_ferrys_mpi && (!scope || !real_mpi_among(scope)))
        return services->error(FERRY_ERR_PLUGIN, "it needs a real MPI at %s: %s", REAL_MPI_PATH,
                               scope ? "that is Ferry's own MPI library" : dlerror());
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
        const char *name = entries[i].name + (beside_ferrys_mpi ? 0 : strlen("P"));
        const void *function = dlsym(scope, name);
        if (!function)
            return services->error(FERRY_ERR_PLUGIN, "the MPI library lacks %s", name);
        memcpy(entries[i].slot, (const void *)&function, sizeof function);
    }
    core = services;
    return FERRY_OK;
}

ferry_status library_bind(const ferry_instance *instance)
{
    pthread_mutex_lock(&starting);
    const ferry_status status = core ? FERRY_OK : bind_functions(instance->core);
    pthread_mutex_unlock(&starting);
    return status;
}

bool library_is_beside_ferrys(void)
{
    return beside_ferrys_mpi;
}

ferry_status library_error(const char *call, int code)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    mpi.Error_string(code, text, &length);
    return core->error(FERRY_ERR_TRANSPORT, "%s failed: %s", call, text);
}

void library_pause(int64_t start)
{
    const int64_t age = core->now() - start;
    if (age < MILLISECOND)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = age < SECOND ? MILLISECOND / 20 : MILLISECOND},
                  NULL);
}

bool library_is_started(void)
{
    int started = 0;
    mpi.Initialized(&started);
    return started;
}

bool library_is_in_use(void)
{
    return user == getpid();
}

bool library_is_ours(void)
{
    return started_here;
}

MPI_Comm library_parent(const ferry_instance *instance)
{
    return instance->adopt ? *(const MPI_Comm *)instance->adopt : MPI_COMM_WORLD;
}

ferry_status library_make_comm(MPI_Comm parent, int size, const int *ranks, MPI_Comm *comm)
{
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group some = MPI_GROUP_NULL;
    mpi.Comm_group(parent, &all);
    int code = mpi.Group_incl(all, size, ranks, &some);
    if (code == MPI_SUCCESS) {
        code = mpi.Comm_create_group(parent, some, 0, comm);
        mpi.Group_free(&some);
    }
    mpi.Group_free(&all);
    if (code != MPI_SUCCESS)
        return library_error("MPI_Comm_create_group", code);
    mpi.Comm_set_errhandler(*comm, MPI_ERRORS_RETURN);
    return FERRY_OK;
}

void library_name(char name[MPI_MAX_LIBRARY_VERSION_STRING])
{
    int length = 0;
    name[0] = '\0';
    mpi.Get_library_version(name, &length);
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
    return core->error(FERRY_ERR_CONFIG,
                       "the MPI library (%s) does not match the launcher, which is %s; "
                       "use the library's own mpirun or another mpi.library, or set "
                       "mpi.check_launcher = off if it was built for this launcher",
                       name, by.name);
}

/* Under a foreign launcher, MPI may well start, as a world of one rank in each process. */
static ferry_status check_size(void)
{
    const launcher by = launcher_find();
    int size = 0;
    mpi.Comm_size(MPI_COMM_WORLD, &size);
    if (size > 1 || by.size <= 1)
        return FERRY_OK;
    char name[MPI_MAX_LIBRARY_VERSION_STRING];
    library_name(name);
    return core->error(FERRY_ERR_CONFIG,
                       "the MPI library (%s) does not match the launcher: it sees one "
                       "rank, but %s started %d; use the library's own mpirun",
                       name, by.name, by.size);
}

ferry_status library_check(const ferry_instance *instance)
{
    if (user != 0 && user != getpid())
        return core->error(FERRY_ERR_CONFIG, "a child made by fork() cannot use its parent's MPI");
    int finalized = 0;
    mpi.Finalized(&finalized);
    if (finalized)
        return core->error(FERRY_ERR_CONFIG, "MPI cannot start again after MPI_Finalize; call "
                                             "that after the last ferry_finalize");
    if (instance->adopt && beside_ferrys_mpi && (started_here || !library_is_started()))
        return core->error(FERRY_ERR_ARGUMENT, "the communicator to adopt is of Ferry's own MPI "
                                               "library, and only a real MPI's can be adopted");
    if (library_is_started())
        return check_size();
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
    const int code = mpi.Init_thread(NULL, NULL, level, &provided);
    if (in_the_way)
        connect(NULL, NULL, 0);
    return code;
}

/* The core undoes the handlers that a library installs as it loads, but not those of its start. */
static int init_keeping_signals(int level)
{
    struct sigaction before[NSIG] = {0};
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &before[number]);
    const int code = init_beside_pmix(level);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler != before[number].sa_handler)
            sigaction(number, &before[number], NULL);
    }
    return code;
}

static ferry_status initialize(const ferry_instance *instance)
{
    /* The level is for good, and later worlds may be called at once. */
    const int level =
        instance->thread_level == FERRY_THREAD_SINGLE ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE;
    const int code = init_keeping_signals(level);
    if (code != MPI_SUCCESS)
        return core->error(FERRY_ERR_TRANSPORT, "MPI_Init_thread failed with %d", code);

    started_here = true;
    mpi.Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    mpi.Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    return check_size();
}

ferry_status library_start(const ferry_instance *instance)
{
    pthread_mutex_lock(&starting);
    ferry_status status = library_check(instance);
    if (status == FERRY_OK && !library_is_started())
        status = initialize(instance);
    if (user == 0 && (status == FERRY_OK || started_here))
        user = getpid();
    pthread_mutex_unlock(&starting);
    return status;
}
