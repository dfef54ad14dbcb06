/* Moves the data of long messages. */
#include "bodies.h"

#include <stdlib.h>
#include <string.h>

enum { BODY_TAG = 1 };

struct body {
    body *next_refused;
    int peer;
    size_t length, claimed;
    MPI_Message pieces[];
};

/* An empty body has one piece too. */
static size_t piece_count(size_t length)
{
    return length == 0 ? 1 : (length - 1) / PIECE_BYTES + 1;
}

void bodies_send(mpi_link *link, ferry_transfer *send)
{
    for (size_t i = 0; i < piece_count(send->bytes); i++) {
        const int bytes = piece_at(i * PIECE_BYTES, send->bytes);
        const void *from = bytes > 0 ? (const char *)send->buffer + i * PIECE_BYTES : NULL;
        operation piece = {.task = &send->task, .exposed = bytes > 0 && !link->staged};
        if (bytes > 0 && link->staged) {
            piece.memory = link_allocate(link, (size_t)bytes);
            if (!piece.memory)
                return;
            from = memcpy(piece.memory, from, (size_t)bytes);
        }
        MPI_Request *request = operations_add(link, &piece);
        if (request)
            link_check(link, "MPI_Isend",
                       (send->synchronous ? MPI_Issend : MPI_Isend)(
                           from, bytes, MPI_BYTE, send->peer, BODY_TAG, link->bodies, request));
    }
    link_expect_traffic(link, send->bytes);
}

/* MPI always gets room for the whole piece, since some libraries would overrun a shorter one. */
static void receive_piece(mpi_link *link, ferry_transfer *receive, size_t offset, int bytes,
                          int peer, MPI_Message *claimed)
{
    const bool fits = receive && bytes > 0 && offset + (size_t)bytes <= receive->bytes;
    void *to = fits ? (char *)receive->buffer + offset : NULL;
    operation piece = {.task = receive ? &receive->task : NULL, .exposed = fits && !link->staged};
    if (bytes > 0 && !piece.exposed) {
        piece.destination = to;
        piece.bytes = bytes;
        to = piece.memory = link_allocate(link, (size_t)bytes);
        if (!to)
            return;
    }
    MPI_Request *request = operations_add(link, &piece);
    if (request && claimed)
        link_check(link, "MPI_Imrecv", MPI_Imrecv(to, bytes, MPI_BYTE, claimed, request));
    else if (request)
        link_check(link, "MPI_Irecv",
                   MPI_Irecv(to, bytes, MPI_BYTE, peer, BODY_TAG, link->bodies, request));
}

void bodies_receive(mpi_link *link, ferry_transfer *receive, int peer, body *claimed)
{
    const size_t length = claimed ? claimed->length : receive->length;
    for (size_t i = 0; i < piece_count(length); i++)
        receive_piece(link, receive, i * PIECE_BYTES, piece_at(i * PIECE_BYTES, length), peer,
                      claimed ? &claimed->pieces[i] : NULL);
    free(claimed);
    link_expect_traffic(link, length);
}

body *bodies_expect(mpi_link *link, int peer, size_t length)
{
    body *expected = link_allocate(link, sizeof(body) + piece_count(length) * sizeof(MPI_Message));
    if (expected)
        *expected = (body){.peer = peer, .length = length};
    return expected;
}

bool bodies_claim(mpi_link *link, body *expected)
{
    for (; expected->claimed < piece_count(expected->length); expected->claimed++) {
        int found = 0;
        const int code = MPI_Improbe(expected->peer, BODY_TAG, link->bodies, &found,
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
        if (all_have_heard || link->has_stopped[refused->peer]) {
            *at = refused->next_refused;
            bodies_receive(link, NULL, refused->peer, refused);
        } else {
            at = &refused->next_refused;
        }
    }
}
