/* Entering and leaving a world. */
#include "runtime/world.h"

#include "base/error.h"
#include "fault/lineage.h"
#include "fault/thread_exit.h"
#include "runtime/failure.h"
#include "runtime/progress.h"
#include "runtime/progress_thread.h"
#include "trace/describe.h"

#include <stdlib.h>

/* Written only in a child that has just been forked, and so has one thread. */
static unsigned forks;

static void count_fork(void)
{
    forks++;
}

static void prepare_process(void)
{
    thread_watch_prepare(world_lose_thread);
    (void)pthread_atfork(NULL, NULL, count_fork);
}

world *world_create(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, prepare_process);

    world *const w = calloc(1, sizeof *w);
    if (!w) {
        (void)error_memory("a world");
        return NULL;
    }
    w->forks = forks;
    w->failure.rank = -1;
    w->log = (logger){.level = FERRY_LOG_WARNING, .rank = -1};
    list *const lists[] = {&w->instances, &w->pending,       &w->ready,  &w->callbacks, &w->comms,
                           &w->resources, &w->registrations, &w->claims, &w->watch.link};
    for (size_t i = 0; i < sizeof lists / sizeof(list *); i++)
        list_init(lists[i]);
    return w;
}

/* Differs between threads, and between a thread and its copy in a child. So one comparison tells
 * that a call needs neither a lock nor a refusal. */
static INLINED uintptr_t thread_token(void)
{
#if __GNUC__ >= 11 || (defined(__clang__) && __clang_major__ >= 14)
    return (uintptr_t)__builtin_thread_pointer() + forks;
#else
    return (uintptr_t)pthread_self() + forks;
#endif
}

void world_take_ownership(world *w)
{
    w->owner = w->lock.needed ? 0 : thread_token();
}

ferry_status world_check_process(const world *w)
{
    if (w->forks == forks)
        return FERRY_OK;
    return error_set(FERRY_ERR_ARGUMENT,
                     "this world belongs to the parent of this process, and a child made by "
                     "fork() cannot use it");
}

static OUT_OF_LINE ferry_status enter_as_other_thread(world *w)
{
    TRY(world_check_process(w));
    if (!w->lock.needed)
        thread_watch_admit(w, thread_token());
    lock_take(&w->lock);
    return FERRY_OK;
}

INLINED ferry_status world_enter_anyway(world *w)
{
    if (UNLIKELY(w->owner != thread_token()))
        TRY(enter_as_other_thread(w));
    atomic_store_explicit(&w->entries, atomic_load_explicit(&w->entries, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    return FERRY_OK;
}

ferry_status world_enter_unwatched(world *w)
{
    TRY(world_check_process(w));
    thread_watch_end(w);
    return world_enter_anyway(w);
}

INLINED ferry_status world_enter(world *w)
{
    TRY(world_enter_anyway(w));
    return has_failed(w) ? world_leave(w, w->failure.status) : FERRY_OK;
}

static OUT_OF_LINE ferry_status tidy_up(world *w, ferry_status status)
{
    const bool is_the_failure = has_failed(w) && status == w->failure.status;
    /* A rank whose sends all end at once would never hear that their receiver is crowded. */
    if (w->flow_due || has_failed(w)) {
        const bool was_held = w->callbacks_held;
        saved_error before;
        error_save(&before);
        w->callbacks_held = true;
        (void)progress(w);
        w->callbacks_held = was_held;
        (void)error_restore(&before, FERRY_OK);
    }
    if (is_the_failure) { /* an announce() may have put an earlier one in its place */
        status = failure_report(w);
        w->reported = true;
    }
    if (w->lock.needed) {
        /* The call may have given a plugin something new to wake for. */
        lock_wake(&w->lock);
        if (w->progress_thread)
            progress_thread_wake(w);
        lock_release(&w->lock);
    }
    return status;
}

INLINED ferry_status world_leave(world *w, ferry_status status)
{
    return UNLIKELY(has_failed(w) || w->lock.needed || w->flow_due) ? tidy_up(w, status) : status;
}

ferry_status world_lose_thread(world *w, const char *cure)
{
    TRY(world_enter_anyway(w));
    beacon_close(w);
    char bytes[160];
    text who = text_in(bytes, sizeof bytes);
    describe_rank(&who, w, w->rank);
    return world_leave(w, failure_raise(w, FERRY_ERR_PEER_LOST, w->rank,
                                        "%s is lost: its thread has exited; %s", bytes, cure));
}
