/* The predefined operations that Ferry lacks: those of long double, and complex products. */
#ifndef COMPAT_KERNELS_H
#define COMPAT_KERNELS_H

#include "datatype.h"

typedef struct {
    MPI_Op op;
    type_family family;
    size_t extent;
    ferry_op_function function;
} kernel;

enum { KERNELS = 10 };

extern const kernel kernels[KERNELS];

#endif
