/* The peer monitor tells this rank's kernels when a peer has gone, even while the program sits in a
 * CUDA call and Ferry makes no progress. Its thread sleeps on descriptors of the peers.
 *
 * It also keeps puts and gets out of a rank that has failed. A rank that makes them raises its flag
 * and then looks at the pipes; a rank that fails writes to its pipe and then looks at the flags. So
 * one of the two sees the other. */
#ifndef CUDASYM_PEER_MONITOR_H
#define CUDASYM_PEER_MONITOR_H

#include "topology.h"

#include <stdatomic.h>

/* Each rank shares one descriptor of each kind, which is readable while that holds for it. */
enum {
    HAS_GONE,  /* a pipe: it has freed the communicator, failed or died */
    HAS_DIED,  /* a pidfd: its process has ended, so none of its kernels can still run */
    ACCESSING, /* an eventfd, the flag: it is making puts and gets */
    SIGN_KINDS
};

/* Zero is one that has not started. */
typedef struct {
    bool open, watching;
    int rank;
    int signs[SIGN_KINDS][RANKS_MAX];
    int pipe_end; /* the one that this rank writes to, or -1 once it has gone */
    int quit;     /* an eventfd that ends the thread */
    _Atomic uint32_t *gone, *dead;
    pthread_t thread;
} peer_monitor;

/* Collective, with the same outcome on all ranks; after an error, stop it. Sets a bit of `gone` for
 * each rank that goes, and of `dead` for each whose process ends. */
ferry_status monitor_start(peer_monitor *self, const topology *all, _Atomic uint32_t *gone,
                           _Atomic uint32_t *dead);
/* Local: this rank goes. It may be called again. */
void monitor_leave(peer_monitor *self);
/* After that: a rank whose puts and gets are under way, and that has not gone within a millisecond;
 * or -1. */
int monitor_find_accessor(const peer_monitor *self);
/* Local: it goes without waiting, and stops watching. It may be called again. */
void monitor_stop(peer_monitor *self);

/* These bracket puts and gets. The first returns a rank that has gone, which forbids them, or -1.
 */
int monitor_begin_access(const peer_monitor *self);
void monitor_end_access(const peer_monitor *self);

#endif
