/* The word by which kernels that meet compare their calls. Unlike the core's it counts no calls,
 * since a replay would repeat an old number, and it can be put back into words. */
#ifndef CUDASYM_SIGNATURE_H
#define CUDASYM_SIGNATURE_H

#include "picker.h"

uint64_t signature_of(const ferry_call *call, const pick *chosen);
/* "allreduce of 64 float32 with sum" */
void signature_describe(uint64_t signature, char *text, size_t capacity);

#endif
