/* Notices when a rank's thread exits, and keeps that out of the way of other threads' calls. */
#include "fault/thread_exit.h"

#include "base/error.h"

#include <errno.h>

static pthread_key_t key; /* only for its destructor */
static int start_error;
static thread_loss lose_world;

/* The mutex guards what follows and each world's `watch`. It is never held on entering a world. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t exit_ended = PTHREAD_COND_INITIALIZER;
static list worlds = {&worlds, &worlds};

static _Thread_local bool exiting;

static void take_mutex(void)
{
    (void)pthread_mutex_lock(&mutex);
}

static void release_mutex(void)
{
    (void)pthread_mutex_unlock(&mutex);
}

static bool is_mine(const world *w)
{
    return pthread_equal(w->watch.thread, pthread_self());
}

/* Takes the mutex, once no other thread is failing this world on its way out. */
static void await_exit(const world *w)
{
    take_mutex();
    while (w->watch.exiting && !is_mine(w))
        (void)pthread_cond_wait(&exit_ended, &mutex);
}

static world *find_watched_world(void)
{
    LIST_EACH (world, w, &worlds, watch.link)
        if (is_mine(w))
            return w;
    return NULL;
}

static void forget(world *w)
{
    list_remove(&w->watch.link);
    w->watch.on = false;
}

/* It has the mutex, but not while it enters a world. */
static void lose_worlds(void)
{
    for (world *w = find_watched_world(); w; w = find_watched_world()) {
        forget(w);
        w->watch.exiting = true;
        release_mutex();
        (void)lose_world(w, "call ferry_finalize() first, or ferry_watch_thread() to hand "
                            "the world to another thread");
        take_mutex();
        w->watch.exiting = false;
        (void)pthread_cond_broadcast(&exit_ended);
    }
}

static void thread_exits(void *value)
{
    /* A destructor of the program's may be about to finalize, so this waits for their next round.
     */
    if (!exiting) {
        exiting = true;
        if (pthread_setspecific(key, value) == 0)
            return;
    }
    /* A cancellation that is still pending would strike with the mutex held. */
    (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    take_mutex();
    lose_worlds();
    release_mutex();
}

static void start_afresh_in_child(void)
{
    (void)pthread_mutex_init(&mutex, NULL);
    (void)pthread_cond_init(&exit_ended, NULL);
    list_init(&worlds);
}

void thread_watch_prepare(thread_loss lose)
{
    lose_world = lose;
    start_error = pthread_key_create(&key, thread_exits);
    (void)pthread_atfork(NULL, NULL, start_afresh_in_child);
}

ferry_status thread_watch_begin(world *w)
{
    errno = start_error ? start_error : pthread_setspecific(key, &worlds);
    if (errno != 0)
        return error_system(FERRY_ERR_RESOURCE, "cannot watch for the exit of this thread");
    take_mutex();
    if (!w->watch.exiting) { /* else the world is about to fail anyway */
        list_remove(&w->watch.link);
        list_append(&worlds, &w->watch.link);
        w->watch.on = true;
        w->watch.thread = pthread_self();
    }
    release_mutex();
    return FERRY_OK;
}

void thread_watch_let_go(world *w)
{
    take_mutex();
    if (w->watch.on && is_mine(w))
        forget(w);
    release_mutex();
}

void thread_watch_end(world *w)
{
    await_exit(w);
    forget(w);
    release_mutex();
}

void thread_watch_admit(world *w, uintptr_t token)
{
    await_exit(w);
    if (w->watch.on && !is_mine(w))
        lock_engage(&w->lock);
    w->owner = w->lock.needed ? 0 : token;
    release_mutex();
}
