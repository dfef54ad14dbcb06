/* Tells this rank's kernels when a peer has gone, even while the program sits in a CUDA call and
 * Ferry makes no progress. Each rank holds the writing end of a pipe, which closes when it frees
 * the communicator, fails or dies. A thread sleeps on the others' reading ends, and on
 * descriptors of their processes, which tell the dead from those whose kernels may still run.
 *
 * It also keeps puts and gets out of a rank that has failed. A visitor raises its flag and then
 * looks at the pipes; a rank that fails closes its pipe and then looks at the flags. So one of the
 * two sees the other. */
#ifndef CUDASYM_LOOKOUT_H
#define CUDASYM_LOOKOUT_H

#include "team.h"

#include <pthread.h>
#include <stdatomic.h>

/* Zero is one that has not started. */
typedef struct {
    bool open, watching;
    int lifeline;             /* this rank's writing end, or -1 once it has gone */
    int pipes[RANKS_MAX];     /* every rank's reading end */
    int flags[RANKS_MAX];     /* every rank's eventfd, readable while it visits */
    int processes[RANKS_MAX]; /* readable once that rank's has ended */
    int quit;                 /* an eventfd that ends the thread */
    int rank;
    _Atomic uint32_t *gone, *dead;
    pthread_t thread;
} lookout;

/* Collective, with the same outcome on all ranks; after an error, stop it. Sets a bit of `gone` for
 * each rank that goes, and of `dead` for each whose process ends. */
ferry_status lookout_start(lookout *self, const team *all, _Atomic uint32_t *gone,
                           _Atomic uint32_t *dead);
/* Local: this rank goes. It may be called again. */
void lookout_leave(lookout *self);
/* After that: a visitor that has not left or died within a millisecond, or -1. */
int lookout_find_visitor(const lookout *self);
/* Local: it goes without waiting, and stops watching. It may be called again. */
void lookout_stop(lookout *self);

/* Around accesses to the peers' windows. Returns a rank that has gone, which forbids them; or -1.
 */
int lookout_begin_visit(const lookout *self);
void lookout_end_visit(const lookout *self);

#endif
