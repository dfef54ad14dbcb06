/* Starts the threads of Ferry and its plugins. They block all signals, which are the program's. */
#include "base/thread.h"

#include "base/error.h"

#include <errno.h>
#include <signal.h>

ferry_status thread_start(pthread_t *thread, const char *name, void *(*body)(void *),
                          void *argument)
{
    sigset_t all;
    sigset_t before;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before);
    const int failure = pthread_create(thread, NULL, body, argument);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    return failure == 0 ? FERRY_OK
                        : error_system(FERRY_ERR_RESOURCE, "cannot start the %s thread", name);
}
