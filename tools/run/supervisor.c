/* The parent of the ranks: starts them, watches them, and ends them. */
#include "run/run.h"

#include "command.h"
#include "run/output.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Between asking the ranks to end and killing them. */
enum { TERMINATION_SECONDS = 1 };

typedef enum {
    RUNNING,
    IN_GRACE,   /* a rank has failed, or a signal has told the job to end */
    TERMINATING /* the ranks have been sent SIGTERM */
} stage;

typedef struct {
    const job *wanted;
    output *lines;
    rank_processes started;
    int running;
    stage stage;
    double deadline; /* of the stage, unless it is RUNNING */
    bool has_told_exit, was_signalled;
    int status;
    char first_failure[256]; /* who failed first, or "" */
    int aborter; /* who had called ferry_abort() by the time of the first failure, or -1 */
    /* With --keep-going, the ending that speaks for the job is the first of the highest weight. */
    int weight, replacements;
} supervisor;

static double now(void)
{
    struct timespec time;
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void signal_ranks(const supervisor *self, int number)
{
    for (int rank = 0; rank < self->wanted->ranks; rank++)
        if (self->started.pids[rank] > 0)
            (void)kill(self->started.pids[rank], number);
}

static void begin_grace(supervisor *self)
{
    if (self->stage != RUNNING)
        return;
    self->stage = IN_GRACE;
    self->deadline = now() + self->wanted->grace_seconds;
}

static int read_aborter(const supervisor *self)
{
    char lines[16] = "";
    return pread(self->started.aborts, lines, sizeof lines - 1, 0) > 0
               ? (int)strtol(lines, NULL, 10)
               : -1;
}

/* ---- With --keep-going, the survivors are the ranks of the latest world ---------------------- */

/* A later generation outweighs all of these. */
enum { WAS_KILLED, SUCCEEDED, FAILED, OUTCOMES };

static int generation_of(const supervisor *self, int rank)
{
    int generation = 0;
    (void)!pread(self->started.generations, &generation, sizeof generation,
                 rank * (off_t)sizeof generation);
    return generation;
}

static bool is_running_from(const supervisor *self, int generation)
{
    for (int rank = 0; rank < self->wanted->ranks; rank++)
        if (self->started.pids[rank] > 0 && generation_of(self, rank) >= generation)
            return true;
    return false;
}

/* Those that still run were given up. */
static bool have_survivors_ended(const supervisor *self)
{
    return self->weight % OUTCOMES != WAS_KILLED && !is_running_from(self, self->weight / OUTCOMES);
}

static void replace(supervisor *self, int rank, const char *text)
{
    if (self->replacements == self->wanted->respawns) {
        output_say(self->lines, "%s; the others go on", text);
        return;
    }
    self->replacements++;
    if (spawn_replacement(rank, &self->started)) {
        self->running++;
        output_say(self->lines, "%s; starting replacement %d of %d", text, self->replacements,
                   self->wanted->respawns);
    } else {
        output_say(self->lines, "%s, and cannot be replaced: %s", text, strerror(errno));
    }
}

static void go_on_without(supervisor *self, int rank, int ending, int status, const char *text)
{
    const bool was_lost = !WIFEXITED(ending) && !self->was_signalled;
    const int outcome = was_lost ? WAS_KILLED : status == 0 ? SUCCEEDED : FAILED;
    const int weight = generation_of(self, rank) * OUTCOMES + outcome;
    if (weight >= 0 && weight > self->weight) {
        self->weight = weight;
        (void)snprintf(self->first_failure, sizeof self->first_failure, "%s", status ? text : "");
        if (status != 0 || !self->was_signalled)
            self->status = status;
    }
    const bool is_last = !is_running_from(self, 0);
    if (status != 0 && (is_last || self->stage != RUNNING) &&
        strcmp(text, self->first_failure) != 0)
        output_say(self->lines, "%s%s", text, is_last ? ", and was the last to end" : "");
    if (is_last) { /* replacements have nobody left to join */
        self->stage = self->running > 0 ? TERMINATING : self->stage;
        self->deadline = now();
        return;
    }
    /* Even if none seems left: the others may be about to tell of the world that this rank had. */
    if (status != 0 && self->stage == RUNNING)
        replace(self, rank, text);
    if (have_survivors_ended(self))
        begin_grace(self);
}

/* ---- Watching ------------------------------------------------------------------------------- */

static void note_ending(supervisor *self, int rank, int ending)
{
    char text[128];
    const int pid = self->started.pids[rank];
    const int status = WIFEXITED(ending) ? WEXITSTATUS(ending) : EXIT_SIGNALLED + WTERMSIG(ending);
    if (WIFEXITED(ending))
        (void)snprintf(text, sizeof text, "rank %d (pid %d) exited with status %d", rank, pid,
                       status);
    else
        (void)snprintf(text, sizeof text, "rank %d (pid %d) was killed by signal %d (%s)", rank,
                       pid, WTERMSIG(ending), strsignal(WTERMSIG(ending)));
    self->started.pids[rank] = 0;
    self->running--;

    /* Ranks that wait for this one in ferry_init() read this file, and give up. */
    if (!self->has_told_exit)
        self->has_told_exit = write(self->started.exits, text, strlen(text)) > 0;
    if (self->wanted->keeps_going && self->stage != TERMINATING)
        go_on_without(self, rank, ending, status, text);
    if (status == 0 || self->stage == TERMINATING || self->wanted->keeps_going ||
        (self->first_failure[0] && rank != self->aborter))
        return;
    self->aborter = read_aborter(self);
    (void)snprintf(self->first_failure, sizeof self->first_failure, "%s%s", text,
                   self->wanted->ranks > 1 ? ", and was the first to fail" : "");
    self->status = status;
    begin_grace(self);
}

static bool reap(supervisor *self, pid_t which)
{
    int ending = 0;
    const pid_t pid = waitpid(which, &ending, WNOHANG);
    for (int rank = 0; pid > 0 && rank < self->wanted->ranks; rank++)
        if (self->started.pids[rank] == pid)
            note_ending(self, rank, ending);
    return pid > 0;
}

/* That MPI waits for an answer, so there is nothing to give the ranks a grace period for. */
static void refuse_other_mpi(supervisor *self)
{
    (void)snprintf(
        self->first_failure, sizeof self->first_failure, "%s",
        "the program has started an MPI library of its own, which it links statically or "
        "opens by its path, so it cannot run on Ferry. Link it with a shared MPICH, or "
        "build it with ferry-mpicc");
    self->status = EXIT_FAILURE;
    self->stage = TERMINATING;
    self->deadline = now();
}

static void handle(supervisor *self, const siginfo_t *signal)
{
    /* Several endings make one signal, which names the earliest. */
    if (signal->si_signo == SIGCHLD) {
        if (other_mpi_has_started(self->started.pmi))
            refuse_other_mpi(self);
        else if (signal->si_pid > 0)
            (void)reap(self, signal->si_pid);
        while (reap(self, -1)) {
        }
        return;
    }
    if (!signal_is_from_keyboard(signal))
        signal_ranks(self, signal->si_signo);
    if (signal->si_signo == SIGUSR1 || signal->si_signo == SIGUSR2)
        return;
    /* This is the status only if the ranks have to be ended: else they have the last word. */
    if (self->stage == RUNNING)
        self->status = EXIT_SIGNALLED + signal->si_signo;
    self->was_signalled = true;
    begin_grace(self);
}

static void terminate(supervisor *self)
{
    output_say(self->lines, "ending %d %s still running after %g s", self->running,
               self->running == 1 ? "rank that is" : "ranks that are", self->wanted->grace_seconds);
    signal_ranks(self, SIGTERM);
    signal_ranks(self, SIGCONT);
    self->stage = TERMINATING;
    self->deadline = now() + TERMINATION_SECONDS;
}

/* Returns when the ranks have ended, or are to be killed. */
static void watch(supervisor *self, const inheritance *given)
{
    while (self->running > 0 && getppid() == given->front) {
        const double left = self->stage == RUNNING ? 0 : self->deadline - now();
        if (self->stage == TERMINATING && left <= 0)
            return;
        if (self->stage == IN_GRACE && left <= 0) {
            /* One survivor may have ended before the others had told of their world. */
            if (self->wanted->keeps_going && !self->was_signalled && !have_survivors_ended(self))
                self->stage = RUNNING;
            else
                terminate(self);
            continue;
        }
        const time_t seconds = (time_t)left;
        const struct timespec limit = {seconds, (long)((left - (double)seconds) * 1e9)};
        siginfo_t signal;
        if (sigtimedwait(&given->handled, &signal, self->stage == RUNNING ? NULL : &limit) > 0)
            handle(self, &signal);
    }
    if (!self->first_failure[0] && self->stage != TERMINATING)
        self->status = EXIT_SUCCESS;
}

/* Whoever reads the output may be slow, or stuck. Waiting for them must not make this deaf. */
static void await_output(supervisor *self, const inheritance *given)
{
    double deadline = self->was_signalled ? now() + TERMINATION_SECONDS : 0;
    while (!output_finish(self->lines) && getppid() == given->front) {
        siginfo_t signal;
        const int number = sigtimedwait(&given->handled, &signal, &(struct timespec){0});
        if (number > 0 && number != SIGCHLD && number != SIGUSR1 && number != SIGUSR2)
            deadline = now();
        if (deadline > 0 && now() >= deadline)
            break;
    }
    if (self->status == EXIT_SUCCESS && !output_is_whole(self->lines))
        self->status = EXIT_FAILURE;
}

int supervisor_run(const job *wanted, const inheritance *given)
{
    (void)prctl(PR_SET_PDEATHSIG, SIGCHLD); /* only to wake watch(), which looks for the parent */
    (void)orphans_adopt();
    static supervisor self; /* the output's thread may outlast this call */
    self = (supervisor){.wanted = wanted,
                        .running = wanted->ranks,
                        .started.pmi = {-1, -1},
                        .weight = WAS_KILLED - OUTCOMES};
    self.lines = output_create(wanted->ranks + wanted->respawns);
    if (!self.lines)
        return command_fail("cannot set up the ranks' output: %s", strerror(errno));

    int status = spawn_ranks(wanted, &given->mask, self.lines, &self.started);
    if (status == EXIT_SUCCESS && !output_start(self.lines))
        status = command_fail("cannot start a thread: %s", strerror(errno));
    if (status != EXIT_SUCCESS) {
        orphans_end();
        return status;
    }

    watch(&self, given);
    signal_ranks(&self, SIGKILL);
    orphans_end();
    output_end(self.lines, self.first_failure);
    await_output(&self, given);
    return self.status;
}
