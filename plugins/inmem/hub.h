/* The state of an instance: what its peers share, and what each keeps to itself. */
#ifndef INMEM_HUB_H
#define INMEM_HUB_H

#include "doorbell.h"
#include "inbox.h"
#include "pace.h"
#include "segment.h"

#include <sched.h>
#include <sys/types.h>
#include <sys/uio.h>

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

/* See copy.c. */
typedef struct {
    alignas(APART) _Atomic uint64_t taken;
    _Atomic uint32_t helped;
} shared_copy;

/* One peer's part of the shared memory. */
typedef struct {
    /* Read by every sender, and seldom written. */
    alignas(APART) atomic_bool asleep; /* set by the owner; cleared by whoever rings its doorbell */
    atomic_bool crowded;               /* the owner's: it holds too many early messages */
    atomic_bool starving;              /* set by a sender asleep for room; cleared by the owner */
    atomic_bool left;                  /* the owner's (release), after all that it sent */
    /* Written by the owner while it opens. */
    doorbell_name doorbell;
    uint64_t process;
    cpu_set_t cores;
    const void *self; /* where this mailbox is in the owner's process */

    /* See reach.c. */
    alignas(APART) atomic_uintptr_t claim;
    struct iovec claimed;

    shared_copy copies[SHARED_COPIES];
    inbox inbox;
} mailbox;

enum { NEWS_FAILING = 1, NEWS_FAILED = 2, NEWS_DEPARTURE = 4 };

typedef struct {
    /* The rank that sets NEWS_FAILING writes `failure`, and then sets NEWS_FAILED (release). Each
     * rank that leaves adds NEWS_DEPARTURE. */
    alignas(APART) _Atomic uint32_t news;
    ferry_failure failure;
    alignas(APART) _Atomic uint32_t roll_calls; /* how often anyone has looked for dead peers */
    mailbox mailboxes[];
} commons;

typedef struct outgoing outgoing;

typedef enum { PRESENT, LEAVING, LEFT } peer_state;

/* What a rank keeps about a peer. */
typedef struct peer_record {
    pid_t pid; /* as this process sees it; 0 if it cannot */
    bool same_process;
    peer_state state;
    uint32_t last_mark;              /* of a LEAVING peer: the inbox holds no more of its beyond */
    outgoing *first, *last;          /* what waits for room in its inbox */
    struct peer_record *next_backed; /* in the hub's list of those */
    pace received[2]; /* of its long messages: those that no pointer reaches, and the others */
} peer_record;

typedef struct {
    ferry_instance *instance;
    const ferry_services *core;
    commons *shared;
    mailbox *own;
    peer_record *peers;
    bool halted; /* the world is about to fail: nothing more is done */

    bool one_process;  /* holds all the peers */
    bool cores_shared; /* the peers outnumber the cores that they may run on */
    bool single_copy;  /* any buffer of any peer can be read and written from here */
    bool paced;        /* and the kernel's copies are used only where they measure faster */
    size_t eager_limit, staged_limit, cached_limit, early_limit;

    uint32_t news_seen, roll_calls_seen;
    int64_t next_roll_call;

    peer_record *backed_up;  /* the peers for which something waits */
    struct passage *copying; /* long receives that are under way */
    unsigned copies_in_use;  /* a bit for each of own->copies */
    size_t early_bytes;      /* held by messages that came before their receives */
    struct board *busy;      /* the views that have a collective running */
    struct window *windows;  /* all that this rank is part of */
    char *scratch;           /* for reductions */
    size_t scratch_bytes;

    segment *segment;
    int doorbell;
} hub;

static inline hub *hub_of(const ferry_task *task)
{
    return task->view->instance->state;
}

static inline mailbox *mailbox_of(const hub *self, int peer)
{
    return &self->shared->mailboxes[peer];
}

static inline bool hub_is_asleep(const hub *self, int peer)
{
    return atomic_load_explicit(&mailbox_of(self, peer)->asleep, memory_order_relaxed);
}

/* Work that is left pending then ends with the failure, once the core has heard of it. */
static inline bool hub_is_failing(const hub *self)
{
    return atomic_load_explicit(&self->shared->news, memory_order_acquire) & NEWS_FAILING;
}

/* Call it after publishing something for the peer. No fence comes between the two, since it would
 * stall every message. So a peer that is just falling asleep may miss both the news and the ring,
 * and to make up for that its first sleep is short: see inmem_wait(). */
static inline void hub_wake(const hub *self, int peer)
{
    mailbox *const theirs = mailbox_of(self, peer);
    if (hub_is_asleep(self, peer) && atomic_exchange(&theirs->asleep, false))
        doorbell_ring(self->doorbell, &theirs->doorbell);
}

static inline void hub_wake_all(const hub *self)
{
    for (int peer = 0; peer < self->instance->peer_count; peer++)
        hub_wake(self, peer);
}

#endif
