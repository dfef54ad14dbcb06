/* A world's one lock, which is taken only where threads may call at once, and sleeping without it.
 */
#ifndef RUNTIME_LOCK_H
#define RUNTIME_LOCK_H

#include <ferry/ferry.h>

#include <pthread.h>

typedef struct {
    bool needed;
    pthread_mutex_t mutex;
} world_lock;

#endif
