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
    int failures[2]; /* a rank that cannot exec writes its part and its errno here */
} launch;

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

static bool announce(int size, const rank_processes *started)
{
    char rendezvous[64];
    uint64_t name = 0;
    if (getrandom(&name, sizeof name, 0) != sizeof name)
        return false;
    (void)snprintf(rendezvous, sizeof rendezvous, "@ferry-run-%016" PRIx64, name);
    return set_number("FERRY_SIZE", size) && setenv("FERRY_RENDEZVOUS", rendezvous, 1) == 0 &&
           set_path("FERRY_RUN", started->exits) && set_path("FERRY_RUN_ABORTS", started->aborts);
}

/* The supervisor holds two descriptors a rank. The ranks keep the user's limit, which select() may
 * rely on, unless it is too low for one descriptor a peer. */
static bool raise_descriptor_limit(int size, struct rlimit *for_ranks)
{
    const rlim_t needed = 2 * (rlim_t)size + SPARE_DESCRIPTORS;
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
           setrlimit(RLIMIT_NOFILE, &all->descriptors) == 0 &&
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

static pid_t spawn_rank(const launch *all, int part, int rank, output *lines)
{
    int outputs[2];
    if (!output_connect(lines, rank, outputs))
        return -1;
    const pid_t pid = fork();
    if (pid == 0)
        become_rank(all, part, rank, outputs);
    const int cause = errno;
    output_release(outputs);
    errno = cause;
    return pid;
}

/* The pipe closes once every rank has exec'ed. */
static int await_execs(const launch *all)
{
    int failure[2];
    (void)close(all->failures[1]);
    if (read(all->failures[0], failure, sizeof failure) != sizeof failure)
        return EXIT_SUCCESS;
    return program_explain(&all->wanted->parts[failure[0]].program, failure[1]);
}

int spawn_ranks(const job *wanted, const sigset_t *mask, output *lines, rank_processes *started)
{
    launch all = {.wanted = wanted, .mask = mask, .supervisor = getpid(), .pmi = started->pmi};
    if (!raise_descriptor_limit(wanted->ranks, &all.descriptors))
        return EXIT_FAILURE;
    started->pids = calloc((size_t)wanted->ranks, sizeof *started->pids);
    started->exits = memfd_create("ferry-run", MFD_CLOEXEC);
    started->aborts = memfd_create("ferry-aborts", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (!started->pids || !announce(wanted->ranks, started) ||
        fcntl(started->aborts, F_ADD_SEALS, F_SEAL_SHRINK) != 0 ||
        pipe2(all.failures, O_CLOEXEC) != 0 ||
        (wanted->parts->program.loads_mpi && !other_mpi_listen(started->pmi)))
        return command_fail("cannot set up the job: %s", strerror(errno));

    cpu_set_t *shares = wanted->binds ? cores_share(wanted->ranks) : NULL;
    all.shares = shares;
    int status = EXIT_SUCCESS;
    for (int rank = 0, part = 0, first = 0; rank < wanted->ranks && status == EXIT_SUCCESS;
         rank++) {
        if (rank - first == wanted->parts[part].ranks) {
            first = rank;
            part++;
        }
        started->pids[rank] = spawn_rank(&all, part, rank, lines);
        if (started->pids[rank] < 0)
            status = command_fail("cannot start rank %d of %d: %s", rank, wanted->ranks,
                                  strerror(errno));
    }
    free(shares);
    return status == EXIT_SUCCESS ? await_execs(&all) : status;
}
