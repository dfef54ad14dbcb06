/* The thread of `progress = thread`. It works only while the program has left work running and is
 * not waiting itself, so that blocking calls never compete with it. */
#include "runtime/progress_thread.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "runtime/progress.h"
#include "runtime/sleep.h"

#include <stdlib.h>

/* With nothing to do it still looks this often, for early messages and failures. */
#define PARKED_LOOK (50 * MILLISECOND)
/* After the program has left work running, it naps this often before it parks. A napping thread
 * needs no signal, so a program that starts a call and at once waits for it pays nothing. */
#define NAP (500 * MICROSECOND)
enum { NAPS = 100 };

struct progress_thread {
    pthread_t thread;
    pthread_cond_t needed;
    int naps_left;
    bool parked, stopping;
};

static bool is_needed(const world *w)
{
    return w->waiters == 0 && request_any_running(w);
}

static void *run(void *argument)
{
    world *const w = argument;
    lock_take(&w->lock);
    struct progress_thread *const self = w->progress_thread;
    while (!self->stopping && !w->settled) { /* it must not keep a lost rank's process alive */
        if (progress(w)) {
            if (atomic_load_explicit(&w->lock.contenders, memory_order_relaxed) > 0)
                sleep_yield(w);
        } else if (is_needed(w)) {
            sleep_until_work(w, SECOND);
        } else {
            self->parked = self->naps_left == 0;
            self->naps_left -= !self->parked;
            lock_await(&w->lock, &self->needed, self->parked ? PARKED_LOOK : NAP);
            self->parked = false;
        }
    }
    lock_release(&w->lock);
    return NULL;
}

ferry_status progress_thread_start(world *w)
{
    struct progress_thread *const self = calloc(1, sizeof *self);
    if (!self)
        return error_memory("the progress thread");
    lock_condition_init(&self->needed);

    const ferry_status status = thread_start(&self->thread, "progress", run, w);
    if (status != FERRY_OK) {
        (void)pthread_cond_destroy(&self->needed);
        free(self);
        return status;
    }
    w->progress_thread = self;
    return FERRY_OK;
}

void progress_thread_stop(world *w)
{
    struct progress_thread *const self = w->progress_thread;
    if (!self)
        return;
    self->stopping = true;
    (void)pthread_cond_signal(&self->needed);
    lock_wake(&w->lock);
    const unsigned depth = lock_suspend(&w->lock);
    (void)pthread_join(self->thread, NULL);
    lock_resume(&w->lock, depth);
    (void)pthread_cond_destroy(&self->needed);
    free(self);
    w->progress_thread = NULL;
}

void progress_thread_wake(world *w)
{
    struct progress_thread *const self = w->progress_thread;
    if (self->naps_left == NAPS || !is_needed(w))
        return;
    self->naps_left = NAPS;
    if (self->parked) {
        self->parked = false;
        (void)pthread_cond_signal(&self->needed);
    }
}
