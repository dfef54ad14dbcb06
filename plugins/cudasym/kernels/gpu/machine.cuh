/* All that the kernels ask of a GPU. They touch memory through these functions alone, so that the
 * tests can put a simulated machine in this file's place. */
#ifndef CUDASYM_MACHINE_CUH
#define CUDASYM_MACHINE_CUH

#include "protocol.h"

#define DEVICE static __device__ __forceinline__
#define METHOD __device__ __forceinline__
#define OUTLINED static __device__ __noinline__
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define KERNEL_OF(name, type)                                    \
    extern "C" __global__ void __launch_bounds__(THREADS_MAX, 1) \
        name(const __grid_constant__ type arguments)
#define KERNEL(name) KERNEL_OF(name, kernel_arguments)

/* Older GPUs have no multicast, and the host never picks a kernel that would get here. */
#if __CUDA_ARCH__ >= 900
#define MULTIMEM(...) asm volatile(__VA_ARGS__)
#else
#define MULTIMEM(...) __trap()
#endif

typedef uint64_t Address;

struct Pack {
    uint64_t low, high;
};

/* ---- Threads and time ----------------------------------------------------------------------- */

DEVICE uint32_t thread_index()
{
    return threadIdx.x;
}

DEVICE uint32_t thread_count()
{
    return blockDim.x;
}

DEVICE uint32_t block_index()
{
    return blockIdx.x;
}

DEVICE uint32_t block_count()
{
    return gridDim.x;
}

/* Waits for all threads of the block, and says whether all of them passed true. */
DEVICE bool block_agrees(bool mine)
{
    return __syncthreads_and(mine);
}

/* The same for a team: `threads` of the block, in whole warps, with a number from 1 to 15. */
DEVICE bool team_agrees(uint32_t team, uint32_t threads, bool mine)
{
    uint32_t all;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; barrier.red.and.pred p, %1, %2, p;"
                 "  selp.u32 %0, 1, 0, p; }"
                 : "=r"(all)
                 : "r"(team), "r"(threads), "r"(uint32_t(mine))
                 : "memory");
    return all != 0;
}

/* What the block's threads share. A kernel has one such object, which starts undefined. */
template <typename Type> DEVICE Type &block_memory()
{
    __shared__ Type object;
    return object;
}

/* Called between two polls. A GPU has nothing better to do. */
DEVICE void pause_polling() {}

DEVICE uint64_t nanoseconds()
{
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

/* ---- Data, ordered by barriers. An address is aligned to the size of its access. ------------- */

template <typename Word> DEVICE Word load(Address at)
{
    return *static_cast<const Word *>(__cvta_global_to_generic(at));
}

template <typename Word> DEVICE void store(Address at, Word word)
{
    *static_cast<Word *>(__cvta_global_to_generic(at)) = word;
}

DEVICE Pack load_pack(Address at)
{
    const ulonglong2 words = load<ulonglong2>(at);
    return {words.x, words.y};
}

DEVICE void store_pack(Address at, Pack pack)
{
    store(at, ulonglong2{pack.low, pack.high});
}

/* ---- Flags, at the scope of the system. Each half of a pack is atomic by itself. ------------- */

DEVICE Pack load_pack_relaxed(Address at)
{
    Pack pack;
    asm volatile("ld.relaxed.sys.global.v2.b64 {%0, %1}, [%2];"
                 : "=l"(pack.low), "=l"(pack.high)
                 : "l"(at)
                 : "memory");
    return pack;
}

DEVICE Pack load_pack_acquire(Address at)
{
    Pack pack;
    asm volatile("ld.acquire.sys.global.v2.b64 {%0, %1}, [%2];"
                 : "=l"(pack.low), "=l"(pack.high)
                 : "l"(at)
                 : "memory");
    return pack;
}

DEVICE void store_pack_relaxed(Address at, Pack pack)
{
    asm volatile("st.relaxed.sys.global.v2.b64 [%0], {%1, %2};" ::"l"(at), "l"(pack.low),
                 "l"(pack.high)
                 : "memory");
}

DEVICE uint32_t load_relaxed(Address at)
{
    uint32_t word;
    asm volatile("ld.relaxed.sys.global.u32 %0, [%1];" : "=r"(word) : "l"(at) : "memory");
    return word;
}

DEVICE void store_relaxed(Address at, uint32_t word)
{
    asm volatile("st.relaxed.sys.global.u32 [%0], %1;" ::"l"(at), "r"(word) : "memory");
}

DEVICE uint32_t load_acquire(Address at)
{
    uint32_t word;
    asm volatile("ld.acquire.sys.global.u32 %0, [%1];" : "=r"(word) : "l"(at) : "memory");
    return word;
}

DEVICE void store_release(Address at, uint32_t word)
{
    asm volatile("st.release.sys.global.u32 [%0], %1;" ::"l"(at), "r"(word) : "memory");
}

/* Also keeps a later load behind an earlier store. */
DEVICE void fence()
{
    asm volatile("fence.sc.sys;" ::: "memory");
}

/* ---- Multicast: one access reaches every rank's copy ----------------------------------------- */

/* Orders accesses to one location through its multicast and its ordinary address. */
DEVICE void fence_aliases()
{
    asm volatile("fence.proxy.alias;" ::: "memory");
}

DEVICE void multicast_store_pack(Address at, Pack pack)
{
    MULTIMEM("{ .reg .b32 a, b, c, d; mov.b64 {a, b}, %1; mov.b64 {c, d}, %2;"
             "  multimem.st.relaxed.sys.global.v4.f32 [%0], {a, b, c, d}; }" ::"l"(at),
             "l"(pack.low), "l"(pack.high)
             : "memory");
}

DEVICE void multicast_store_relaxed(Address at, uint64_t word)
{
    MULTIMEM("multimem.st.relaxed.sys.global.b64 [%0], %1;" ::"l"(at), "l"(word) : "memory");
}

DEVICE void multicast_increment_release(Address at)
{
    MULTIMEM("multimem.red.release.sys.global.add.u32 [%0], 1;" ::"l"(at) : "memory");
}

#define MULTIMEM_SUM(form)                                                             \
    MULTIMEM("{ .reg .b32 a, b, c, d;"                                                 \
             "  multimem.ld_reduce.relaxed.sys.global.add" form " {a, b, c, d}, [%2];" \
             "  mov.b64 %0, {a, b}; mov.b64 %1, {c, d}; }"                             \
             : "=l"(sum.low), "=l"(sum.high)                                           \
             : "l"(at)                                                                 \
             : "memory")

/* The switch adds all copies in float32, in an order of its own, and rounds once. */
DEVICE Pack multicast_load_sum(Address at, uint32_t element)
{
    Pack sum = {};
    if (element == ELEMENT_FLOAT32)
        MULTIMEM_SUM(".v4.f32");
    else if (element == ELEMENT_FLOAT16)
        MULTIMEM_SUM(".acc::f32.v4.f16x2");
    else
        MULTIMEM_SUM(".acc::f32.v4.bf16x2");
    return sum;
}

/* ---- Numbers -------------------------------------------------------------------------------- */

DEVICE float widen_float16(uint16_t bits)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

#if __CUDA_ARCH__ >= 890
#define CONVERTS_FLOAT8
DEVICE uint16_t float8_e4m3_to_float16(uint8_t bits)
{
    uint32_t pair;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(uint16_t(bits)));
    return uint16_t(pair);
}
#endif

DEVICE uint16_t narrow_float16(float value)
{
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

#endif
