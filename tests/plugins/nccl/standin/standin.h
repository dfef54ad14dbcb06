/* A stand-in for libnccl.so.2, on the stand-in for the driver. It gives what NCCL promises and
 * nothing more, and ends the program on what NCCL forbids:
 *
 *   - Calls are not compared. Data travels as bare bytes, so differing calls hang or give garbage.
 *   - Floats are rounded after every step, in an order that changes along the vector. An average
 *     scales its inputs first. A minimum or maximum drops a NaN.
 *   - A non-blocking communicator launches a call only some polls later, and takes no other
 *     meanwhile. A call that needs a new connection is not launched until that peer needs it too.
 *   - A kernel waits for ever for a dead rank, and for one whose start failed.
 *   - The end of a communicator waits for all the kernels of its GPU.
 *
 * It reads these variables:
 *   STANDIN_NCCL=refusing   rank 1 fails to start
 *   STANDIN_NCCL=breaking   rank 1's kernels give up, and it reports a remote error
 *   STANDIN_NCCL=clinging   a communicator that a graph has used never ends, as if that lived on
 *   STANDIN_NCCL=old        it is release 2.17
 *   NCCL_MULTI_RANK_GPU_ENABLE=1   ranks may share a GPU
 *   NCCL_HOSTID=1           so may ranks whose numbers here differ */
#ifndef NCCL_STANDIN_H
#define NCCL_STANDIN_H

#include "abi.h"

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>

#pragma GCC visibility push(default)
#define DECLARE_NCCL_CALL(result, call, parameters) result call parameters;
EACH_NCCL_CALL(DECLARE_NCCL_CALL)
#pragma GCC visibility pop

enum { RANKS_MAX = 16, PIPE_BYTES = 8192, TRANSFERS_MAX = 1024 };
typedef enum { COLLECTIVES, MESSAGES, LANES } lane;

/* The sender writes `written` and the bytes, and the receiver `read`. */
typedef struct {
    atomic_size_t written, read;
    atomic_bool sender_is_there, receiver_is_there;
    char bytes[PIPE_BYTES];
} byte_pipe;

/* What a communicator's ranks share. */
typedef struct {
    atomic_int joined;
    atomic_long gpus[RANKS_MAX]; /* with their hosts */
    byte_pipe pipes[LANES][RANKS_MAX][RANKS_MAX];
} network;

struct ncclComm {
    nccl_comm *next; /* they are never freed, so that a late use shows */
    network *shared;
    int descriptor, rank, size;
    CUcontext context;
    CUdeviceptr memory;
    bool blocking, started, finalized, was_captured;
    atomic_bool aborted, broken, gone;
    nccl_result state;
    int polls_left;
    struct kernel *waiting;  /* to be launched */
    struct kernel *captured; /* a list */
};

/* A part of a kernel. With a `sum`, what it receives is an operand, and not written to `at`. */
typedef struct {
    byte_pipe *pipe;
    bool sends;
    char *at;
    size_t bytes, done;
    struct reduction *sum;
    int from;
} transfer;

typedef struct reduction {
    struct reduction *next;
    char *out;
    size_t count;
    nccl_type type;
    nccl_op op;
    char operands[]; /* of each rank */
} reduction;

typedef struct kernel {
    struct kernel *next;
    nccl_comm *comm;
    CUstream stream;
    bool is_captured;
    reduction *reductions;
    size_t count;
    transfer transfers[TRANSFERS_MAX];
} kernel;

_Noreturn void violation(const char *what);
bool behaves_as(const char *name);
/* For any call but a poll or an abort. */
void check_ready(const nccl_comm *comm);
/* Hands it to the communicator, and answers as the call does. */
nccl_result submit(kernel *work);

size_t size_of(nccl_type type);
bool kernel_is_connected(const kernel *work);
void kernel_launch(kernel *work);

#endif
