/* Moves the data of messages that are too long to be eager. */
#include "instance.h"

#include <stdlib.h>
#include <string.h>

/* Tag 0 is for making communicators. */
enum { PAYLOAD_TAG = 1 };

/* With more requests under way, the peers are behind, and slices would only pile up there. */
enum { SLICING_REQUESTS_MAX = 256 };

struct payload {
    payload *next_refused;
    int peer;
    payload_shape shape;
    uint32_t claimed;
    MPI_Message pieces[];
};

/* Within a host, a few slices are quicker than the handshake and system call of a longer piece. */
payload_shape payload_shape_of(const mpi_instance *self, const ferry_transfer *send)
{
    const ferry_view *view = send->task.view;
    const size_t length = send->bytes;
    const size_t slices = (length - 1) / SLICE_BYTES + 1;
    if (slices <= self->slices && self->requests.count < SLICING_REQUESTS_MAX &&
        view->hosts[send->rank] == view->hosts[view->rank])
        return (payload_shape){length, (uint32_t)slices, (uint32_t)((length - 1) / slices + 1)};
    return (payload_shape){length, (uint32_t)((length - 1) / PIECE_BYTES + 1), PIECE_BYTES};
}

void payload_send(mpi_instance *self, ferry_transfer *send, payload_shape shape)
{
    for (size_t i = 0; i < shape.pieces; i++) {
        const size_t offset = i * shape.piece_bytes;
        const int bytes = piece_at(offset, shape.length, shape.piece_bytes);
        const void *from = (const char *)send->buffer + offset;
        request_entry piece = {.task = &send->task,
                               .bytes = bytes,
                               .exposed = !self->staged,
                               .awaited = send->awaited};
        if (self->staged) {
            piece.memory = instance_allocate(self, (size_t)bytes);
            if (!piece.memory)
                return;
            from = memcpy(piece.memory, from, (size_t)bytes);
        }
        MPI_Request *handle = requests_add(self, piece);
        if (handle)
            CALL_MPI(self, Isend, from, bytes, MPI_BYTE, send->peer, PAYLOAD_TAG, self->payloads,
                     handle);
    }
}

/* MPI always gets room for the whole piece, since some libraries would overrun a shorter one. */
static void receive_piece(mpi_instance *self, ferry_transfer *receive, int peer,
                          payload_shape shape, size_t index, MPI_Message *claimed)
{
    const size_t offset = index * shape.piece_bytes;
    const int bytes = piece_at(offset, shape.length, shape.piece_bytes);
    const bool fits = receive && offset + (size_t)bytes <= receive->bytes;
    void *to = fits ? (char *)receive->buffer + offset : NULL;
    request_entry piece = {.task = receive ? &receive->task : NULL,
                           .bytes = bytes,
                           .exposed = fits && !self->staged,
                           .awaited = receive && receive->awaited};
    if (!piece.exposed) {
        piece.copy_to = to;
        to = piece.memory = instance_allocate(self, (size_t)bytes);
        if (!to)
            return;
    }
    MPI_Request *handle = requests_add(self, piece);
    if (handle && claimed)
        CALL_MPI(self, Imrecv, to, bytes, MPI_BYTE, claimed, handle);
    else if (handle)
        CALL_MPI(self, Irecv, to, bytes, MPI_BYTE, peer, PAYLOAD_TAG, self->payloads, handle);
}

static void receive_pieces(mpi_instance *self, ferry_transfer *receive, int peer,
                           payload_shape shape, MPI_Message *claimed)
{
    const int earlier = self->requests.count;
    if (receive)
        task_begin(&receive->task, NULL);
    for (size_t i = 0; i < shape.pieces; i++)
        receive_piece(self, receive, peer, shape, i, claimed ? &claimed[i] : NULL);
    requests_test_latest(self, earlier);
}

void payload_receive(mpi_instance *self, ferry_transfer *receive, int peer, payload_shape shape)
{
    receive_pieces(self, receive, peer, shape, NULL);
}

void payload_receive_claimed(mpi_instance *self, ferry_transfer *receive, payload *claimed)
{
    if (instance_is_usable(self))
        receive_pieces(self, receive, claimed->peer, claimed->shape, claimed->pieces);
    free(claimed);
}

payload *payload_expect(mpi_instance *self, int peer, payload_shape shape)
{
    payload *expected =
        instance_allocate(self, sizeof(payload) + shape.pieces * sizeof(MPI_Message));
    if (expected)
        *expected = (payload){.peer = peer, .shape = shape};
    return expected;
}

bool payload_claim(mpi_instance *self, payload *expected)
{
    for (; expected->claimed < expected->shape.pieces; expected->claimed++) {
        int found = 0;
        if (!CALL_MPI(self, Improbe, expected->peer, PAYLOAD_TAG, self->payloads, &found,
                      &expected->pieces[expected->claimed], MPI_STATUS_IGNORE) ||
            !found)
            return false;
    }
    return true;
}

void payload_refuse(mpi_instance *self, payload *claimed)
{
    claimed->next_refused = self->refused;
    self->refused = claimed;
}

void payload_discard_refused(mpi_instance *self)
{
    const bool all_have_heard = self->failed && core->now() - self->stopped_at > LINGER / 2;
    for (payload **at = &self->refused; *at;) {
        payload *refused = *at;
        if (all_have_heard || self->peers[refused->peer].stopped) {
            *at = refused->next_refused;
            payload_receive_claimed(self, NULL, refused);
        } else {
            at = &refused->next_refused;
        }
    }
}
