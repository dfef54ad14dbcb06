/* Carries a window's puts and gets as messages.
 *
 * Until the fence, an origin only writes down its orders for each target. At the fence an alltoall
 * tells the targets how long those lists are, and the lists follow. Both sides then go through a
 * list in the same order, and start a message for each entry, straight from and to its place.
 *
 * No barrier ends the fence: only a rank's own fence touches its memory, so nobody can see that a
 * rank is behind. */
#include "rma/emulated.h"

#include "base/error.h"
#include "comm/internal.h"
#include "comm/request_set.h"
#include "runtime/failure.h"
#include "runtime/message.h"

#include <stdlib.h>
#include <string.h>

enum { TAG_ORDERS, TAG_PUT, TAG_GET };

/* The data of a put this short follows its order in the list, and needs no message of its own. */
enum { ENCLOSED_BYTES_MAX = 8192 };

typedef struct {
    uint64_t offset, bytes, is_put;
    void *buffer; /* the origin's, and of no use to the target */
} order;

typedef struct {
    char *bytes;
    size_t length, capacity;
} order_list;

/* What the alltoall says of a list. */
typedef struct {
    uint64_t window, length;
} heading;

/* What this rank has to do with one other. */
typedef struct {
    order_list noted; /* for the next fence */
    order_list given; /* in this one: other threads may note more meanwhile */
    order_list taken;
} partner;

struct emulated_window {
    ferry_comm *comm;
    char *base;
    uint64_t identity;
    partner *partners;
    heading *headings; /* those given to each rank, and then those taken from each */
    request_set lists, data;
};

ferry_status emulated_create(ferry_comm *comm, const region *memory, emulated_window **created)
{
    emulated_window *const self = calloc(1, sizeof *self);
    if (!self)
        return error_memory("a window");
    *self = (emulated_window){.comm = comm,
                              .base = memory->face.base,
                              .identity = memory->identity,
                              .partners = calloc((size_t)comm->size, sizeof(partner)),
                              .headings = calloc(2 * (size_t)comm->size, sizeof(heading))};
    if (!self->partners || !self->headings) {
        emulated_destroy(self);
        return error_memory("a window");
    }
    *created = self;
    return FERRY_OK;
}

void emulated_destroy(emulated_window *self)
{
    if (!self)
        return;
    for (int rank = 0; self->partners && rank < self->comm->size; rank++) {
        free(self->partners[rank].noted.bytes);
        free(self->partners[rank].given.bytes);
        free(self->partners[rank].taken.bytes);
    }
    request_set_free(&self->lists);
    request_set_free(&self->data);
    free(self->partners);
    free(self->headings);
    free(self);
}

static ferry_status reserve(order_list *orders, size_t length)
{
    if (length <= orders->capacity)
        return FERRY_OK;
    char *const bytes = realloc(orders->bytes, 2 * length);
    if (!bytes)
        return error_memory("the accesses to a window");
    orders->bytes = bytes;
    orders->capacity = 2 * length;
    return FERRY_OK;
}

static size_t enclosed_bytes(const order *entry)
{
    return entry->is_put && entry->bytes <= ENCLOSED_BYTES_MAX ? entry->bytes : 0;
}

ferry_status emulated_queue(emulated_window *self, const window_access *access)
{
    if (access->rank == self->comm->rank) {
        char *const place = self->base + access->offset;
        memmove(access->is_put ? place : access->buffer, access->is_put ? access->buffer : place,
                access->bytes);
        return FERRY_OK;
    }
    order_list *const orders = &self->partners[access->rank].noted;
    const order entry = {access->offset, access->bytes, access->is_put, access->buffer};
    const size_t length = orders->length + sizeof entry + enclosed_bytes(&entry);
    TRY(reserve(orders, length));
    memcpy(orders->bytes + orders->length, &entry, sizeof entry);
    memcpy(orders->bytes + orders->length + sizeof entry, access->buffer, enclosed_bytes(&entry));
    orders->length = length;
    return FERRY_OK;
}

static ferry_status start_message(emulated_window *self, bool sending, void *buffer, size_t bytes,
                                  int rank, int tag)
{
    ferry_request *request = NULL;
    TRY(request_set_add(tag == TAG_ORDERS ? &self->lists : &self->data, self->comm, &request));
    const ferry_status status =
        sending ? message_send(request, TRAFFIC_WINDOW, buffer, bytes, rank, tag, false)
                : message_receive(request, TRAFFIC_WINDOW, buffer, bytes, rank, tag);
    return status == FERRY_AGAIN ? FERRY_OK : status;
}

static ferry_status exchange_lists(emulated_window *self)
{
    const int size = self->comm->size;
    for (int rank = 0; rank < size; rank++) {
        partner *const with = &self->partners[rank];
        const order_list spare = {.bytes = with->given.bytes, .capacity = with->given.capacity};
        with->given = with->noted;
        with->noted = spare;
        self->headings[rank] = (heading){self->identity, with->given.length};
    }
    TRY(internal_run(self->comm, (ferry_call){.collective = FERRY_ALLTOALL,
                                              .type = FERRY_UINT64,
                                              .count = sizeof(heading) / sizeof(uint64_t),
                                              .in = self->headings,
                                              .out = self->headings + size}));
    for (int rank = 0; rank < size; rank++) {
        const order_list *const given = &self->partners[rank].given;
        order_list *const taken = &self->partners[rank].taken;
        if (self->headings[size + rank].window != self->identity)
            return error_set(FERRY_ERR_MISMATCH, "rank %d is in the fence of another window", rank);
        taken->length = self->headings[size + rank].length;
        TRY(reserve(taken, taken->length));
        if (taken->length > 0)
            TRY(start_message(self, false, taken->bytes, taken->length, rank, TAG_ORDERS));
        if (given->length > 0)
            TRY(start_message(self, true, given->bytes, given->length, rank, TAG_ORDERS));
    }
    request_set_waitall(&self->lists);
    return has_failed(self->comm->world) ? failure_report(self->comm->world) : FERRY_OK;
}

static ferry_status carry_out(emulated_window *self, const order_list *orders, int rank,
                              bool as_origin)
{
    order entry;
    for (size_t at = 0; at < orders->length; at += sizeof entry + enclosed_bytes(&entry)) {
        memcpy(&entry, orders->bytes + at, sizeof entry);
        void *const place = as_origin ? entry.buffer : self->base + entry.offset;
        if (enclosed_bytes(&entry) == 0)
            TRY(start_message(self, as_origin == (entry.is_put != 0), place, entry.bytes, rank,
                              entry.is_put ? TAG_PUT : TAG_GET));
        else if (!as_origin)
            memcpy(place, orders->bytes + at + sizeof entry, entry.bytes);
    }
    return FERRY_OK;
}

ferry_status emulated_fence(emulated_window *self)
{
    ferry_comm *const comm = self->comm;
    ferry_status status = exchange_lists(self);
    for (int rank = 0; rank < comm->size && status == FERRY_OK; rank++) {
        status = carry_out(self, &self->partners[rank].given, rank, true);
        if (status == FERRY_OK)
            status = carry_out(self, &self->partners[rank].taken, rank, false);
    }
    (void)fail_world_on_error(comm, "fence", status);
    request_set_waitall(&self->lists);
    request_set_waitall(&self->data);
    return has_failed(comm->world) ? failure_report(comm->world) : FERRY_OK;
}
