/* The calls that the patterns make, through ferry.h or, with RACE_MPI defined, through an mpi.h.
 *
 * Data is float32, and an error ends the program. A collective blocks if its request is NULL.
 * HAS_NAME is defined where the header declares the function NAME. */
#ifndef BENCHMARKS_RACE_LAYER_H
#define BENCHMARKS_RACE_LAYER_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { RANKS_MAX = 64 };

static inline _Noreturn void fail(const char *why)
{
    (void)fprintf(stderr, "race: %s\n", why);
    _Exit(1);
}

/* What the user operation does. */
static inline void add_floats(const float *restrict left, float *restrict right, size_t count)
{
    for (size_t i = 0; i < count; i++)
        right[i] += left[i];
}

#ifdef RACE_MPI
#include "layer_mpi.h"
#else
#include "layer_ferry.h"
#endif

#endif
