/* Declares the part of NCCL's binary interface that Ferry uses, so that a build needs no nccl.h.
 * tests/plugins/nccl/abi.c compares it with that header. */
#ifndef NCCL_ABI_H
#define NCCL_ABI_H

#include <limits.h>
#include <stddef.h>

#define NCCL_LIBRARY "libnccl.so.2"
enum { NCCL_OLDEST = 21800 }; /* 2.18.0 */

typedef struct ncclComm nccl_comm;
struct CUstream_st;

typedef enum {
    NCCL_SUCCESS = 0,
    NCCL_CUDA_ERROR = 1,
    NCCL_SYSTEM_ERROR = 2,
    NCCL_INVALID_ARGUMENT = 4,
    NCCL_INVALID_USAGE = 5,
    NCCL_REMOTE_ERROR = 6,
    NCCL_IN_PROGRESS = 7
} nccl_result;

typedef enum {
    NCCL_INT8,
    NCCL_UINT8,
    NCCL_INT32,
    NCCL_UINT32,
    NCCL_INT64,
    NCCL_UINT64,
    NCCL_FLOAT16,
    NCCL_FLOAT32,
    NCCL_FLOAT64,
    NCCL_BFLOAT16
} nccl_type;

typedef enum { NCCL_SUM, NCCL_PROD, NCCL_MAX, NCCL_MIN, NCCL_AVG } nccl_op;

typedef struct {
    char bytes[128];
} nccl_id;

/* The first version of ncclConfig_t. Later releases default the fields that it lacks. */
typedef struct {
    size_t size;
    unsigned magic, version;
    int blocking;
    int padding; /* where a later field lies, which INT_MIN leaves unset */
} nccl_config;
#define NCCL_NON_BLOCKING                                  \
    {                                                      \
        sizeof(nccl_config), 0xcafebeef, 21400, 0, INT_MIN \
    }

#define NCCL_WHERE nccl_comm *, struct CUstream_st *

/* X(result, call, parameters) */
#define EACH_NCCL_CALL(X)                                                                         \
    X(nccl_result, ncclGetVersion, (int *))                                                       \
    X(const char *, ncclGetErrorString, (nccl_result))                                            \
    X(const char *, ncclGetLastError, (nccl_comm *))                                              \
    X(nccl_result, ncclGetUniqueId, (nccl_id *))                                                  \
    X(nccl_result, ncclCommInitRankConfig, (nccl_comm **, int, nccl_id, int, nccl_config *))      \
    X(nccl_result, ncclCommGetAsyncError, (nccl_comm *, nccl_result *))                           \
    X(nccl_result, ncclCommFinalize, (nccl_comm *))                                               \
    X(nccl_result, ncclCommDestroy, (nccl_comm *))                                                \
    X(nccl_result, ncclCommAbort, (nccl_comm *))                                                  \
    X(nccl_result, ncclGroupStart, (void))                                                        \
    X(nccl_result, ncclGroupEnd, (void))                                                          \
    X(nccl_result, ncclSend, (const void *, size_t, nccl_type, int, NCCL_WHERE))                  \
    X(nccl_result, ncclRecv, (void *, size_t, nccl_type, int, NCCL_WHERE))                        \
    X(nccl_result, ncclBroadcast, (const void *, void *, size_t, nccl_type, int, NCCL_WHERE))     \
    X(nccl_result, ncclAllGather, (const void *, void *, size_t, nccl_type, NCCL_WHERE))          \
    X(nccl_result, ncclAllReduce, (const void *, void *, size_t, nccl_type, nccl_op, NCCL_WHERE)) \
    X(nccl_result, ncclReduce,                                                                    \
      (const void *, void *, size_t, nccl_type, nccl_op, int, NCCL_WHERE))                        \
    X(nccl_result, ncclReduceScatter,                                                             \
      (const void *, void *, size_t, nccl_type, nccl_op, NCCL_WHERE))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declaration */
#define DECLARE_NCCL_POINTER(result, call, parameters) result(*call) parameters;
typedef struct {
    EACH_NCCL_CALL(DECLARE_NCCL_POINTER)
} nccl_calls;

#endif
