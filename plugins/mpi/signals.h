/* Undoes the signal handlers that MPI libraries install when they start. */
#ifndef MPI_SIGNALS_H
#define MPI_SIGNALS_H

#include <signal.h>

typedef struct {
    struct sigaction actions[NSIG];
} signal_handlers;

static inline void signals_save(signal_handlers *saved)
{
    *saved = (signal_handlers){0};
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &saved->actions[number]);
}

static inline void signals_restore(const signal_handlers *saved)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 &&
            now.sa_handler != saved->actions[number].sa_handler)
            sigaction(number, &saved->actions[number], NULL);
    }
}

#endif
