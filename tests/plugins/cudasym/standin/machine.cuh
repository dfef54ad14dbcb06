/* Takes the place of plugins/cudasym/kernels/gpu/machine.cuh, which describes each function. */
#ifndef STANDIN_MACHINE_CUH
#define STANDIN_MACHINE_CUH

#include "simulation.h"

#include <string.h>

#define DEVICE static inline
#define METHOD inline
#define OUTLINED static
#define UNROLLED
#define ROLLED
#define EXPORTED extern "C" __attribute__((visibility("default")))
#define KERNEL_OF(name, type)                                   \
    EXPORTED const size_t name##_argument_bytes = sizeof(type); \
    EXPORTED void name(const type &arguments)
#define KERNEL(name) KERNEL_OF(name, kernel_arguments)

typedef uint64_t Address;

struct Pack {
    uint64_t low, high;
};

#define thread_index() (+simulated_now.thread)
#define thread_count() (+simulated_now.threads)
#define block_index() (+simulated_now.block)
#define block_count() (+simulated_now.blocks)
#define block_agrees(mine) simulated_agrees(0, thread_count(), mine)
#define team_agrees simulated_agrees
#define pause_polling simulated_pause
#define nanoseconds simulated_nanoseconds
#define fence simulated_fence
#define widen_float16 simulated_widen_float16
#define narrow_float16 simulated_narrow_float16

template <typename Type> DEVICE Type &block_memory()
{
    static_assert(sizeof(Type) <= SIMULATED_BLOCK_BYTES, "a block has no more memory");
    return *static_cast<Type *>(simulated_block_memory());
}

template <typename Word> DEVICE Word load(Address at)
{
    Word word;
    simulated_load(at, &word, sizeof word);
    return word;
}

template <typename Word> DEVICE void store(Address at, Word word)
{
    simulated_store(at, &word, sizeof word);
}

template <typename Word> DEVICE Word load_and_acquire(Address at)
{
    const Word word = load<Word>(at);
    simulated_acquire();
    return word;
}

/* Only stores are reordered here, so a relaxed load is an ordinary one, and aliases need no fence.
 */
#define load_pack load<Pack>
#define load_pack_relaxed load<Pack>
#define load_relaxed load<uint32_t>
#define load_pack_acquire load_and_acquire<Pack>
#define load_acquire load_and_acquire<uint32_t>
#define store_pack store<Pack>
#define store_pack_relaxed store<Pack>
#define store_relaxed store<uint32_t>
DEVICE void fence_aliases() {}

DEVICE void store_release(Address at, uint32_t word)
{
    fence();
    store(at, word);
}

DEVICE void multicast_store_pack(Address at, Pack pack)
{
    simulated_multicast_store(at, &pack, sizeof pack);
}

DEVICE void multicast_store_relaxed(Address at, uint64_t word)
{
    simulated_multicast_store(at, &word, sizeof word);
}

DEVICE void multicast_increment_release(Address at)
{
    fence();
    simulated_multicast_increment(at);
}

DEVICE float widen_for_switch(const Pack &pack, uint32_t lane, uint32_t element)
{
    const size_t size = element == ELEMENT_FLOAT32 ? 4 : 2;
    uint32_t bits = 0;
    memcpy(&bits, reinterpret_cast<const char *>(&pack) + lane * size, size);
    if (element == ELEMENT_FLOAT16)
        return widen_float16(uint16_t(bits));
    float value;
    bits <<= 32 - 8 * size;
    memcpy(&value, &bits, sizeof value);
    return value;
}

DEVICE Pack multicast_load_sum(Address at, uint32_t element)
{
    if (element > ELEMENT_BFLOAT16)
        __builtin_trap();
    Pack copies[RANKS_MAX], sums;
    const uint32_t count = simulated_multicast_load(at, copies);
    const size_t size = element == ELEMENT_FLOAT32 ? 4 : 2;
    for (uint32_t lane = 0; lane < sizeof sums / size; lane++) {
        float sum = widen_for_switch(copies[0], lane, element);
        for (uint32_t copy = 1; copy < count; copy++)
            sum += widen_for_switch(copies[copy], lane, element);
        uint32_t bits = 0x7fffffff;
        if (sum == sum)
            memcpy(&bits, &sum, sizeof bits);
        if (element == ELEMENT_FLOAT16)
            bits = narrow_float16(sum);
        else if (element == ELEMENT_BFLOAT16)
            bits = (sum == sum ? bits + 0x7fff + (bits >> 16 & 1) : bits) >> 16;
        memcpy(reinterpret_cast<char *>(&sums) + lane * size, &bits, size);
    }
    return sums;
}

#endif
