/* Accesses that are atomic for each element. */
#ifndef MPI_RMA_ACCUMULATE_H
#define MPI_RMA_ACCUMULATE_H

#include "base/abi.h"

/* A buffer, as the program gives it. */
typedef struct {
    const void *address;
    MPI_Count count;
    MPI_Datatype datatype;
} rma_buffer;

/* MPI_Get_accumulate, or with no `result` MPI_Accumulate. */
int access_accumulate(const rma_buffer *origin, const rma_buffer *result, int rank,
                      MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_datatype,
                      MPI_Op op, MPI_Win win);

#endif
