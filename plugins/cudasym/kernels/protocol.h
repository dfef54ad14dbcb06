/* What the host and the kernels agree on: the list of kernels, their one argument, and the layout
 * of the memory through which ranks synchronise. It is read as C and as CUDA C++. */
#ifndef CUDASYM_PROTOCOL_H
#define CUDASYM_PROTOCOL_H

#include <stdint.h>

enum { RANKS_MAX = 8, BLOCKS_MAX = 64, WARP_THREADS = 32, WARPS_MAX = 16 };
enum { THREADS_MAX = WARPS_MAX * WARP_THREADS };

typedef enum { ALLREDUCE, ALLGATHER, REDUCE_SCATTER, PATTERN_COUNT } kernel_pattern;
typedef enum { LOW_LATENCY, BARRIERS } kernel_protocol;
typedef enum { UNICAST, MULTICAST } kernel_reach;

/* X(collective, name, pattern, protocol, reach). The entry point is ferry_COLLECTIVE_NAME. */
#define EACH_KERNEL(X)                                            \
    X(allreduce, AGxLL_R, ALLREDUCE, LOW_LATENCY, UNICAST)        \
    X(allreduce, AGxLLMC_R, ALLREDUCE, LOW_LATENCY, MULTICAST)    \
    X(allreduce, RSxLD_AGxST, ALLREDUCE, BARRIERS, UNICAST)       \
    X(allreduce, RSxLDMC_AGxSTMC, ALLREDUCE, BARRIERS, MULTICAST) \
    X(allgather, LL, ALLGATHER, LOW_LATENCY, UNICAST)             \
    X(allgather, LLMC, ALLGATHER, LOW_LATENCY, MULTICAST)         \
    X(allgather, ST, ALLGATHER, BARRIERS, UNICAST)                \
    X(allgather, STMC, ALLGATHER, BARRIERS, MULTICAST)            \
    X(reduce_scatter, LL, REDUCE_SCATTER, LOW_LATENCY, UNICAST)   \
    X(reduce_scatter, LD, REDUCE_SCATTER, BARRIERS, UNICAST)      \
    X(reduce_scatter, LDMC, REDUCE_SCATTER, BARRIERS, MULTICAST)
enum { KERNEL_COUNT = 11 };

typedef enum {
    ELEMENT_FLOAT32,
    ELEMENT_FLOAT16,
    ELEMENT_BFLOAT16,
    ELEMENT_FLOAT8_E4M3,
    ELEMENT_FLOAT8_E5M2,
    ELEMENT_FLOAT64,
    ELEMENT_INT32,
    ELEMENT_UINT32,
    ELEMENT_INT64,
    ELEMENT_UINT64
} kernel_element;

typedef enum { OPERATION_SUM, OPERATION_AVG, OPERATION_MIN, OPERATION_MAX } kernel_operation;

/* ---- A rank's control memory: BLOCKS_MAX heads, the low-latency slots, then scratch ---------- */

/* Every counter starts here, so that each run of a program crosses the wrap, and early. */
#define FIRST_EPOCH 0xfffffff8U

/* Block b of a rank only ever talks to block b of the others. The counters are in device memory
 * because a graph freezes a kernel's arguments. */
typedef struct {
    /* The block's own: read as it starts and written as it ends. */
    uint32_t ll_epoch; /* 0, which is no epoch, once the block has given up */
    uint32_t unicast_epoch, multicast_epoch;
    uint32_t calls;
    uint32_t unused[28];
    /* The peers', on another cache line. Their release pairs with this block's acquire. */
    uint32_t multicast_inbox;  /* every rank adds 1 for each barrier */
    uint32_t inbox[RANKS_MAX]; /* rank r stores the epoch of its latest barrier in entry r */
    uint32_t padding[23];
    /* Rank r writes entry r of these as a kernel begins. */
    uint64_t places[RANKS_MAX][2];       /* of its input and output, in a barrier kernel */
    uint64_t greetings[2][RANKS_MAX][2]; /* its signature, flagged */
} block_head;

/* A block has two halves of slots. In each, a sender has one for every thread. A slot carries
 * 8 bytes of data in 16. */
enum {
    HEADS_BYTES = BLOCKS_MAX * sizeof(block_head),
    SLOT_BYTES = 16,
    SENDER_BYTES = THREADS_MAX * SLOT_BYTES
};

/* ---- Failure -------------------------------------------------------------------------------- */

typedef enum { FAULT_TIMEOUT = 1, FAULT_MISMATCH, FAULT_GONE } fault_kind;
enum { FAULT_ANY_RANK = 0xff };

/* In host memory that the GPU maps. Every spin ends once `stop` or `fault` is set. */
typedef struct {
    uint32_t stop;  /* by the host, when the world has failed */
    uint32_t fault; /* by a kernel, in one store: kind | rank << 8 | kernel << 16 */
    uint32_t gone;  /* by the host: a bit for each rank that will launch no more kernels */
    uint32_t dead;  /* likewise, for each whose process has ended, and its kernels with it */
    /* By a kernel that meets another call, before `fault` (release): the two ranks' signatures. */
    uint64_t signatures[RANKS_MAX][2]; /* [peer]: this rank's, and that one's */
} kernel_alarm;

/* ---- The argument --------------------------------------------------------------------------- */

/* An address in symmetric memory. Rank r's copy is at local + (r - rank) * stride. */
typedef struct {
    uint64_t local, stride;
    uint64_t multicast; /* reaches every rank's copy; 0 if there is none */
} symmetric_address;

/* Set in no call's signature. */
enum { WITHDRAWN = 1 << 15 };

/* A place names a window and an offset in it, the same way on every rank. */
#define NO_PLACE UINT64_MAX /* peers cannot reach the buffer */

typedef struct {
    symmetric_address control, in, out; /* without a place, a buffer has only `local` */
    uint64_t in_place, out_place;       /* 0 for a buffer that the kernel only uses locally */
    uint64_t bytes;                     /* all of an allreduce, else one rank's share */
    uint64_t signature;                 /* of what must be equal on all ranks */
    uint64_t scratch_offset;            /* in the control memory */
    uint64_t scratch_bytes;             /* for each block: a multiple of 16 * RANKS_MAX */
    uint64_t alarm;                     /* the address of a kernel_alarm */
    uint64_t patience;                  /* nanoseconds that one spin may last */
    uint32_t rank, ranks;
    uint32_t kernel, element, operation;
} kernel_arguments;

#endif
