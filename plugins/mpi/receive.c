/* Reads packets from the pre-posted receives, and brings each message to its receive. */
#include "instance.h"

#include <stdlib.h>
#include <string.h>

/* Bounds one turn at the ring, which many peers may fill faster than this rank empties it. */
enum { PACKETS_AT_ONCE = 256 };
enum { LINE_BYTES = 64 };

/* A message that came before its receive. Its data is here if both pointers are NULL. */
typedef struct unexpected {
    ferry_early early;
    payload *payload;     /* with MPI */
    ferry_transfer *send; /* at `peer`, and synchronous */
    int peer;
    char data[];
} unexpected;

/* ---- The pre-posted receives ---------------------------------------------------------------- */

bool receive_open(mpi_instance *self)
{
    for (unsigned slot = 0; slot < PREPOSTED; slot++)
        self->ring.handles[slot] = MPI_REQUEST_NULL;
    self->packet_bytes =
        (sizeof(eager_packet) + self->eager_limit + LINE_BYTES - 1) / LINE_BYTES * LINE_BYTES;
    self->ring.memory = aligned_alloc(LINE_BYTES, PREPOSTED * self->packet_bytes);
    return self->ring.memory != NULL;
}

/* The standard makes a wait after a cancel local. */
void receive_close(mpi_instance *self)
{
    for (unsigned slot = 0; slot < PREPOSTED; slot++)
        if (self->ring.handles[slot] != MPI_REQUEST_NULL) {
            mpi.Cancel(&self->ring.handles[slot]);
            mpi.Wait(&self->ring.handles[slot], MPI_STATUS_IGNORE);
        }
    free(self->ring.memory);
}

static void refill(mpi_instance *self)
{
    for (preposted_ring *ring = &self->ring; ring->posted < PREPOSTED; ring->posted++) {
        const unsigned slot = (ring->oldest + ring->posted) % PREPOSTED;
        CALL_MPI(self, Irecv, ring->memory + slot * self->packet_bytes, (int)self->packet_bytes,
                 MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, self->packets, &ring->handles[slot]);
    }
}

/* Returns the next packet, which lasts until the core is told of a completion, or NULL. Its slot is
 * posted again only later, so that an answer goes out first. */
static const void *take_packet(mpi_instance *self, MPI_Status *status)
{
    preposted_ring *ring = &self->ring;
    if (ring->posted == 0)
        refill(self);
    const unsigned slot = ring->oldest;
    int done = 0;
    if (ring->handles[slot] == MPI_REQUEST_NULL ||
        !CALL_MPI(self, Test, &ring->handles[slot], &done, status) || !done)
        return NULL;
    ring->oldest = (slot + 1) % PREPOSTED;
    ring->posted--;
    return ring->memory + slot * self->packet_bytes;
}

/* ---- A message meets its receive ------------------------------------------------------------ */

static ferry_status deliver_data(ferry_transfer *receive, const void *data)
{
    if (receive->length > 0 && receive->length <= receive->bytes)
        memcpy(receive->buffer, data, receive->length);
    return FERRY_OK;
}

static void clear_to_send(mpi_instance *self, int peer, ferry_transfer *send,
                          ferry_transfer *receive)
{
    cts_packet *cts = instance_is_usable(self) ? packet_begin(self, sizeof *cts) : NULL;
    if (!cts)
        return;
    *cts = (cts_packet){send, receive};
    packet_send(self, peer, PACKET_CTS, sizeof *cts, NULL);
}

static ferry_status deliver(mpi_instance *self, ferry_transfer *receive, unexpected *message)
{
    ferry_status status = FERRY_AGAIN;
    if (message->payload)
        payload_receive_claimed(self, receive, message->payload);
    else if (message->send)
        clear_to_send(self, message->peer, message->send, receive);
    else
        status = deliver_data(receive, message->data);
    free(message);
    return status;
}

ferry_status receive_start(ferry_transfer *receive)
{
    unexpected *message = (unexpected *)core->post(receive);
    return message ? deliver(instance_of(receive->task.view), receive, message) : FERRY_AGAIN;
}

/* An instance that has stopped has no receives. */
static ferry_transfer *find_receive(const mpi_instance *self, bool matched, destination to,
                                    size_t length)
{
    if (!self->serving)
        return NULL;
    if (matched)
        return to.receive;
    const ferry_envelope envelope = envelope_unpack(to.envelope);
    return core->match(self->serving, &envelope, length);
}

static unexpected *unexpected_create(mpi_instance *self, uint64_t envelope, size_t length,
                                     size_t room)
{
    unexpected *message = instance_allocate(self, sizeof *message + room);
    if (message) {
        message->early.envelope = envelope_unpack(envelope);
        message->early.length = length;
        message->payload = NULL;
        message->send = NULL;
    }
    return message;
}

static void drop(mpi_instance *self, unexpected *message)
{
    if (message->payload)
        payload_refuse(self, message->payload);
    free(message);
}

void receive_drop_unexpected(mpi_instance *self, ferry_instance *served)
{
    for (ferry_early *early; (early = core->leftover(served));)
        drop(self, (unexpected *)early);
}

/* ---- Packets. Each on_ function returns whether somebody may be waiting for its packet. ----- */

static bool on_eager(mpi_instance *self, bool matched, const eager_packet *eager,
                     const MPI_Status *status)
{
    int packet_bytes = 0;
    if (!CALL_MPI(self, Get_count, status, MPI_BYTE, &packet_bytes))
        return false;
    const size_t length = (size_t)packet_bytes - sizeof *eager;
    ferry_transfer *receive = find_receive(self, matched, eager->to, length);
    if (receive) {
        core->complete(&receive->task, deliver_data(receive, eager->data));
        return true;
    }
    unexpected *message =
        self->serving ? unexpected_create(self, eager->to.envelope, length, length) : NULL;
    if (message) {
        memcpy(message->data, eager->data, length);
        core->keep(self->serving, &message->early);
    }
    return false;
}

static bool on_rts(mpi_instance *self, int peer, bool matched, rts_packet rts)
{
    ferry_transfer *receive = find_receive(self, matched, rts.to, rts.shape.length);
    if (receive) {
        payload_receive(self, receive, peer, rts.shape);
        return true;
    }
    unexpected *message = unexpected_create(self, rts.to.envelope, rts.shape.length, 0);
    if (message)
        message->payload = payload_expect(self, peer, rts.shape);
    if (message && message->payload)
        self->claiming = message;
    else
        free(message);
    return false;
}

static bool on_sync_rts(mpi_instance *self, int peer, sync_rts_packet rts)
{
    ferry_transfer *receive = find_receive(self, false, (destination){rts.envelope}, rts.length);
    if (receive) {
        clear_to_send(self, peer, rts.send, receive);
        return false;
    }
    unexpected *message =
        self->serving ? unexpected_create(self, rts.envelope, rts.length, 0) : NULL;
    if (message) {
        message->send = rts.send;
        message->peer = peer;
        core->keep(self->serving, &message->early);
    }
    return false;
}

static bool on_cts(mpi_instance *self, cts_packet cts)
{
    if (!self->serving)
        return false;
    task_state *state = cts.send->task.room;
    state->receive = cts.receive;
    state->next_cleared = self->cleared;
    self->cleared = cts.send;
    return true;
}

static bool on_packet(mpi_instance *self, const void *packet, const MPI_Status *status)
{
    const int peer = status->MPI_SOURCE;
    const packet_kind kind = (packet_kind)status->MPI_TAG;
    switch (kind) {
    case PACKET_EAGER:
    case PACKET_MATCHED_EAGER:
        return on_eager(self, kind == PACKET_MATCHED_EAGER, packet, status);
    case PACKET_RTS:
    case PACKET_MATCHED_RTS:
        return on_rts(self, peer, kind == PACKET_MATCHED_RTS, *(const rts_packet *)packet);
    case PACKET_SYNC_RTS:
        return on_sync_rts(self, peer, *(const sync_rts_packet *)packet);
    case PACKET_CTS:
        return on_cts(self, *(const cts_packet *)packet);
    case PACKET_CLOSED:
    case PACKET_FAILED:
        self->peers[peer].stopped = true;
        self->stopped_count++;
        self->peer_failed |= kind == PACKET_FAILED;
        return false;
    default:
        self->peers[peer].vote = kind;
        return true;
    }
}

/* An unexpected RTS holds up later packets until its payload, which was sent with it, has been
 * claimed. Its receive may be posted meanwhile. */
static bool finish_claim(mpi_instance *self)
{
    unexpected *message = self->claiming;
    if (!payload_claim(self, message->payload))
        return false;
    self->claiming = NULL;
    if (!self->serving) {
        drop(self, message);
        return true;
    }
    ferry_transfer *receive =
        core->match(self->serving, &message->early.envelope, message->early.length);
    if (receive)
        deliver(self, receive, message);
    else
        core->keep(self->serving, &message->early);
    return true;
}

static bool read_packets(mpi_instance *self, bool until_awaited)
{
    int count = 0;
    for (bool awaited = false; count < PACKETS_AT_ONCE && !(awaited && until_awaited); count++) {
        if (self->claiming) {
            if (!finish_claim(self))
                break;
            continue;
        }
        MPI_Status status;
        const void *packet = take_packet(self, &status);
        if (!packet)
            break;
        awaited = on_packet(self, packet, &status);
    }
    return count > 0;
}

bool receive_progress(mpi_instance *self)
{
    refill(self);
    const bool any = read_packets(self, true);
    if (self->refused)
        payload_discard_refused(self);
    return any;
}

/* A peer that stopped since the last look is still lingering, and has discarded nothing yet. So
 * there need not be a look for every message. */
void receive_look_for_stopped(mpi_instance *self)
{
    const int64_t now = core->now();
    if (now - self->looked_at > LINGER / 16) {
        self->looked_at = now;
        read_packets(self, false);
    }
}
