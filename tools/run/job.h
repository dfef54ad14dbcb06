/* A job of `ferry run`, and the two ways to run it. */
#ifndef TOOLS_RUN_JOB_H
#define TOOLS_RUN_JOB_H

#include <stdbool.h>

/* As shells give them. */
enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNALLED = 128 };

typedef struct {
    int ranks;
    char **command; /* ends with NULL */
    bool binds;
    double grace_seconds;
    const char *mpirun; /* or NULL */
} job;

/* Runs the ranks as descendants of this process, and returns the exit status. */
int job_run(const job *wanted);

/* Whether FERRY_BACKEND lists the mpi plugin, which serves only ranks of MPI's own launcher. */
bool mpirun_is_needed(void);
/* Replaces this process with that launcher, or returns the exit status of the failure to. */
int mpirun_hand_over(const job *wanted);

#endif
