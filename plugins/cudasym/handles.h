/* Passes the handles of physical memory and multicast groups among the ranks, and maps them. */
#ifndef CUDASYM_HANDLES_H
#define CUDASYM_HANDLES_H

#include "topology.h"

#define BY_DESCRIPTOR CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

/* Collective, with the same outcome on all ranks: each of the others gets a handle of its own for
 * the root's, and must release it. After an error they have none. */
ferry_status handle_share(const topology *all, int root, CUmemGenericAllocationHandle *handle);

/* Maps it into reserved addresses, for this GPU to read and write, or else leaves them empty. The
 * mapping outlives the handle. */
ferry_status handle_map(CUmemGenericAllocationHandle handle, CUdeviceptr at, size_t bytes,
                        CUdevice gpu);

#endif
