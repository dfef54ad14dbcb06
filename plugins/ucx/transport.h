/* The state of a ucx instance, and what the plugin's files offer each other. A file calls only
 * those that come before it here. */
#ifndef UCX_TRANSPORT_H
#define UCX_TRANSPORT_H

#include <ferry/plugin.h>

#include <stdio.h>
#include <ucp/api/ucp.h>

#define MILLISECOND INT64_C(1000000)

enum { SETTING_TRANSPORTS, SETTING_DEVICES, SETTING_WATCH_INTERFACE, SETTING_LINK_TIMEOUT };

typedef struct {
    ucp_ep_h endpoint; /* NULL until first used */
    bool ready;        /* it has said hello, or is this rank */
    bool over_tcp;     /* its endpoint's messages */
    bool gone;         /* it has said goodbye */
    struct held_send *first_held, *last_held;
    char lanes[48]; /* "rc_mlx5/mlx5_0:1 tcp/eth0", or as much as fits */
} peer_state;

/* The tag of an empty message in WIREUP_CONTEXT, whose source is a peer. That context is of the
 * last kind of traffic, which the core leaves to plugins. */
typedef enum { HELLO, GOODBYE } wireup_kind;
enum { WIREUP_CONTEXT = FERRY_TRAFFIC_KINDS - 1 };

/* An envelope is a message's 64-bit tag: context, source and tag, from the top down. */
static inline ucp_tag_t tag_of(ferry_envelope envelope)
{
    return ((ucp_tag_t)envelope.context << FERRY_RANK_BITS | (ucp_tag_t)envelope.source)
               << FERRY_TAG_BITS |
           (ucp_tag_t)envelope.tag;
}

typedef struct {
    unsigned char *all; /* a record for each rank, padded to the longest */
    size_t stride;
} records;

typedef struct {
    ferry_instance *instance;
    const ferry_services *core;
    ferry_detector *detector;
    ucp_context_h context;
    ucp_worker_h worker;  /* NULL once aborted */
    int event_descriptor; /* or -1 where UCX cannot wake this rank */
    unsigned refused_sleeps;
    size_t eager_bytes; /* UCX makes no rendezvous for a message up to this long */
    char devices[256];  /* those that UCX may use, for errors */
    bool has_atomics;

    records addresses;
    peer_state *peers;
    const char *logged_lanes;
    bool leaving; /* this rank has said goodbye */

    /* An error of UCX's that fails the world at `deferred_until`. FERRY_OK while there is none. */
    ferry_failure deferred;
    int64_t deferred_until;

    struct operation *operations; /* those that UCX is working on */
    /* The receives in the core's queue, by their kind of traffic. */
    struct operation *queued[FERRY_TRAFFIC_KINDS];
    struct window *windows;
    struct registration **registrations; /* by rising address */
    size_t registration_count;
    int64_t closing_since; /* 0 while it is in use */
} transport;

static inline transport *transport_of(const ferry_view *view)
{
    return view->instance->state;
}

static inline bool release_is_before(unsigned minor)
{
    unsigned version[3] = {0};
    ucp_get_version(&version[0], &version[1], &version[2]);
    return version[0] == 1 && version[1] < minor;
}

/* ---- errors.c ------------------------------------------------------------------------------- */

/* Between the next two calls, which nest, what UCX logs on this thread goes to Ferry's log. */
typedef struct log_scope {
    const transport *transport;
    ferry_log_level level; /* for UCX's warnings */
    char first_error[256]; /* " (its text)", or "" */
    struct log_scope *outer;
} log_scope;

void log_begin(log_scope *scope, const transport *t, ferry_log_level level);
void log_end(void);

ferry_status error_memory(const ferry_instance *instance, const char *purpose);
/* Records that UCX cannot do something, and returns the status for a slot. */
ferry_status error_from_ucx(const transport *t, const char *doing, ucs_status_t status,
                            const char *detail);
/* UCX has failed at something with `peer`, which may be FERRY_ANY_SOURCE. This fails the world, but
 * only after a while: the cause is usually elsewhere, and the failure detector about to name it.
 * The caller leaves its task pending. */
void error_defer(transport *t, int peer, ucs_status_t status, const char *detail);

/* UCX tells some things only in print. Returns what `print` wrote, for the caller to free, or NULL
 * if memory is short. */
char *printed(void (*print)(void *subject, FILE *stream), void *subject);

/* ---- config.c ------------------------------------------------------------------------------- */

/* Makes the context and the worker. Unless `interfaces` is "", UCX's TCP keeps to those. */
ferry_status config_start_ucx(transport *t, const char *interfaces);

/* ---- endpoints.c ---------------------------------------------------------------------------- */

/* Collective: every rank gets every rank's record. */
ferry_status records_exchange(ferry_view *view, const void *mine, size_t bytes, records *got);

static inline const void *record_of(const records *from, int rank)
{
    return from->all + (size_t)rank * from->stride;
}

void endpoint_connect(transport *t, int peer);

/* NULL if it cannot be made. The world is then about to fail, so leave the task pending. */
static inline ucp_ep_h endpoint_to(transport *t, int peer)
{
    if (!t->peers[peer].endpoint)
        endpoint_connect(t, peer);
    return t->peers[peer].endpoint;
}

/* Ends every connection at once, with whatever it still carries. */
void endpoints_close(transport *t);

void wireup_say(transport *t, int peer, wireup_kind kind);
/* Sees to it that the core hears when nobody is left to send what this receive or probe wants. */
void wireup_expect(transport *t, const ferry_transfer *receive);
/* This rank has finalized. Again does no harm. */
void wireup_leave(transport *t);

/* ---- memory.c ------------------------------------------------------------------------------- */

typedef struct registration {
    uintptr_t start;
    size_t bytes;
    ucp_mem_h handle;
    unsigned references; /* the core's, and one for each pending operation that uses it */
} registration;

ferry_status memory_map(transport *t, void *base, size_t bytes, ucp_mem_h *handle);
ferry_status memory_register(ferry_instance *instance, void *base, size_t bytes);
void memory_deregister(ferry_instance *instance, void *base, size_t bytes);
void memory_deregister_all(transport *t);
/* One that holds the whole buffer, or NULL. Among ranges that overlap it may miss one. */
registration *memory_find(const transport *t, const void *buffer, size_t bytes);
void memory_release(transport *t, registration *used);

/* ---- operation.c ---------------------------------------------------------------------------- */

/* Ties one of UCX's requests to the task that it serves. */
typedef struct operation {
    transport *transport;
    ferry_task *task;
    int peer;            /* or FERRY_ANY_SOURCE */
    ucs_status_t status; /* UCS_INPROGRESS until UCX has called back */
    void *request;       /* UCX's, while this is in the transport's list; else NULL */
    registration *registration;
    int *unfinished; /* where a task has several operations, their count; else NULL */
    struct operation *next, **from_previous;
} operation;

_Static_assert(sizeof(operation) <= FERRY_ROOM_BYTES, "an operation lives in its task's room");

static inline void operation_link(operation **list, operation *added)
{
    added->next = *list;
    added->from_previous = list;
    if (added->next)
        added->next->from_previous = &added->next;
    *list = added;
}

static inline void operation_unlink(const operation *linked)
{
    *linked->from_previous = linked->next;
    if (linked->next)
        linked->next->from_previous = linked->from_previous;
}

/* Prepares `made`, and the parameters of the UCP call that starts it on this buffer. */
void operation_prepare(operation *made, ferry_task *task, int peer, const void *buffer,
                       size_t bytes, ucp_request_param_t *parameters);
/* Takes what the UCP call returned, and gives FERRY_OK or FERRY_AGAIN. An operation that fails
 * leaves its task pending, and defers its error. */
ferry_status operation_started(operation *started, ucs_status_ptr_t result);
/* UCX's callback for all but receives, whose own ends by calling this. */
void operation_ended(void *request, ucs_status_t status, void *argument);
/* Forgets a pending receive and returns true, unless a message has matched it. */
bool operation_cancel(operation *pending);
/* Forgets them all. UCX may use their buffers until the worker is gone; then call the second. */
void operations_abandon(transport *t);
void operations_release_memory(transport *t);

/* ---- tag.c ---------------------------------------------------------------------------------- */

ferry_status tag_send(ferry_transfer *send);
ferry_status tag_receive(ferry_transfer *receive);
bool tag_probe(ferry_transfer *probe);
bool tag_cancel(ferry_transfer *receive);
/* Takes the messages that UCX has not matched, and returns whether there were any. */
bool tag_take_unexpected(transport *t);
/* Forgets those that no receive has taken. Their memory goes with the worker. */
void tag_drop_unexpected(transport *t);

/* ---- rma.c ---------------------------------------------------------------------------------- */

ferry_status rma_create(ferry_region *region);
ferry_status rma_attach(ferry_region *region);
void rma_free(ferry_region *region, bool failed);
ferry_status rma_put(ferry_access *access);
ferry_status rma_get(ferry_access *access);
ferry_status rma_flush(ferry_access *access);
ferry_status rma_flush_to(ferry_access *access);
ferry_status rma_fetch_op(ferry_access *access);
ferry_status rma_compare_swap(ferry_access *access);
/* Remote keys must end before the worker does. */
void rma_forget_keys(transport *t);

/* ---- progress.c ----------------------------------------------------------------------------- */

bool progress_make(ferry_instance *instance);
bool progress_wait(ferry_instance *instance, ferry_wakeup *wakeup);

/* ---- close.c -------------------------------------------------------------------------------- */

/* Counts a new instance among the process's, or refuses where UCX cannot work. */
ferry_status close_count_instance(const ferry_instance *instance);
void close_abort(ferry_instance *instance);
ferry_status close_instance(ferry_instance *instance, bool failed);

#endif
