/* Starts the ranks' processes, each with its variables, descriptors and cores. */
#include "run/run.h"

#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SPARE_DESCRIPTORS = 64 };

/* What is the same for all ranks. */
typedef struct {
    const job *wanted;
    const sigset_t *mask;
    pid_t supervisor;
    struct rlimit descriptors;
    const cpu_set_t *shares; /* by rank, or NULL */
    const int *pmi;
    struct sigaction on_broken_pipe; /* as it was before the output's thread started */
    int (*spare_outputs)[2];         /* for each replacement */
    int replacements;                /* so far */
    int failures[2]; /* a rank that cannot exec writes its part and its errno here */
} launch;

static launch only_launch; /* it outlasts the start, for the replacements */

static bool set_number(const char *name, int number)
{
    char digits[16];
    (void)snprintf(digits, sizeof digits, "%d", number);
    return setenv(name, digits, 1) == 0;
}

/* Everything is reached by name, since a wrapper may close the descriptors that it inherits. */
static bool set_path(const char *name, int descriptor)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), descriptor);
    return descriptor >= 0 && setenv(name, path, 1) == 0;
}

static bool set_random(const char *name, const char *prefix)
{
    char value[64];
    uint64_t bits = 0;
    if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
        return false;
    (void)snprintf(value, sizeof value, "%s%016" PRIx64, prefix, bits);
    return setenv(name, value, 1) == 0;
}

/* The seal tells the ranks that the file is the supervisor's. */
static bool share_file(const char *name, int *file)
{
    *file = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return set_path(name, *file) && fcntl(*file, F_ADD_SEALS, F_SEAL_SHRINK) == 0;
}

static bool announce(const job *wanted, rank_processes *started)
{
    /* They may be an outer job's. */
    (void)unsetenv("FERRY_RUN_GENERATIONS");
    (void)unsetenv("FERRY_RUN_ADDRESS");
    (void)unsetenv("FERRY_RUN_SECRET");
    (void)unsetenv("FERRY_RUN_REPLACES");
    started->exits = memfd_create("ferry-run", MFD_CLOEXEC);
    return set_number("FERRY_SIZE", wanted->ranks) &&
           set_random("FERRY_RENDEZVOUS", "@ferry-run-") && set_path("FERRY_RUN", started->exits) &&
           share_file("FERRY_RUN_ABORTS", &started->aborts) &&
           (!wanted->keeps_going || share_file("FERRY_RUN_GENERATIONS", &started->generations)) &&
           (wanted->respawns == 0 || (set_random("FERRY_RUN_ADDRESS", "@ferry-join-") &&
                                      set_random("FERRY_RUN_SECRET", "")));
}

/* The supervisor holds two descriptors a rank. The ranks keep the user's limit, which select() may
 * rely on, unless it is too low for one descriptor a peer. */
static bool raise_descriptor_limit(const job *wanted, struct rlimit *for_ranks)
{
    const int size = wanted->ranks;
    const rlim_t needed = 2 * (rlim_t)size + 4 * (rlim_t)wanted->respawns + SPARE_DESCRIPTORS;
    (void)getrlimit(RLIMIT_NOFILE, for_ranks);
    if (for_ranks->rlim_cur >= needed)
        return true;
    const struct rlimit raised = {.rlim_cur = needed, .rlim_max = for_ranks->rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) != 0) {
        (void)command_fail("%d ranks need %ju descriptors, and the limit is %ju; raise ulimit -n",
                           size, (uintmax_t)needed, (uintmax_t)for_ranks->rlim_max);
        return false;
    }
    if (for_ranks->rlim_cur < (rlim_t)size + SPARE_DESCRIPTORS)
        *for_ranks = raised;
    return true;
}

static bool prepare_rank(const launch *all, int rank, const int outputs[2])
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != all->supervisor)
        return false;
    if (all->shares) /* a refusal costs only speed */
        (void)sched_setaffinity(0, sizeof(cpu_set_t), &all->shares[rank]);
    const int input = rank == 0 ? STDIN_FILENO : open("/dev/null", O_RDONLY | O_CLOEXEC);
    return input >= 0 && dup2(input, STDIN_FILENO) >= 0 && dup2(outputs[0], STDOUT_FILENO) >= 0 &&
           dup2(outputs[1], STDERR_FILENO) >= 0 && set_number("FERRY_RANK", rank) &&
           set_number("FERRY_LOCAL_RANK", rank) &&
           (all->replacements == 0 || set_number("FERRY_RUN_REPLACES", rank)) &&
           setrlimit(RLIMIT_NOFILE, &all->descriptors) == 0 &&
           sigaction(SIGPIPE, &all->on_broken_pipe, NULL) == 0 &&
           sigprocmask(SIG_SETMASK, all->mask, NULL) == 0;
}

static _Noreturn void become_rank(const launch *all, int part, int rank, const int outputs[2])
{
    const program *const own = &all->wanted->parts[part].program;
    if (prepare_rank(all, rank, outputs) && set_number("FERRY_APPNUM", part) &&
        program_prepare(own) && (!own->loads_mpi || other_mpi_forbid(all->pmi)))
        program_execute(own);
    const int failure[2] = {part, errno};
    _exit(write(all->failures[1], failure, sizeof failure) > 0 ? EXIT_NOT_FOUND : EXIT_FAILURE);
}

static pid_t spawn_rank(const launch *all, int part, int rank, const int outputs[2])
{
    const pid_t pid = fork();
    if (pid == 0)
        become_rank(all, part, rank, outputs);
    const int cause = errno;
    output_release(outputs);
    errno = cause;
    return pid;
}

/* The output's thread takes no new streams once it runs. */
static bool connect_spares(launch *all, output *lines)
{
    all->spare_outputs = calloc((size_t)all->wanted->respawns + 1, sizeof *all->spare_outputs);
    for (int i = 0; all->spare_outputs && i < all->wanted->respawns; i++)
        if (!output_connect(lines, all->wanted->ranks + i, all->spare_outputs[i]))
            return false;
    return all->spare_outputs;
}

/* The pipe closes once every rank has exec'ed. */
static int await_execs(launch *all)
{
    int failure[2];
    (void)close(all->failures[1]);
    all->failures[1] = -1;
    if (read(all->failures[0], failure, sizeof failure) != sizeof failure)
        return EXIT_SUCCESS;
    return program_explain(&all->wanted->parts[failure[0]].program, failure[1]);
}

int spawn_ranks(const job *wanted, const sigset_t *mask, output *lines, rank_processes *started)
{
    launch *const all = &only_launch;
    *all = (launch){.wanted = wanted, .mask = mask, .supervisor = getpid(), .pmi = started->pmi};
    if (!raise_descriptor_limit(wanted, &all->descriptors))
        return EXIT_FAILURE;
    started->pids = calloc((size_t)wanted->ranks, sizeof *started->pids);
    if (!started->pids || !announce(wanted, started) || pipe2(all->failures, O_CLOEXEC) != 0 ||
        sigaction(SIGPIPE, NULL, &all->on_broken_pipe) != 0 ||
        (wanted->parts->program.loads_mpi && !other_mpi_listen(started->pmi)))
        return command_fail("cannot set up the job: %s", strerror(errno));

    all->shares = wanted->binds ? cores_share(wanted->ranks) : NULL;
    for (int rank = 0, part = 0, first = 0; rank < wanted->ranks; rank++) {
        if (rank - first == wanted->parts[part].ranks) {
            first = rank;
            part++;
        }
        int outputs[2];
        if (!output_connect(lines, rank, outputs) ||
            (started->pids[rank] = spawn_rank(all, part, rank, outputs)) < 0)
            return command_fail("cannot start rank %d of %d: %s", rank, wanted->ranks,
                                strerror(errno));
    }
    if (!connect_spares(all, lines))
        return command_fail("cannot set up the replacements' output: %s", strerror(errno));
    return await_execs(all);
}

bool spawn_replacement(int rank, rank_processes *started)
{
    launch *const all = &only_launch;
    const int generation = NOT_JOINED;
    if (pwrite(started->generations, &generation, sizeof generation,
               rank * (off_t)sizeof generation) != sizeof generation)
        return false;
    const pid_t pid = spawn_rank(all, 0, rank, all->spare_outputs[all->replacements++]);
    started->pids[rank] = pid > 0 ? pid : 0;
    return pid > 0;
}
