/* The thread that does what the streams hold, a round at a time, and the one lock. */
#include "standin.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_came = PTHREAD_COND_INITIALIZER, work_done = PTHREAD_COND_INITIALIZER;
static atomic_int callers_waiting;
static uint64_t random_state;

/* After this many rounds in which every thread only polled, the awaited rank is elsewhere. */
enum { IDLE_ROUNDS = 4, NAP_NANOSECONDS = 100000 };

uint32_t random_below(uint32_t limit)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((random_state >> 32) * limit >> 32);
}

void engine_lock(void)
{
    callers_waiting++;
    pthread_mutex_lock(&lock);
    callers_waiting--;
}

void engine_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void engine_await(void)
{
    pthread_cond_wait(&work_done, &lock);
}

void engine_report(void)
{
    pthread_cond_broadcast(&work_done);
}

static void nap(void)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + NAP_NANOSECONDS) / 1000000000;
    until.tv_nsec = (until.tv_nsec + NAP_NANOSECONDS) % 1000000000;
    pthread_cond_timedwait(&work_came, &lock, &until);
}

static void *run(void *unused)
{
    pthread_mutex_lock(&lock);
    for (int idle = 0;;) {
        bool busy = false;
        idle = streams_advance(&busy) ? 0 : idle + (idle < IDLE_ROUNDS);
        if (!busy) {
            pthread_cond_wait(&work_came, &lock);
        } else if (idle == IDLE_ROUNDS) {
            nap();
        } else if (callers_waiting > 0) { /* a mutex is not fair by itself */
            pthread_mutex_unlock(&lock);
            sched_yield();
            pthread_mutex_lock(&lock);
        }
    }
    return unused;
}

void engine_wake(void)
{
    static bool running;
    if (!running) {
        pthread_t thread;
        random_state = variable_or("STANDIN_SEED", 1);
        if (pthread_create(&thread, NULL, run, NULL) != 0)
            violation("cannot start the engine");
        pthread_detach(thread);
        running = true;
    }
    pthread_cond_signal(&work_came);
}
