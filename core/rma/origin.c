/* The origin's side of emulated RMA: fills and sends batches, and hands out what their answers
 * bring. */
#include "rma/emulated.h"

#include "base/error.h"
#include "fault/timeout.h"
#include "runtime/failure.h"
#include "runtime/progress.h"

#include <stdlib.h>

/* An access waits for a target that has yet to answer this many batches, which bounds the origin's
 * memory. */
enum {
    FULL_BATCHES_MAX = 256, /* if the access finds its batch full */
    BATCHES_MAX = 4096      /* if batches leave before they are full */
};

typedef struct batch {
    ferry_request send, receive; /* steps of its target's backlog, from the batch's beginning */
    list link;                   /* among those being filled */
    ferry_window *window;
    int rank, running;
    size_t length, answer_length;
    alignas(order) char orders[BATCH_BYTES], answer[BATCH_BYTES];
} batch;

typedef struct origin {
    ferry_request courier; /* waits in the world's ready list, for the next progress to send */
    ferry_window *window;
    list filling;
    batch *spare;
} origin;

static order *order_at(batch *within, size_t at)
{
    return (order *)(void *)(within->orders + at);
}

static void end_step(batch *self, ferry_request *step)
{
    backlog_drop(step);
    if (--self->running > 0)
        return;
    origin *const owner = self->window->origin;
    self->window->targets[self->rank].batches--;
    free(owner->spare);
    owner->spare = self;
}

static void sent(ferry_request *send)
{
    end_step(CONTAINER_OF(send, batch, send), send);
}

static void answered(ferry_request *receive)
{
    batch *const self = CONTAINER_OF(receive, batch, receive);
    size_t taken = 0;
    for (size_t at = 0; receive->status == FERRY_OK && taken < self->answer_length;) {
        const order *const entry = order_at(self, at);
        if (order_answer_length(entry) > 0)
            memcpy(entry->to, self->answer + taken, entry->bytes);
        taken += order_answer_length(entry);
        at += order_length(entry);
    }
    self->window->targets[self->rank].unfinished.loans -= self->answer_length > 0;
    end_step(self, receive);
}

static void send_batch(batch *self)
{
    ferry_window *const window = self->window;
    window->targets[self->rank].filling = NULL;
    list_remove(&self->link);
    emulated_transfer(window, &self->receive, REQUEST_RECEIVE, self->answer, self->answer_length,
                      self->rank, TAG_ANSWER);
    emulated_transfer(window, &self->send, REQUEST_SEND, self->orders, self->length, self->rank,
                      TAG_BATCH);
}

void origin_send_all(ferry_window *window)
{
    if (!window->origin)
        return;
    list_remove(&window->origin->courier.link);
    LIST_EACH (batch, each, &window->origin->filling, link)
        send_batch(each);
}

static void deliver(ferry_request *courier)
{
    origin_send_all(CONTAINER_OF(courier, origin, courier)->window);
}

static ferry_status begin_batch(ferry_window *window, int rank)
{
    origin *const owner = window->origin;
    window_target *const target = &window->targets[rank];
    if (!owner->spare && !(owner->spare = malloc(sizeof(batch))))
        return error_memory("the accesses to a window");
    batch *const self = owner->spare;
    request_init(&self->send, window->comm);
    request_init(&self->receive, window->comm);
    TRY(backlog_add(&target->unfinished, &self->send));
    TRY(backlog_add(&target->unfinished, &self->receive)); /* needs no more memory */
    self->send.then = sent;
    self->receive.then = answered;
    self->window = window;
    self->rank = rank;
    self->running = 2;
    self->length = self->answer_length = 0;
    owner->spare = NULL;
    target->filling = self;
    target->batches++;
    list_append(&owner->filling, &self->link);
    if (list_is_empty(&owner->courier.link))
        list_append(&window->comm->world->ready, &owner->courier.link);
    return FERRY_OK;
}

static ferry_status start_long(ferry_window *window, const window_access *access)
{
    ferry_request *const request = request_create(window->comm);
    if (!request)
        return FERRY_ERR_RESOURCE;
    window_target *const target = &window->targets[access->rank];
    TRY(backlog_add_loan(&target->unfinished, request)); /* after a batch, needs no more memory */
    if (access->kind == ACCESS_GET)
        emulated_transfer(window, request, REQUEST_RECEIVE, access->to, access->bytes, access->rank,
                          TAG_GET);
    send_batch(target->filling);
    if (access->kind == ACCESS_PUT)
        emulated_transfer(window, request, REQUEST_SEND, (void *)access->from, access->bytes,
                          access->rank, TAG_PUT);
    return FERRY_OK;
}

static bool has_room(const batch *self, const order *entry)
{
    return self->length + order_length(entry) <= BATCH_BYTES &&
           self->answer_length + order_answer_length(entry) <= BATCH_BYTES;
}

static ferry_status add_order(ferry_window *window, const window_access *access)
{
    window_target *const target = &window->targets[access->rank];
    const order entry = {access->offset, access->bytes, access->kind,
                         access->type,   access->op,    access->to};
    const size_t length = order_length(&entry), answer_length = order_answer_length(&entry);
    if (target->filling ? !has_room(target->filling, &entry) : target->batches > BATCHES_MAX) {
        WAITING_IN("an access");
        (void)progress(window->comm->world); /* sends it, and frees those that have been answered */
        if (target->batches > FULL_BATCHES_MAX)
            TRY(backlog_wait(&target->unfinished, window->comm));
        origin_send_all(window); /* another thread's, after that wait */
    }
    if (!target->filling)
        TRY(begin_batch(window, access->rank));

    batch *const self = target->filling;
    char *const data = memset(self->orders + self->length, 0, length);
    *order_at(self, self->length) = entry;
    if (access->from && !order_is_long(&entry))
        memcpy(data + sizeof entry, access->from, entry.bytes);
    if (access->kind == ACCESS_COMPARE)
        memcpy(data + sizeof entry + order_room(&entry), access->expected, entry.bytes);
    target->unfinished.loans += self->answer_length == 0 && answer_length > 0;
    self->length += length;
    self->answer_length += answer_length;
    return order_is_long(&entry) ? start_long(window, access) : FERRY_OK;
}

ferry_status origin_queue(ferry_window *window, const window_access *access)
{
    /* Three of these fill a batch. A round length keeps the halves of a complex number together. */
    enum { PIECE_BYTES = 5 << 10 };
    const world *const w = window->comm->world;
    const size_t step = access_is_atomic(access) ? PIECE_BYTES - PIECE_BYTES % access->element_bytes
                                                 : access->bytes;
    for (size_t done = 0; done < access->bytes && !has_failed(w); done += step) {
        const window_access piece = access_piece(access, done, step);
        TRY(add_order(window, &piece));
    }
    return has_failed(w) ? failure_report(w) : FERRY_OK;
}

ferry_status origin_start(ferry_window *window)
{
    origin *const self = window->origin = calloc(1, sizeof *self);
    if (!self)
        return error_memory("a window");
    request_init(&self->courier, window->comm);
    self->courier.then = deliver;
    self->window = window;
    list_init(&self->filling);
    return FERRY_OK;
}

void origin_stop(ferry_window *window)
{
    if (!window->origin)
        return;
    list_remove(&window->origin->courier.link);
    free(window->origin->spare);
    free(window->origin);
}
