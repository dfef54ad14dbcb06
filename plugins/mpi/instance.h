/* An open instance of the plugin, and the files that serve it. Each file calls only those that
 * come before it here. */
#ifndef MPI_INSTANCE_H
#define MPI_INSTANCE_H

#include "library.h"
#include "packets.h"

/* How long a rank that has stopped waits for its peers to. One that has yet to hear of it may still
 * hand MPI a buffer, and gets that back only while this rank drains the instance. */
enum { LINGER = 250 * MILLISECOND };

/* What a task keeps in its room. */
typedef struct {
    size_t unfinished; /* requests */
    /* Called when there are none left, if it is not NULL. It returns as a slot does. */
    ferry_status (*then)(ferry_task *task);
    /* Of a synchronous send that has had its CTS. */
    ferry_transfer *receive, *next_cleared;
} task_state;

/* What goes with one of MPI's requests. */
typedef struct {
    ferry_task *task; /* NULL if none waits for it */
    void *memory;     /* freed at the end; or NULL */
    void *copy_to;    /* where the memory is copied at the end; or NULL */
    int bytes;        /* that it moves, which the memory has room for */
    bool exposed;     /* MPI has been given a buffer of the program's */
    bool awaited;     /* its task is a blocking call */
} request_entry;

typedef struct {
    int count, capacity;
    request_entry *entries;
    MPI_Request *handles;
    int *ended; /* these two are MPI_Testsome's */
    MPI_Status *statuses;
    int unswept;         /* all are tested once this many more have been */
    size_t recent_bytes; /* of those added since progress_wait() last looked */
} request_table;

/* Few, since MPICH over UCX looks through them all for every message, the program's own too. */
enum { PREPOSTED = 2 };

/* Receives for any packet from any peer. MPI matches them in the order posted, so only the oldest
 * need be tested, and one peer's packets come out in the order sent. */
typedef struct {
    MPI_Request handles[PREPOSTED];
    char *memory;
    unsigned oldest, posted;
} preposted_ring;

typedef struct {
    bool stopped;     /* its last packet has come */
    packet_kind vote; /* its latest for progress_commit(), until that takes it */
} peer_state;

typedef struct payload payload;

/* It outlives the core's instance, as finalize.c explains. */
typedef struct mpi_instance {
    ferry_instance *serving; /* NULL once it has stopped serving tasks */
    /* In both, a peer's number is its rank. */
    MPI_Comm packets, payloads;
    size_t eager_limit, slices;
    size_t packet_bytes; /* the most, in whole cache lines */
    bool staged; /* MPI gets only copies of the program's buffers, so a timeout need not wait */

    request_table requests;
    void *outgoing; /* where the next packet is written */
    size_t outgoing_bytes;
    preposted_ring ring;
    struct unexpected *claiming; /* whose payload has yet to turn up */
    payload *refused;            /* the first of those that no receive will take */
    ferry_transfer *cleared;     /* the first of the synchronous sends that may go now */
    unsigned polls;              /* since the ring was last read */
    int64_t busy_until; /* how long the transfers under way may take if both sides keep at it */

    bool attached;                         /* to its first view */
    struct entry_counters *entry_counters; /* NULL unless MPI's blocking collectives are in use */

    bool failed, peer_failed;
    int64_t looked_at; /* when it last made sure that it knows which peers have stopped */
    int64_t stopped_at, exit_timeout;
    struct mpi_instance *next_retired;
    int peer_count, stopped_count;
    peer_state peers[];
} mpi_instance;

static inline mpi_instance *instance_of(const ferry_view *view)
{
    return view->instance->state;
}

static inline task_state *task_begin(ferry_task *task, ferry_status (*then)(ferry_task *))
{
    task_state *state = task->room;
    state->unfinished = 0;
    state->then = then;
    return state;
}

/* MPI counts in int, so a long transfer is several requests. */
enum { PIECE_BYTES = 1 << 30 };

static inline int piece_at(size_t offset, size_t bytes, size_t piece_bytes)
{
    return (int)(bytes - offset < piece_bytes ? bytes - offset : piece_bytes);
}

/* ---- requests.c ----------------------------------------------------------------------------- */

/* Each of this section's functions that returns NULL or false has failed the world, unless it says
 * otherwise. No task is completed after that: the one at hand stays pending until abort. */
void *instance_allocate(mpi_instance *self, size_t bytes);
bool instance_is_usable(mpi_instance *self);
bool instance_check(mpi_instance *self, const char *call, int code);
#define CALL_MPI(self, name, ...) instance_check(self, "MPI_" #name, mpi.name(__VA_ARGS__))

/* Takes the table's first memory, or only returns false. Either way, requests_close() follows. */
bool requests_open(mpi_instance *self);
void requests_close(mpi_instance *self);
/* Sees to it that `count` more can be added. */
bool requests_reserve(mpi_instance *self, size_t count);
/* Adds one, and returns where the caller must have MPI put its handle, straight away. The entry's
 * memory is the table's, even if that fails. */
MPI_Request *requests_add(mpi_instance *self, request_entry added);
/* Ends the latest while they have ended, until `count` are left. It is cheaper than a progress. */
void requests_test_latest(mpi_instance *self, int count);
/* Ends those that MPI has finished, and returns whether that has completed a task. */
bool requests_progress(mpi_instance *self);
/* After a failure: forgets the tasks, and says whether MPI still has any of their buffers. */
void requests_forget_tasks(mpi_instance *self);
bool requests_hold_buffers(const mpi_instance *self);

/* Returns the place for the next packet, and reserves a request for it. */
void *packet_begin(mpi_instance *self, size_t bytes);
/* Sends that packet, and returns true if it has left. Else `send`, unless NULL, waits for it. */
bool packet_send(mpi_instance *self, int peer, packet_kind kind, size_t bytes,
                 ferry_transfer *send);
void packet_send_empty(mpi_instance *self, int peer, packet_kind kind);

/* ---- payloads.c ----------------------------------------------------------------------------- */

payload_shape payload_shape_of(const mpi_instance *self, const ferry_transfer *send);
/* These start a request a piece. A claimed payload is freed. */
void payload_send(mpi_instance *self, ferry_transfer *send, payload_shape shape);
void payload_receive(mpi_instance *self, ferry_transfer *receive, int peer, payload_shape shape);
void payload_receive_claimed(mpi_instance *self, ferry_transfer *receive, payload *claimed);

/* Claiming sets a payload aside, to be received at any time. It is false while a piece is missing.
 */
payload *payload_expect(mpi_instance *self, int peer, payload_shape shape);
bool payload_claim(mpi_instance *self, payload *expected);
/* A sender gets its buffer back only once the payload is received, so even an unwanted one is. That
 * looks like success, and so waits until the sender has stopped, or can know of a failure. */
void payload_refuse(mpi_instance *self, payload *claimed);
void payload_discard_refused(mpi_instance *self);

/* ---- receive.c ------------------------------------------------------------------------------ */

/* Takes the ring's memory, or returns false. Either way, receive_close() follows. */
bool receive_open(mpi_instance *self);
void receive_close(mpi_instance *self);
ferry_status receive_start(ferry_transfer *receive);
/* Takes what has come, and returns whether anything had. */
bool receive_progress(mpi_instance *self);
/* Brings up to date which peers have stopped, well enough to hand MPI a buffer for another. */
void receive_look_for_stopped(mpi_instance *self);
void receive_drop_unexpected(mpi_instance *self, ferry_instance *served);

/* ---- send.c --------------------------------------------------------------------------------- */

ferry_status send_start(ferry_transfer *send);
void send_cleared(mpi_instance *self);

/* ---- progress.c ----------------------------------------------------------------------------- */

bool progress_poll(ferry_instance *instance);
bool progress_wait(mpi_instance *self, ferry_wakeup *wakeup);
/* From here on the instance serves no task, but still drains what its peers send. */
void progress_stop(mpi_instance *self);
/* Whether nothing of this rank's is under way. */
bool progress_is_quiet(const mpi_instance *self);
/* Drains a stopped instance once, and says whether it is quiet and all its peers have stopped. */
bool progress_drain(mpi_instance *self);
/* Collective, right after a barrier of the core's: may the ranks enter a blocking call of MPI? All
 * that ask get the same answer, which is yes only if all ask, whenever the world fails. */
bool progress_commit(const ferry_view *view);
/* Commits, and then makes a communicator of the view's ranks. */
ferry_status progress_commit_to_comm(const ferry_view *view, MPI_Comm *comm);

/* ---- shared.c ------------------------------------------------------------------------------- */

typedef struct shared_window shared_window;

/* Collective, for a view on one host. All ranks decline, or none. */
ferry_status shared_create(const ferry_region *region, shared_window **made);
/* Where a rank's part is in this process, right after its locks. */
char *shared_part(const shared_window *self, int rank);
/* Local, since the peers keep their own mappings. */
void shared_free(shared_window *self);

/* ---- rma.c ---------------------------------------------------------------------------------- */

/* The slots for windows. The first two give all ranks the same answer. */
ferry_status rma_create(ferry_region *region);
ferry_status rma_attach(ferry_region *region);
void *rma_part(const ferry_region *region, int rank, void **locks);
void rma_free(ferry_region *region, bool failed);
ferry_status rma_put(ferry_access *access);
ferry_status rma_get(ferry_access *access);
ferry_status rma_flush(ferry_access *access);
ferry_status rma_flush_to(ferry_access *access);
/* As rma_create(), for a window that rma_read() can read. */
ferry_status rma_create_unshared(ferry_region *region);
/* Starts a read of a few bytes for `task`, which are copied to `to` unless it is NULL. */
void rma_read(const ferry_region *region, ferry_task *task, void *to, int bytes, int rank,
              size_t offset);

/* Whether MPI still has windows of the instance, and freeing them, which is collective and blocks.
 * NULL stands for all instances. */
bool rma_any_left(const mpi_instance *self);
void rma_free_all(const mpi_instance *self);
/* The instance is about to be freed, and its windows are not. */
void rma_disown(const mpi_instance *self);

/* ---- entry_barrier.c and collectives.c ------------------------------------------------------ */

ferry_status entry_barrier_attach(ferry_view *view);
void entry_barrier_detach(ferry_view *view);
bool entry_barrier_awaits(const ferry_call *call, int rank);
/* Calls `enter` with a communicator of the view's ranks, now or from a later progress, and returns
 * as a slot does. */
typedef ferry_status (*blocking_entry)(const ferry_call *call, MPI_Comm comm);
ferry_status entry_barrier_arrive(ferry_call *call, blocking_entry enter);

/* The slot of every collective with equal shares, and the slot explain. */
ferry_status collectives_start(ferry_call *call);
ferry_status collectives_explain(const ferry_call *call, ferry_choice *choice);

/* ---- finalize.c ----------------------------------------------------------------------------- */

/* Has all that is left freed when MPI is finalized; and if the plugin started MPI, has that done at
 * exit, or the job aborted where it could hang. */
void finalize_watch(void);
/* Counts an instance as open, until it is retired. It is then no longer the caller's. */
void finalize_enrol(void);
void finalize_retire(mpi_instance *self);
/* Drains the retired instances once, and frees those that are finished. */
void finalize_sweep(void);
void finalize_free(mpi_instance *self);
/* Gives up on a collective that MPI will not take back, and leaves it the memory that it uses. */
void finalize_abandon(void *memory);

/* ---- boot.c --------------------------------------------------------------------------------- */

ferry_status boot_start(const ferry_instance *instance, ferry_boot *boot);
ferry_status boot_accepts(const ferry_view *view);
/* Collective: starts MPI if need be, and makes the instance's communicators. */
ferry_status boot_connect(mpi_instance *self, ferry_view *view);

#endif
