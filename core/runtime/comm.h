/* A communicator, and the plugins that serve it. comm/ makes them. */
#ifndef RUNTIME_COMM_H
#define RUNTIME_COMM_H

#include "runtime/world.h"

/* A communicator has a context for each kind of traffic on each of a few pages. */
enum {
    CONTEXTS_A_COMM = FERRY_CONTEXTS_A_COMM,
    CONTEXT_PAGES = CONTEXTS_A_COMM / FERRY_TRAFFIC_KINDS
};

/* The kinds of traffic, which never match each other. */
typedef enum {
    TRAFFIC_USER,
    TRAFFIC_COLLECTIVE, /* on every page: see collectives/tag.h */
    TRAFFIC_WINDOW,
    TRAFFIC_OFFLOAD,
    TRAFFIC_SETUP = FERRY_UNLIMITED_KINDS, /* votes and the plugins' exchanges */
    TRAFFIC_NOTICE,                        /* see runtime/control.h */
    TRAFFIC_MICRO,                         /* the kind after this is left to the plugins */
    TRAFFIC_ASIDE = TRAFFIC_USER + FERRY_TRAFFIC_KINDS, /* a binding's own messages */
    TRAFFIC_GROUPED = FERRY_GROUP_CONTEXT,              /* the program's messages in groups */
    /* The set-up of a communicator that its members make alone, under the program's tag. */
    TRAFFIC_GROUP_SETUP = TRAFFIC_SETUP + FERRY_TRAFFIC_KINDS
} traffic;

static inline traffic traffic_on_page(traffic kind, uint32_t page)
{
    return (traffic)(kind + page * FERRY_TRAFFIC_KINDS);
}

/* A collective call as another rank is told of it. */
typedef struct {
    uint64_t sequence, signature;
    uint64_t earlier; /* a hash of the communicator's calls before it */
    uint64_t counts;  /* a hash of the list of counts, where every rank has one and the same */
    uint64_t count;
    uint32_t collective, form, type, op;
    int64_t root;
    char op_name[FERRY_OP_NAME_MAX + 1];
} call_description;

/* One plugin serving one communicator. */
typedef struct {
    ferry_view view; /* first, so that a view leads to its binding */
    const ferry_plugin_descriptor *slots;
    ferry_comm *comm;
    struct flow *flow; /* its instance's, or NULL */
    struct bootstrap_group
        *group; /* who takes part in the plugin's allgather, while it may call that */
} binding;

/* The messages that the program has added since ferry_group_start(). */
typedef struct {
    ferry_group_entry *entries;
    size_t count, capacity;
    bool open;
} message_group;

/* Below every rank and wildcard: see `plain_ranks`. */
enum { NO_PLAIN_RANKS = FERRY_ANY_SOURCE };

struct ferry_comm {
    world *world;
    int rank, size;
    /* What a message's rank is checked against: `size`, or NO_PLAIN_RANKS in a group and on a
     * device. So those take the long way, and the others pay nothing for it. */
    int plain_ranks;
    uint64_t sequence; /* of the last collective that started */
    uint64_t calls;    /* a hash of the signatures of all that have */

    /* In the order in which they are asked. The last is the transport, or the device plugin. */
    binding *bindings;
    int binding_count;
    binding *transport;
    binding *near;      /* `within_host`'s transport, if that carries the messages on this host */
    bool far_first;     /* which of the two a receive from any rank looks at first */
    ferry_comm *lender; /* whose two transports those are, if it has no bindings of its own */
    bool on_device;
    bool hidden;     /* the core's or a plugin's, and never seen by the program */
    resource device; /* ends a device plugin's work before the host's ends */

    /* An entry a rank. */
    int *world_ranks;
    int *hosts;         /* numbered in the order of their lowest ranks */
    int *local_ranks;   /* how many lower ranks share the host */
    uint32_t *contexts; /* what that rank chose for this communicator's TRAFFIC_USER */
    int host_count;

    /* The hidden communicators keep the order of the ranks. */
    ferry_comm *within_host; /* NULL where there is one host, or one rank on each */

    /* NULL unless collectives have two levels. A domain is a host, or else a NUMA node or cache. */
    int *domains; /* of each rank, numbered in the order of their lowest ranks */
    ferry_comm *within_domain, *across_domains; /* only a domain's lowest rank has the second */

    /* The last schedule in which some rank may have run ahead. After such a call, the communicator
     * must end with a closing, unless a later one has heard from all ranks. */
    call_description unconfirmed;
    bool needs_closing;
    bool is_freed; /* only its closing keeps it */

    struct engine *engine; /* the collectives' */
    size_t *spare_arrays;  /* see request_take_arrays() */
    resource *micro;       /* the micro messages', made on first use; destroyed with this */
    message_group group;

    char name[NAME_BYTES]; /* for messages: "world", "world/2" */
    int64_t timeout;       /* of its waits, in nanoseconds, or 0 */
    uint64_t windows;      /* how many it has made */
    unsigned splits;
    unsigned references; /* the program's, and one for each request, window and plan */
    void (*destroy)(ferry_comm *comm);
    list link, claim; /* in the world's `comms` and `claims` */
};

static inline binding *binding_of(const ferry_view *view)
{
    return (binding *)view;
}

static inline ferry_comm *comm_retain(ferry_comm *comm)
{
    comm->references++;
    return comm;
}

static inline void comm_release(ferry_comm *comm)
{
    if (UNLIKELY(--comm->references == 0))
        comm->destroy(comm);
}

#endif
