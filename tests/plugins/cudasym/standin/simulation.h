/* What a build of the kernels for the CPU and the stand-in ask of each other. */
#ifndef STANDIN_SIMULATION_H
#define STANDIN_SIMULATION_H

#include "protocol.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef void simulated_kernel(const kernel_arguments *arguments);

typedef struct {
    uint32_t thread, threads, block, blocks;
} simulated_position;

extern simulated_position simulated_now;

/* Barrier 0 is the whole block's. */
bool simulated_agrees(uint32_t barrier, uint32_t threads, bool mine);
enum { SIMULATED_BLOCK_BYTES = 256 };
void *simulated_block_memory(void);
void simulated_pause(void);
uint64_t simulated_nanoseconds(void);

/* Of 1, 2, 4, 8 or 16 bytes. Any of them may let other threads run first. */
void simulated_load(uint64_t at, void *to, uint32_t bytes);
void simulated_acquire(void); /* after the load of a flag */
void simulated_store(uint64_t at, const void *from, uint32_t bytes);
void simulated_fence(void);

void simulated_multicast_store(uint64_t at, const void *from, uint32_t bytes);
void simulated_multicast_increment(uint64_t at);
/* Gets 16 bytes of every copy, in any order, and returns their number. */
uint32_t simulated_multicast_load(uint64_t at, void *packs);

float simulated_widen_float16(uint16_t bits);
uint16_t simulated_narrow_float16(float value);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
