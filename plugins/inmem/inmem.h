/* Declares the state of an instance, and the parts that its messages and collectives both use. */
#ifndef INMEM_INMEM_H
#define INMEM_INMEM_H

#include "autotune.h"
#include "queue.h"
#include "store_tuner.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/types.h>
#include <sys/uio.h>

/* ---- Shared memory: segment.c ---- */

/* A segment is anonymous memory that the ranks of a view share. It has no name, takes no room in
 * /dev/shm, and goes with its last user. */

/* What a rank cannot do, when mmap() fails. */
#define SEGMENT_MAPPING "map shared memory (see `ulimit -v` and vm.max_map_count)"

/* One process's mapping, which all its ranks use. */
typedef struct segment {
    char *base;
    size_t bytes;
    uint64_t id;      /* random, and the same in all processes */
    uint64_t process; /* random, and so tells this mapping from those of other processes */
    int descriptor;   /* -1 unless segment_keep() has set it */
    unsigned users;
    struct segment *next;
} segment;

/* Collective, where the core's allgather may be called. The memory is zeroed. Unless `descriptor`
 * is NULL, success also gives a descriptor of the memory's file, for the caller to close. */
ferry_status segment_share(ferry_view *view, size_t bytes, segment **shared, int *descriptor);
/* `ulimit -f` or `ulimit -v` in bytes, for RLIMIT_FSIZE or RLIMIT_AS. */
size_t segment_limit(unsigned resource);
/* Takes over that descriptor. The process keeps one, until its last rank releases the segment. */
void segment_keep(segment *shared, int descriptor);
/* Local. NULL is ignored. */
void segment_release(segment *shared);
/* While a thread holds this lock, no other forks. */
void segments_lock(void);
void segments_unlock(void);

/* ---- Waking a rank: doorbell.c ---- */

typedef struct {
    uint32_t length;
    char bytes[12];
} doorbell_name;

/* Returns the socket, or -1 with errno set. */
int doorbell_open(doorbell_name *name);

/* A ring means no more than "look again", so a stranger's does no harm. */
void doorbell_ring(int own, const doorbell_name *name);
void doorbell_silence(int own);

/* ---- The instance ---- */

enum {
    SETTING_SINGLE_COPY,
    SETTING_EAGER_LIMIT,
    SETTING_STAGED_LIMIT,
    SETTING_THREAD_STAGED_LIMIT,
    SETTING_CACHED_LIMIT,
    SETTING_EARLY_LIMIT
};
enum { SINGLE_COPY_AUTO, SINGLE_COPY_ON, SINGLE_COPY_OFF };

/* Far more nanoseconds than a store takes to reach another core. */
enum { STORES_ARRIVE = 1000000 };

/* How many long messages to one rank their senders can help with at once. */
enum { SHARED_COPIES = 8 };

/* See heap.c. The arenas go from 64 MiB to 1 TiB. */
enum { FIRST_ARENA_ORDER = 26, ARENAS = 15, HEAP_ORDERS = FIRST_ARENA_ORDER + ARENAS };

/* Memory of this rank's that other processes map: see withdrawal.c. */
typedef struct exposure {
    char *base;
    size_t bytes;
    char *spare; /* the private mapping; NULL once it is in place, or if all ranks are threads */
    struct exposure *next, **link;
} exposure;

typedef struct {
    struct heap_block *free[HEAP_ORDERS];
    size_t freed; /* bytes that the system has not got back */
    exposure exposures[ARENAS];
} heap;

/* See rendezvous.c. */
typedef struct {
    alignas(APART) _Atomic uint64_t taken;
    _Atomic uint32_t helped;
} shared_copy;

/* One peer's flags. Every rank reads them all, so they lie together and take few page tables. */
typedef struct {
    /* Read by every sender, and seldom written. */
    alignas(APART) atomic_bool asleep; /* set by the owner; cleared by whoever rings its doorbell */
    atomic_bool over_limit;            /* the owner's: it holds too many unexpected messages */
    atomic_bool awaited;               /* see ask_to_be_woken(); cleared by the owner */
    atomic_bool left;                  /* the owner's (release), after all that it sent */
    _Atomic uint32_t epoch;            /* the owner's: of its CTSs that it has yet to revoke */
    atomic_uint arenas;                /* see heap.c */
    char *arena_bases[ARENAS];
    /* Written by the owner while it opens. */
    doorbell_name doorbell;
    uint64_t process;
    cpu_set_t cores;
    size_t memory_limit; /* the lower of `ulimit -v` and `ulimit -f` */
    const void *self;    /* where this mailbox is in the owner's process */

    /* See single_copy.c. */
    alignas(APART) atomic_uintptr_t claim;
    struct iovec claimed;

    shared_copy copies[SHARED_COPIES];
} mailbox;

enum { EVENT_FAILING = 1, EVENT_FAILED = 2, EVENT_DEPARTURE = 4 };

typedef struct {
    /* The rank that sets EVENT_FAILING writes `failure`, and then sets EVENT_FAILED (release). Each
     * rank that leaves adds EVENT_DEPARTURE. */
    alignas(APART) _Atomic uint32_t events;
    ferry_failure failure;
    alignas(APART) _Atomic uint32_t checks; /* how often anyone has looked for dead peers */
    mailbox mailboxes[];                    /* and after those, the inboxes and their rings */
} control_block;

/* See collectives/pool.c. */
typedef struct {
    segment *segment; /* NULL if it has no parts */
    size_t ranks, parts;
    size_t room; /* for a part's stages */
} collective_pool;

/* Long receives that have ended while others were under way, and when the first began. */
typedef struct {
    int64_t start;
    size_t bytes;
    unsigned ended;
} overlap;

typedef struct outgoing outgoing;

typedef enum { PRESENT, LEAVING, LEFT } peer_state;

/* What a rank keeps about a peer. */
typedef struct peer_record {
    inbox *inbox;
    byte_ring *ring;
    pid_t pid; /* as this process sees it; 0 if it cannot */
    bool same_process;
    peer_state state;
    uint32_t last_mark;              /* of a LEAVING peer: the inbox holds no more of its beyond */
    outgoing *first, *last;          /* what waits for room in its inbox */
    struct peer_record *next_backed; /* in the instance's list of those */
    void *window_parts;              /* a tree of tsearch(), by their addresses in its process */
    char *arenas[ARENAS];            /* its heap, as far as this rank has mapped it */
    autotuner received[2]; /* of its long messages: those that no pointer reaches, and the others */
    store_tuner stores;
    size_t last_received; /* the length of the last */
    bool last_by_pointer;
    bool is_away; /* a CTS to it has been revoked, and its inbox has yet to pass `away_mark` */
    uint32_t away_mark;
    unsigned advice_left; /* how many more RTS to it carry this rank's route */
} peer_record;

typedef struct {
    ferry_instance *instance;
    const ferry_services *core;
    control_block *shared;
    mailbox *own;
    inbox *inbox;
    byte_ring *ring;
    peer_record *peers;
    bool halted; /* the world is about to fail: nothing more is done */

    bool one_process;  /* holds all the peers */
    bool cores_shared; /* the peers outnumber the cores that they may run on */
    bool single_copy;  /* any peer's buffer can be read and written; a refusal clears it for good */
    bool autotuned;    /* direct copies are used only where they measure faster */
    size_t eager_limit, staged_limit, cached_limit, early_limit;

    uint32_t events_seen, checks_seen;
    uint64_t read_since_send; /* cells */
    size_t expected;          /* about how many receives await messages: see arrive() */
    uint32_t last_bytes;      /* of the payload that was last read */
    int64_t next_check;

    peer_record *backed_up;          /* the peers for which something waits */
    struct request_state *copying;   /* long receives that are under way */
    struct request_state *revocable; /* those that have sent a revocable CTS */
    size_t revocable_bytes;          /* that those still await */
    int64_t silent_since;            /* since when none of them has had a FRAGMENT, or 0 */
    unsigned timed;                  /* how many long receives are being timed */
    overlap overlap;
    struct unexpected_message *uncopied; /* its payload is still the first in the inbox */
    struct unexpected_message *spare; /* the last one received, whose memory may serve the next */
    unsigned copies_in_use;           /* a bit for each of own->copies */
    size_t unexpected_bytes;          /* held by messages that came before their receives */
    struct collective_state *busy;    /* the views that have a collective running */
    size_t windows;                   /* how many this rank is part of */
    char *scratch;                    /* for reductions */
    size_t scratch_bytes;

    segment *segment;
    collective_pool pool;
    heap heap;
    exposure *exposures;
    void *lock_holder; /* see liveness.c; MAP_FAILED if there is none */
    int doorbell;
} inmem;

static inline inmem *inmem_of(const ferry_task *task)
{
    return task->view->instance->state;
}

static inline mailbox *mailbox_of(const inmem *self, int peer)
{
    return &self->shared->mailboxes[peer];
}

static inline bool peer_is_asleep(const inmem *self, int peer)
{
    return atomic_load_explicit(&mailbox_of(self, peer)->asleep, memory_order_relaxed);
}

/* Work that is left pending then ends with the failure, once the core has heard of it. */
static inline bool world_is_failing(const inmem *self)
{
    return atomic_load_explicit(&self->shared->events, memory_order_acquire) & EVENT_FAILING;
}

/* Call it after publishing something for the peer. No fence comes between the two, since it would
 * stall every message. So a peer that is just falling asleep may miss both the data and the ring,
 * and to make up for that its first sleep is short: see inmem_wait(). */
static inline void wake_peer(const inmem *self, int peer)
{
    mailbox *const theirs = mailbox_of(self, peer);
    if (UNLIKELY(peer_is_asleep(self, peer)) && atomic_exchange(&theirs->asleep, false))
        doorbell_ring(self->doorbell, &theirs->doorbell);
}

RARE void wake_all(const inmem *self);

/* For a task that has begun to wait for something that only inmem_wait() arranges. Another thread
 * may be asleep on the doorbell already, and the core would not call that again before it wakes. */
static inline void wake_to_arm(const inmem *self)
{
    wake_peer(self, self->instance->peer);
}

/* Before a sleep that must end when the peer reads its inbox or goes on with a collective. Returns
 * whether the request is new. */
static inline bool ask_to_be_woken(const inmem *self, int peer)
{
    return !atomic_exchange(&mailbox_of(self, peer)->awaited, true);
}

static inline void wake_waiters(const inmem *self)
{
    if (UNLIKELY(atomic_load_explicit(&self->own->awaited, memory_order_relaxed)) &&
        atomic_exchange(&self->own->awaited, false))
        wake_all(self);
}

/* ---- Lost peers and failure: liveness.c ---- */

/* How often a rank that waits makes sure that its peers are alive, in nanoseconds. */
#define LIVENESS_PERIOD INT64_C(100000000)

/* Collective: takes this rank's locks, and finds the peers' processes. */
ferry_status liveness_open(inmem *self, ferry_view *view);

bool liveness_is_alive(const inmem *self, int peer);

/* Tells the core what has changed in the shared `events`. */
void liveness_read_events(inmem *self);
/* Looks for dead peers, if that is due. */
void liveness_check(inmem *self);

/* Each halts the instance and fails the world. `peer` is the one concerned. */
void liveness_lose(inmem *self, int peer);
void inmem_fail(inmem *self, ferry_status status, int peer, const char *format, ...)
    FERRY_PRINTF(4);

void inmem_announce(ferry_instance *instance, ferry_failure *failure);

/* ---- Taking memory away from other processes: withdrawal.c ---- */

/* `base` maps the descriptor's file from `offset`. Returns false, with errno set, if it cannot. */
bool exposure_open(inmem *self, exposure *opened, char *base, size_t bytes, int descriptor,
                   off_t offset);
/* One that is all zeros is ignored. */
void exposure_close(exposure *closed);
/* After a failure: other processes see no more of what this rank writes to its windows and its
 * heap, and it sees no more of what a peer writes under that claim. Returns false if the system
 * refuses. */
bool exposures_withdraw(const inmem *self, uintptr_t claim);

/* ---- The memory of ferry_alloc(): heap.c ---- */

/* Where bytes of a peer's lie in this process, if they are in its heap and can be mapped; else
 * NULL. */
void *heap_find(const inmem *self, int peer, uintptr_t address, size_t bytes);
void heap_close(inmem *self);

ferry_status inmem_allocate(ferry_instance *instance, size_t bytes, void **base);
void inmem_free(ferry_instance *instance, void *base);

/* ---- Windows: window.c ---- */

/* Where bytes of a peer's lie in this process, if that is in a window; else NULL. */
void *window_find(const inmem *self, int peer, uintptr_t address, size_t bytes);
/* Whether bytes of this rank's lie in a window that all ranks of the view have. */
bool window_is_shared(const inmem *self, const ferry_view *view, const void *buffer, size_t bytes);

ferry_status inmem_window_create(ferry_region *region);
void inmem_window_free(ferry_region *region, bool failed);
void *inmem_window_part(const ferry_region *region, int rank, void **locks);
ferry_status inmem_put(ferry_access *access);
ferry_status inmem_get(ferry_access *access);
ferry_status inmem_flush(ferry_access *access);

#endif
