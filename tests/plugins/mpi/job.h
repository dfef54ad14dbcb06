/* What the programs of this folder share. Each is a job that runs the scenario named by its first
 * argument, and any rank's failed check ends it with status 1. */
#ifndef TESTS_MPI_JOB_H
#define TESTS_MPI_JOB_H

#include <ferry/ferry.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Far above mpi.eager_limit, and above the length up to which MPI copies a send. */
enum { LONG_BYTES = 1 << 20 };
/* Several slices over every MPI, the last of them shorter. */
enum { SLICED_BYTES = 11001 };

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == FERRY_OK)

static inline void check(bool holds, const char *condition, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: check failed: %s\nlast error: %s\n", file, line, condition,
            ferry_last_error());
    _exit(1);
}

static inline bool error_says(const char *words)
{
    return strstr(ferry_last_error(), words) != NULL;
}

static inline ferry_comm *start_with(ferry_options options)
{
    ferry_comm *world = NULL;
    options.size = sizeof options;
    OK(ferry_init(&options, &world));
    CHECK(strcmp(ferry_backend(world), "mpi") == 0);
    return world;
}

static inline ferry_comm *start(const char *settings)
{
    return start_with((ferry_options){.settings = settings});
}

/* The ranks meet without MPI, and come to it only because inmem declines their simulated hosts. */
static inline ferry_comm *start_on_separate_hosts(void)
{
    char settings[64];
    snprintf(settings, sizeof settings, "backend = inmem,mpi\nhost = host%d", (int)getpid());
    return start(settings);
}

static inline unsigned char *filled(size_t bytes, int value)
{
    unsigned char *buffer = malloc(bytes);
    CHECK(buffer != NULL);
    return memset(buffer, value, bytes);
}

static inline bool holds_only(const unsigned char *buffer, size_t bytes, int value)
{
    return bytes == 0 || (buffer[0] == value && memcmp(buffer, buffer + 1, bytes - 1) == 0);
}

/* Uses the world once, so that a stray message of another would show. */
static inline void check_sum(ferry_comm *world, int seed)
{
    const int size = ferry_size(world);
    int sum = seed + ferry_rank(world);
    OK(ferry_allreduce(world, &sum, &sum, 1, FERRY_INT32, FERRY_SUM));
    CHECK(sum == seed * size + size * (size - 1) / 2);
}

typedef struct {
    const char *name;
    void (*run)(void);
} scenario;

/* The list ends with an empty entry. */
static inline int run_scenario(const scenario *list, int argc, char **argv)
{
    for (; argc == 2 && list->name; list++)
        if (strcmp(list->name, argv[1]) == 0) {
            list->run();
            return 0;
        }
    fprintf(stderr, "usage: %s SCENARIO\n", argv[0]);
    return 2;
}

#endif
