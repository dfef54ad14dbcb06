/* Declares the [mpi] settings, and tells launchers and libraries apart. */
#include "environment.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

const ferry_setting declarations[SETTING_COUNT] = {
    [SETTING_LIBRARY] = {.name = "library",
                         .type = FERRY_SETTING_CHOICE,
                         .choices = "auto|openmpi|mpich|abi",
                         .default_value = "auto",
                         .help = "Which MPI to use; auto follows the program, then the launcher"},
    [SETTING_CHECK_LAUNCHER] = {.name = "check_launcher",
                                .type = FERRY_SETTING_SWITCH,
                                .default_value = "on",
                                .help = "Refuse to start MPI under a launcher of another kind"},
    [SETTING_BLOCKING] = {.name = "blocking",
                          .type = FERRY_SETTING_SWITCH,
                          .default_value = "off",
                          .agreed = true,
                          .help =
                              "Use MPI's blocking collectives, which spin and notice no failure"},
    [SETTING_EAGER_LIMIT] = {.name = "eager_limit",
                             .type = FERRY_SETTING_BYTES,
                             .default_value = "0",
                             .agreed = true,
                             .help = "Longer messages go from buffer to buffer, and are not "
                                     "copied; 0 for 4K, or a slice if that is shorter"},
    [SETTING_SLICES] = {.name = "slices",
                        .type = FERRY_SETTING_INTEGER,
                        .default_value = "0",
                        .help = "Within a host, a message may go in this many slices that MPI "
                                "sends at once; 0 for 3 over Open MPI, else 4"},
    [SETTING_EXIT_TIMEOUT] = {.name = "exit_timeout",
                              .type = FERRY_SETTING_DURATION,
                              .default_value = "10s",
                              .help = "How long exit waits for the other ranks of a failed world"},
};

/* The first match wins. An mpirun inside a Slurm job has Slurm's variables too, so it is first. */
static const struct {
    launcher_kind kind;
    const char *name, *mark, *rank, *size;
} launchers[] = {
    {LAUNCHER_OPEN_MPI_5, "the mpirun of Open MPI 5", "PRTE_LAUNCHED", "PMIX_RANK",
     "OMPI_COMM_WORLD_SIZE"},
    {LAUNCHER_OPEN_MPI_4, "the mpirun of Open MPI 4", "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {LAUNCHER_PMI, "a PMI launcher (MPICH's mpirun, or srun --mpi=pmi2)", "PMI_RANK", "PMI_RANK",
     "PMI_SIZE"},
    {LAUNCHER_PMIX, "a PMIx launcher (such as srun --mpi=pmix)", "PMIX_NAMESPACE", "PMIX_RANK",
     "SLURM_STEP_NUM_TASKS"},
    {LAUNCHER_PLAIN_SRUN, "srun without --mpi=pmix or --mpi=pmi2", "SLURM_STEP_NUM_TASKS",
     "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

static int number_in(const char *variable)
{
    const char *text = getenv(variable);
    if (!text)
        return -1;
    char *end = NULL;
    const long number = strtol(text, &end, 10);
    return end != text && *end == '\0' && number >= 0 && number <= INT_MAX ? (int)number : -1;
}

launcher launcher_find(void)
{
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++)
        if (getenv(launchers[i].mark))
            return (launcher){launchers[i].kind, launchers[i].name, number_in(launchers[i].rank),
                              number_in(launchers[i].size)};
    return (launcher){LAUNCHER_NONE, "no MPI launcher", -1, -1};
}

bool launcher_is_pmi_across_hosts(void)
{
    const launcher by = launcher_find();
    const int here = number_in("MPI_LOCALNRANKS");
    return by.kind == LAUNCHER_PMI &&
           (here >= 0 ? here < by.size : number_in("SLURM_STEP_NUM_NODES") > 1);
}

/* Hydra answers a second greeting; Slurm, whose PMI sets PMI_JOBID, never does. Ferry's own client
 * makes the process the descriptor's owner. */
bool launcher_is_taken(void)
{
    return launcher_find().kind == LAUNCHER_PMI && getenv("PMI_JOBID") &&
           !getenv("MPI_LOCALRANKID") && fcntl(number_in("PMI_FD"), F_GETOWN) == getpid();
}

const char *real_mpi_among(void *scope)
{
    Dl_info library;
    Dl_info ferrys;
    const void *init = dlsym(scope, "PMPI_Init_thread");
    const void *mark = dlsym(scope, "ferry_mpi_library");
    if (!init || !dladdr(init, &library) ||
        (mark && dladdr(mark, &ferrys) && ferrys.dli_fbase == library.dli_fbase))
        return NULL;
    return library.dli_fname;
}
