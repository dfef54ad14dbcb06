/* Ferry: communication between the ranks of a parallel program. This header is the reference manual
 * for applications; docs/api.md lists the promises that hold on every backend.
 *
 * Rules for all calls:
 *   - A call that fails returns an error, and ferry_last_error() gives the cause as a sentence.
 *   - FERRY_ERR_ARGUMENT starts nothing and leaves everything usable.
 *   - A lost rank, a timeout, a mismatch, an abort, a broken transport, or running out of resources
 *     in a collective fails the whole world: on every rank, all waiting and later calls return that
 *     first error, and what is left to do is ferry_finalize(), with ferry_shrink() before it
 *     to go on.
 *   - "Collective": every rank of the communicator makes the call, in the same order and the same
 *     form (blocking or not). "Local": no other rank is involved.
 *   - Counts and offsets are in elements. A buffer needs its element's alignment, and may be NULL
 *     where its count is 0.
 *   - Later releases may add values to the enums. The structs that a program allocates keep their
 *     sizes, except ferry_options, which begins with its own. */
#ifndef FERRY_FERRY_H
#define FERRY_FERRY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FERRY_VERSION_MAJOR 1
#define FERRY_VERSION_MINOR 1
#define FERRY_VERSION_PATCH 0

#define FERRY_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ferry_comm ferry_comm;
typedef struct ferry_request ferry_request;
typedef struct ferry_window ferry_window;
typedef struct ferry_plan ferry_plan;
typedef struct ferry_options ferry_options;

/* ---- Errors --------------------------------------------------------------------------------- */

typedef enum {
    FERRY_OK,
    FERRY_AGAIN,           /* not an error: not finished, or nothing there yet */
    FERRY_ERR_ARGUMENT,    /* the call was wrong */
    FERRY_ERR_CONFIG,      /* a setting or the launcher's environment is wrong */
    FERRY_ERR_PLUGIN,      /* a plugin is missing or broken, or none accepts these ranks */
    FERRY_ERR_UNSUPPORTED, /* valid, but not possible here */
    FERRY_ERR_RESOURCE,    /* out of memory, descriptors or the like */
    FERRY_ERR_TRUNCATED,   /* a message was longer than its buffer */
    FERRY_ERR_MISMATCH,    /* ranks disagree about a collective or a setting */
    FERRY_ERR_TIMEOUT,     /* a wait outlasted the `timeout` setting */
    FERRY_ERR_PEER_LOST,   /* a rank died, or finalized while it was awaited */
    FERRY_ERR_ABORTED,     /* a rank called ferry_abort() */
    FERRY_ERR_TRANSPORT    /* the transport failed */
} ferry_status;

/* The constant's name, such as "FERRY_ERR_TIMEOUT". Never NULL. */
FERRY_API const char *ferry_status_name(ferry_status status);
/* This thread's last failure, as a sentence; "" before the first. Valid until its next call. */
FERRY_API const char *ferry_last_error(void);
/* The version of the library that is running, such as "1.1.0". */
FERRY_API const char *ferry_version(void);

/* ---- Types and operations ------------------------------------------------------------------- */

/* No value is both a type and an operation, so swapping the two arguments is caught. */
typedef uint32_t ferry_type, ferry_op;

enum {
    FERRY_BYTE = 0x100,
    FERRY_INT8,
    FERRY_INT16,
    FERRY_INT32,
    FERRY_INT64,
    FERRY_UINT8,
    FERRY_UINT16,
    FERRY_UINT32,
    FERRY_UINT64,
    FERRY_FLOAT16,
    FERRY_BFLOAT16,
    FERRY_FLOAT32,
    FERRY_FLOAT64,
    FERRY_FLOAT8_E4M3, /* has no infinity: a result too large for it is NaN */
    FERRY_FLOAT8_E5M2,
    FERRY_INT16_INDEX, /* the value-and-index pairs below */
    FERRY_INT32_INDEX,
    FERRY_INT64_INDEX,
    FERRY_FLOAT32_INDEX,
    FERRY_FLOAT64_INDEX,
    /* A byte that is 0 or 1. It travels and shows as FERRY_UINT8, and its results are 0 or 1:
     * SUM and MAX are LOR, PROD and MIN are LAND, and there is no AVG. */
    FERRY_BOOL
};

/* clang-format off */
typedef struct { int16_t value; int32_t index; } ferry_int16_index;
typedef struct { int32_t value; int32_t index; } ferry_int32_index;
typedef struct { int64_t value; int32_t index; } ferry_int64_index;
typedef struct { float value; int32_t index; } ferry_float32_index;
typedef struct { double value; int32_t index; } ferry_float64_index;
/* clang-format on */

/* The type of an element of 1 to 2^31 - 1 bytes that Ferry does not look into, such as a struct. It
 * can be sent, and reduced by FERRY_REPLACE or a user operation. Any other size is no type. */
#define FERRY_OPAQUE(bytes) \
    ((ferry_type)((uint64_t)(bytes)-1U < 0x7fffffffU ? 0x80000000U | (uint64_t)(bytes) : 0U))

/* Equal bits assume the default rounding mode, and no flushing of subnormals to zero.
 * Integers wrap. A NaN wins MIN and MAX, and -0 is below +0. Floats of 16 and 8 bits are combined
 * as float32 and rounded once, to nearest even. */
enum {
    FERRY_SUM = 0x200, /* integers and floats */
    FERRY_AVG,         /* integers and floats: the sum divided by the number of ranks in it; the
                          integers' wrapped sum is divided towards zero */
    FERRY_PROD,        /* integers and floats */
    FERRY_MIN,         /* integers and floats */
    FERRY_MAX,         /* integers and floats */
    FERRY_LAND,        /* integers; the result is 0 or 1, also on one rank */
    FERRY_LOR,         /* likewise */
    FERRY_LXOR,        /* likewise */
    FERRY_BAND,        /* integers and FERRY_BYTE */
    FERRY_BOR,         /* likewise */
    FERRY_BXOR,        /* likewise */
    FERRY_MINLOC,      /* pairs: the value as FERRY_MIN picks it; of equal values the lower index */
    FERRY_MAXLOC,      /* pairs: the value as FERRY_MAX picks it; of equal values the lower index */
    FERRY_REPLACE      /* any type: the highest rank's value */
};

/* The bytes in one element, or 0 if `type` is no type. */
FERRY_API size_t ferry_type_size(ferry_type type);
/* Lower-case names, such as "float32", "opaque" and "sum", or a user operation's own, which lasts
 * until that is freed; NULL for what is neither. */
FERRY_API const char *ferry_type_name(ferry_type type);
FERRY_API const char *ferry_op_name(ferry_op op);

/* A user operation sets right[i] = left[i] op right[i] for `count` elements, where `left` comes
 * from lower ranks than `right`. It need not commute. Ranks [lo, hi) always combine as
 * [lo, lo + p) op [lo + p, hi), with p the largest power of two below hi - lo. It is called on
 * pieces of a vector, from whichever thread is inside Ferry, and must not call Ferry. */
typedef void (*ferry_op_function)(const void *left, void *right, size_t count, ferry_type type,
                                  void *context);

enum { FERRY_OP_NAME_MAX = 31 };

/* Local, and valid in every world of the process. Ranks take two operations for the same if they
 * have the same `name`: 1 to FERRY_OP_NAME_MAX bytes without control characters, which are copied.
 * Calls and plans that already use an operation outlive ferry_op_free(); `context` must outlive
 * them. 65,536 can exist at once. */
FERRY_API ferry_status ferry_op_create(const char *name, ferry_op_function function, void *context,
                                       ferry_op *op);
FERRY_API ferry_status ferry_op_free(ferry_op op);

/* Local: right[i] = left[i] op right[i], as a reduction over two ranks would give. */
FERRY_API ferry_status ferry_reduce_local(const void *left, void *right, size_t count,
                                          ferry_type type, ferry_op op);

/* ---- Starting and ending -------------------------------------------------------------------- */

typedef enum {
    FERRY_THREAD_DEFAULT,    /* FERRY_THREAD_SERIALIZED */
    FERRY_THREAD_SINGLE,     /* the rank has one thread */
    FERRY_THREAD_FUNNELED,   /* only the thread that made the world calls it */
    FERRY_THREAD_SERIALIZED, /* any thread calls it, one at a time */
    FERRY_THREAD_MULTIPLE    /* any threads call it at once */
} ferry_thread_level;

/* An allgather of the caller's own: every rank gives `bytes` bytes and gets everyone's, in rank
 * order. It returns 0 on success, and is called only during ferry_init(). */
typedef int (*ferry_exchange)(const void *mine, void *all, size_t bytes, void *context);

/* Start from {.size = sizeof(ferry_options)}: zero is the default of every field. In C++17,
 * start from {} and set the size. */
struct ferry_options {
    size_t size;
    /* Lines in the config file's format, such as "backend = ucx\ntimeout = 30s". They override
     * files and the environment. */
    const char *settings;
    /* With `group` or `exchange`: this rank, and how many there are. */
    int rank, ranks;
    /* The ranks are the threads of this process that pass the same name. */
    const char *group;
    /* The ranks are whoever this function reaches. */
    ferry_exchange exchange;
    void *exchange_context;
    /* The ranks are those of a transport's own communicator: the address of an MPI_Comm. */
    const void *adopt;
    ferry_thread_level thread_level;
    int reserved; /* 0 */
    /* Both or neither. The ranks are those of the running job that calls ferry_grow() with the same
     * two, and this process. The address is "host:port", or "@name" within one host. */
    const char *address, *secret;
};

/* Collective over the ranks that the options name, or else that the launcher started; with neither
 * the world has one rank. `options` may be NULL. A process may hold several worlds. A child made by
 * fork() cannot use its parent's. */
FERRY_API ferry_status ferry_init(const ferry_options *options, ferry_comm **world);

/* Local: whether the rank is lost if the calling thread exits before ferry_finalize(). A world's
 * maker starts out watched if the rank shares its process with another, or asked for
 * FERRY_THREAD_SINGLE or _FUNNELED. To hand a world over, the new thread passes true, which ends
 * the old one's watch, or the old one passes false, or both in any order. False may be passed while
 * another thread is in a call, and after a failure. */
FERRY_API ferry_status ferry_watch_thread(ferry_comm *comm, bool watched);

/* Ends this rank's part and frees the world with its communicators, windows, plans and requests,
 * whatever it returns. It may wait for other ranks to finalize, unless the world has failed, and
 * then it returns FERRY_OK; or FERRY_ERR_MISMATCH, if no call has yet returned that. Unmatched
 * receives are dropped. A send, collective or access that is still running aborts the world, and is
 * FERRY_ERR_ARGUMENT. */
FERRY_API ferry_status ferry_finalize(ferry_comm *world);

/* Runs `body` in `ranks` threads that form one world, and finalizes each when it returns. A body
 * that returns non-zero aborts all. Returns the world's first failure, if it had one. */
FERRY_API ferry_status ferry_run_threads(int ranks, const ferry_options *options,
                                         int (*body)(ferry_comm *world, void *arg), void *arg);

/* Local: fails the world with FERRY_ERR_ABORTED and `message` (may be NULL) on every rank. It ends
 * no process, and returns FERRY_OK. */
FERRY_API ferry_status ferry_abort(ferry_comm *comm, const char *message);

/* Local, and needs no world: what the launcher announced. Any pointer may be NULL. With no launcher
 * it gives 0, 1 and 0; a local rank that was not announced is -1. */
FERRY_API ferry_status ferry_launcher_ranks(int *rank, int *size, int *local_rank);

/* ---- Going on with other ranks -------------------------------------------------------------- */

/* Collective over the ranks of a world that are left, whether or not it has failed yet: they agree
 * on who they are, and get a new world with the same options, in their old order. It may have lost
 * another rank already. The old world stays until ferry_finalize(). A rank that leaves on purpose
 * calls ferry_abort() first, or other hosts wait for it.
 *
 * It waits for a rank that may be alive for boot.timeout. If that rank has timed out or cannot be
 * reached, it waits a second, or up to the transport's link timeout for another host. It is
 * FERRY_ERR_PEER_LOST on a rank that was given up, and on ranks that are no majority of those not
 * known to be dead; the lowest rank breaks a tie. ferry_abort() ends the wait. Under mpi it is
 * FERRY_ERR_UNSUPPORTED. Each world allows one try. */
FERRY_API ferry_status ferry_shrink(ferry_comm *world, ferry_comm **next);

/* The same, and the lowest survivor then admits newcomers until the next world has `ranks` ranks or
 * `seconds` have passed. They follow the survivors. It listens at the options' address for that
 * time alone; set only `address` and `secret`. Without an address it takes that of
 * `ferry run --respawn`, or else nobody can come. If it cannot listen, that is FERRY_ERR_CONFIG,
 * and the ranks may try again. */
FERRY_API ferry_status ferry_grow(ferry_comm *world, const ferry_options *options, int ranks,
                                  double seconds, ferry_comm **next);

/* Local: the world rank that `rank` had in the world before, or -1 if it had none. */
FERRY_API int ferry_old_rank(const ferry_comm *comm, int rank);
/* Local: how many worlds the job has had before this one. It is above 0 for a newcomer. */
FERRY_API int ferry_generation(const ferry_comm *comm);

/* ---- Communicators -------------------------------------------------------------------------- */

enum { FERRY_NO_COLOR = -1 };

/* Local. Given NULL or a rank out of range, they return -1, NULL or zero. */
FERRY_API int ferry_rank(const ferry_comm *comm);
FERRY_API int ferry_size(const ferry_comm *comm);
/* Its transport: "inmem", "mpi" and so on, or "self" where it has one rank. On several hosts it is
 * the one between them, and each host's ranks may reach each other through another. */
FERRY_API const char *ferry_backend(const ferry_comm *comm);
/* The level asked for, or a lower one where a transport cannot give it. */
FERRY_API ferry_thread_level ferry_thread_level_provided(const ferry_comm *comm);
/* The communicator's hosts are numbered from 0 in the order of their lowest ranks. It spans hosts
 * if the count is above 1. A local rank counts the lower ranks on the same host. */
FERRY_API int ferry_host_count(const ferry_comm *comm);
FERRY_API int ferry_host_index(const ferry_comm *comm, int rank);
FERRY_API const char *ferry_host_name(const ferry_comm *comm, int rank);
FERRY_API int ferry_local_rank(const ferry_comm *comm, int rank);
/* The `switch` setting of that rank, or else its switch in Slurm's topology, or else "". */
FERRY_API const char *ferry_switch_name(const ferry_comm *comm, int rank);

/* Local: FERRY_OK, or the world's failure. `lost_rank` (may be NULL) gets the world rank that the
 * failure concerns, or -1. It also moves outstanding work along. */
FERRY_API ferry_status ferry_comm_status(ferry_comm *comm, int *lost_rank);

/* Local: the `timeout` of this communicator's waits, and of those made from it later, in place of
 * the setting's; 0 is none. Over mpi, set the setting too: see docs/limits.md. */
FERRY_API ferry_status ferry_comm_set_timeout(ferry_comm *comm, double seconds);

/* Collective: ranks of one color (0 or more) form a communicator, ordered by key and then by rank.
 * A rank that passes FERRY_NO_COLOR gets NULL. */
FERRY_API ferry_status ferry_comm_split(ferry_comm *comm, int color, int key, ferry_comm **part);
FERRY_API ferry_status ferry_comm_split_host(ferry_comm *comm, ferry_comm **part);
FERRY_API ferry_status ferry_comm_split_switch(ferry_comm *comm, ferry_comm **part);
/* Collective: the first `workers` ranks form a communicator. The rest are idle, and get NULL. */
FERRY_API ferry_status ferry_comm_subset(ferry_comm *comm, int workers, ferry_comm **part);
/* Collective: the same ranks, with traffic of their own. */
FERRY_API ferry_status ferry_comm_dup(ferry_comm *comm, ferry_comm **copy);
/* Collective over the `count` listed ranks of `parent` alone, which all give the same list and tag:
 * they form a communicator, in the list's order. The other ranks take no part, and it is not one of
 * the parent's collectives. Calls that a rank's threads make at once on one parent need different
 * tags, from 0 to FERRY_TAG_MAX. The parent is not on a device. */
FERRY_API ferry_status ferry_comm_create(ferry_comm *parent, const int *ranks, int count, int tag,
                                         ferry_comm **created);
/* Local. Its outstanding requests still finish, and its windows and plans stay usable. Messages
 * that it has not received are dropped. NULL is ignored; the world is freed by ferry_finalize()
 * alone. */
FERRY_API ferry_status ferry_comm_free(ferry_comm *comm);

/* ---- Messages ------------------------------------------------------------------------------- */

enum {
    FERRY_ANY_SOURCE = -1,
    FERRY_ANY_TAG = -1,
    FERRY_TAG_MAX = 524287,
    /* The missing neighbor at a grid's edge, for the calls of this section alone. A send to it, and
     * a receive or probe from it, end at once; the last two with this source, tag -1 and no bytes.
     * It lies far from the ranks, so that a slip in their arithmetic is still refused. */
    FERRY_NO_RANK = -32767,
    FERRY_WITHDRAWN = -32765 /* the tag that a withdrawn receive ends with */
};

/* How a request ended. For a receive or a probe, `bytes` is the length that was sent, even if it
 * was truncated. For anything else, source and tag are -1 and bytes is 0. */
typedef struct {
    ferry_status status;
    int source, tag;
    size_t bytes;
} ferry_message;

/* Messages between two ranks on one communicator match in the order sent. A send may wait for its
 * receive, and a synchronous send (ssend) always does. A message too long for its buffer fills it
 * with unspecified bytes and is FERRY_ERR_TRUNCATED; the communicator stays usable. `got` may be
 * NULL everywhere. */
FERRY_API ferry_status ferry_send(ferry_comm *comm, const void *buf, size_t count, ferry_type type,
                                  int dest, int tag);
FERRY_API ferry_status ferry_ssend(ferry_comm *comm, const void *buf, size_t count, ferry_type type,
                                   int dest, int tag);
FERRY_API ferry_status ferry_recv(ferry_comm *comm, void *buf, size_t count, ferry_type type,
                                  int source, int tag, ferry_message *got);

/* These start the same and never block. The request owns the buffer until a wait or test ends it.
 * On an error, *request is NULL. */
FERRY_API ferry_status ferry_isend(ferry_comm *comm, const void *buf, size_t count, ferry_type type,
                                   int dest, int tag, ferry_request **request);
FERRY_API ferry_status ferry_issend(ferry_comm *comm, const void *buf, size_t count,
                                    ferry_type type, int dest, int tag, ferry_request **request);
FERRY_API ferry_status ferry_irecv(ferry_comm *comm, void *buf, size_t count, ferry_type type,
                                   int source, int tag, ferry_request **request);

/* Describe the message that such a receive would get, and leave it there. Probe waits for one;
 * iprobe returns FERRY_AGAIN if there is none. */
FERRY_API ferry_status ferry_probe(ferry_comm *comm, int source, int tag, ferry_message *got);
FERRY_API ferry_status ferry_iprobe(ferry_comm *comm, int source, int tag, ferry_message *got);

/* ---- Groups --------------------------------------------------------------------------------- */

/* A group is an exchange whose sends and receives run together, so that none waits for another.
 * Between its start and its end, send, recv, isend and irecv on `comm` only add their message, and
 * end at once: the buffers belong to the group. Any other call is no part of it. Groups do not
 * nest, and while one is open no other thread sends or receives on its communicator.
 *
 * A group's messages match only those of groups, which need not be alike on the two ranks. A rank's
 * nth send to another meets that rank's nth receive from it, and if they differ in tag or length
 * the world fails with FERRY_ERR_MISMATCH. So wildcards and ssend are refused. A message to this
 * rank itself needs its other side in the same group.
 *
 * Both calls are local. The end closes the group whatever it returns, and waits for its messages;
 * on a device it returns once they are enqueued, unless they are staged. While a stream is being
 * captured, a message outside a group is a group by itself. */
FERRY_API ferry_status ferry_group_start(ferry_comm *comm);
FERRY_API ferry_status ferry_group_end(ferry_comm *comm);
/* The same end, but it does not block, except between threads that cudasym paces. */
FERRY_API ferry_status ferry_igroup_end(ferry_comm *comm, ferry_request **request);

/* ---- Requests ------------------------------------------------------------------------------- */

/* Waiting on anything moves everything of that world along. A request that has ended, failed or
 * not, is freed and its handle set to NULL; a NULL request counts as ended. Each wait may last as
 * long as its communicator's timeout, or the longest of several. Requests waited for together
 * belong to one world. */
FERRY_API ferry_status ferry_wait(ferry_request **request, ferry_message *got);
/* FERRY_AGAIN while it runs. A loop of tests that find no work to move along counts as a wait: it
 * times out, and gives up on a rank that has finalized. A test of a receive from any rank does
 * neither. */
FERRY_API ferry_status ferry_test(ferry_request **request, ferry_message *got);
/* Ends one request and returns its status. If all are NULL, *index is SIZE_MAX. */
FERRY_API ferry_status ferry_waitany(size_t n, ferry_request **requests, size_t *index,
                                     ferry_message *got);
/* Waits as ferry_waitany() does, and then ends and reports requests as ferry_reap() of binding.h
 * does. The time counts for this call alone: a request may outlast any number of them. */
FERRY_API ferry_status ferry_waitsome(size_t n, ferry_request **requests, size_t *count,
                                      int32_t *indices, ferry_message *got);
/* Ends them all and returns the first error. `got` is NULL or has n entries. */
FERRY_API ferry_status ferry_waitall(size_t n, ferry_request **requests, ferry_message *got);
/* Local: takes back a receive that no message has matched, and frees it. FERRY_AGAIN says that it
 * is too late: wait for the request as usual. Only receives can be cancelled. */
FERRY_API ferry_status ferry_cancel(ferry_request **request);

/* ---- Collectives ---------------------------------------------------------------------------- */

/* Each has a twin that never blocks; its request owns the buffers and the arrays of counts and
 * offsets until it ends. Any number may be outstanding, and be waited for in any order.
 *
 * For gather, scatter and their kin, `count` is one rank's share. What only the root needs may be
 * NULL elsewhere. Where `offsets` is NULL, the shares lie one after another.
 *
 * In place is in == out; where only one of the two holds everyone's shares, it is the other
 * pointing at this rank's share. Any other overlap is FERRY_ERR_ARGUMENT. */

FERRY_API ferry_status ferry_barrier(ferry_comm *comm);
FERRY_API ferry_status ferry_ibarrier(ferry_comm *comm, ferry_request **request);

/* Every rank gets the root's `buf`. */
FERRY_API ferry_status ferry_bcast(ferry_comm *comm, void *buf, size_t count, ferry_type type,
                                   int root);
FERRY_API ferry_status ferry_ibcast(ferry_comm *comm, void *buf, size_t count, ferry_type type,
                                    int root, ferry_request **request);

/* Every rank gets all inputs combined, element by element, and gets the same bits. */
FERRY_API ferry_status ferry_allreduce(ferry_comm *comm, const void *in, void *out, size_t count,
                                       ferry_type type, ferry_op op);
FERRY_API ferry_status ferry_iallreduce(ferry_comm *comm, const void *in, void *out, size_t count,
                                        ferry_type type, ferry_op op, ferry_request **request);

/* The root gets all inputs combined. */
FERRY_API ferry_status ferry_reduce(ferry_comm *comm, const void *in, void *out, size_t count,
                                    ferry_type type, ferry_op op, int root);
FERRY_API ferry_status ferry_ireduce(ferry_comm *comm, const void *in, void *out, size_t count,
                                     ferry_type type, ferry_op op, int root,
                                     ferry_request **request);

/* `in` holds a share for every rank, and rank r gets everyone's share r combined. */
FERRY_API ferry_status ferry_reduce_scatter(ferry_comm *comm, const void *in, void *out,
                                            size_t count, ferry_type type, ferry_op op);
FERRY_API ferry_status ferry_ireduce_scatter(ferry_comm *comm, const void *in, void *out,
                                             size_t count, ferry_type type, ferry_op op,
                                             ferry_request **request);
/* The same, with shares of counts[r] elements, one after another. */
FERRY_API ferry_status ferry_reduce_scatterv(ferry_comm *comm, const void *in, void *out,
                                             const size_t *counts, ferry_type type, ferry_op op);
FERRY_API ferry_status ferry_ireduce_scatterv(ferry_comm *comm, const void *in, void *out,
                                              const size_t *counts, ferry_type type, ferry_op op,
                                              ferry_request **request);

/* Rank r gets the inputs of ranks 0 to r combined. */
FERRY_API ferry_status ferry_scan(ferry_comm *comm, const void *in, void *out, size_t count,
                                  ferry_type type, ferry_op op);
FERRY_API ferry_status ferry_iscan(ferry_comm *comm, const void *in, void *out, size_t count,
                                   ferry_type type, ferry_op op, ferry_request **request);
/* Rank r gets the inputs of ranks 0 to r - 1 combined. Rank 0's `out` is untouched, or NULL. */
FERRY_API ferry_status ferry_exscan(ferry_comm *comm, const void *in, void *out, size_t count,
                                    ferry_type type, ferry_op op);
FERRY_API ferry_status ferry_iexscan(ferry_comm *comm, const void *in, void *out, size_t count,
                                     ferry_type type, ferry_op op, ferry_request **request);

/* Every rank gets every rank's input, in rank order. */
FERRY_API ferry_status ferry_allgather(ferry_comm *comm, const void *in, void *out, size_t count,
                                       ferry_type type);
FERRY_API ferry_status ferry_iallgather(ferry_comm *comm, const void *in, void *out, size_t count,
                                        ferry_type type, ferry_request **request);
/* The same, with rank r's counts[r] elements at offsets[r]. */
FERRY_API ferry_status ferry_allgatherv(ferry_comm *comm, const void *in, size_t count, void *out,
                                        const size_t *counts, const size_t *offsets,
                                        ferry_type type);
FERRY_API ferry_status ferry_iallgatherv(ferry_comm *comm, const void *in, size_t count, void *out,
                                         const size_t *counts, const size_t *offsets,
                                         ferry_type type, ferry_request **request);

/* As allgather and allgatherv, to the root alone. */
FERRY_API ferry_status ferry_gather(ferry_comm *comm, const void *in, void *out, size_t count,
                                    ferry_type type, int root);
FERRY_API ferry_status ferry_igather(ferry_comm *comm, const void *in, void *out, size_t count,
                                     ferry_type type, int root, ferry_request **request);
FERRY_API ferry_status ferry_gatherv(ferry_comm *comm, const void *in, size_t count, void *out,
                                     const size_t *counts, const size_t *offsets, ferry_type type,
                                     int root);
FERRY_API ferry_status ferry_igatherv(ferry_comm *comm, const void *in, size_t count, void *out,
                                      const size_t *counts, const size_t *offsets, ferry_type type,
                                      int root, ferry_request **request);

/* Rank r gets share r of the root's input. */
FERRY_API ferry_status ferry_scatter(ferry_comm *comm, const void *in, void *out, size_t count,
                                     ferry_type type, int root);
FERRY_API ferry_status ferry_iscatter(ferry_comm *comm, const void *in, void *out, size_t count,
                                      ferry_type type, int root, ferry_request **request);
FERRY_API ferry_status ferry_scatterv(ferry_comm *comm, const void *in, const size_t *counts,
                                      const size_t *offsets, void *out, size_t count,
                                      ferry_type type, int root);
FERRY_API ferry_status ferry_iscatterv(ferry_comm *comm, const void *in, const size_t *counts,
                                       const size_t *offsets, void *out, size_t count,
                                       ferry_type type, int root, ferry_request **request);

/* Share j of rank i's input becomes share i of rank j's output. In place, alltoallv needs the same
 * counts and offsets on both sides. */
FERRY_API ferry_status ferry_alltoall(ferry_comm *comm, const void *in, void *out, size_t count,
                                      ferry_type type);
FERRY_API ferry_status ferry_ialltoall(ferry_comm *comm, const void *in, void *out, size_t count,
                                       ferry_type type, ferry_request **request);
FERRY_API ferry_status ferry_alltoallv(ferry_comm *comm, const void *in, const size_t *in_counts,
                                       const size_t *in_offsets, void *out,
                                       const size_t *out_counts, const size_t *out_offsets,
                                       ferry_type type);
FERRY_API ferry_status ferry_ialltoallv(ferry_comm *comm, const void *in, const size_t *in_counts,
                                        const size_t *in_offsets, void *out,
                                        const size_t *out_counts, const size_t *out_offsets,
                                        ferry_type type, ferry_request **request);

typedef enum {
    FERRY_BARRIER,
    FERRY_BCAST,
    FERRY_ALLREDUCE,
    FERRY_REDUCE,
    FERRY_REDUCE_SCATTER,
    FERRY_REDUCE_SCATTERV,
    FERRY_SCAN,
    FERRY_EXSCAN,
    FERRY_ALLGATHER,
    FERRY_ALLGATHERV,
    FERRY_GATHER,
    FERRY_GATHERV,
    FERRY_SCATTER,
    FERRY_SCATTERV,
    FERRY_ALLTOALL,
    FERRY_ALLTOALLV
} ferry_collective;

/* Such as "allreduce"; NULL for what is none. */
FERRY_API const char *ferry_collective_name(ferry_collective collective);

/* ---- Unknown lengths ------------------------------------------------------------------------ */

/* Collective and blocking. *out is allocated for the caller, who frees it with free(); it is NULL
 * where there are no elements, on an error, and on the ranks that a gather gives nothing, which
 * may pass NULL for it and for `counts`. */

/* The root gives `count` elements. Every rank, the root too, gets them and their number. On the
 * other ranks `in` and `count` are not read. */
FERRY_API ferry_status ferry_bcast_alloc(ferry_comm *comm, const void *in, size_t count, void **out,
                                         size_t *out_count, ferry_type type, int root);
/* Each rank gives `count` elements. *out gets them in rank order, and `counts` (an entry a rank)
 * how many each gave. */
FERRY_API ferry_status ferry_gather_alloc(ferry_comm *comm, const void *in, size_t count,
                                          void **out, size_t *counts, ferry_type type, int root);
FERRY_API ferry_status ferry_allgather_alloc(ferry_comm *comm, const void *in, size_t count,
                                             void **out, size_t *counts, ferry_type type);

/* ---- Micro messages ------------------------------------------------------------------------- */

/* Short messages that never block, apart from all other traffic and in order between two ranks. */
enum { FERRY_MICRO_BYTES_MAX = 4096 };

/* Copies the message and returns, or says FERRY_AGAIN while `dest` has too many of this rank's
 * unread: 64, until it has read half of them. */
FERRY_API ferry_status ferry_micro_send(ferry_comm *comm, const void *buf, size_t bytes, int dest);
/* Takes a message from the ranks that are not muted, in turn, or says FERRY_AGAIN. Its tag is 0.
 * One that is longer than `capacity` is FERRY_ERR_TRUNCATED: `got` describes it, and it stays. */
FERRY_API ferry_status ferry_micro_recv(ferry_comm *comm, void *buf, size_t capacity,
                                        ferry_message *got);
/* Local: a muted rank's messages wait, in order, until it is unmuted. */
FERRY_API ferry_status ferry_micro_mute(ferry_comm *comm, int rank, bool muted);

/* ---- Windows and registered memory ---------------------------------------------------------- */

/* Collective, with the same `bytes` on every rank: each gets that much zeroed memory, aligned to 64
 * bytes, that the others can put to and get from. It is also the fastest memory for messages and
 * collectives, on this communicator and those split from it. */
FERRY_API ferry_status ferry_window_create(ferry_comm *comm, size_t bytes, ferry_window **window);
/* Collective: the same, but each rank asks for a size of its own. */
FERRY_API ferry_status ferry_window_allocate(ferry_comm *comm, size_t bytes, ferry_window **window);
/* Collective: a window over memory that the program has, of any size on each rank. The memory must
 * outlast the window. */
FERRY_API ferry_status ferry_window_expose(ferry_comm *comm, void *base, size_t bytes,
                                           ferry_window **window);
/* Local: this rank's part. */
FERRY_API void *ferry_window_base(const ferry_window *window);
FERRY_API size_t ferry_window_size(const ferry_window *window);
/* Local: any rank's part. The address is NULL unless this rank can load and store there, as it can
 * on its own host where a plugin shares the memory. Such loads and stores count as gets and
 * puts. */
FERRY_API void *ferry_window_base_of(const ferry_window *window, int rank);
FERRY_API size_t ferry_window_size_of(const ferry_window *window, int rank);

typedef struct {
    const void *from;
    size_t bytes;
    int rank;
    size_t offset;
} ferry_put_entry;

/* Accesses take effect at some time before the next flush or fence returns, and own their buffers
 * until then. Meanwhile, bytes that one put writes must not be touched in any other way, nor bytes
 * that a get reads be written. Offsets are in bytes. An access out of bounds is FERRY_ERR_ARGUMENT;
 * a batch with one starts none. An access that goes as messages waits for its target once about
 * 4 MB of short accesses, or 4,096 messages, are unanswered. */
FERRY_API ferry_status ferry_put(ferry_window *window, const void *from, size_t bytes, int rank,
                                 size_t offset);
FERRY_API ferry_status ferry_put_batch(ferry_window *window, size_t n, const ferry_put_entry *puts);
FERRY_API ferry_status ferry_get(ferry_window *window, void *to, size_t bytes, int rank,
                                 size_t offset);

/* The operation of a ferry_fetch_op() that only reads. */
enum { FERRY_NO_OP = 0x2ff };

/* Atomic accesses. Those of one type may meet on an element, from any ranks: each then sees all or
 * nothing of another, and one rank's take effect in its order. An element has at most 256 bytes,
 * and `op` is built in, but not FERRY_AVG. On a device they are FERRY_ERR_UNSUPPORTED. */
/* Combines `count` elements into the target's. */
FERRY_API ferry_status ferry_accumulate(ferry_window *window, const void *from, size_t count,
                                        ferry_type type, ferry_op op, int rank, size_t offset);
/* The same, and `old` gets what they were. With FERRY_NO_OP, `from` may be NULL. */
FERRY_API ferry_status ferry_fetch_op(ferry_window *window, const void *from, void *old,
                                      size_t count, ferry_type type, ferry_op op, int rank,
                                      size_t offset);
/* Replaces one element with `from` if it has the bits of `expected`. `old` gets what it was. */
FERRY_API ferry_status ferry_compare_swap(ferry_window *window, const void *from,
                                          const void *expected, void *old, ferry_type type,
                                          int rank, size_t offset);

enum { FERRY_ALL_RANKS = -32766 };

/* Not collective: this rank's earlier accesses to `rank`, or to FERRY_ALL_RANKS, have taken effect.
 * It also orders the caller's own loads and stores in the window. docs/windows.md says when the
 * target must be inside Ferry. A device that cannot is FERRY_ERR_UNSUPPORTED. */
FERRY_API ferry_status ferry_flush(ferry_window *window, int rank);
/* The same, but it only gives their buffers back: what was fetched is there. */
FERRY_API ferry_status ferry_flush_local(ferry_window *window, int rank);
/* Collective: every rank's earlier accesses and own stores are done and visible. */
FERRY_API ferry_status ferry_fence(ferry_window *window);
/* Collective; it fences first. NULL is ignored. */
FERRY_API ferry_status ferry_window_free(ferry_window *window);

/* Local: memory that is as fast for messages and collectives as a window's, on all the world's
 * communicators, since the ranks of a host read it in place. It is aligned to 64 bytes, and not
 * cleared. ferry_finalize() frees what is left. ferry_free() ignores NULL. */
FERRY_API ferry_status ferry_alloc(ferry_comm *comm, size_t bytes, void **memory);
FERRY_API ferry_status ferry_free(ferry_comm *comm, void *memory);

/* Local: tells the world's plugins of a buffer that will be used again and again, so that they can
 * pin it once. Deregister it by the same address before it is freed. */
FERRY_API ferry_status ferry_register(ferry_comm *comm, void *buf, size_t bytes);
FERRY_API ferry_status ferry_deregister(ferry_comm *comm, void *buf);

/* ---- Plans ---------------------------------------------------------------------------------- */

/* A plan is a collective that owns its buffers and runs many times, with no allocation: fill the
 * input, start, wait, read the result. Creating one is collective, and sizes it to its capacity. */
FERRY_API ferry_status ferry_plan_allreduce(ferry_comm *comm, size_t capacity, ferry_type type,
                                            ferry_op op, ferry_plan **plan);
FERRY_API ferry_status ferry_plan_allgather(ferry_comm *comm, size_t capacity, ferry_type type,
                                            ferry_plan **plan);
/* Rank r gives up to capacities[r] elements. The result holds the shares one after another. */
FERRY_API ferry_status ferry_plan_allgatherv(ferry_comm *comm, const size_t *capacities,
                                             ferry_type type, ferry_plan **plan);

/* Local, between runs; all ranks must have the same sizes when they next start. Past the capacity
 * it is FERRY_ERR_ARGUMENT and changes nothing. An allgatherv plan takes a count for each rank. */
FERRY_API ferry_status ferry_plan_resize(ferry_plan *plan, size_t count);
FERRY_API ferry_status ferry_plan_resizev(ferry_plan *plan, const size_t *counts);

/* Neither address ever changes. The input may be written except during a run. The result may be
 * read from the end of one run to the start of the next. */
FERRY_API void *ferry_plan_input(const ferry_plan *plan);
FERRY_API const void *ferry_plan_result(const ferry_plan *plan);

/* Starting is collective and never blocks; during a run it is FERRY_ERR_ARGUMENT. Wait and test are
 * as for a request, and return FERRY_OK if no run has started. */
FERRY_API ferry_status ferry_plan_start(ferry_plan *plan);
FERRY_API ferry_status ferry_plan_wait(ferry_plan *plan);
FERRY_API ferry_status ferry_plan_test(ferry_plan *plan);
/* Collective; it waits for a run that has started. NULL is ignored. */
FERRY_API ferry_status ferry_plan_free(ferry_plan *plan);

/* ---- Devices -------------------------------------------------------------------------------- */

/* Collective: the same ranks, with buffers in the current GPU's memory and calls ordered on
 * `stream`. A call that a kernel serves returns once it is enqueued, and its failure shows at the
 * next call and in ferry_comm_status(). docs/gpu.md says which calls those are. Any other call,
 * a micro message too, waits for the stream. What a call of unknown length allocates is host
 * memory. With `check = on`, a blocking collective first waits for all ranks, and a plan's start
 * allocates. */
FERRY_API ferry_status ferry_comm_on_device(ferry_comm *comm, void *stream,
                                            ferry_comm **device_comm);
/* Local: later calls use this stream, and still run after the earlier ones. */
FERRY_API ferry_status ferry_comm_set_stream(ferry_comm *device_comm, void *stream);
/* Local: whether device memory moves from GPU to GPU directly, and not through the host. */
FERRY_API bool ferry_comm_is_direct(const ferry_comm *device_comm);

/* ---- Looking inside ------------------------------------------------------------------------- */

typedef struct {
    const char *plugin; /* who would run it; "core" for a portable algorithm */
    char algorithm[64]; /* and how, or "" if the plugin does not say */
    double seconds;     /* how long it would take, or 0 if there is no model of that */
    uint64_t reserved[4];
} ferry_choice;

/* Local: how a blocking collective would run. `op` is ignored where there is none. */
FERRY_API ferry_status ferry_explain(ferry_comm *comm, ferry_collective collective, size_t count,
                                     ferry_type type, ferry_op op, ferry_choice *choice);

/* Collective: times messages of `bytes` bytes between all pairs of ranks, in cyclic shifts. Every
 * rank gets both matrices, of size * size entries: [from * size + to] as the seconds that an
 * empty message takes, and in bytes a second. The diagonals are 0. */
FERRY_API ferry_status ferry_measure_links(ferry_comm *comm, size_t bytes, double *latency,
                                           double *bandwidth);

/* Ferry fills these two, and may add fields at their ends. The texts last for the visit. */
typedef struct {
    const char *name;
    const char *path;    /* NULL if it was not found */
    const char *kind;    /* "transport", "offload", "device" or "boot"; NULL if it did not load */
    const char *problem; /* why it cannot serve here; NULL if it can */
} ferry_plugin_info;

typedef struct {
    const char *name;     /* "timeout", "inmem.single_copy" */
    const char *variable; /* "FERRY_TIMEOUT" */
    const char *value, *default_value;
    const char *origin; /* "default", "FILE:LINE", the variable's name, or "options" */
    const char *help;
    const char *type;    /* "text", "switch", "integer", "bytes", "duration", "choice" or "real" */
    const char *choices; /* "auto|on|off" for a choice, else NULL */
} ferry_setting_info;

/* Local, and need no world: visit each plugin that is listed or can be found, and each setting of
 * the core and of those plugins, as ferry_init() would see them. They load the plugins. */
FERRY_API ferry_status ferry_list_plugins(const ferry_options *options,
                                          void (*visit)(const ferry_plugin_info *plugin, void *arg),
                                          void *arg);
FERRY_API ferry_status ferry_list_settings(const ferry_options *options,
                                           void (*visit)(const ferry_setting_info *setting,
                                                         void *arg),
                                           void *arg);

#ifdef __cplusplus
}
#endif

/* ---- FERRY_TYPE_OF(pointer): the type of what it points at; any other does not compile ------ */

#define FERRY_EACH_C_TYPE_(X)                                         \
    X(char, (char)-1 < 0 ? FERRY_INT8 : FERRY_UINT8)                  \
    X(signed char, FERRY_INT8)                                        \
    X(short, FERRY_INT16)                                             \
    X(int, FERRY_INT32)                                               \
    X(long, sizeof(long) == 8 ? FERRY_INT64 : FERRY_INT32)            \
    X(long long, FERRY_INT64)                                         \
    X(bool, FERRY_BOOL)                                               \
    X(unsigned char, FERRY_UINT8)                                     \
    X(unsigned short, FERRY_UINT16)                                   \
    X(unsigned int, FERRY_UINT32)                                     \
    X(unsigned long, sizeof(long) == 8 ? FERRY_UINT64 : FERRY_UINT32) \
    X(unsigned long long, FERRY_UINT64)                               \
    X(float, FERRY_FLOAT32)                                           \
    X(double, FERRY_FLOAT64)                                          \
    X(ferry_int16_index, FERRY_INT16_INDEX)                           \
    X(ferry_int32_index, FERRY_INT32_INDEX)                           \
    X(ferry_int64_index, FERRY_INT64_INDEX)                           \
    X(ferry_float32_index, FERRY_FLOAT32_INDEX)                       \
    X(ferry_float64_index, FERRY_FLOAT64_INDEX)

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a type */
#ifdef __cplusplus
#define FERRY_TYPE_CASE_(c_type, type)                  \
    constexpr ferry_type ferry_type_of_(const c_type *) \
    {                                                   \
        return (type);                                  \
    }
extern "C++" {
FERRY_EACH_C_TYPE_(FERRY_TYPE_CASE_)
}
#define FERRY_TYPE_OF(pointer) ferry_type_of_(true ? nullptr : (pointer))
#else
#define FERRY_TYPE_CASE_(c_type, type) , c_type : (ferry_type)(type)
#define FERRY_TYPE_OF(pointer) _Generic(*(pointer)FERRY_EACH_C_TYPE_(FERRY_TYPE_CASE_))
#endif
/* NOLINTEND(bugprone-macro-parentheses) */

#include <ferry/binding.h>

#endif
