/* Symmetric memory is an allocation on every rank, all of them mapped side by side on each. */
#ifndef CUDASYM_SYMMETRIC_H
#define CUDASYM_SYMMETRIC_H

#include "topology.h"

/* Zero is "none yet" in every field, so a half-made one can be freed. */
typedef struct {
    size_t stride;   /* the size of each rank's part */
    CUdeviceptr all; /* rank r's part is at all + r * stride */
    CUdeviceptr own;
    int ranks, mapped;
    CUmemGenericAllocationHandle memory;
    bool has_memory;
    CUdeviceptr multicast; /* reaches every rank's part; set by multicast_bind() */
} symmetric;

/* Collective, with the same outcome on all ranks; after an error, free it. The contents are
 * undefined. The size is a multiple of `unit`, which is a power of two or 0. */
ferry_status symmetric_create(symmetric *self, const topology *all, size_t bytes, size_t unit);
/* Local, once this rank's kernels are done with it. The peers' mappings keep its part alive. */
void symmetric_free(symmetric *self);

static inline CUdeviceptr symmetric_part(const symmetric *self, int rank)
{
    return self->all + self->stride * (size_t)rank;
}

symmetric_address symmetric_at(const symmetric *self, size_t offset);

#endif
