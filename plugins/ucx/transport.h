/* The state of one instance, which all the transport's files share. */
#ifndef UCX_TRANSPORT_H
#define UCX_TRANSPORT_H

#include "alarm.h"
#include "chatter.h"
#include "exchange.h"
#include "ports.h"
#include "shortage.h"
#include "watch.h"

#include <stdatomic.h>
#include <ucp/api/ucp.h>

/* By default, UCX makes no rendezvous for a message up to this long. */
enum { SURELY_EAGER_BYTES = 1024 };

typedef struct {
    ucp_ep_h endpoint;  /* NULL until first used */
    bool ready;         /* it has said hello, or is this rank */
    bool over_tcp;      /* its endpoint's messages */
    bool single_copy;   /* it and this rank read each other's long sends by themselves */
    int readable_sends; /* those to it that have begun, and not succeeded */
    bool gone;          /* it has said goodbye */
    struct held_send *first_held, *last_held;
} peer_state;

typedef enum { HELLO, GOODBYE, GREETING_WORDS } greeting_word;

typedef struct {
    int peer;
    greeting_word word;
} greeting;

typedef struct {
    ferry_instance *instance;
    int64_t timeout; /* the longest that any rank has, or 0 */
    ucp_context_h context;
    ucp_worker_h worker; /* NULL once aborted */
    port_list ports;
    peer_state *peers;
    records addresses;
    struct operation *operations; /* those that UCX is working on */
    size_t eager_bytes;           /* a message up to this long is never read by its receiver */
    int reading_receives;         /* those that may read one, have begun, and not succeeded */

    /* Set by the watch's thread with release, and read with acquire before the verdict is. */
    atomic_bool has_verdict;
    atomic_bool active; /* see watch_terms */
    watch *watch;
    host_alarm alarm; /* once it is raised, a verdict is on its way */

    /* greetings.c */
    bool greeted; /* `heard` holds one that has yet to be read */
    bool leaving;
    void *listening; /* UCX's request for the next */
    greeting heard, own_greetings[GREETING_WORDS];

    /* What fails the world at `suspicion_due`, unless a verdict does. FERRY_OK until then. */
    ferry_failure suspicion;
    int64_t suspicion_due;
    unsigned earlier_shortages; /* shortage_count as the worker was made */
    shortage foreseen;          /* by this instance, which it alone fails */
    int64_t memory_check_due;
    bool is_memory_limited; /* as of the last check */

    /* progress.c */
    int event_descriptor;
    unsigned refused_sleeps;
    int64_t awake_until; /* by when the last long send should have been taken */

    /* life.c */
    struct doorman *doorman; /* NULL unless UCX lacks its own thread */
    pid_t *host_pids;        /* of the peers whose processes this one can see */
    int host_pid_count;
    time_t opened;
    int64_t closing_since; /* 0 while it is in use */

    struct window *windows;
    struct pin **pins; /* the registered ranges, by rising address */
    size_t pin_count;
} transport;

static inline bool has_verdict(const transport *t)
{
    return atomic_load_explicit(&t->has_verdict, memory_order_acquire);
}

static inline bool is_short(const transport *t)
{
    return t->foreseen != NO_SHORTAGE ||
           atomic_load_explicit(&shortage_count, memory_order_relaxed) != t->earlier_shortages;
}

static inline void show_life(transport *t)
{
    atomic_store_explicit(&t->active, true, memory_order_relaxed);
}

static inline transport *transport_of(const ferry_view *view)
{
    return view->instance->state;
}

#endif
