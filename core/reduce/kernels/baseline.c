/* The kernels, for what every CPU of the target has. */
#define VECTOR_BYTES 16
#include "reduce/kernels/table.h"

#if defined(__aarch64__)
const kernel_set reduce_baseline = {"neon", KERNEL_TABLE};
#else
const kernel_set reduce_baseline = {"baseline", KERNEL_TABLE};
#endif
