/* Runs jobs in which one rank dies at a random moment, and checks what the others make of it.
 *
 *     soak FERRY BACKEND HOSTS FIRST_SEED KILLS TRIES
 *
 * BACKEND must serve the world, whose ranks are dealt out to HOSTS simulated hosts. Every other
 * rank must know within a second. A job whose one fault is to miss that, as any may on a loaded
 * machine, gets TRIES in all. A seed decides all of a job but the timing. */
#include "soak.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST_DELAY INT64_C(20000000)
#define SECONDS_TO_NOTICE 1.0

enum { HANG_SECONDS = 15 };

static const char too_late[] = "it noticed too late";

typedef struct {
    const char *ferry, *self;
    int log; /* what the last job wrote to stderr */
    double slowest;
    int64_t start_up; /* how long the last one took */
    long during_start_up, forked, steps;
} soak;

static void plan(job *next, const soak *all)
{
    uint64_t random = next->seed;
    memset(next->ranks, 0, sizeof next->ranks);
    next->size = 2 + (int)draw(&random, MOST_RANKS - 1);
    next->victim = (int)draw(&random, next->size);
    next->at_start = draw(&random, 4) == 0;
    next->how = draw(&random, next->at_start ? RETURNS_FROM_MAIN : MANNERS);
    next->forks = !next->at_start && draw(&random, 4) == 0;
    /* Early moments, when connections are made, get more than their share. */
    const uint64_t shift = draw(&random, 4) == 0 ? 4 : 0;
    next->delay = 1 + (int64_t)draw(&random, 1000) *
                          (next->at_start ? all->start_up : LONGEST_DELAY >> shift) / 1000;
}

/* The launcher ends ranks that hang, and says so. Returns whether it has left no process. */
static bool run(const job *planned, const soak *all)
{
    char size[16], grace[16];
    snprintf(size, sizeof size, "%d", planned->size);
    snprintf(grace, sizeof grace, "%d", HANG_SECONDS);
    const pid_t launcher = fork();
    if (launcher == 0) {
        dup2(all->log, STDERR_FILENO);
        alarm(HANG_SECONDS); /* for a victim that exits with 0, and so starts no grace */
        execl(all->ferry, all->ferry, "run", "-n", size, "--grace", grace, all->self, NULL);
        _exit(127);
    }
    waitpid(launcher, NULL, 0);
    /* Whatever is left of the job is this process's child by now. */
    return waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD;
}

static double seconds_to_notice(const job *ended, const witness *rank)
{
    const int64_t from = rank->began > ended->death ? rank->began : ended->death;
    return (double)(rank->noticed - from) * 1e-9;
}

static const char *fault_of(const job *ended, int rank)
{
    const witness *const seen = &ended->ranks[rank];
    char name[32];
    snprintf(name, sizeof name, "rank %d ", ended->victim);
    if (*seen->fault || rank == ended->victim)
        return *seen->fault ? seen->fault : seen->noticed ? "it failed before it died" : NULL;
    if (!seen->finished)
        return now() - ended->death < HANG_SECONDS / 2 * INT64_C(1000000000) ? "it crashed"
                                                                             : "it hung";
    if (seen->status != FERRY_ERR_PEER_LOST)
        return ferry_status_name(seen->status);
    if (!strstr(seen->text, name) || (seen->started && seen->named != ended->victim))
        return "it does not name the rank";
    if (seen->noticed < ended->death)
        return "it failed too soon";
    return seconds_to_notice(ended, seen) > SECONDS_TO_NOTICE ? too_late : NULL;
}

static bool was_only_late(const job *ended)
{
    bool late = false;
    for (int rank = 0; rank < ended->size; rank++) {
        const char *const fault = fault_of(ended, rank);
        if (fault && fault != too_late)
            return false;
        late |= fault == too_late;
    }
    return late;
}

static void empty_log(int log, bool shown)
{
    char bytes[8192];
    const ssize_t length = shown ? pread(log, bytes, sizeof bytes, 0) : 0;
    if (length > 0)
        fwrite(bytes, 1, length, stdout);
    if (ftruncate(log, 0) != 0 || lseek(log, 0, SEEK_SET) != 0)
        abort();
}

static bool judge(const job *ended, soak *all, bool tidy)
{
    static const char *const manners[] = {"is killed", "crashes", "calls _exit", "calls exit"};
    const witness *const victim = &ended->ranks[ended->victim];
    bool passed = true;
    for (int rank = 0; rank < ended->size; rank++) {
        const witness *const seen = &ended->ranks[rank];
        const char *const fault = tidy ? fault_of(ended, rank) : "a process is left behind";
        if (fault)
            printf("seed %" PRIu64 ": rank %d of %d %s%s%s; rank %d: %s (%s)\n", ended->seed,
                   ended->victim, ended->size, manners[ended->how],
                   victim->started ? "" : " in start-up", ended->forks ? " after a fork" : "", rank,
                   fault, seen->text);
        passed &= !fault;
        if (seen->finished && seconds_to_notice(ended, seen) > all->slowest)
            all->slowest = seconds_to_notice(ended, seen);
        all->steps += seen->steps;
    }
    empty_log(all->log, !passed);
    all->during_start_up += !victim->started;
    all->forked += ended->forks;
    if (victim->started)
        all->start_up = victim->started - victim->began;
    return passed;
}

int main(int argc, char **argv)
{
    int rank = 0;
    const bool is_rank = argc == 1 && ferry_launcher_ranks(&rank, NULL, NULL) == FERRY_OK;
    if (!is_rank && (argc != 7 || dup2(memfd_create("job", 0), JOB_FILE) < 0 ||
                     ftruncate(JOB_FILE, sizeof(job)) != 0))
        return 2;
    job *const next = mmap(NULL, sizeof *next, PROT_READ | PROT_WRITE, MAP_SHARED, JOB_FILE, 0);
    if (next == MAP_FAILED)
        return 2;
    if (is_rank)
        return be_a_rank(next, rank);

    setvbuf(stdout, NULL, _IOLBF, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    soak all = {.ferry = argv[1], .self = argv[0], .log = memfd_create("log", MFD_CLOEXEC)};
    snprintf(next->backend, sizeof next->backend, "%s", argv[2]);
    next->hosts = (int)strtol(argv[3], NULL, 10);
    const uint64_t first = strtoull(argv[4], NULL, 10), kills = strtoull(argv[5], NULL, 10);
    if (next->hosts < 1 || kills < 1)
        return 2;
    long failed = 0;
    for (next->seed = first; next->seed < first + kills; next->seed++) {
        bool tidy = false;
        long tries = strtol(argv[6], NULL, 10);
        do {
            plan(next, &all);
            tidy = run(next, &all);
        } while (--tries > 0 && tidy && was_only_late(next));
        failed += !judge(next, &all, tidy);
    }
    printf("%s: %" PRIu64 " kills from seed %" PRIu64 " (%ld in start-up, %ld with a child left), "
           "%ld results checked, slowest to notice %.3f s: %ld failed\n",
           next->backend, kills, first, all.during_start_up, all.forked, all.steps, all.slowest,
           failed);
    return failed > 0;
}
