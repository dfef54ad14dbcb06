/* A batch of stream memory operations. A stream that waits in one holds no multiprocessor. */
#ifndef CUDASYM_MEMORY_OPERATIONS_H
#define CUDASYM_MEMORY_OPERATIONS_H

#include "driver.h"
#include "kernels/protocol.h"

typedef struct {
    unsigned count;
    CUstreamBatchMemOpParams list[3 * RANKS_MAX];
} memory_operations;

/* All that the stream has written before is visible first. */
static inline void operations_write(memory_operations *self, CUdeviceptr word, uint32_t value)
{
    self->list[self->count++] = (CUstreamBatchMemOpParams){
        .writeValue = {
            .operation = CU_STREAM_MEM_OP_WRITE_VALUE_32, .address = word, .value = value}};
}

/* Until the 64-bit word has any of these bits. */
static inline void operations_wait(memory_operations *self, CUdeviceptr word, uint64_t bits)
{
    self->list[self->count++] =
        (CUstreamBatchMemOpParams){.waitValue = {.operation = CU_STREAM_MEM_OP_WAIT_VALUE_64,
                                                 .address = word,
                                                 .value64 = bits,
                                                 .flags = CU_STREAM_WAIT_VALUE_AND}};
}

/* Leaves the batch empty. */
static inline ferry_status operations_enqueue(memory_operations *self, CUstream stream)
{
    const unsigned count = self->count;
    self->count = 0;
    return count > 0 ? CUDA(cuStreamBatchMemOp, stream, count, self->list, 0) : FERRY_OK;
}

#endif
