/* Symmetric memory is an allocation on every rank, all of them mapped side by side on each. */
#ifndef CUDASYM_SYMMETRIC_H
#define CUDASYM_SYMMETRIC_H

#include "topology.h"

/* Zero is "none yet" in every field, so a half-made one can be freed. */
typedef struct {
    size_t stride;   /* the size of each rank's part */
    CUdeviceptr all; /* rank r's part is at all + r * stride */
    CUdeviceptr own;
    CUdeviceptr seen_by[RANKS_MAX]; /* this rank's part in each rank's address space */
    int ranks, mapped;
    CUmemGenericAllocationHandle memory, group;
    bool has_memory, has_group, bound, group_mapped;
    CUdevice gpu;
    CUdeviceptr group_range;
    CUdeviceptr multicast; /* the same, once it works on all ranks */
} symmetric;

/* Collective, with the same outcome on all ranks; after an error, free it. The contents are
 * undefined. Only memory that is `for_multicast` can be given a multicast address. */
ferry_status symmetric_create(symmetric *self, const topology *all, size_t bytes,
                              bool for_multicast);
/* Likewise; after an error the memory is as it was. */
ferry_status symmetric_add_multicast(symmetric *self, const topology *all);
/* Local, once this rank's kernels are done with it. The peers' mappings keep its part alive. */
void symmetric_free(symmetric *self);

symmetric_address symmetric_at(const symmetric *self, size_t offset);

#endif
