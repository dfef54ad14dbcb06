/* Saves and restores the signal handlers, and this thread's signal mask and signal stack. */
#include "loader/loader.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction actions[NSIG];
static sigset_t mask;
static stack_t stack;

/* A forked child lacks the thread that held the lock. */
static void renew_lock(void)
{
    (void)pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, renew_lock);
}

/* A handler in the executable, the first object, was set by another thread and not by a plugin. */
static bool is_the_programs(const struct sigaction *action)
{
    void *handler = NULL;
    memcpy((void *)&handler, (const void *)&action->sa_handler, sizeof handler);
    Dl_info unused;
    struct link_map *object = NULL;
    return dladdr1(handler, &unused, (void **)&object, RTLD_DL_LINKMAP) && !object->l_prev;
}

static bool differ(const struct sigaction *one, const struct sigaction *other)
{
    return one->sa_handler != other->sa_handler || one->sa_flags != other->sa_flags;
}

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
        if (sigaction(number, NULL, &now) == 0 && differ(&now, &actions[number]) &&
            !is_the_programs(&now))
            (void)sigaction(number, &actions[number], NULL);
    }
    (void)pthread_sigmask(SIG_SETMASK, &mask, NULL);
    (void)sigaltstack(&stack, NULL);
    (void)pthread_mutex_unlock(&lock);
}
