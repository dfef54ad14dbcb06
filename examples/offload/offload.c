/* An offload plugin: it takes short allreduces of float64, and declines all else. Where a vendor
 * would hand the vector to a card or a switch, it sends it to every rank over the socket example's
 * streams, and has the core combine what comes back.
 *
 * A peer that dies or leaves needs no care here: the communicator's transport reports it. */
#include "../socket/mesh.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_ELEMENTS = 128, MOST_RANKS = 32 };

/* One communicator's state. Its calls run one at a time, and each one's room leads to the next. */
typedef struct group {
    struct group *next; /* of the instance */
    ferry_call *first, *last;
    int to[MOST_RANKS], from[MOST_RANKS];
    size_t sent[MOST_RANKS], received[MOST_RANKS]; /* bytes of the first call */
    double inputs[MOST_RANKS][MOST_ELEMENTS];
} group;

static ferry_call **next_call(ferry_call *call)
{
    return call->task.room;
}

/* Moves the first call's bytes, ends it if they have all moved, and says whether any did. */
static bool advance(group *g)
{
    ferry_call *call = g->first;
    const ferry_view *view = call->task.view;
    const size_t bytes = call->count * sizeof(double);
    const void *inputs[MOST_RANKS];
    bool moved = false, whole = true;
    for (int rank = 0; rank < view->size; rank++) {
        size_t *sent = &g->sent[rank], *received = &g->received[rank];
        const ssize_t out = send(g->to[rank], (const char *)call->in + *sent, bytes - *sent,
                                 MSG_DONTWAIT | MSG_NOSIGNAL);
        const ssize_t in = recv(g->from[rank], (char *)g->inputs[rank] + *received,
                                bytes - *received, MSG_DONTWAIT);
        *sent += out > 0 ? (size_t)out : 0;
        *received += in > 0 ? (size_t)in : 0;
        moved |= out > 0 || in > 0;
        whole &= *sent == bytes && *received == bytes;
        inputs[rank] = g->inputs[rank];
    }
    if (whole) {
        const ferry_services *core = view->instance->core;
        memset(g->sent, 0, sizeof g->sent);
        memset(g->received, 0, sizeof g->received);
        g->first = *next_call(call);
        core->log(view->instance, FERRY_LOG_DEBUG, "combined %d ranks", view->size);
        core->complete(&call->task, core->reduce(call, inputs, view->size, call->out, call->count));
    }
    return moved;
}

static bool offload_progress(ferry_instance *instance)
{
    bool moved = false;
    for (group *g = instance->state; g; g = g->next)
        moved |= g->first && advance(g);
    return moved;
}

/* Type and count are the same on all ranks, so all decline or none does. */
static ferry_status offload_explain(const ferry_call *call, ferry_choice *choice)
{
    (void)choice;
    const bool takes = call->type == FERRY_FLOAT64 && call->count && call->count <= MOST_ELEMENTS;
    return takes ? FERRY_OK : FERRY_DECLINED;
}

static ferry_status offload_allreduce(ferry_call *call)
{
    if (offload_explain(call, NULL) == FERRY_DECLINED)
        return FERRY_DECLINED;
    group *g = call->task.view->state;
    *next_call(call) = NULL;
    *(g->first ? next_call(g->last) : &g->first) = call;
    g->last = call;
    return FERRY_AGAIN;
}

static bool offload_awaits(const ferry_call *call, int rank)
{
    const group *g = call->task.view->state;
    return call == g->first && g->received[rank] < call->count * sizeof(double);
}

/* Across hosts it takes one rank a host. The core then combines within each host first, and brings
 * the hosts' leaders here. */
static ferry_status offload_accepts(const ferry_view *view)
{
    if (view->size <= MOST_RANKS && (view->host_count == 1 || view->host_count == view->size))
        return FERRY_OK;
    return view->instance->core->error(
        FERRY_DECLINED, "it takes up to %d ranks, all on one host or each on its own", MOST_RANKS);
}

static void offload_detach(ferry_view *view)
{
    group *g = view->state, *before = view->instance->state;
    while (before != g && before->next != g)
        before = before->next;
    if (before == g)
        view->instance->state = g->next;
    else
        before->next = g->next;
    for (int rank = 0; rank < view->size; rank++) {
        close(g->to[rank]);
        close(g->from[rank]);
    }
    free(g);
}

static ferry_status offload_attach(ferry_view *view)
{
    group *g = calloc(1, sizeof *g);
    if (!g)
        return view->instance->core->error(FERRY_ERR_RESOURCE, "out of memory");
    for (int rank = 0; rank < view->size; rank++)
        g->to[rank] = g->from[rank] = -1;
    g->next = view->instance->state;
    view->state = view->instance->state = g;
    const ferry_status status = mesh_connect(view, "", g->to, g->from);
    if (status)
        offload_detach(view);
    return status;
}

static void offload_abort(ferry_instance *instance)
{
    for (group *g = instance->state; g; g = g->next)
        g->first = NULL;
}

/* All state belongs to communicators, so these two have nothing to do. */
static ferry_status offload_open(ferry_view *view)
{
    (void)view;
    return FERRY_OK;
}

static ferry_status offload_close(ferry_instance *instance, bool failed)
{
    (void)instance, (void)failed;
    return FERRY_OK;
}

const ferry_plugin_descriptor ferry_plugin = {
    .abi = FERRY_PLUGIN_ABI,
    .size = sizeof(ferry_plugin_descriptor),
    .name = "offload",
    .kind = FERRY_PLUGIN_OFFLOAD,
    .accepts = offload_accepts,
    .open = offload_open,
    .close = offload_close,
    .attach = offload_attach,
    .detach = offload_detach,
    .abort = offload_abort,
    .progress = offload_progress,
    .iallreduce = offload_allreduce,
    .awaits = offload_awaits,
    .explain = offload_explain,
};
