/* The predefined operations that Ferry lacks: those of the widest floats, complex products, and
 * Fortran's pairs of floats. */
#ifndef MPI_COLLECTIVES_KERNELS_H
#define MPI_COLLECTIVES_KERNELS_H

#include "datatypes/datatype.h"

typedef struct {
    MPI_Op op;
    MPI_Datatype type; /* it serves all that are stored like this one */
    ferry_op_function function;
} kernel;

enum { KERNELS = 20 };

extern const kernel kernels[KERNELS];

#endif
