/* Frames messages into byte streams, and reads them back into the matching queue.
 *
 * A short message travels at once. A long or synchronous one is offered, and its data follows once
 * a receive has asked for it. So only a short message that comes early needs memory, of which some
 * is set aside. Sending needs none, and a rank that has run out can still tell the others. */
#include "runtime/framing.h"

#include "base/error.h"
#include "runtime/failure.h"
#include "runtime/instance.h"

#include <stdlib.h>
#include <string.h>

enum { SHORT_BYTES = 16384, SPARE_COUNT = 32 };

/* Unlikely values, which tell a header from the bytes of a stream that has slipped. */
typedef enum { FRAME_SHORT = 0x46e7a901, FRAME_OFFER, FRAME_ASK, FRAME_DATA } frame_kind;

/* `length` bytes follow a SHORT or DATA frame. Each pointer is used only where it came from. */
typedef struct {
    frame_kind kind;
    ferry_envelope envelope;
    size_t length;
    ferry_transfer *send, *receive;
} header;

/* A frame to write. It lies in the room of the send or receive that it is about. */
typedef struct parcel {
    struct parcel *next;
    header head;
    size_t written;
} parcel;
_Static_assert(sizeof(parcel) <= FERRY_ROOM_BYTES, "a parcel must fit in a task's room");

/* A short message or an offer that came before its receive. */
typedef struct {
    ferry_early early; /* first, so that the matching queue's entry leads here */
    header head;
    int peer;
    bool is_spare;
    char data[];
} arrival;

/* The two streams between this rank and one peer. */
typedef struct {
    parcel *first, *last;
    header head;             /* of the frame that is being read */
    size_t read;             /* of that frame, its header included */
    char *target;            /* where its body goes; NULL until that is known */
    ferry_transfer *receive; /* whose body that is, if there is no `early` */
    arrival *early;
} channel;

typedef struct framing {
    ferry_instance *face;
    ferry_stream_write write;
    ferry_stream_read read;
    arrival *spares[SPARE_COUNT];
    int spare_count;
    alignas(arrival) char spare_memory[SPARE_COUNT][sizeof(arrival) + SHORT_BYTES];
    char nowhere[SHORT_BYTES]; /* for a body that is not wanted */
    channel channels[];
} framing;

static framing *framing_of(const ferry_instance *face)
{
    return instance_of(face)->framing;
}

static size_t body_bytes(const header *head)
{
    return head->kind == FRAME_SHORT || head->kind == FRAME_DATA ? head->length : 0;
}

static arrival *arrival_create(framing *self, int peer, const header *head)
{
    const bool is_spare = self->spare_count > 0;
    arrival *const made =
        is_spare ? self->spares[--self->spare_count] : malloc(sizeof *made + body_bytes(head));
    if (made)
        *made = (arrival){.early = {.envelope = head->envelope, .length = head->length},
                          .head = *head,
                          .peer = peer,
                          .is_spare = is_spare};
    return made;
}

static void arrival_destroy(framing *self, arrival *message)
{
    if (message && message->is_spare)
        self->spares[self->spare_count++] = message;
    else
        free(message);
}

ferry_status framing_open(ferry_instance *face, ferry_stream_write write, ferry_stream_read read)
{
    /* Not cleared, so that spares take no pages until they are used. */
    const size_t channel_bytes = (size_t)face->peer_count * sizeof(channel);
    framing *const self = malloc(sizeof *self + channel_bytes);
    if (!self)
        return error_memory("a transport's streams");
    memset(self->channels, 0, channel_bytes);
    self->face = face;
    self->write = write;
    self->read = read;
    for (self->spare_count = 0; self->spare_count < SPARE_COUNT; self->spare_count++)
        self->spares[self->spare_count] = (arrival *)(void *)self->spare_memory[self->spare_count];
    instance_of(face)->framing = self;
    return FERRY_OK;
}

/* It reads no task, since after a failure those may be gone. */
void framing_close(ferry_instance *face)
{
    framing *const self = framing_of(face);
    if (!self)
        return;
    for (int peer = 0; peer < face->peer_count; peer++)
        arrival_destroy(self, self->channels[peer].early);
    for (ferry_early *early; (early = match_leftover(face));)
        arrival_destroy(self, (arrival *)early);
    free(self);
}

/* ---- Writing -------------------------------------------------------------------------------- */

static size_t write_parcel(const framing *self, int peer, parcel *p)
{
    struct iovec parts[2];
    int count = 0;
    const size_t head = p->written < sizeof p->head ? p->written : sizeof p->head;
    const size_t body = p->written - head;
    if (head < sizeof p->head)
        parts[count++] = (struct iovec){(char *)&p->head + head, sizeof p->head - head};
    if (body_bytes(&p->head) > 0)
        parts[count++] = (struct iovec){(char *)p->head.send->buffer + body, p->head.length - body};
    return self->write(self->face, peer, parts, count);
}

static bool write_parcels(framing *self, int peer)
{
    channel *const c = &self->channels[peer];
    bool moved = false;
    for (parcel *p; (p = c->first);) {
        const size_t bytes = write_parcel(self, peer, p);
        moved |= bytes > 0;
        p->written += bytes;
        if (p->written < sizeof p->head + body_bytes(&p->head))
            break;
        c->first = p->next;
        if (p->head.kind == FRAME_SHORT || p->head.kind == FRAME_DATA)
            request_complete(request_of(&p->head.send->task), FERRY_OK);
    }
    return moved;
}

/* A transfer's next frame answers its last, so the room is free by then. */
static void enqueue(framing *self, int peer, const ferry_transfer *owner, header head)
{
    channel *const c = &self->channels[peer];
    parcel *const p = owner->task.room;
    *p = (parcel){.head = head};
    *(c->first ? &c->last->next : &c->first) = p;
    c->last = p;
    if (c->first == p)
        (void)write_parcels(self, peer);
}

ferry_status framing_send(ferry_transfer *send)
{
    const bool waits = send->synchronous || send->bytes > SHORT_BYTES;
    enqueue(framing_of(send->task.view->instance), send->peer, send,
            (header){waits ? FRAME_OFFER : FRAME_SHORT, send->envelope, send->bytes, send, NULL});
    return FERRY_AGAIN;
}

bool framing_queued(const ferry_instance *face, int peer)
{
    return framing_of(face)->channels[peer].first != NULL;
}

/* ---- Reading -------------------------------------------------------------------------------- */

/* What a matched receive gets of its message: all, or nothing if that is too long. */
static size_t wanted_bytes(const ferry_transfer *receive)
{
    return receive->length <= receive->bytes ? receive->length : 0;
}

static void ask(framing *self, int peer, const header *offer, ferry_transfer *receive)
{
    enqueue(self, peer, receive,
            (header){FRAME_ASK, offer->envelope, wanted_bytes(receive), offer->send, receive});
}

static void deliver(framing *self, arrival *message, ferry_transfer *receive)
{
    if (message->head.kind == FRAME_OFFER) {
        ask(self, message->peer, &message->head, receive);
    } else {
        if (wanted_bytes(receive) > 0)
            memcpy(receive->buffer, message->data, receive->length);
        request_complete(request_of(&receive->task), FERRY_OK);
    }
    arrival_destroy(self, message);
}

ferry_status framing_receive(ferry_transfer *receive)
{
    ferry_early *const early = match_post(receive);
    if (early)
        deliver(framing_of(receive->task.view->instance), (arrival *)early, receive);
    return FERRY_AGAIN;
}

static bool give_up(const framing *self, int peer, ferry_status status, const char *why)
{
    const instance *const owner = instance_of(self->face);
    (void)failure_raise(owner->world, status, owner->world->rank,
                        "%s: rank %d cannot read a message from rank %d: %s",
                        owner->plugin->slots.name, owner->world->rank,
                        self->face->world_ranks[peer], why);
    return false;
}

/* Finds a place for the frame whose header has come, or fails the world and returns false. */
static bool begin_frame(framing *self, int peer)
{
    channel *const c = &self->channels[peer];
    const header *const head = &c->head;
    if (head->kind < FRAME_SHORT || head->kind > FRAME_DATA ||
        (head->kind == FRAME_SHORT && head->length > SHORT_BYTES))
        return give_up(self, peer, FERRY_ERR_TRANSPORT,
                       "the plugin's stream has lost, changed or added bytes");
    c->receive = head->receive;
    if (!c->receive && !(c->receive = match_arrival(self->face, &head->envelope, head->length)) &&
        !(c->early = arrival_create(self, peer, head)))
        return give_up(self, peer, FERRY_ERR_RESOURCE, "it came early, and there is no memory");
    if (c->early)
        c->target = c->early->data;
    else if (body_bytes(head) > 0 && wanted_bytes(c->receive) > 0)
        c->target = c->receive->buffer;
    else
        c->target = self->nowhere;
    return true;
}

static void end_frame(framing *self, int peer)
{
    channel *const c = &self->channels[peer];
    header *const head = &c->head;
    if (c->early) { /* a receive may have been posted since the header came */
        ferry_transfer *const receive = match_arrival(self->face, &head->envelope, head->length);
        if (receive)
            deliver(self, c->early, receive);
        else
            match_keep(self->face, &c->early->early);
    } else if (head->kind == FRAME_OFFER) {
        ask(self, peer, head, c->receive);
    } else if (head->kind == FRAME_ASK) {
        head->kind = FRAME_DATA;
        enqueue(self, peer, head->send, *head);
    } else {
        request_complete(request_of(&c->receive->task), FERRY_OK);
    }
    c->read = 0;
    c->target = NULL;
    c->early = NULL;
}

/* Reads the frame's bytes from `start` to `end` into `part`, and returns whether all have come. */
static bool read_part(framing *self, int peer, char *part, size_t start, size_t end)
{
    channel *const c = &self->channels[peer];
    for (size_t bytes; c->read < end; c->read += bytes)
        if (!(bytes = self->read(self->face, peer, part + (c->read - start), end - c->read)))
            return false;
    return true;
}

/* Reads up to the end of one frame, so that a busy peer cannot keep the caller here. */
static bool read_frame(framing *self, int peer)
{
    channel *const c = &self->channels[peer];
    const size_t before = c->read;
    if (!read_part(self, peer, (char *)&c->head, 0, sizeof c->head) ||
        (!c->target && !begin_frame(self, peer)) ||
        !read_part(self, peer, c->target, sizeof c->head, sizeof c->head + body_bytes(&c->head)))
        return c->read > before;
    end_frame(self, peer);
    return true;
}

bool framing_progress(ferry_instance *face)
{
    framing *const self = framing_of(face);
    bool moved = false;
    for (int peer = 0; peer < face->peer_count; peer++) {
        moved |= write_parcels(self, peer);
        moved |= read_frame(self, peer);
    }
    return moved;
}
