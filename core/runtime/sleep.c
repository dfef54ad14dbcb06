/* Sleeping on all of a world's plugins at once. */
#include "runtime/sleep.h"

#include "base/clock.h"
#include "runtime/failure.h"
#include "runtime/instance.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

/* How often a plugin that cannot wake the core is polled. */
#define NAP MILLISECOND

/* A yield that lasts this long has run a task that does not yield back. */
#define SLICE (500 * MICROSECOND)
#define HOG_MEMORY (100 * MILLISECOND)

enum {
    DESCRIPTORS_MAX = 16,
    CROWDING_MEMORY =
        64, /* yields for which a rank does not spin, after one that ran another thread */
    YIELDS_A_SAMPLE = 16
};

typedef struct {
    struct pollfd descriptors[DESCRIPTORS_MAX];
    nfds_t count;
    int64_t limit;
} poll_set;

static void poll_set_add(poll_set *all, ferry_wakeup wakeup)
{
    if (wakeup.descriptor >= 0 && all->count < DESCRIPTORS_MAX)
        all->descriptors[all->count++] = (struct pollfd){.fd = wakeup.descriptor, .events = POLLIN};
    else if (wakeup.descriptor >= 0 && all->limit > NAP)
        all->limit = NAP;
    if (wakeup.nanoseconds >= 0 && wakeup.nanoseconds < all->limit)
        all->limit = wakeup.nanoseconds;
}

/* Returns false if a plugin has work now. */
static bool ask_plugins(world *w, poll_set *all)
{
    LIST_EACH (instance, each, &w->instances, link) {
        const ferry_plugin_descriptor *const slots = &each->plugin->slots;
        ferry_wakeup wakeup = {.descriptor = -1, .nanoseconds = -1};
        if (slots->wait && !slots->wait(&each->face, &wakeup))
            return false;
        if (!slots->wait && slots->progress)
            wakeup.nanoseconds = NAP;
        poll_set_add(all, wakeup);
    }
    return list_is_empty(&w->ready) && (list_is_empty(&w->callbacks) || w->callbacks_held) &&
           !w->losses && !w->flow_due && !has_failed(w);
}

void sleep_until_work(world *w, int64_t limit)
{
    world_lock *const lock = &w->lock;
    if (has_failed(w))
        return;
    if (lock->watched) {
        lock_await(lock, &lock->woken, limit);
        return;
    }

    poll_set all = {.limit = limit};
    if (lock->needed)
        poll_set_add(&all, (ferry_wakeup){.descriptor = lock->kick, .nanoseconds = -1});
    if (!ask_plugins(w, &all)) {
        sleep_yield(w);
        return;
    }

    const struct timespec duration = clock_timespec(all.limit);
    lock->watched = lock->needed;
    const unsigned depth = lock_suspend(lock);
    (void)ppoll(all.descriptors, all.count, &duration, NULL);
    lock_resume(lock, depth);
    if (lock->needed) {
        eventfd_t kicks = 0;
        if (lock->kicked)
            (void)eventfd_read(lock->kick, &kicks);
        lock->watched = lock->kicked = false;
        (void)pthread_cond_broadcast(&lock->woken);
    }
}

static long switches_so_far(void)
{
    struct rusage usage = {0};
    (void)getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

void sleep_yield(world *w)
{
    const bool sampled = w->crowding % YIELDS_A_SAMPLE == 0;
    const int64_t start = w->oversubscribed ? 0 : clock_now();
    const unsigned depth = lock_suspend(&w->lock);
    const long before = sampled ? switches_so_far() : 0;
    (void)sched_yield();
    const bool ran_another = sampled && switches_so_far() != before;
    const int64_t end = w->oversubscribed ? 0 : clock_now();
    lock_resume(&w->lock, depth);
    if (end - start > SLICE) {
        w->hogged_until = end + HOG_MEMORY;
        w->crowding = 0;
    } else if (ran_another) {
        w->crowding = CROWDING_MEMORY - 1;
    } else if (w->crowding > 0) {
        w->crowding--;
    }
}

void sleep_after_vain_poll(const world *w)
{
    if (w->oversubscribed)
        (void)sched_yield();
}
