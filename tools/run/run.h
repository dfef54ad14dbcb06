/* A job of `ferry run`, and the parts that run it. */
#ifndef TOOLS_RUN_RUN_H
#define TOOLS_RUN_RUN_H

#include "exec/exec.h"
#include "run/output.h"

#include <sched.h>
#include <signal.h>
#include <stdbool.h>

enum { MOST_RANKS = 16384, MOST_RESPAWNS = 1000, EXIT_SIGNALLED = 128 };

/* One of a job's programs, with its share of the ranks. */
typedef struct {
    program program;
    long ranks;
} job_part;

typedef struct {
    job_part *parts;
    int part_count, ranks; /* of all parts */
    bool binds;
    double grace_seconds;
    const char *mpirun; /* or NULL */
    bool keeps_going;
    int respawns;
} job;

#define JOB_DEFAULTS ((job){.binds = true, .grace_seconds = 3})

/* These read the options that ferry-mpiexec has too, and return GO_ON or the exit status. */
int run_read_ranks(const char *option, const char *value, long *ranks);
int run_read_option(int letter, const char *value, job *wanted);

/* Runs the ranks as descendants of this process, or has MPI's launcher do it, and returns the exit
 * status. */
int job_run(const job *wanted);

/* Whether FERRY_BACKEND lists the mpi plugin, which serves only ranks of MPI's own launcher. */
bool mpirun_is_needed(void);
/* Replaces this process with that launcher, or returns the exit status of the failure to. */
int mpirun_hand_over(const job *wanted);

/* ---- supervisor.c ---- */

/* What the supervisor gets from the process in front of it. */
typedef struct {
    pid_t front;
    sigset_t handled; /* blocked, to be waited for */
    sigset_t mask;    /* as it was before, for the ranks */
} inheritance;

/* Returns the job's exit status, once no descendant is left. */
int supervisor_run(const job *wanted, const inheritance *given);

/* The terminal sends these to the whole process group, so they need no passing on. */
static inline bool signal_is_from_keyboard(const siginfo_t *signal)
{
    return signal->si_code == SI_KERNEL &&
           (signal->si_signo == SIGINT || signal->si_signo == SIGQUIT);
}

/* ---- spawn.c ---- */

enum { NOT_JOINED = -1 };

typedef struct {
    pid_t *pids; /* by rank; 0 once it is reaped */
    int exits;   /* the file that FERRY_RUN names: it is to say which rank ended first, and how */
    int aborts;  /* the file that FERRY_RUN_ABORTS names: a rank that aborts adds its number */
    /* The file that FERRY_RUN_GENERATIONS names. It has an int for each rank: the generation of its
     * process's latest world, or NOT_JOINED. */
    int generations;
    int pmi[2]; /* from other_mpi_listen(), or -1 */
} rank_processes;

/* Returns 0, or the exit status of a failure that it has reported. The ranks get `mask`. Call it
 * while the process has one thread. */
int spawn_ranks(const job *wanted, const sigset_t *mask, output *lines, rank_processes *started);
/* Starts one of the job's `respawns` in the place of a rank that has ended. False sets errno. */
bool spawn_replacement(int rank, rank_processes *started);

/* ---- other_mpi.c ---- */

/* For the supervisor, which then gets SIGCHLD when it should ask whether one has started. */
bool other_mpi_listen(int ends[2]);
bool other_mpi_has_started(const int ends[2]);
/* For a rank, before its exec. */
bool other_mpi_forbid(const int ends[2]);
/* Undoes that, for a job that a rank hands to a real MPI's launcher. */
void other_mpi_allow(void);

/* ---- cores.c ---- */

/* An even share of whole, neighboring cores for each rank, so that its threads have room too. NULL
 * if there is one rank, if cores are too few, or if it takes hwloc to tell and that is missing. The
 * caller frees it. */
cpu_set_t *cores_share(int ranks);

/* ---- orphans.c ---- */

/* Makes this process the parent of any descendant that loses its own. It refuses if there are
 * children already: those came through exec, and are somebody else's. */
bool orphans_adopt(void);

/* Kills and reaps the children, and those that this makes children, until none is left. */
void orphans_end(void);

#endif
