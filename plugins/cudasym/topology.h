/* The topology says which GPU, process and context each rank of a device communicator has. */
#ifndef CUDASYM_TOPOLOGY_H
#define CUDASYM_TOPOLOGY_H

#include "driver.h"
#include "kernels/protocol.h"

typedef struct {
    CUuuid gpu;
    uint64_t process[2]; /* the same in all threads of a process, and in no other */
    uint64_t context, stream;
    size_t memory_bytes;
    int multiprocessors, generation;
    int has_multicast, has_mps;
    int gpu_sharers; /* the most ranks on one GPU in the other communicators of its context */
} member;

/* For ranks on one host, RANKS_MAX at most. */
typedef struct {
    ferry_view *view;
    CUdevice gpu;
    int rank, size;
    member members[RANKS_MAX];
} topology;

/* Collective: learns of the others. Declines, on all ranks, if some cannot map another's memory. */
ferry_status topology_gather(topology *all, ferry_view *view, CUcontext context, int gpu_sharers);

/* Collective, with the same outcome on all ranks: each of the first `givers` ranks has a descriptor
 * at its own place, and gets the others' at theirs. After an error it may have got some. */
ferry_status topology_share_descriptors(const topology *all, int givers, int shared[RANKS_MAX]);
/* Closes those that are not -1, and makes them so. */
void topology_close_descriptors(int descriptors[RANKS_MAX]);

/* The most ranks that are on any one GPU. */
int topology_most_on_a_gpu(const topology *all);
bool topology_same_process(const topology *all, int rank, int other);
bool topology_same_context(const topology *all, int rank, int other);
/* Whether some ranks get a GPU in time slices, and so never run at once. */
bool topology_slices_a_gpu(const topology *all);
bool topology_shares_a_context(const topology *all);
bool topology_began_with(const topology *all, CUstream stream);
/* Another rank that began with this very stream, as this rank did; or -1. */
int topology_rank_with_stream(const topology *all, CUstream stream);

#endif
