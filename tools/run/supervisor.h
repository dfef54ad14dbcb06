/* The parent of the ranks: starts them, watches them, and ends them. */
#ifndef TOOLS_RUN_SUPERVISOR_H
#define TOOLS_RUN_SUPERVISOR_H

#include "run/job.h"

#include <signal.h>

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

#endif
