/* Each target has a reader-writer lock, in a second window. A free lock costs one atomic access to
 * take and one to release, and needs no more of the target than those do.
 *
 * A rank that must wait receives a message from the rank that hands the lock over. So it sleeps,
 * times out and learns of a lost rank as in any other wait, and a rank that locks in a loop cannot
 * starve it. Writers wait in the queue of Mellor-Crummey and Scott, whose head alone is named in
 * the lock.
 *
 * A reader gives way to a writer that waits, or readers that poll would keep it out for ever. It
 * does so only for a while, since those inside may be waiting for this reader. */
#include "rma/lock.h"

#include <sched.h>
#include <stddef.h>

#define GIVE_WAY_SECONDS 0.1

/* Ranks are stored plus 1, so that 0 is none. */
typedef struct {
    uint64_t state; /* three fields; a reader is counted while it waits for the writer, too */
    uint64_t tail;  /* the last writer in the queue */
} lock_words;

enum { FIELD_BITS = 21 };
typedef enum { READERS = 0, WRITER = FIELD_BITS, HEAD = 2 * FIELD_BITS } state_field;

/* A rank tells the one that it waits for so, and is answered. The head only gets an answer. */
typedef enum { READER_WAITS, WRITER_WAITS, GO_ON, SIGNALS } lock_signal;

enum { MOST_RANKS = (FERRY_TAG_MAX - TAG_FIRST_OF_LOCKS) / SIGNALS };

typedef struct {
    const rma_window *window;
    int target;
} rma_lock;

static uint64_t in_field(state_field field, int value)
{
    return (uint64_t)value << field;
}

static int field_of(uint64_t state, state_field field)
{
    return (int)(state >> field & ((1U << FIELD_BITS) - 1));
}

static int own_name(rma_lock lock)
{
    return lock.window->comm->rank + 1;
}

int locks_open(rma_window *window)
{
    TRY(REQUIRE(window->comm->size <= MOST_RANKS, MPI_ERR_COMM, "a window has at most %d ranks",
                MOST_RANKS));
    return from_ferry(ferry_window_create(window->comm->ferry, sizeof(lock_words), &window->locks));
}

/* ---- Atomic accesses and messages ----------------------------------------------------------- */

static int complete(rma_lock lock, ferry_status started)
{
    TRY(from_ferry(started));
    return from_ferry(ferry_flush_local(lock.window->locks, lock.target));
}

static int update(rma_lock lock, size_t word, ferry_op op, uint64_t operand, uint64_t *old)
{
    return complete(lock, ferry_fetch_op(lock.window->locks, &operand, old, 1, FERRY_UINT64, op,
                                         lock.target, word));
}

/* Gives the new state. */
static int add_to_state(rma_lock lock, uint64_t more, uint64_t *state)
{
    TRY(update(lock, offsetof(lock_words, state), FERRY_SUM, more, state));
    *state += more;
    return MPI_SUCCESS;
}

static int replace(rma_lock lock, size_t word, uint64_t expected, uint64_t wanted, bool *did)
{
    uint64_t old = 0;
    TRY(complete(lock, ferry_compare_swap(lock.window->locks, &wanted, &expected, &old,
                                          FERRY_UINT64, lock.target, word)));
    *did = old == expected;
    return MPI_SUCCESS;
}

static int tag_of(rma_lock lock, lock_signal signal)
{
    return TAG_FIRST_OF_LOCKS + lock.target * SIGNALS + (int)signal;
}

static int tell(rma_lock lock, int rank, lock_signal signal)
{
    return from_ferry(
        ferry_send(lock.window->comm->ferry, NULL, 0, FERRY_BYTE, rank, tag_of(lock, signal)));
}

static int hear(rma_lock lock, int rank, lock_signal signal, ferry_message *got)
{
    return from_ferry(
        ferry_recv(lock.window->comm->ferry, NULL, 0, FERRY_BYTE, rank, tag_of(lock, signal), got));
}

static int wait_behind(rma_lock lock, int name, lock_signal as)
{
    TRY(tell(lock, name - 1, as));
    return hear(lock, name - 1, GO_ON, NULL);
}

/* The caller has seen that such a rank is there, so its message is on its way. */
static int wake_one(rma_lock lock, lock_signal who)
{
    ferry_message got;
    TRY(hear(lock, FERRY_ANY_SOURCE, who, &got));
    return tell(lock, got.source, GO_ON);
}

/* ---- The protocol --------------------------------------------------------------------------- */

/* Whoever leaves the head alone in the state makes it the writer. If a reader comes in between, the
 * duty passes to that one. */
static int admit_head(rma_lock lock, uint64_t state, bool *did)
{
    const int head = field_of(state, HEAD);
    *did = false;
    return head != 0 && state == in_field(HEAD, head)
               ? replace(lock, offsetof(lock_words, state), state, in_field(WRITER, head), did)
               : MPI_SUCCESS;
}

static int release(rma_lock lock, bool is_writer)
{
    uint64_t state = 0;
    bool did = false;
    TRY(add_to_state(lock, -(is_writer ? in_field(WRITER, own_name(lock)) : in_field(READERS, 1)),
                     &state));
    for (int waiting = is_writer ? field_of(state, READERS) : 0; waiting > 0; waiting--)
        TRY(wake_one(lock, READER_WAITS));
    TRY(admit_head(lock, state, &did));
    return did ? tell(lock, field_of(state, HEAD) - 1, GO_ON) : MPI_SUCCESS;
}

/* The caller has been counted as a reader, and is again afterwards. Gives the new state. */
static int give_way(rma_lock lock, uint64_t *state)
{
    const int head = field_of(*state, HEAD);
    TRY(release(lock, false));
    const double until = PMPI_Wtime() + GIVE_WAY_SECONDS;
    while (field_of(*state, HEAD) == head && PMPI_Wtime() < until) {
        (void)sched_yield();
        TRY(update(lock, offsetof(lock_words, state), FERRY_NO_OP, 0, state));
    }
    return add_to_state(lock, in_field(READERS, 1), state);
}

static int acquire_to_read(rma_lock lock)
{
    uint64_t state = 0;
    TRY(add_to_state(lock, in_field(READERS, 1), &state));
    if (field_of(state, WRITER) == 0 && field_of(state, HEAD) != 0)
        TRY(give_way(lock, &state));
    const int writer = field_of(state, WRITER);
    return writer == 0 ? MPI_SUCCESS : wait_behind(lock, writer, READER_WAITS);
}

static int acquire_to_write(rma_lock lock)
{
    const int name = own_name(lock);
    bool did = false;
    TRY(replace(lock, offsetof(lock_words, state), 0, in_field(WRITER, name), &did));
    if (did)
        return MPI_SUCCESS;

    uint64_t before = 0, state = 0;
    TRY(update(lock, offsetof(lock_words, tail), FERRY_REPLACE, (uint64_t)name, &before));
    if (before != 0)
        TRY(wait_behind(lock, (int)before, WRITER_WAITS));
    TRY(add_to_state(lock, in_field(HEAD, name), &state));
    TRY(admit_head(lock, state, &did));
    if (!did)
        TRY(hear(lock, FERRY_ANY_SOURCE, GO_ON, NULL));

    TRY(replace(lock, offsetof(lock_words, tail), (uint64_t)name, 0, &did));
    return did ? MPI_SUCCESS : wake_one(lock, WRITER_WAITS);
}

/* ---- Epochs --------------------------------------------------------------------------------- */

int lock_acquire(rma_window *window, int rank, epoch_kind kind)
{
    const rma_lock lock = {window, rank};
    if (kind != LOCKED_UNCHECKED)
        TRY(kind == LOCKED_SHARED ? acquire_to_read(lock) : acquire_to_write(lock));
    window->targets[rank].epoch = kind;
    window->locked++;
    atomic_store_explicit(&window->is_fenced, false, memory_order_relaxed);
    return MPI_SUCCESS;
}

int lock_release(rma_window *window, int rank)
{
    const epoch_kind kind = window->targets[rank].epoch;
    window->targets[rank].epoch = NO_EPOCH;
    window->locked--;
    return kind == LOCKED_UNCHECKED ? MPI_SUCCESS
                                    : release((rma_lock){window, rank}, kind == LOCKED_EXCLUSIVE);
}

int locks_release(rma_window *window)
{
    int code = MPI_SUCCESS;
    for (int rank = 0; rank < window->comm->size; rank++)
        if (window->targets[rank].epoch >= LOCKED_SHARED)
            code = first_error(code, lock_release(window, rank));
    return code;
}
