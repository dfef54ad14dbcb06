/* The tests' one harness: checks, lists of tests, jobs of several ranks, and small helpers.
 *
 *     static void a_dead_rank_is_noticed(ferry_comm *world)
 *     {
 *         if (ferry_rank(world) == 1)
 *             raise(SIGKILL);
 *         CHECK_ERROR(ferry_barrier(world), FERRY_ERR_PEER_LOST, "rank 1");
 *     }
 *
 *     int main(int argc, char **argv)
 *     {
 *         const test_case tests[] = {TEST_JOB(a_dead_rank_is_noticed, .ranks = 3, .killed = 0x2)};
 *         return test_main(tests, LENGTH(tests), argc, argv);
 *     }
 *
 * ferry_add_test_program() of tests/CMakeLists.txt builds such a program. Everything here also
 * works inside a cmocka test. harness.sh is the counterpart for scripts. */
#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include <ferry/ferry.h>

#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* ---- Checks --------------------------------------------------------------------------------- */

/* They work in any thread of any process, and evaluate each argument once. A false one prints its
 * place and ferry_last_error(), and ends the process with status 1. A program that uses only these
 * and the helpers may link the target `harness` without libferry. */
#define CHECK(condition) ((condition) ? (void)0 : FAIL_TEST("%s is false", #condition))
#define CHECK_EQUAL(seen, wanted) \
    harness_equal(__FILE__, __LINE__, #seen, (long long)(seen), (long long)(wanted))
#define CHECK_CONTAINS(text, part) harness_contains(__FILE__, __LINE__, text, part)
#define CHECK_OK(call) CHECK_EQUAL(call, FERRY_OK)
/* The call returns `status`, and ferry_last_error() contains `words`. */
#define CHECK_ERROR(call, status, words) \
    (CHECK_EQUAL(call, status), CHECK_CONTAINS(ferry_last_error(), words))
/* Takes the arguments of printf(). */
#define FAIL_TEST(...) harness_fail(__FILE__, __LINE__, __VA_ARGS__)

/* Polls until the condition holds, and fails after 30,000 pauses of a millisecond. */
#define EVENTUALLY(condition)                            \
    for (int polls_ = 0; !(condition); pause_for(0.001)) \
    (++polls_ < 30000 ? (void)0 : FAIL_TEST("%s never came true", #condition))

/* Ends the program as skipped, or as failed under CI=true, where nothing may be missing. */
_Noreturn void skip_test(const char *reason);

/* ---- Jobs ----------------------------------------------------------------------------------- */

enum { JOB_RANKS_MAX = 32, JOB_EVENTS = 16 };

/* Zero is the default of every field. Give `ranks` or `hosts`, and `body` or `program`. */
typedef struct {
    int ranks;
    const char *hosts; /* a letter for each rank, which names its simulated host: "aab" */
    /* Runs once all ranks have their world. ferry_init() and ferry_finalize() must succeed. */
    void (*body)(ferry_comm *world);
    /* Makes and ends its own worlds, with job_join() or job_options(). */
    void (*program)(int rank);
    const char *settings;
    ferry_thread_level thread_level;
    bool threads;    /* the ranks are threads of this process, and not forked children */
    bool captured;   /* job_run() returns the standard error; the standard output must stay empty */
    unsigned killed; /* a bit for each forked rank that must die of SIGKILL; the rest must exit 0 */
    int seconds;     /* the time limit, 60 by default */
    void (*before_init)(void); /* runs first in each rank */
    void (*in_exchange)(void); /* runs in each start-up exchange of a forked rank */
} job;

/* Returns once every rank has ended as it should, and fails at the first that does not. The result
 * is "" or what was captured, and lasts until the next job. Dead ranks stay zombies until the end.
 */
const char *job_run(job wanted);

/* The rest of this section is for the ranks. Only job_join() calls Ferry. */

int job_rank(void);
/* Options for a world of all ranks, with the job's settings and then `more`, which may be NULL.
 * They last until this thread asks again. */
ferry_options job_options(const char *more);
ferry_comm *job_join(const char *more);

/* Waits until each rank has come here as often, or has ended. */
void job_meet(void);
/* Events are numbered below JOB_EVENTS. job_await() waits until one was signalled `times` times. */
void job_signal(int event);
void job_await(int event, int times);
bool job_has_happened(int event);
/* Whether a captured job has written these words to the standard error so far. */
bool job_has_logged(const char *words);
/* Returns once that rank has returned, exited or died. */
void job_await_end(int rank);

/* For forked ranks. The first three return once that rank is dead or has stopped. */
void job_kill(int rank);
void job_stop(int rank);
void job_await_stop(int rank);
void job_resume(int rank);

/* ---- Lists of tests ------------------------------------------------------------------------- */

typedef struct {
    const char *name;
    void (*function)(void); /* or else the job is run */
    job job;
} test_case;

/* clang-format off */
#define TEST(test) {#test, .function = (test)}
/* The other arguments are fields of the job. */
#define TEST_JOB(test, ...) {#test, .job = {.body = (test), __VA_ARGS__}}
#define TEST_PROGRAM(test, ...) {#test, .job = {.program = (test), __VA_ARGS__}}
/* clang-format on */

/* Runs the tests that the arguments name, as each rank of a launched program may. With no arguments
 * it runs all, and announces each on the standard error. Returns the exit status. */
int test_main(const test_case *tests, size_t count, int argc, char **argv);

/* ---- Helpers -------------------------------------------------------------------------------- */

/* Passes short and long messages round a ring, reduces them, and checks the results. Collective. */
void exercise(ferry_comm *comm);

static inline bool error_says(const char *words)
{
    return strstr(ferry_last_error(), words) != NULL;
}

/* Load can stretch any time, so assert only that something took at least so long. */
double seconds_now(void);
void pause_for(double seconds);

/* A block from malloc(). */
unsigned char *filled(size_t bytes, int value);
bool holds_only(const void *buffer, size_t bytes, int value);
/* Zeros that children forked later share with this process. They are never freed. */
void *shared_zeros(size_t bytes);

int count_of(const char *part, const char *text);
int count_descriptors(void);
int count_threads(void);

/* ---- What the macros and job.c call --------------------------------------------------------- */

__attribute__((format(printf, 3, 4))) _Noreturn void harness_fail(const char *file, int line,
                                                                  const char *format, ...);
void harness_equal(const char *file, int line, const char *what, long long seen, long long wanted);
void harness_contains(const char *file, int line, const char *text, const char *part);
/* Runs before a failure is printed, and returns the rank that failed or -1. */
extern int (*harness_before_failing)(void);

#endif
