/* Saves and restores the signal handlers, and this thread's signal mask and signal stack. */
#include "loader/signals.h"

#include <pthread.h>
#include <signal.h>
#include <stddef.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction actions[NSIG];
static sigset_t mask;
static stack_t stack;

void signals_save(void)
{
    (void)pthread_mutex_lock(&lock);
    for (int number = 1; number < NSIG; number++)
        (void)sigaction(number, NULL, &actions[number]);
    (void)pthread_sigmask(SIG_SETMASK, NULL, &mask);
    (void)sigaltstack(NULL, &stack);
}

void signals_restore(void)
{
    /* Setting an action can discard a pending signal, so only those that changed are set. */
    for (int number = 1; number < NSIG; number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 && (now.sa_handler != actions[number].sa_handler ||
                                                   now.sa_flags != actions[number].sa_flags))
            (void)sigaction(number, &actions[number], NULL);
    }
    (void)pthread_sigmask(SIG_SETMASK, &mask, NULL);
    (void)sigaltstack(&stack, NULL);
    (void)pthread_mutex_unlock(&lock);
}
