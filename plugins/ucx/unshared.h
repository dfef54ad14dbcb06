/* Sockets that no child process inherits, by fork() or by exec(), so that they end when this
 * process does; and threads that take none of the program's signals. */
#ifndef UCX_UNSHARED_H
#define UCX_UNSHARED_H

#include <pthread.h>

/* Each returns a non-blocking TCP socket, or -1 with errno set. */
int unshared_socket(int family);
int unshared_accept(int listener);
/* Ignores -1, and keeps errno. */
void unshared_close(int descriptor);

/* Returns 0 or an error number. */
int unshared_thread(pthread_t *thread, void *(*body)(void *), void *argument);

#endif
