/* Starts the threads of Ferry and its plugins. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <ferry/ferry.h>

#include <pthread.h>

/* The service start_thread() of plugin.h. */
ferry_status thread_start(pthread_t *thread, const char *name, void *(*body)(void *),
                          void *argument);

#endif
