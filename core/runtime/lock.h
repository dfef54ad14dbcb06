/* A world's one lock, which is taken only where threads may call at once. It nests. */
#ifndef RUNTIME_LOCK_H
#define RUNTIME_LOCK_H

#include "base/inline.h"

#include <ferry/ferry.h>

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    bool needed;
    unsigned depth;        /* the holder's */
    atomic_int contenders; /* threads that wait for the mutex: a hint to a holder that spins */
    pthread_mutex_t mutex;

    /* Of the threads that sleep, one watches the plugins and `kick`. The rest wait for `woken`. */
    bool watched, kicked;
    int kick;
    pthread_cond_t woken;
} world_lock;

ferry_status lock_init(world_lock *lock, bool needed);
/* Makes it needed, while no thread is inside. If no descriptor is left for `kick`, sleepers learn
 * of changes only when they wake. */
void lock_engage(world_lock *lock);
void lock_destroy(world_lock *lock);

void lock_take_mutex(world_lock *lock);
void lock_kick(world_lock *lock);

/* Says that something has changed which the sleeping threads may care about. */
static inline void lock_wake(world_lock *lock)
{
    if (UNLIKELY(lock->watched) && !lock->kicked)
        lock_kick(lock);
}

static inline void lock_take(world_lock *lock)
{
    if (lock->needed)
        lock_take_mutex(lock);
}

static inline void lock_release(world_lock *lock)
{
    if (lock->needed) {
        lock->depth--;
        (void)pthread_mutex_unlock(&lock->mutex);
    }
}

/* Lets go of the lock however deeply it is held, and takes it again as deeply. */
unsigned lock_suspend(world_lock *lock);
void lock_resume(world_lock *lock, unsigned depth);

/* A condition for lock_await(), which lets go of the lock until it is signalled or time is up. */
void lock_condition_init(pthread_cond_t *condition);
void lock_await(world_lock *lock, pthread_cond_t *condition, int64_t nanoseconds);

#endif
