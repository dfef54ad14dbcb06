/* Runs a test's ranks as child processes, which can be killed and stopped. */
#ifndef TESTS_UCX_JOB_H
#define TESTS_UCX_JOB_H

#include <ferry/ferry.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { RANKS_MAX = 12 };

typedef struct {
    int ranks;
    const char *settings;            /* on top of `backend = ucx`; may be NULL */
    void (*body)(ferry_comm *world); /* between ferry_init() and ferry_finalize() */
    unsigned killed;                 /* a bit for each rank that dies; it is reaped last */
    void (*before_init)(void);       /* may be NULL, as may the next two */
    void (*in_exchange)(void);
    void (*after_finalize)(void);
    ferry_status refusal; /* what ferry_init() must return, with an error that holds... */
    const char *reason;
} job;

/* Fails the test unless every rank ends well, and writes nothing to its standard output. Returns
 * what they wrote to the standard error. */
const char *job_run(const job *wanted);

/* The rest is for ranks. */

#define REQUIRE(condition) job_require(condition, #condition, __FILE__, __LINE__)
#define MUST(call) REQUIRE((call) == FERRY_OK)
void job_require(bool holds, const char *text, const char *file, int line);

int job_rank(void);
/* Another world of the same ranks. */
ferry_status job_init(ferry_comm **world);

/* Numbered events that ranks signal and await outside Ferry. job_await() waits until `count` have
 * signalled, and returns the seconds since the first did. */
void job_signal(int event);
double job_await(int event, int count);
bool job_has_happened(int event);

/* These two return once that rank has stopped. */
void job_stop(int rank);
void job_await_stop(int rank);
void job_resume(int rank);
/* Returns once that rank is dead. */
void job_kill(int rank);

double seconds_now(void);
void pause_for(double seconds);
unsigned char *filled(size_t bytes, int value);
bool holds_only(const unsigned char *buffer, size_t bytes, int value);

/* A barrier that must succeed, which can serve as a body. */
void job_meet(ferry_comm *world);
int job_open_descriptors(void);

#endif
