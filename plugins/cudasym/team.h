/* The ranks of a device communicator while they set things up together: what each has, and how they
 * agree. All of it is collective, and for attach() and window_create() alone. */
#ifndef CUDASYM_TEAM_H
#define CUDASYM_TEAM_H

#include "driver.h"
#include "kernels/protocol.h"

typedef struct {
    CUuuid gpu;
    uint64_t process[2]; /* the same in all threads of a process, and in no other */
    uint64_t context, stream;
    int multiprocessors, generation;
    int has_multicast, has_timeout;
    int crowd; /* the most ranks on one GPU in the other communicators of its context */
} member;

/* For ranks on one host, RANKS_MAX at most. */
typedef struct {
    ferry_view *view;
    CUdevice gpu;
    int rank, size;
    member members[RANKS_MAX];
} team;

/* Learns of the others. Declines, on all ranks, if some cannot map another's memory. */
ferry_status team_meet(team *all, ferry_view *view, CUcontext context, int crowd);

/* FERRY_OK if it is on every rank; else, everywhere, the lowest failing rank's status and reason.
 * After an error of the core's allgather, every later vote fails too. */
ferry_status team_vote(const team *all, ferry_status mine);

/* Sends `mine` (-1 for none) to the other ranks, and gets theirs (-1 where there is none, and for
 * this rank). The outcome is the same on all ranks, and on an error nothing is left open. */
ferry_status team_share_descriptors(const team *all, int mine, int theirs[RANKS_MAX]);
void team_close_descriptors(int descriptors[RANKS_MAX]);

bool team_same_process(const team *all, int rank);
/* The most ranks that are on any one GPU. */
int team_most_on_a_gpu(const team *all);
bool team_has_a_timeout(const team *all);
bool team_shares_a_context(const team *all);
/* Another rank that began with this very stream, as this rank did; or -1. */
int team_rival_for(const team *all, CUstream stream);

#endif
