/* Lets the ranks map device memory that the program has allocated itself. */
#ifndef CUDASYM_EXPOSURE_H
#define CUDASYM_EXPOSURE_H

#include "topology.h"

/* What this rank has of one peer's memory. */
typedef struct {
    CUdeviceptr opened; /* an allocation of cudaMalloc() */
    /* Or virtual memory, which is any number of pieces side by side. */
    CUdeviceptr reserved;
    size_t reserved_bytes;
    size_t *piece_bytes;
    size_t pieces_mapped;
} peer_memory;

/* Zero is one that is not open. */
typedef struct {
    peer_memory of[RANKS_MAX];
} exposure;

/* Local: FERRY_ERR_ARGUMENT unless the GPU can reach it. */
ferry_status exposure_check(CUdeviceptr base, size_t bytes);

/* Collective, with the same outcome on all ranks; after an error, close it. Sets the address at
 * which this rank sees each rank's `base`. */
ferry_status exposure_open(exposure *self, const topology *all, CUdeviceptr base, size_t bytes,
                           CUdeviceptr parts[RANKS_MAX]);
/* Local. It may be called again. */
void exposure_close(exposure *self);

#endif
