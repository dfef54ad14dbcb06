/* What a driver of the conformance suite is written with. The shortest one calls suite_main(). */
#ifndef CONFORMANCE_DRIVER_H
#define CONFORMANCE_DRIVER_H

#include "suite.h"

/* Where the buffers of the communicator under test live. Each rank calls these from its own thread,
 * with the context that attach() gave it. Those that return bool return true on success. */
typedef struct {
    /* Collective, before and after each case: make and free the communicator under test. */
    ferry_status (*attach)(ferry_comm *world, ferry_comm **comm, void **context);
    void (*detach)(ferry_comm *comm, void *context);
    /* Local. NULL if there is no memory. */
    void *(*allocate)(void *context, size_t bytes);
    void (*release)(void *context, void *memory);
    /* Both are done when they return. */
    bool (*upload)(void *context, void *to, const void *from, size_t bytes);
    bool (*download)(void *context, void *to, const void *from, size_t bytes);
    /* Waits for the calls that this rank has enqueued. */
    bool (*synchronize)(void *context);
} suite_memory;

/* Ordinary memory, with the world itself under test. */
extern const suite_memory suite_host_memory;

/* The plain driver, which returns the exit status. `--help` lists its options. */
int suite_main(int argc, char **argv, const suite_memory *memory);

/* ---- For a driver that reports in a way of its own ------------------------------------------ */

enum { SETTINGS_BYTES = 2048, LIST_MAX = 64 };

/* One case on one number of ranks. */
typedef struct {
    const suite_case *which;
    int threads; /* 0 where the ranks are processes */
    int round;   /* under --each-algorithm, which algorithm of each collective is forced */
    char title[160];
} suite_run;

typedef struct suite {
    suite_run *runs;
    size_t run_count;
    bool reports; /* false in the processes other than rank 0 */

    /* From the command line. */
    const suite_memory *memory;
    const char *patterns[LIST_MAX], *skipped[LIST_MAX];
    int threads[LIST_MAX], hosts[LIST_MAX], nodes[LIST_MAX], caches[LIST_MAX];
    size_t pattern_count, skipped_count, threads_count, hosts_count, nodes_count, caches_count;
    char settings[SETTINGS_BYTES];
    const char *backend, *plugin;
    uint64_t seed, sample, max_bytes, limit, promise;
    bool by_promise, each_algorithm, list;

    /* Where the ranks are processes. */
    int rank, size;
    ferry_comm *kept_world;
    int kept_round;
} suite;

/* Reads the command line and selects the runs. If there is nothing to run it returns false, has
 * said why, and has set the exit status. */
bool suite_open(suite *s, int argc, char **argv, const suite_memory *memory, int *exit_status);
/* Every process runs them all, in order. A rank that finds a fault describes it on stderr. */
bool suite_passes(suite *s, const suite_run *run);
bool suite_close(suite *s);

#endif
