/* Divides the cores that this process may use among the ranks. */
#ifndef TOOLS_RUN_CORES_H
#define TOOLS_RUN_CORES_H

#include <sched.h>

/* An even share of whole, neighbouring cores for each rank, so that its threads have room too. NULL
 * if there is one rank, if cores are too few, or if it takes hwloc to tell and that is missing. The
 * caller frees it. */
cpu_set_t *cores_share(int ranks);

#endif
