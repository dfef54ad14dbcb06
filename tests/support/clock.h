/* Lets a test move the core's clock, so that it need not wait for time or race against it. The
 * program links the target test-clock, and is INTERNAL. */
#ifndef TESTS_CLOCK_H
#define TESTS_CLOCK_H

#include "harness.h"

/* job_run() with thread ranks and captured output. Afterwards the clock is right again. */
const char *clock_job(job wanted);

/* Moves every thread's clock ahead, and gives the other threads a millisecond to notice. */
void clock_skip(double seconds);
/* Returns once that rank has read the clock several times, as it does while it waits. */
void clock_await_waiter(int rank);
/* As a job's `before_init`, it gives each rank clocks that are hours from the others'. */
void clock_set_apart(void);

#endif
