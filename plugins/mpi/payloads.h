/* The data of a long message, which MPI moves from buffer to buffer, in pieces.
 *
 * All pieces but repeats have one tag. So the receiver must take a peer's bodies in the order of
 * their offers: each by receiving it, or by claiming it, which sets it aside to be received at any
 * time. */
#ifndef MPI_BODIES_H
#define MPI_BODIES_H

#include "instance.h"
#include "traits.h"

/* On the communicator of bodies. Tag 0 is for making communicators. */
enum { TAG_OFFERED = 1, TAG_ODD_RUN, TAG_EVEN_RUN };

typedef struct body body;

/* The sender chooses the pieces, and the offer tells them. An empty body has one piece too. */
typedef struct {
    uint64_t length;
    uint32_t pieces, piece_bytes; /* the last piece may be shorter */
    int64_t tag;
} body_shape;

static inline body_shape bodies_in_one_piece(size_t length, int tag)
{
    return (body_shape){length, 1, PIECE_BYTES, tag};
}

body_shape bodies_shape(const mpi_link *link, const ferry_transfer *send);

/* These start an operation a piece, for a task that has begun. A claimed body is freed. */
void bodies_send(mpi_link *link, ferry_transfer *send, body_shape shape);
void bodies_receive(mpi_link *link, ferry_transfer *receive, int peer, body_shape shape);
void bodies_receive_claimed(mpi_link *link, ferry_transfer *receive, body *claimed);

/* Returns a body that is yet to be claimed, or NULL after failing the world. */
body *bodies_expect(mpi_link *link, int peer, body_shape shape);
int bodies_sender(const body *expected);
/* Returns false while some piece has not come. */
bool bodies_claim(mpi_link *link, body *expected);

/* A sender cannot take its buffer back until the body is received, so even an unwanted one is. That
 * looks like success, and so waits until the sender has stopped, or can know of a failure. A short
 * repeat is spared that, since a packet in its place would have succeeded too. */
void bodies_refuse(mpi_link *link, body *claimed);
void bodies_discard_refused(mpi_link *link);

#endif
