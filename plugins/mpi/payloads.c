/* Moves the data of long messages. */
#include "payloads.h"

#include <stdlib.h>
#include <string.h>

struct body {
    body *next_refused;
    int peer;
    body_shape shape;
    uint32_t claimed;
    MPI_Message pieces[];
};

/* Within a host, a few slices are quicker than the handshake and system call of a longer piece. */
body_shape bodies_shape(const mpi_link *link, const ferry_transfer *send)
{
    const ferry_view *view = send->task.view;
    const size_t length = send->bytes;
    if (length <= SLICE_BYTES)
        return bodies_in_one_piece(length, TAG_OFFERED);
    const size_t slices = (length - 1) / SLICE_BYTES + 1;
    if (slices <= link->slices && view->hosts[send->rank] == view->hosts[view->rank])
        return (body_shape){length, (uint32_t)slices, (uint32_t)((length - 1) / slices + 1),
                            TAG_OFFERED};
    return (body_shape){length, (uint32_t)((length - 1) / PIECE_BYTES + 1), PIECE_BYTES,
                        TAG_OFFERED};
}

void bodies_send(mpi_link *link, ferry_transfer *send, body_shape shape)
{
    for (size_t i = 0; i < shape.pieces; i++) {
        const size_t offset = i * shape.piece_bytes;
        const int bytes = piece_at(offset, shape.length, shape.piece_bytes);
        const void *from = bytes > 0 ? (const char *)send->buffer + offset : NULL;
        operation piece = {.task = &send->task,
                           .bytes = bytes,
                           .exposed = bytes > 0 && !link->staged,
                           .awaited = send->awaited};
        if (bytes > 0 && link->staged) {
            piece.memory = link_allocate(link, (size_t)bytes);
            if (!piece.memory)
                return;
            from = memcpy(piece.memory, from, (size_t)bytes);
        }
        MPI_Request *request = operations_add(link, &piece);
        if (request)
            link_check(link, "MPI_Isend",
                       (send->synchronous ? MPI_Issend : MPI_Isend)(from, bytes, MPI_BYTE,
                                                                    send->peer, (int)shape.tag,
                                                                    link->bodies, request));
    }
}

/* MPI always gets room for the whole piece, since some libraries would overrun a shorter one. */
static void receive_piece(mpi_link *link, ferry_transfer *receive, int peer, body_shape shape,
                          size_t index, MPI_Message *claimed)
{
    const size_t offset = index * shape.piece_bytes;
    const int bytes = piece_at(offset, shape.length, shape.piece_bytes);
    const bool fits = receive && bytes > 0 && offset + (size_t)bytes <= receive->bytes;
    void *to = fits ? (char *)receive->buffer + offset : NULL;
    operation piece = {.task = receive ? &receive->task : NULL,
                       .bytes = bytes,
                       .exposed = fits && !link->staged,
                       .awaited = receive && receive->awaited};
    if (bytes > 0 && !piece.exposed) {
        piece.destination = to;
        to = piece.memory = link_allocate(link, (size_t)bytes);
        if (!to)
            return;
    }
    MPI_Request *request = operations_add(link, &piece);
    if (request && claimed)
        link_check(link, "MPI_Imrecv", MPI_Imrecv(to, bytes, MPI_BYTE, claimed, request));
    else if (request)
        link_check(link, "MPI_Irecv",
                   MPI_Irecv(to, bytes, MPI_BYTE, peer, (int)shape.tag, link->bodies, request));
}

void bodies_receive(mpi_link *link, ferry_transfer *receive, int peer, body_shape shape)
{
    for (size_t i = 0; i < shape.pieces; i++)
        receive_piece(link, receive, peer, shape, i, NULL);
    operations_try_latest(link, shape.pieces);
}

void bodies_receive_claimed(mpi_link *link, ferry_transfer *receive, body *claimed)
{
    const body_shape shape = claimed->shape;
    for (size_t i = 0; i < shape.pieces; i++)
        receive_piece(link, receive, claimed->peer, shape, i, &claimed->pieces[i]);
    free(claimed);
    operations_try_latest(link, shape.pieces);
}

body *bodies_expect(mpi_link *link, int peer, body_shape shape)
{
    body *expected = link_allocate(link, sizeof(body) + shape.pieces * sizeof(MPI_Message));
    if (expected)
        *expected = (body){.peer = peer, .shape = shape};
    return expected;
}

int bodies_sender(const body *expected)
{
    return expected->peer;
}

bool bodies_claim(mpi_link *link, body *expected)
{
    for (; expected->claimed < expected->shape.pieces; expected->claimed++) {
        int found = 0;
        const int code = MPI_Improbe(expected->peer, (int)expected->shape.tag, link->bodies, &found,
                                     &expected->pieces[expected->claimed], MPI_STATUS_IGNORE);
        if (!link_check(link, "MPI_Improbe", code) || !found)
            return false;
    }
    return true;
}

void bodies_refuse(mpi_link *link, body *claimed)
{
    claimed->next_refused = link->refused;
    link->refused = claimed;
}

void bodies_discard_refused(mpi_link *link)
{
    const bool all_have_heard = link->failed && clock_now() - link->stopped_at > LINGER / 2;
    for (body **at = &link->refused; *at;) {
        body *refused = *at;
        const bool short_repeat =
            refused->shape.tag != TAG_OFFERED && refused->shape.length <= link->eager_limit;
        if (all_have_heard || short_repeat || link->has_stopped[refused->peer]) {
            *at = refused->next_refused;
            bodies_receive_claimed(link, NULL, refused);
        } else {
            at = &refused->next_refused;
        }
    }
}
