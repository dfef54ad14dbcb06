/* A stand-in for libcuda.so.1 that runs the plugin's kernels on the CPU. Where the real driver may
 * be lenient or strict, this one is strict, and what would be undefined there ends the program
 * here.
 *
 * It reads these variables:
 *   STANDIN_GPUS=8           how many GPUs there are
 *   STANDIN_SEED=1           for the scheduler
 *   STANDIN_KERNELS=FILE     another build of the kernels
 *   STANDIN_MULTICAST=off    the GPUs lack it; `broken` has it advertised, and GPU 1 cannot bind
 *   STANDIN_GROUPS=128       how many multicast groups one process may have made and still hold
 *   STANDIN_PEER_ACCESS=off  no GPU reaches another; with `pcie` it does, but not atomically; with
 *                            `lossy` all is advertised, and writes to a peer's memory are dropped
 *   STANDIN_QUEUES=1         a GPU's streams share one queue, so work runs in the order given
 *   STANDIN_CONNECTIONS=N    new streams take N hardware queues in turn; see queues.c
 *   STANDIN_SLICES=FILE      processes that name this file take turns on a GPU; see queues.c
 *   STANDIN_MPS=on           the GPUs say that processes run on them at once
 *   STANDIN_LAPS=on          skips nearly 2^32 low-latency epochs whenever they have wrapped
 *   STANDIN_CACHES=stale     a block must acquire before it loads from another GPU's memory
 *   STANDIN_CLOCK=engine     kernels' time is the engine's CPU time, which load does not stretch
 *
 * One lock covers all of it. One thread, the engine, does all the work that streams hold. */
#ifndef STANDIN_H
#define STANDIN_H

#include "simulation.h"

#include <stddef.h>

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

enum { GPUS_MAX = 16, MULTIPROCESSORS = 64, GRANULARITY = 1 << 16 };
enum { GROUP_GRANULARITY = 2 * GRANULARITY };
#define GPU_BYTES ((size_t)8 << 30)
/* New memory is not zero. Past its start it is left as it comes, for the sake of time. */
enum { POISON = 0xa5, POISONED_BYTES = 1 << 16 };

/* ---- Objects -------------------------------------------------------------------------------- */

typedef enum { STREAM, EVENT, MODULE, GRAPH, HANDLE, RANGE } object_kind;

/* Zeroed. Every handle is checked against the set of living objects. */
void *object_create(object_kind kind, size_t bytes);
void *object_check(const void *handle, object_kind kind);
/* The handle dies. The memory stays, since queued work may refer to it. */
void object_destroy(void *handle);

void *must_allocate(size_t bytes);
_Noreturn void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
bool variable_is(const char *name, const char *value);
uint64_t variable_or(const char *name, uint64_t usual);

/* ---- Contexts ------------------------------------------------------------------------------- */

/* Operations are numbered as they enter a hardware queue, and start in that order. */
typedef struct {
    uint64_t entered, started;
} hardware_queue;
enum { CONNECTIONS_MAX = 32 };

struct CUctx_st {
    CUdevice gpu;
    CUstream legacy;
    size_t queued;   /* operations in its streams */
    int busy_blocks; /* each holds a multiprocessor */
    int running_kernels;
    unsigned streams_made;
    hardware_queue queues[CONNECTIONS_MAX];
};

int gpu_count(void);
bool gpu_reaches(CUdevice from, CUdevice to);
CUcontext current_context(void);

/* Opens every entry point: takes the lock until it returns, and makes the usual checks. */
enum { NEEDS_CONTEXT = 1, UNSAFE_IN_CAPTURE = 2, CAN_RUN_OUT = 4, WAITS_FOR_CONTEXT = 8 };
CUresult call_begin(int demands);
void call_end(const CUresult *begun);
#define ENTER(demands)                                                              \
    __attribute__((cleanup(call_end))) const CUresult begun_ = call_begin(demands); \
    if (begun_ != CUDA_SUCCESS)                                                     \
    return begun_
#define REQUIRE(condition, error) \
    if (!(condition))             \
    return CUDA_ERROR_##error

/* ---- The engine ----------------------------------------------------------------------------- */

void engine_lock(void);
void engine_unlock(void);
/* With the lock: there is new work; some has been done; sleep until some has. */
void engine_wake(void);
void engine_report(void);
void engine_await(void);
/* From the seed. */
uint32_t random_below(uint32_t limit);

/* ---- Streams -------------------------------------------------------------------------------- */

typedef enum { COPY, FILL, LAUNCH, WAIT, CALL_HOST, WRITE_VALUE, WAIT_VALUE } operation_kind;

enum { ARGUMENT_BYTES_MAX = 4096 };

typedef struct operation {
    struct operation *next;
    operation_kind kind;
    CUdeviceptr to, from;
    size_t bytes;
    uint32_t pattern;
    CUhostFn host_function;
    void *host_argument;
    bool (*step)(void *host_argument, bool *finished); /* of standin_launch() */
    CUstream other; /* a wait ends once that stream has finished `count` operations */
    uint64_t count;
    CUevent event; /* in a graph, a wait takes those two from this at each launch */
    CUfunction function;
    uint32_t blocks, threads;
    struct grid *grid; /* once it runs */
    uint64_t mask;     /* a wait for a value ends once the word at `to` has one of these bits */
    uint64_t ticket;   /* in its hardware queue */
    bool started;
    size_t argument_bytes;
    union { /* a copy on the heap has only that much of it */
        kernel_arguments arguments;
        char argument_room[ARGUMENT_BYTES_MAX];
    };
} operation;

operation *operation_copy(const operation *work);

struct CUstream_st {
    CUcontext context;
    bool blocking; /* synchronises with the legacy stream */
    bool destroyed;
    hardware_queue *queue; /* NULL if it shares none */
    operation *first, *last;
    uint64_t enqueued, finished;
    uint32_t stall;           /* rounds for which it does nothing */
    struct CUgraph_st *graph; /* that it is being captured into */
    uint64_t tip;             /* how many operations of that graph it is behind */
    CUstream next;
};

struct CUevent_st {
    CUcontext context;
    CUstream stream;
    uint64_t count;
    struct CUgraph_st *graph; /* if it was last recorded in a capture */
    uint64_t tip;
};

CUstream stream_create(CUcontext context, bool blocking);
/* Turns the special handles into streams, and checks the others. */
CUstream stream_named(CUstream handle);
/* Queues the operation, or captures it. */
CUresult stream_submit(CUstream handle, const operation *work);
void stream_append(CUstream stream, const operation *work);
void stream_drain(CUstream stream);
/* One round of the engine. Sets *busy if any work is queued, and returns whether any advanced. */
bool streams_advance(bool *busy);
CUstream streams_all(void);

hardware_queue *queue_assign(CUcontext context);
/* Whether the stream's first operation has the hardware. It keeps that until it has finished. */
bool queue_admits(CUstream stream);
void queue_finish(CUstream stream);

/* ---- Capture -------------------------------------------------------------------------------- */

CUresult capture_check_unsafe_call(void);
/* For a call that no capturing stream allows. */
CUresult capture_forbid(CUstream stream);
CUresult capture_check_legacy(CUstream stream, bool spoils);
CUresult capture_add(CUstream stream, const operation *work);
CUresult capture_wait(CUstream stream, CUevent event);
CUresult capture_check_event(CUevent event);
CUresult CUDAAPI capture_info_v11030(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                                     CUgraph *graph, const CUgraphNode **nodes, size_t *count);

/* ---- Memory --------------------------------------------------------------------------------- */

/* Device addresses are not the host's, so the host faults if it uses one. */
typedef struct range {
    struct range *next;
    enum { RESERVED, MAPPED, ALLOCATED, PINNED, REGISTERED, OPENED } use;
    CUdeviceptr start;
    size_t bytes;
    char *host;
    CUdevice home;
    uint32_t readers;    /* a bit for each GPU that has access */
    struct group *group; /* of a multicast mapping */
    bool of_a_graph;     /* it lives only while that runs, so no query finds it */
    bool over_pcie;
    /* Memory that this process has made and mapped, or that it shares with cuIpcGetMemHandle(). */
    int descriptor; /* or -1 */
    struct shared_header *header;
    unsigned openings;
} range;

range *range_create(int use, CUdeviceptr start, size_t bytes);
void range_destroy(range *gone);
CUdeviceptr fresh_addresses(size_t bytes, size_t alignment);
bool is_device_address(CUdeviceptr at);
/* A reservation, or else a range of another use, that holds any of these bytes; or NULL. */
range *range_overlapping(CUdeviceptr at, size_t bytes, bool reservation);
/* Where an access of a GPU lands. Anything wrong with it is a violation. */
char *memory_reach(CUdevice gpu, CUdeviceptr at, size_t bytes);
/* The same for a multicast address: every member's copy. Returns their number. */
int memory_reach_group(CUdevice gpu, CUdeviceptr at, size_t bytes, char *copies[GPUS_MAX]);

/* Physical memory and multicast groups are files in memory, so that processes can share them. Each
 * begins with this page. */
typedef struct {
    _Atomic uint32_t serial; /* odd while the entry is in use */
    uint32_t first, count;   /* in units of GROUP_GRANULARITY */
    int process, descriptor;
} binding;
enum { BINDINGS_MAX = 128 }; /* for each GPU */

typedef struct shared_header {
    uint32_t magic;
    bool is_group;
    size_t bytes;
    CUdevice home;
    bool shareable;
    unsigned wanted;        /* devices of a group */
    _Atomic uint32_t added; /* a bit for each */
    _Atomic int importers;  /* by cuIpcOpenMemHandle() */
    binding bound[GPUS_MAX][BINDINGS_MAX];
} shared_header;
enum { HEADER_BYTES = 1 << 16 };

typedef struct {
    int descriptor;
    shared_header *header;
    bool is_original; /* and no import */
} shared_handle;

CUresult shared_create(const shared_header *header, CUmemGenericAllocationHandle *handle);
shared_handle *shared_named(CUmemGenericAllocationHandle handle);
void *shared_map(int descriptor, size_t offset, size_t bytes);

/* A descriptor for one that a process holds; or -1 if that has died. */
int shared_reopen(int process, int descriptor);
/* For an allocation that has been given to other processes. */
void ipc_free(range *allocation);

void group_forget(const shared_handle *handle);
void group_map(range *mapping, const shared_handle *handle);
void group_unmap(range *mapping);
int group_copies(range *mapping, size_t offset, char *copies[GPUS_MAX]);

/* ---- Kernels -------------------------------------------------------------------------------- */

struct CUfunc_st {
    CUmodule module;
    simulated_kernel *kernel;
    size_t argument_bytes;
    bool loaded;
};

/* Runs a launch for one round. Returns whether it advanced, and sets *finished. */
bool grid_advance(operation *launch, CUcontext context, bool *finished);

/* The stores of a block that are still on their way. */
typedef struct {
    struct delayed_store *stores;
    size_t count, capacity;
    bool needs_acquire; /* before it loads from another GPU */
} store_buffer;

/* Delivers some, in any order, or all. */
void stores_trickle(store_buffer *buffer);
void stores_flush(store_buffer *buffer);

/* Of the GPU thread that is running. */
CUdevice running_gpu(void);
store_buffer *running_stores(void);
void running_may_yield(void);

#endif
