/* Worlds over the mpi plugin, for the programs of this folder. Each runs under MPI's launcher. */
#ifndef TESTS_MPI_WORLDS_H
#define TESTS_MPI_WORLDS_H

#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* For a function of MPI's that a program puts between the plugin and the library. */
#define EXPORTED __attribute__((visibility("default")))

/* Far above mpi.eager_limit, and above the length up to which MPI copies a send. */
enum { LONG_BYTES = 1 << 20 };
/* Several slices over every MPI, the last of them shorter. */
enum { SLICED_BYTES = 11001 };

static inline ferry_comm *start_with(ferry_options options)
{
    ferry_comm *world = NULL;
    options.size = sizeof options;
    CHECK_OK(ferry_init(&options, &world));
    CHECK(strcmp(ferry_backend(world), "mpi") == 0);
    return world;
}

static inline ferry_comm *start(const char *settings)
{
    return start_with((ferry_options){.settings = settings});
}

/* Settings that give each rank a simulated host of its own, so that windows are MPI's. */
static inline const char *on_own_host(const char *more)
{
    static char settings[128];
    snprintf(settings, sizeof settings, "host = host%d\n%s", (int)getpid(), more);
    return settings;
}

/* The ranks meet without MPI, and come to it only because inmem declines their simulated hosts. */
static inline ferry_comm *start_on_separate_hosts(void)
{
    return start(on_own_host("backend = inmem,mpi"));
}

#endif
