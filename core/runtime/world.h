/* A world: what all the communicators that stem from one ferry_init() share. */
#ifndef RUNTIME_WORLD_H
#define RUNTIME_WORLD_H

#include "base/inline.h"
#include "base/list.h"
#include "loader/plugins.h"
#include "runtime/lock.h"
#include "trace/flight_recorder.h"

enum { NAME_BYTES = 64, FREED_CONTEXTS = 64 };

typedef enum {
    STAGE_STARTING, /* its first communicator is not yet whole */
    STAGE_RUNNING,
    STAGE_CLOSING, /* ferry_finalize() waits for the closings of its communicators */
    STAGE_LEAVING, /* it has stopped waiting */
    STAGE_GONE     /* it has said goodbye */
} world_stage;

/* The domains within a host, from the widest: NUMA nodes, and the L3 caches in each. */
enum { TIER_NODE, TIER_CACHE, TIERS };
enum { UNCONFINED };

typedef struct {
    uint64_t domains[TIERS]; /* equal for the ranks of a host that share one; or UNCONFINED */
    bool declared;           /* by settings */
} locality;

/* What every rank knows of every other. */
typedef struct {
    int host; /* the lowest world rank there */
    int pid;
    locality locality;
    char host_name[NAME_BYTES];
    char switch_name[NAME_BYTES];
} member;

/* Something of the program's, such as a window, that ferry_finalize() frees if it is still there.
 */
typedef struct resource {
    list link;
    void (*destroy)(struct resource *self); /* removes the link, and waits for no peer */
    bool (*has_running_access)(const struct resource *self); /* NULL but for a window */
} resource;

typedef struct world {
    ferry_failure failure; /* the first one; its status is FERRY_OK until then */
    world_stage stage;
    bool reported;          /* a call has returned the failure to the program */
    bool flow_due;          /* flow control has notices to send */
    bool settled;           /* the plugins have let go of all buffers since that failure */
    bool losses;            /* a plugin has lost a peer, which may yet prove to have finalized */
    int64_t last_departure; /* when a peer was last seen to finalize, or 0 */

    unsigned forks; /* how many forks lay behind this process when the world was made */
    uintptr_t
        owner; /* the token of the thread that enters with no check, or 0 if there is a lock */
    /* Counts the program's calls. Whoever has entered writes it, and failure detectors read it. */
    _Atomic unsigned entries;
    world_lock lock;
    struct {
        list link;        /* among the worlds that an exit could fail */
        bool on;          /* the exit of one thread would, and not just that of the last */
        pthread_t thread; /* that thread */
        bool exiting;     /* it is failing this world now */
    } watch;

    list instances;      /* the open plugins */
    list pending;        /* requests that are running */
    list ready;          /* requests that have ended, whose `then` has yet to be called */
    list callbacks;      /* the same for steps of compounds, whose `then` runs the program's code */
    bool callbacks_held; /* the program is in a call that must not run those */
    struct ferry_request *spare; /* the first of the requests that are free for use */
    struct request_block *blocks;
    unsigned crowding;    /* above 0 while other threads seem to need this core */
    bool oversubscribed;  /* its own ranks on this machine outnumber their cores */
    int64_t hogged_until; /* a yield would give a whole time slice to some busy task */
    unsigned polls;       /* counts the tests that found nothing to do */
    int64_t next_round;   /* of questions, while tests find nothing to do; or 0 */
    unsigned waiters;     /* the program's threads that are inside a wait */

    flight_recorder recorder;
    struct trace *trace; /* NULL unless calls are being traced */

    int64_t timeout, spin, yield; /* nanoseconds */
    size_t early_limit;
    bool check, reproducible;
    bool threads;   /* some ranks share a process */
    bool is_thread; /* and this is one of them */
    ferry_thread_level thread_level;

    uint64_t identity; /* equal on its ranks, and unlike any other world's */
    int rank, size;
    member *members;
    ferry_comm *comm; /* of all its ranks */
    list comms;       /* all its communicators */
    list resources;   /* freed last to first */
    list claims;      /* the communicators again, as `next_context` will come to their contexts */
    int claim_count;
    uint32_t next_context;
    bool contexts_wrapped;
    uint32_t freed_contexts[FREED_CONTEXTS]; /* the last few, by their number modulo the length */
    uint64_t freed_count;

    logger log;
    settings *settings;
    plugin_list *plugins;
    const ferry_services *services;
    const void *adopt;
    struct inquiries *inquiries;
    struct lineage *lineage;
    struct algorithm_choices *algorithms; /* the collectives' */
    list registrations;                   /* the registered memory's */
    void *registry;                       /* the same, as a tree of tsearch() */
    struct progress_thread *progress_thread;
} world;

/* Every entry point does its work between these two, which nest. Enter returns the world's failure,
 * if it has one, and has then left again. Leave passes `status` on, once a failure is settled. */
ferry_status world_enter(world *w);
ferry_status world_leave(world *w, ferry_status status);
/* Refuses in a child made by fork(). */
ferry_status world_check_process(const world *w);
/* Enters a world that may have failed, and refuses only as that does. */
ferry_status world_enter_anyway(world *w);
/* The same, once no thread's exit can fail it any more. */
ferry_status world_enter_unwatched(world *w);
/* Has this thread enter by the short way from now on, unless the world has a lock. */
void world_take_ownership(world *w);

/* Enters a world and fails it, because its rank's thread is exiting. Returns the world's failure.
 */
ferry_status world_lose_thread(world *w, const char *cure);

/* An empty world that belongs to this process, or NULL with the error set. */
world *world_create(void);

#endif
