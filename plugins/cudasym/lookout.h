/* Tells this rank's kernels when a peer has gone, even while the program sits in a CUDA call and
 * Ferry makes no progress. Each rank holds the writing end of a pipe, which closes when it frees
 * the communicator, fails or dies. A thread sleeps on the others' reading ends. */
#ifndef CUDASYM_LOOKOUT_H
#define CUDASYM_LOOKOUT_H

#include "team.h"

#include <pthread.h>
#include <stdatomic.h>

/* Zero is one that has not started. */
typedef struct {
    bool open, watching;
    int lifeline;         /* this rank's writing end */
    int pipes[RANKS_MAX]; /* every rank's reading end */
    int rank;
    _Atomic uint32_t *gone;
    pthread_t thread;
} lookout;

/* Collective, with the same outcome on all ranks; after an error, stop it. Sets a bit of `gone` for
 * each rank that goes. */
ferry_status lookout_start(lookout *self, const team *all, _Atomic uint32_t *gone);
/* Local: this rank goes. It may be called again. */
void lookout_stop(lookout *self);

#endif
