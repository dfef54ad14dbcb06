/* Worlds of thread ranks, each with a clock that can be set off, and what they write to stderr. */
#ifndef TRACE_JOB_H
#define TRACE_JOB_H

#include <ferry/ferry.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* A body returns 0, or the line that failed. */
#define CHECK(condition)     \
    do {                     \
        if (!(condition))    \
            return __LINE__; \
    } while (0)

typedef struct {
    int ranks;
    int (*body)(ferry_comm *world);
    const char *settings;
    bool own_hosts; /* each rank has one, whose clocks are hours from the others' */
    int haste;      /* how many times too fast the core's clock runs, if it does */
    ferry_thread_level thread_level;
} job;

/* Returns what the ranks logged, until the next call. */
const char *job_run(job wanted);

void nap(int milliseconds);
int count_of(const char *part, const char *whole);
void assert_contains(const char *whole, const char *part);

#endif
