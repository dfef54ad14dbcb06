/* Starts the ranks' processes. */
#ifndef TOOLS_RUN_SPAWN_H
#define TOOLS_RUN_SPAWN_H

#include "run/job.h"
#include "run/output.h"

#include <signal.h>

typedef struct {
    pid_t *pids; /* by rank; 0 once it is reaped */
    int news;    /* the file that FERRY_RUN names: it is to say which rank ended first, and how */
    int aborts;  /* the file that FERRY_RUN_ABORTS names: a rank that aborts adds its number */
} ranks;

/* Returns 0, or the exit status of a failure that it has reported. The ranks get `mask`. Call it
 * while the process has one thread. */
int spawn_ranks(const job *wanted, const sigset_t *mask, output *lines, ranks *started);

#endif
