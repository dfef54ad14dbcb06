/* The kernels, for AVX-512 F, BW, DQ and VL. */
#define VECTOR_BYTES 64
#include "reduce/kernels/table.h"

const kernel_set reduce_avx512 = {"avx512", KERNEL_TABLE};
