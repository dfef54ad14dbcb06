/* The state of one instance, which all the transport's files share. */
#ifndef UCX_TRANSPORT_H
#define UCX_TRANSPORT_H

#include "exchange.h"
#include "watch.h"

#include <stdatomic.h>
#include <ucp/api/ucp.h>

/* Peers in the order in which they said something that each says once. */
typedef struct {
    int *peers;
    int count, handled;
} peer_queue;

typedef struct {
    ferry_instance *instance;
    ucp_context_h context;
    ucp_worker_h worker;          /* NULL once aborted */
    ucp_ep_h *endpoints;          /* of each peer; NULL until first used */
    struct operation *operations; /* those that UCX is working on */

    /* Set by the watch's thread with release, and read with acquire before the verdict is. */
    atomic_bool has_verdict;
    watch *watch;

    /* peers.c */
    bool chores; /* peers_attend() may have work, now or later */
    bool leaving;
    records addresses;
    bool *gone; /* of each peer: it has said goodbye */
    peer_queue hellos, goodbyes;
    ferry_failure suspicion; /* what fails the world at `suspicion_due`, unless a verdict does */
    int64_t suspicion_due;

    /* plugin.c */
    int event_descriptor;
    unsigned refused_sleeps;

    struct window *windows;
    struct pin **pins; /* the registered ranges, by rising address */
    size_t pin_count;
} transport;

static inline transport *transport_of(const ferry_view *view)
{
    return view->instance->state;
}

#endif
