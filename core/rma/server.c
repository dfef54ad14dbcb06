/* The target's side of emulated RMA: carries out each batch as it comes, and answers it. */
#include "rma/emulated.h"

#include "base/error.h"
#include "runtime/failure.h"
#include "runtime/wait.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    ferry_request send; /* first, so that it leads here */
    list link;          /* among its origin's, until it is sent */
    ferry_window *window;
    int origin;
    size_t awaited; /* the long puts that have yet to land, and 1 while its batch is being read */
    size_t length;
    alignas(order) char data[];
} answer;

typedef struct server {
    ferry_request listener; /* first, so that it leads here */
    ferry_window *window;
    bool is_stopping;
    backlog unfinished;
    alignas(order) char orders[BATCH_BYTES];
    list unsent[]; /* for each origin its answers, oldest first */
} server;

/* ---- Answers -------------------------------------------------------------------------------- */

static void answer_sent(ferry_request *send)
{
    backlog_drop(send);
    free(send);
}

static void count_down(answer *self)
{
    self->awaited--;
    list *const unsent = &self->window->server->unsent[self->origin]; /* sending may free `self` */
    LIST_EACH (answer, each, unsent, link) {
        if (each->awaited > 0)
            return;
        list_remove(&each->link);
        emulated_transfer(each->window, &each->send, REQUEST_SEND, each->data, each->length,
                          each->origin, TAG_ANSWER);
    }
}

static const order *order_at(const server *self, size_t at)
{
    return (const order *)(const void *)(self->orders + at);
}

static ferry_status begin_answer(server *self, answer **begun)
{
    const ferry_transfer *const heard = &self->listener.transfer;
    size_t length = 0;
    for (size_t at = 0; at < heard->length; at += order_length(order_at(self, at)))
        length += order_answer_length(order_at(self, at));
    answer *const made = malloc(sizeof *made + length);
    if (!made)
        return error_memory("the answer to an access");
    request_init(&made->send, self->window->comm);
    if (backlog_add(&self->unfinished, &made->send) != FERRY_OK) {
        free(made);
        return FERRY_ERR_RESOURCE;
    }
    made->send.then = answer_sent;
    made->window = self->window;
    made->origin = heard->envelope.source;
    made->awaited = 1;
    made->length = length;
    memset(made->data, 0, length);
    list_append(&self->unsent[made->origin], &made->link);
    *begun = made;
    return FERRY_OK;
}

/* ---- Orders --------------------------------------------------------------------------------- */

static void landed(ferry_request *receive)
{
    answer *const reply = receive->callback_context;
    backlog_end_loan(receive);
    count_down(reply);
}

static ferry_status start_long(server *self, const order *entry, char *place, answer *reply)
{
    ferry_request *const request = request_create(self->window->comm);
    if (!request)
        return FERRY_ERR_RESOURCE;
    TRY(backlog_add_loan(&self->unfinished, request)); /* after an answer, needs no more memory */
    const bool is_put = entry->kind == ACCESS_PUT;
    if (is_put) {
        request->then = landed;
        request->callback_context = reply;
        reply->awaited++;
    }
    emulated_transfer(self->window, request, is_put ? REQUEST_RECEIVE : REQUEST_SEND, place,
                      entry->bytes, reply->origin, is_put ? TAG_PUT : TAG_GET);
    return FERRY_OK;
}

static ferry_status carry_out(server *self, const order *entry, answer *reply, char *fetched)
{
    ferry_window *const window = self->window;
    if (window->flavor == WINDOW_DYNAMIC &&
        !ranges_cover(&window->attached, entry->offset, entry->bytes))
        return error_set(FERRY_ERR_MISMATCH,
                         "the %" PRIu64 " bytes at 0x%" PRIx64 " are not attached to the window",
                         entry->bytes, entry->offset);
    const window_target *const own = &window->targets[window->comm->rank];
    char *const place = window_place(own, entry->offset);
    const char *const operand = (const char *)(entry + 1);
    if (order_is_long(entry))
        return start_long(self, entry, place, reply);
    if (entry->kind < ACCESS_UPDATE) {
        memcpy(entry->to ? fetched : place, entry->to ? place : operand, entry->bytes);
        return FERRY_OK;
    }
    const window_access access = {
        .kind = (access_kind)entry->kind,
        .bytes = entry->bytes,
        .from = entry->op == FERRY_NO_OP ? NULL : operand,
        .to = entry->to ? fetched : NULL,
        .type = entry->type,
        .op = entry->op,
        .element_bytes = ferry_type_size(entry->type),
        .expected = entry->kind == ACCESS_COMPARE ? operand + order_room(entry) : NULL};
    return atomics_apply(&window->shared, own->rank_there, place, &access);
}

static void serve(server *self)
{
    answer *reply = NULL;
    ferry_status status = begin_answer(self, &reply);
    const ferry_transfer *const heard = &self->listener.transfer;
    for (size_t at = 0, fetched = 0; status == FERRY_OK && at < heard->length;) {
        const order *const entry = order_at(self, at);
        status = carry_out(self, entry, reply, reply->data + fetched);
        fetched += order_answer_length(entry);
        at += order_length(entry);
    }
    const ferry_comm *const comm = self->window->comm;
    const int origin = comm->world_ranks[heard->envelope.source];
    if (status != FERRY_OK)
        (void)failure_raise(comm->world, status, origin,
                            "an access of rank %d to a window on %s failed on rank %d: %s", origin,
                            comm->name, comm->world->rank, ferry_last_error());
    if (reply)
        count_down(reply);
}

/* ---- Listening ------------------------------------------------------------------------------ */

static ferry_status listen(server *self)
{
    return message_receive(&self->listener, TRAFFIC_WINDOW, self->orders, BATCH_BYTES,
                           FERRY_ANY_SOURCE, self->window->number * TAGS_A_WINDOW + TAG_BATCH);
}

static void hear(ferry_request *listener)
{
    server *const self = (server *)listener;
    for (ferry_status status = listener->status; status == FERRY_OK && !self->is_stopping;
         status = listen(self))
        serve(self);
}

ferry_status server_start(ferry_window *window)
{
    const int size = window->comm->size;
    server *const self = window->server = calloc(1, sizeof *self + (size_t)size * sizeof(list));
    if (!self)
        return error_memory("a window");
    self->window = window;
    for (int rank = 0; rank < size; rank++)
        list_init(&self->unsent[rank]);
    request_init(&self->listener, window->comm);
    self->listener.then = hear;
    const ferry_status status = listen(self);
    if (status == FERRY_OK)
        hear(&self->listener);
    return status == FERRY_AGAIN ? FERRY_OK : status;
}

void server_stop(ferry_window *window)
{
    server *const self = window->server;
    if (!self)
        return;
    world *const w = window->comm->world;
    self->is_stopping = true;
    if (self->listener.status == FERRY_AGAIN && !message_cancel(&self->listener))
        (void)wait_any(w, 1, &(ferry_request *){&self->listener});
    list_remove(&self->listener.link);
    (void)backlog_wait(&self->unfinished, window->comm); /* its mark is open, and needs no memory */
    free(self);
}
