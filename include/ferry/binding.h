/* Ferry's calls for those who build a language binding or another interface on it, such as the MPI
 * library. ferry.h includes this header, and its rules hold here. */
#ifndef FERRY_BINDING_H
#define FERRY_BINDING_H

#include <ferry/ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Requests ------------------------------------------------------------------------------- */

/* Tests an array, and moves work along only once. It ends at most *count requests, in the array's
 * order, and sets *count to how many; just so many entries of `indices` and `got` (either may be
 * NULL) are filled. It returns their first error; FERRY_AGAIN if some run and none has ended; and
 * FERRY_OK if all are NULL. Unless they are, a *count of 0 is refused: set it before each call.
 * It counts as a wait for sends and collectives, but not for receives, whose messages may never
 * come. */
FERRY_API ferry_status ferry_reap(size_t n, ferry_request **requests, size_t *count,
                                  int32_t *indices, ferry_message *got);
/* Whether a wait would return at once. It moves work along and fills `got` (may be NULL) as
 * ferry_test() does, but frees nothing. It counts as a wait where ferry_reap() does. */
FERRY_API bool ferry_has_ended(ferry_request *request, ferry_message *got);
/* The same, but it never counts as a wait: it is for tidying up requests that nobody needs yet.
 * A collective that needs a rank that has finalized still fails. */
FERRY_API bool ferry_peek(ferry_request *request);
/* As ferry_cancel(), but it frees nothing: the receive ends as FERRY_OK with source -1 and tag
 * FERRY_WITHDRAWN. If it is too late, it still returns FERRY_OK. For a send it always is, but a
 * wait for that send then warns after a minute, as one for a collective does. A collective's
 * request is refused. Another thread may be waiting for the request, if nothing else can end that
 * wait meanwhile: its end frees the request. */
FERRY_API ferry_status ferry_withdraw(ferry_request *request);

/* The program's own part of a request, where a binding keeps what must last as long: a reference to
 * a buffer, say. The functions start as NULL. The first is for FERRY_OK, a cancelled receive too,
 * and the second for any other end. The one that fits is called by each call that frees the
 * request, ferry_finalize() aside, and by each ferry_has_ended() that gives its end in `got`: so
 * perhaps more than once, unless it sets itself to NULL.
 *
 * It runs inside that call, while the world's other threads are kept out. It must not wait for
 * them, and of any world's calls may make only ferry_rank() and ferry_abort(). In on_failure,
 * ferry_last_error() has the cause. `got` is never NULL; a change to *got reaches the caller's, but
 * not the status that the call returns. */
typedef struct ferry_attachment {
    void (*on_success)(struct ferry_attachment *attachment, ferry_message *got);
    void (*on_failure)(struct ferry_attachment *attachment, ferry_message *got);
    uint64_t room[6]; /* never touched by Ferry, and so not cleared */
} ferry_attachment;

/* Valid until the request is freed; NULL for NULL. */
FERRY_API ferry_attachment *ferry_request_attachment(ferry_request *request);

/* Waits for so many seconds at most, and returns whether the request has ended. It frees nothing,
 * so several threads may await one request. The time of successive calls adds up to the timeout. */
FERRY_API bool ferry_await(ferry_request *request, double seconds);

/* ---- Operations of the binding's own -------------------------------------------------------- */

/* A compound is a request that is made of others, its steps, such as the pieces of a long message.
 * It is waited for and tested like any other, and a wait for it counts as one for its steps. It
 * ends once it is closed and has no step left, as FERRY_OK even if a step was truncated; or with
 * the world's failure, after all its steps. All three calls are local. */
FERRY_API ferry_status ferry_compound_begin(ferry_comm *comm, ferry_request **whole);

/* Called once, with what ferry_wait() would have given, from a wait, a test, a blocking call or the
 * progress thread. The world's other threads are kept out meanwhile. It may start messages and add
 * them as steps, and may withdraw, close, allocate and reduce locally; it must not wait or test. */
typedef void (*ferry_step_ended)(void *context, const ferry_message *got);

/* Hands over a message's or a collective's request of the same world, ended or not. Once that has
 * ended, Ferry frees it and calls `then`, which may be NULL. Until then it can be withdrawn. */
FERRY_API void ferry_compound_add(ferry_request *whole, ferry_request *step, ferry_step_ended then,
                                  void *context);
/* Says that only the steps' own `then`s will add more. Call it once, from any thread. */
FERRY_API void ferry_compound_close(ferry_request *whole);

/* Lets go of a request, as if it were the step of a compound that nobody waits for.
 * ferry_finalize() waits for such sends and collectives; it drops receives, with no call
 * of `then`. */
FERRY_API void ferry_detach(ferry_request *request, ferry_step_ended then, void *context);

/* Between these two, which nest, the world's other threads are kept out of it, except while a call
 * of this thread waits. They cost next to nothing where threads cannot call at once. */
FERRY_API void ferry_lock(ferry_comm *comm);
FERRY_API void ferry_unlock(ferry_comm *comm);

/* As ferry_isend(), ferry_issend() and ferry_irecv() of bytes, on a host communicator. But these
 * match only each other, so they stay apart from the messages of the binding's user. */
FERRY_API ferry_status ferry_isend_aside(ferry_comm *comm, const void *buf, size_t bytes, int dest,
                                         int tag, bool synchronous, ferry_request **request);
FERRY_API ferry_status ferry_irecv_aside(ferry_comm *comm, void *buf, size_t bytes, int source,
                                         int tag, ferry_request **request);

/* Collective: a ferry_comm_dup() of a host communicator that never blocks. *copy may be used once
 * the request has ended. It borrows the parent's transports, so its collectives are the portable
 * ones, in one level, and its windows are emulated. */
FERRY_API ferry_status ferry_comm_idup(ferry_comm *comm, ferry_comm **copy,
                                       ferry_request **request);

/* ---- Windows -------------------------------------------------------------------------------- */

/* A ferry_flush_local() to one rank of a host communicator that never blocks. *request is NULL if
 * there is nothing to wait for. */
FERRY_API ferry_status ferry_iflush_local(ferry_window *window, int rank, ferry_request **request);

/* Collective over a host communicator: a window whose offsets are the target's addresses. An access
 * to memory that the target has not attached fails the world with FERRY_ERR_MISMATCH. */
FERRY_API ferry_status ferry_window_create_dynamic(ferry_comm *comm, ferry_window **window);
/* Local. Ranges may overlap. */
FERRY_API ferry_status ferry_window_attach(ferry_window *window, void *base, size_t bytes);
FERRY_API ferry_status ferry_window_detach(ferry_window *window, const void *base);

/* ---- Counts of 32 bits ---------------------------------------------------------------------- */

/* The shares of a buffer, as MPI programs and sparse matrices hold them. */
typedef struct {
    const int32_t *counts;
    const int32_t *offsets; /* may be negative; NULL, as reduce_scatterv needs, leaves no gaps */
    size_t unit;            /* the elements that 1 stands for in both arrays; 0 is taken as 1 */
} ferry_shares32;

/* The arguments of reduce_scatterv, allgatherv, gatherv, scatterv or alltoallv, as named there. A
 * field that the collective lacks is not read. */
typedef struct {
    ferry_collective collective;
    ferry_type type;
    ferry_op op;
    int root;
    const void *in;
    void *out;
    size_t count;                         /* in elements, not units */
    ferry_shares32 in_shares, out_shares; /* of the buffer that holds everyone's shares, or both */
} ferry_call32;

/* Makes that collective, at about its own cost; other ranks may make it by its own function. Both
 * forms have done with `call` and its arrays when they return. A negative count is refused, and an
 * empty share may have any offset. An alltoallv may have in == out with shares that lie apart. */
FERRY_API ferry_status ferry_collective32(ferry_comm *comm, const ferry_call32 *call);
FERRY_API ferry_status ferry_icollective32(ferry_comm *comm, const ferry_call32 *call,
                                           ferry_request **request);

#ifdef __cplusplus
}
#endif

#endif
