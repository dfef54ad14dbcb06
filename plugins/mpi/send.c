/* Sends each message in one of the ways that packets.h lays out. */
#include "instance.h"

#include <string.h>

static ferry_status send_eager(mpi_instance *self, ferry_transfer *send, packet_kind kind,
                               destination to)
{
    const size_t bytes = sizeof(eager_packet) + send->bytes;
    eager_packet *eager = packet_begin(self, bytes);
    if (!eager)
        return FERRY_AGAIN;
    eager->to = to;
    if (send->bytes > 0)
        memcpy(eager->data, send->buffer, send->bytes);
    task_begin(&send->task, NULL);
    return packet_send(self, send->peer, kind, bytes, send) ? FERRY_OK : FERRY_AGAIN;
}

/* If a failed peer may have discarded the payload, the send ends with the world's failure. */
static ferry_status on_payload_sent(ferry_task *task)
{
    mpi_instance *self = instance_of(task->view);
    receive_look_for_stopped(self);
    return self->peer_failed ? FERRY_AGAIN : FERRY_OK;
}

/* MPI cannot give back a buffer that no one receives, so none goes to a peer that has stopped. The
 * send waits for its RTS too, or those could pile up behind a sender that blocks. */
static ferry_status send_rendezvous(mpi_instance *self, ferry_transfer *send, packet_kind kind,
                                    destination to)
{
    receive_look_for_stopped(self);
    const payload_shape shape = payload_shape_of(self, send);
    /* An RTS must never go without its payload, so all that may run out of memory comes first. That
     * includes the copies of a staged payload. */
    if (self->failed || self->peers[send->peer].stopped ||
        !requests_reserve(self, shape.pieces + 1))
        return FERRY_AGAIN;
    rts_packet *rts = packet_begin(self, sizeof *rts);
    if (!rts)
        return FERRY_AGAIN;
    *rts = (rts_packet){to, shape};
    task_begin(&send->task, on_payload_sent);

    const int earlier = self->requests.count;
    const bool payload_first = (PAYLOAD_FIRST && shape.pieces == 1) || self->staged;
    if (payload_first)
        payload_send(self, send, shape);
    if (!self->failed)
        packet_send(self, send->peer, kind, sizeof *rts, send);
    if (!payload_first && !self->failed)
        payload_send(self, send, shape);
    requests_test_latest(self, earlier);
    return FERRY_AGAIN;
}

/* MPI_Issend would not do: libraries move a short one to the receiver at once. */
static ferry_status send_synchronous(mpi_instance *self, ferry_transfer *send, uint64_t envelope)
{
    sync_rts_packet *rts = packet_begin(self, sizeof *rts);
    if (rts) {
        *rts = (sync_rts_packet){envelope, send->bytes, send};
        packet_send(self, send->peer, PACKET_SYNC_RTS, sizeof *rts, NULL);
    }
    return FERRY_AGAIN;
}

ferry_status send_start(ferry_transfer *send)
{
    mpi_instance *self = instance_of(send->task.view);
    if (!instance_is_usable(self))
        return FERRY_AGAIN;
    const destination to = {envelope_pack(&send->envelope)};
    if (send->synchronous)
        return send_synchronous(self, send, to.envelope);
    return send->bytes <= self->eager_limit ? send_eager(self, send, PACKET_EAGER, to)
                                            : send_rendezvous(self, send, PACKET_RTS, to);
}

void send_cleared(mpi_instance *self)
{
    while (self->cleared) {
        ferry_transfer *send = self->cleared;
        const task_state *state = send->task.room;
        const destination to = {.receive = state->receive};
        self->cleared = state->next_cleared;
        if (send->bytes > self->eager_limit)
            send_rendezvous(self, send, PACKET_MATCHED_RTS, to);
        else if (send_eager(self, send, PACKET_MATCHED_EAGER, to) == FERRY_OK)
            core->complete(&send->task, FERRY_OK);
    }
}
