/* Notices when a rank's thread exits, and keeps that out of the way of other threads' calls. */
#include "runtime/watch.h"

#include "base/error.h"
#include "runtime/describe.h"
#include "runtime/failure.h"

#include <errno.h>

static pthread_key_t key; /* only for its destructor */
static int start_error;

/* The mutex guards the list and each world's `watch`. It is never held on entering a world. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t exit_ended = PTHREAD_COND_INITIALIZER;
static list watched = {&watched, &watched};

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

ferry_status watch_lose(world *w, const char *cure)
{
    TRY(world_enter_anyway(w));
    char bytes[160];
    text who = text_in(bytes, sizeof bytes);
    describe_rank(&who, w, w->rank);
    return world_leave(w, failure_raise(w, FERRY_ERR_PEER_LOST, w->rank,
                                        "%s is lost: its thread has exited; %s", bytes, cure));
}

static world *first_of_mine(void)
{
    LIST_EACH (world, w, &watched, watch.link)
        if (is_mine(w))
            return w;
    return NULL;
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
    take_mutex();
    for (world *w = first_of_mine(); w; w = first_of_mine()) {
        list_remove(&w->watch.link);
        w->watch.exiting = true;
        release_mutex();
        (void)watch_lose(w, "call ferry_finalize() first, or ferry_watch_thread() to hand the "
                            "world to another thread");
        take_mutex();
        w->watch.exiting = false;
        (void)pthread_cond_broadcast(&exit_ended);
    }
    release_mutex();
}

static void start_afresh_in_child(void)
{
    (void)pthread_mutex_init(&mutex, NULL);
    (void)pthread_cond_init(&exit_ended, NULL);
    list_init(&watched);
}

void watch_prepare(void)
{
    start_error = pthread_key_create(&key, thread_exits);
    (void)pthread_atfork(NULL, NULL, start_afresh_in_child);
}

ferry_status watch_begin(world *w)
{
    errno = start_error ? start_error : pthread_setspecific(key, &watched);
    if (errno != 0)
        return error_system(FERRY_ERR_RESOURCE, "cannot watch for the exit of this thread");
    take_mutex();
    if (!w->watch.exiting) { /* else the world is about to fail anyway */
        list_remove(&w->watch.link);
        list_append(&watched, &w->watch.link);
        w->watch.thread = pthread_self();
    }
    release_mutex();
    return FERRY_OK;
}

void watch_let_go(world *w)
{
    take_mutex();
    if (is_mine(w))
        list_remove(&w->watch.link);
    release_mutex();
}

void watch_end(world *w)
{
    await_exit(w);
    list_remove(&w->watch.link);
    release_mutex();
}

void watch_admit(world *w)
{
    await_exit(w);
    if (!list_is_empty(&w->watch.link) && !is_mine(w))
        lock_engage(&w->lock);
    world_issue_pass(w);
    release_mutex();
}
