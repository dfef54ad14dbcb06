/* A world's one lock. */
#include "runtime/lock.h"

#include "base/clock.h"
#include "base/error.h"

#include <sys/eventfd.h>
#include <unistd.h>

ferry_status lock_init(world_lock *lock, bool needed)
{
    *lock = (world_lock){.kick = -1};
    if (needed)
        lock_engage(lock);
    if (needed && lock->kick < 0)
        return error_system(FERRY_ERR_RESOURCE, "cannot make the descriptor that wakes threads");
    return FERRY_OK;
}

void lock_engage(world_lock *lock)
{
    pthread_mutexattr_t nesting;
    (void)pthread_mutexattr_init(&nesting);
    (void)pthread_mutexattr_settype(&nesting, PTHREAD_MUTEX_RECURSIVE);
    (void)pthread_mutex_init(&lock->mutex, &nesting);
    (void)pthread_mutexattr_destroy(&nesting);
    lock_condition_init(&lock->woken);
    lock->needed = true;
    lock->kick = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

void lock_destroy(world_lock *lock)
{
    if (!lock->needed)
        return;
    (void)pthread_cond_destroy(&lock->woken);
    (void)pthread_mutex_destroy(&lock->mutex);
    if (lock->kick >= 0)
        (void)close(lock->kick);
}

void lock_take_mutex(world_lock *lock)
{
    if (pthread_mutex_trylock(&lock->mutex) != 0) {
        atomic_fetch_add_explicit(&lock->contenders, 1, memory_order_relaxed);
        (void)pthread_mutex_lock(&lock->mutex);
        atomic_fetch_sub_explicit(&lock->contenders, 1, memory_order_relaxed);
    }
    lock->depth++;
}

void lock_kick(world_lock *lock)
{
    lock->kicked = true;
    (void)eventfd_write(lock->kick, 1);
}

unsigned lock_suspend(world_lock *lock)
{
    const unsigned depth = lock->depth;
    for (unsigned i = 0; i < depth; i++)
        lock_release(lock);
    return depth;
}

void lock_resume(world_lock *lock, unsigned depth)
{
    for (unsigned i = 0; i < depth; i++)
        lock_take_mutex(lock);
}

void lock_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t monotonic;
    (void)pthread_condattr_init(&monotonic);
    (void)pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    (void)pthread_cond_init(condition, &monotonic);
    (void)pthread_condattr_destroy(&monotonic);
}

void lock_await(world_lock *lock, pthread_cond_t *condition, int64_t nanoseconds)
{
    const struct timespec until = clock_timespec(clock_now() + nanoseconds);
    const unsigned outer = lock->depth - 1;
    for (unsigned i = 0; i < outer; i++)
        lock_release(lock);
    lock->depth = 0;
    (void)pthread_cond_timedwait(condition, &lock->mutex, &until);
    lock->depth = 1;
    lock_resume(lock, outer);
}
