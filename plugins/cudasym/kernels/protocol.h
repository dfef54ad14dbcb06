/* What the host and the kernels agree on: the list of kernels, their arguments, and the layout
 * of the memory through which ranks synchronise. It is read as C and as CUDA C++. */
#ifndef CUDASYM_PROTOCOL_H
#define CUDASYM_PROTOCOL_H

#include <stdint.h>

enum { RANKS_MAX = 8, BLOCKS_MAX = 64, WARP_THREADS = 32, WARPS_MAX = 16 };
enum { THREADS_MAX = WARPS_MAX * WARP_THREADS };

/* The collectives with kernels of their own. All others are exchanges. */
typedef enum { ALLREDUCE, ALLGATHER, REDUCE_SCATTER, REDUCE, BCAST, PATTERN_COUNT } kernel_pattern;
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
    X(reduce_scatter, LDMC, REDUCE_SCATTER, BARRIERS, MULTICAST)  \
    X(reduce, LL, REDUCE, LOW_LATENCY, UNICAST)                   \
    X(reduce, LD, REDUCE, BARRIERS, UNICAST)                      \
    X(bcast, LL, BCAST, LOW_LATENCY, UNICAST)                     \
    X(bcast, ST, BCAST, BARRIERS, UNICAST)
#define NUMBER_KERNEL(collective, name, pattern, protocol, reach) KERNEL_##collective##_##name,
enum { EACH_KERNEL(NUMBER_KERNEL) EXCHANGE_KERNEL, BACKLOG_KERNEL, KERNEL_COUNT };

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

/* ---- A rank's control memory: BLOCKS_MAX heads, the low-latency slots, the eager slots, the
 * backlog, then scratch ---- */

/* Every counter starts here, so that each run of a program crosses the wrap, and early. */
#define FIRST_EPOCH 0xfffffff8U

typedef struct {
    uint32_t messages, pieces; /* a piece is what one CTS allows */
    uint64_t swapped;          /* bytes of transfers in place */
} channel_counters;

/* A block's two channels with one peer: see exchange.cuh. */
typedef struct {
    channel_counters counters[2]; /* by role; each team's own */
    uint64_t released[2];         /* by the sending team: its `swapped`, for the receiving one */
    /* The rest is the peer's to write. As a receiver: */
    uint64_t cts[2];  /* an address, flagged with the piece */
    uint32_t acks[2]; /* by parity, the latest message that it has taken */
    /* As a sender: */
    uint32_t fin; /* the latest piece; its release pairs with this block's acquire */
    uint32_t unused;
    uint64_t rts[2][2][2]; /* by parity: signature and envelope, flagged with the message */
} channel_head;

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
    uint64_t addresses[RANKS_MAX][2][2]; /* in a barrier kernel, its input and output, flagged */
    uint64_t greetings[2][RANKS_MAX][2]; /* its signature, flagged */
    channel_head channels[RANKS_MAX];
} block_head;

/* A block has two halves of slots. In each, a sender has one for every thread. A slot carries
 * 8 bytes of data in 16. */
enum {
    HEADS_BYTES = BLOCKS_MAX * sizeof(block_head),
    SLOT_BYTES = 16,
    SENDER_BYTES = THREADS_MAX * SLOT_BYTES
};

/* It also has two sets of eager slots for each sender, which hold a portion of up to this length.
 */
enum { EAGER_BYTES = 2048, EAGER_SLOTS_BYTES = EAGER_BYTES / 8 * SLOT_BYTES };

/* ---- Failure -------------------------------------------------------------------------------- */

typedef enum { FAULT_TIMEOUT = 1, FAULT_MISMATCH, FAULT_GONE, FAULT_ENVELOPE } fault_kind;
enum { FAULT_ANY_RANK = 0xff };

/* In host memory that the GPU maps. Every spin ends once `stop` or `fault` is set. */
typedef struct {
    uint32_t stop;  /* by the host, when the world has failed */
    uint32_t fault; /* by a kernel, in one store: kind | rank << 8 | kernel << 16 | call << 24 */
    uint32_t gone;  /* by the host: a bit for each rank that will launch no more kernels */
    uint32_t dead;  /* likewise, for each whose process has ended, and its kernels with it */
    /* By a kernel that meets another call, before `fault` (release). [peer]: this rank's, and that
     * one's. */
    uint64_t signatures[RANKS_MAX][2], envelopes[RANKS_MAX][2];
} kernel_alarm;

/* ---- The arguments -------------------------------------------------------------------------- */

/* An address in symmetric memory. Rank r's copy is at local + (r - rank) * stride. */
typedef struct {
    uint64_t local, stride;
    uint64_t multicast; /* reaches every rank's copy; 0 if there is none */
} symmetric_address;

/* A signature begins with the kind of call, and no call's has WITHDRAWN set. */
enum { SIGNATURE_CALL_MASK = 31, WITHDRAWN = 1 << 15 };

/* In place of an address: a buffer that some peer cannot reach, and one that none needs to. */
enum { UNREACHABLE = 0, UNTOUCHED = 16 };

typedef struct {
    uint64_t local;
    uint64_t seen_by[RANKS_MAX]; /* in each rank's address space; all equal modulo 16 */
    uint64_t multicast, stride;  /* as in a symmetric_address, or 0 */
} kernel_buffer;

typedef struct {
    symmetric_address control;
    uint64_t bytes;          /* all of the vector, or where there are shares, one rank's */
    uint64_t signature;      /* of what must be equal on all ranks */
    uint64_t scratch_offset; /* in the control memory */
    uint64_t scratch_bytes;  /* for each block: a multiple of 16 * RANKS_MAX */
    uint64_t alarm;          /* the address of a kernel_alarm */
    uint64_t patience;       /* nanoseconds that one spin may last */
    uint32_t rank, ranks, root;
    uint32_t kernel, element, operation;
    kernel_buffer in, out;
} kernel_arguments;

/* An envelope is a transfer's length in bytes, above a tag of this many bits. */
enum { ENVELOPE_TAG_BITS = 19 };

typedef struct {
    uint64_t local;
    uint64_t other; /* a receive's buffer as the sender sees it, or a copy's destination */
    uint64_t envelope;
    uint64_t portion; /* the bytes that each block takes: a multiple of 16 */
} kernel_transfer;

typedef enum { SENDS, RECEIVES, COPIES } channel_role;

/* A channel's transfers run in order: the first, and then its entries of the backlog. */
typedef struct {
    kernel_transfer first;
    uint16_t backlog_start, backlog_end;
    uint8_t role, peer;
    uint8_t first_warp, warps;
} kernel_channel;

enum { CHANNELS_MAX = 2 * RANKS_MAX - 1, BACKLOG_MAX = 16384, BACKLOG_PART = 96 };

typedef struct {
    kernel_arguments call;
    uint64_t eager_offset; /* in the control memory */
    uint64_t backlog;      /* the address of its first entry */
    uint32_t is_collective;
    uint32_t in_place; /* each receive's buffer is that of the send to the same peer */
    uint8_t channel_of_warp[WARPS_MAX];
    kernel_channel channels[CHANNELS_MAX];
} exchange_arguments;

typedef struct {
    uint64_t first_entry, count;
    kernel_transfer transfers[BACKLOG_PART];
} backlog_arguments;

#endif
