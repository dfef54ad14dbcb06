/* A communicator, and the plugins that serve it. comm/ makes them. */
#ifndef RUNTIME_COMM_H
#define RUNTIME_COMM_H

#include "runtime/world.h"

/* The kinds of traffic, which never match each other. */
typedef enum {
    TRAFFIC_USER,
    TRAFFIC_COLLECTIVE,
    TRAFFIC_WINDOW,
    TRAFFIC_OFFLOAD,
    TRAFFIC_SETUP = FERRY_UNLIMITED_KINDS, /* votes and the plugins' exchanges */
    TRAFFIC_NOTICE,                        /* a rank has failed or finalized */
    TRAFFIC_MICRO,
    TRAFFIC_COUNT
} traffic;

_Static_assert((int)TRAFFIC_COUNT < FERRY_TRAFFIC_KINDS, "the last kind is left to the plugins");

/* One plugin serving one communicator. */
typedef struct {
    ferry_view view; /* first, so that a view leads to its binding */
    const ferry_plugin_descriptor *slots;
    ferry_comm *comm;
    struct bootstrap_group
        *group; /* who takes part in the plugin's allgather, while it may call that */
} binding;

struct ferry_comm {
    world *world;
    int rank, size;
    uint64_t sequence; /* of the last collective that started */

    /* In the order in which they are asked. The last is the transport, or the device plugin. */
    binding *bindings;
    int binding_count;
    binding *transport;
    bool on_device;
    bool hidden;     /* the core's or a plugin's, and never seen by the program */
    resource device; /* ends a device plugin's work before the host's ends */

    /* An entry a rank. */
    int *world_ranks;
    int *hosts;         /* numbered in the order of their lowest ranks */
    int *local_ranks;   /* how many lower ranks share the host */
    uint32_t *contexts; /* what that rank chose for this communicator's TRAFFIC_USER */
    int host_count;

    /* The two levels, or NULL where there is one host, one rank on each, or `levels = off`. Both
     * keep the order of the ranks. Only a host's lowest rank has `across_hosts`. */
    ferry_comm *within_host, *across_hosts;

    struct engine *engine; /* the collectives' */
    size_t *spare_arrays;  /* see request_take_arrays() */
    resource *micro;       /* the micro messages', made on first use; destroyed with this */

    char name[NAME_BYTES]; /* for messages: "world", "world/2" */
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
    if (--comm->references == 0)
        comm->destroy(comm);
}

#endif
