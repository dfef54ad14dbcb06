/* Stands in for clock_gettime(): the linker sends the program's calls here. */
#include "clock.h"

#include <stdatomic.h>
#include <time.h>

enum { NANOSECONDS = 1000000000 };

static _Atomic int64_t skipped;
static atomic_long readings[JOB_RANKS_MAX];
static _Thread_local int hours_apart;

int __real_clock_gettime(clockid_t clock, struct timespec *time);

/* Relaxed, or the thread sanitizer would take every reading for a synchronization. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    const int result = __real_clock_gettime(clock, time);
    const int64_t sum = time->tv_nsec + atomic_load_explicit(&skipped, memory_order_relaxed);
    time->tv_sec += sum / NANOSECONDS + hours_apart * (clock == CLOCK_REALTIME ? -7200 : 3600);
    time->tv_nsec = sum % NANOSECONDS;
    if (job_rank() >= 0)
        atomic_fetch_add_explicit(&readings[job_rank()], 1, memory_order_relaxed);
    return result;
}

const char *clock_job(job wanted)
{
    wanted.threads = wanted.captured = true;
    const char *const log = job_run(wanted);
    skipped = 0;
    return log;
}

void clock_skip(double seconds)
{
    skipped += (int64_t)(seconds * NANOSECONDS);
    pause_for(0.001);
}

void clock_await_waiter(int rank)
{
    const long before = readings[rank];
    EVENTUALLY(readings[rank] > before + 4);
}

void clock_set_apart(void)
{
    hours_apart = job_rank();
}
