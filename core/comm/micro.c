/* Micro messages, over any transport's sends and receives.
 *
 * A sender may have UNREAD_MAX messages with one receiver, who sends a receipt for each
 * RECEIPT_PERIOD that its program has read. That bounds the memory on both sides, so the receiver
 * can take in whatever arrives, from muted ranks too, and sort it by source.
 *
 * No receive is posted before its message is there, so none ever has to be cancelled. Each transfer
 * keeps the communicator alive, and so outlasts ferry_comm_free(). */
#include "comm/micro.h"

#include "base/copy.h"
#include "base/error.h"
#include "fault/departure.h"
#include "runtime/failure.h"
#include "runtime/message.h"
#include "runtime/progress.h"
#include "runtime/sleep.h"

#include <stdlib.h>

enum { UNREAD_MAX = 64, RECEIPT_PERIOD = UNREAD_MAX / 2 };
enum { TAG_MESSAGE, TAG_RECEIPT };

/* One message or receipt, in either direction. */
typedef struct {
    ferry_request request; /* first, so that it leads here */
    list link;             /* in its source's inbox, or else among the passing ones */
    size_t capacity;
    bool whole; /* it has been received, and the runtime is done with it */
    char data[];
} parcel;

typedef struct {
    int unread;         /* sent to it, less those that its receipts have covered */
    int unacknowledged; /* read from it since the last receipt */
    bool muted;
    list inbox; /* its messages, oldest first; any may still be arriving */
    list turn;  /* in the rota while it is not muted, and its oldest message is whole */
} correspondent;

typedef struct {
    resource in_comm;
    ferry_comm *comm;
    list rota;     /* whose message is read next: one that has had its turn goes to the back */
    list passing;  /* parcels that are freed when they end */
    parcel *spare; /* the last that was used, which saves the next a malloc() */
    correspondent ranks[];
} office;

static office *office_of(const ferry_comm *comm)
{
    return CONTAINER_OF(comm->micro, office, in_comm);
}

/* ---- Parcels -------------------------------------------------------------------------------- */

static parcel *parcel_create(office *self, size_t bytes)
{
    parcel *made = self->spare;
    if (made && made->capacity >= bytes) {
        self->spare = NULL;
    } else if ((made = malloc(sizeof *made + bytes))) {
        made->capacity = bytes;
    } else {
        (void)error_memory("a micro message");
    }
    return made;
}

static void parcel_destroy(office *self, parcel *item)
{
    if (self->spare)
        free(self->spare);
    self->spare = item;
}

static void free_parcels(list *parcels)
{
    LIST_EACH (parcel, each, parcels, link) {
        list_remove(&each->request.link);
        free(each);
    }
}

/* Starts its transfer, after which `then` is called in any case. Returns the world's status. */
static ferry_status dispatch(ferry_comm *comm, parcel *item, request_kind kind, size_t bytes,
                             int rank, int tag, void (*then)(ferry_request *))
{
    ferry_request *const request = &item->request;
    request_init(request, comm_retain(comm));
    request->then = then;
    item->whole = false;
    const ferry_status status =
        kind == REQUEST_SEND
            ? message_send(request, TRAFFIC_MICRO, item->data, bytes, rank, tag, false)
            : message_receive(request, TRAFFIC_MICRO, item->data, bytes, rank, tag);
    if (status != FERRY_AGAIN)
        then(request);
    return comm->world->failure.status;
}

static void passed(ferry_request *request)
{
    ferry_comm *const comm = request->comm;
    parcel *const item = (parcel *)request;
    list_remove(&item->link);
    parcel_destroy(office_of(comm), item);
    comm_release(comm);
}

static ferry_status pass(office *self, parcel *item, request_kind kind, size_t bytes, int rank,
                         int tag)
{
    list_append(&self->passing, &item->link);
    return dispatch(self->comm, item, kind, bytes, rank, tag, passed);
}

/* ---- A communicator's office ---------------------------------------------------------------- */

static void close_office(resource *in_comm)
{
    office *const self = CONTAINER_OF(in_comm, office, in_comm);
    free_parcels(&self->passing);
    for (int rank = 0; rank < self->comm->size; rank++)
        free_parcels(&self->ranks[rank].inbox);
    free(self->spare);
    free(self);
}

static ferry_status open_office(ferry_comm *comm)
{
    if (comm->micro)
        return FERRY_OK;
    office *const self = calloc(1, sizeof *self + (size_t)comm->size * sizeof(correspondent));
    if (!self)
        return error_memory("micro messages");
    self->comm = comm;
    list_init(&self->rota);
    list_init(&self->passing);
    for (int rank = 0; rank < comm->size; rank++) {
        list_init(&self->ranks[rank].inbox);
        list_init(&self->ranks[rank].turn);
    }
    self->in_comm.destroy = close_office;
    comm->micro = &self->in_comm;
    return FERRY_OK;
}

/* ---- Sending -------------------------------------------------------------------------------- */

/* One is taken as soon as it is there, since an unexpected message slows the matching of others.
 * Returns FERRY_AGAIN if there is none, and no more may be sent without. */
static ferry_status take_receipt(office *self, int dest)
{
    world *const w = self->comm->world;
    const bool is_needed = self->ranks[dest].unread == UNREAD_MAX;
    ferry_request look;
    request_init(&look, self->comm);
    if (is_needed)
        (void)progress(w);
    if (message_probe(&look, TRAFFIC_MICRO, dest, TAG_RECEIPT) == FERRY_AGAIN) {
        if (!is_needed)
            return FERRY_OK;
        /* A program that tries again and again is waiting for that rank. */
        if (w->last_departure != 0 && clock_now() - w->last_departure > DEPARTURE_GRACE)
            departure_check(w, 1, &(ferry_request *){&look});
        sleep_after_vain_poll(w);
        return has_failed(w) ? failure_report(w) : FERRY_AGAIN;
    }
    TRY(look.status);
    parcel *const receipt = parcel_create(self, 0);
    if (!receipt)
        return FERRY_ERR_RESOURCE;
    self->ranks[dest].unread -= RECEIPT_PERIOD;
    return pass(self, receipt, REQUEST_RECEIVE, 0, dest, TAG_RECEIPT);
}

ferry_status micro_send(ferry_comm *comm, const void *buffer, size_t bytes, int dest)
{
    TRY(open_office(comm));
    office *const self = office_of(comm);
    if (self->ranks[dest].unread >= RECEIPT_PERIOD)
        TRY(take_receipt(self, dest));
    parcel *const message = parcel_create(self, bytes);
    if (!message)
        return FERRY_ERR_RESOURCE;
    copy_in_pieces(message->data, buffer, bytes);
    self->ranks[dest].unread++;
    TRY(pass(self, message, REQUEST_SEND, bytes, dest, TAG_MESSAGE));
    if (!list_is_empty(&self->passing))
        (void)progress(comm->world); /* a program that only sends makes no other call that would */
    return FERRY_OK;
}

/* ---- Receiving ------------------------------------------------------------------------------ */

static parcel *oldest_from(const correspondent *source)
{
    return CONTAINER_OF(source->inbox.next, parcel, link);
}

static void update_rota(office *self, correspondent *source)
{
    if (source->muted || list_is_empty(&source->inbox) || !oldest_from(source)->whole)
        list_remove(&source->turn);
    else if (list_is_empty(&source->turn))
        list_append(&self->rota, &source->turn);
}

static void arrived(ferry_request *request)
{
    ferry_comm *const comm = request->comm;
    office *const self = office_of(comm);
    ((parcel *)request)->whole = true;
    update_rota(self, &self->ranks[request->transfer.rank]);
    comm_release(comm);
}

/* Starts a receive for each message that the transport has. */
static ferry_status take_in(office *self)
{
    ferry_request look;
    request_init(&look, self->comm);
    (void)progress(self->comm->world);
    while (message_probe(&look, TRAFFIC_MICRO, FERRY_ANY_SOURCE, TAG_MESSAGE) == FERRY_OK) {
        const int source = look.transfer.envelope.source;
        parcel *const message = parcel_create(self, look.transfer.length);
        if (!message) /* it waits where it is, and reading the others makes room */
            return list_is_empty(&self->rota) ? FERRY_ERR_RESOURCE : FERRY_OK;
        list_append(&self->ranks[source].inbox, &message->link);
        TRY(dispatch(self->comm, message, REQUEST_RECEIVE, look.transfer.length, source,
                     TAG_MESSAGE, arrived));
    }
    return self->comm->world->failure.status;
}

ferry_status micro_receive(ferry_comm *comm, void *buffer, size_t capacity, ferry_message *got)
{
    TRY(open_office(comm));
    office *const self = office_of(comm);
    TRY(take_in(self));
    if (list_is_empty(&self->rota)) {
        sleep_after_vain_poll(comm->world);
        return FERRY_AGAIN;
    }

    correspondent *const source = CONTAINER_OF(self->rota.next, correspondent, turn);
    parcel *const message = oldest_from(source);
    got->source = message->request.transfer.rank;
    got->tag = 0;
    got->bytes = message->request.transfer.length;
    if (got->bytes > capacity)
        return error_set(FERRY_ERR_TRUNCATED,
                         "micro_recv on %s: the message from rank %d has %zu bytes, but the buffer "
                         "holds %zu; it waits for a larger one",
                         comm->name, got->source, got->bytes, capacity);
    copy_in_pieces(buffer, message->data, got->bytes);
    list_remove(&message->link);
    list_remove(&source->turn);
    update_rota(self, source);

    /* The parcel becomes the receipt, which so cannot fail for lack of memory. */
    source->unacknowledged = (source->unacknowledged + 1) % RECEIPT_PERIOD;
    if (source->unacknowledged == 0)
        return pass(self, message, REQUEST_SEND, 0, got->source, TAG_RECEIPT);
    parcel_destroy(self, message);
    return FERRY_OK;
}

ferry_status micro_mute(ferry_comm *comm, int rank, bool muted)
{
    TRY(open_office(comm));
    office *const self = office_of(comm);
    self->ranks[rank].muted = muted;
    update_rota(self, &self->ranks[rank]);
    return FERRY_OK;
}
