/* A list of the process's unshared sockets, which a handler of fork() closes in the child. Its lock
 * is held across fork() and across each opening and closing, so the child's list is exact. */
#include "unshared.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int *sockets;
static size_t count;
static bool handlers_installed;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void close_all_in_child(void)
{
    while (count > 0)
        close(sockets[--count]);
    release_lock();
}

static void install_handlers(void)
{
    handlers_installed = pthread_atfork(take_lock, release_lock, close_all_in_child) == 0;
}

/* Accepts from `listener`, or makes a socket of `family` if that is -1. */
static int open_listed(int listener, int family)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handlers);

    take_lock();
    int descriptor = -1;
    int *grown = handlers_installed ? realloc(sockets, (count + 1) * sizeof *sockets) : NULL;
    if (grown) {
        sockets = grown;
        descriptor = listener >= 0 ? accept4(listener, NULL, NULL, FLAGS)
                                   : socket(family, SOCK_STREAM | FLAGS, 0);
    } else {
        errno = ENOMEM;
    }
    if (descriptor >= 0)
        sockets[count++] = descriptor;
    release_lock();
    return descriptor;
}

int unshared_socket(int family)
{
    return open_listed(-1, family);
}

int unshared_accept(int listener)
{
    return open_listed(listener, AF_UNSPEC);
}

void unshared_close(int descriptor)
{
    const int earlier_error = errno;
    take_lock();
    for (size_t i = 0; i < count; i++) {
        if (sockets[i] == descriptor) {
            sockets[i] = sockets[--count];
            close(descriptor);
            break;
        }
    }
    if (count == 0) {
        free(sockets);
        sockets = NULL;
    }
    release_lock();
    errno = earlier_error;
}

int unshared_thread(pthread_t *thread, void *(*body)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}
