/* A ring of receives that take any packet from any peer. MPI matches them in the order posted, so
 * only the oldest need be tested, and one peer's packets come out in the order sent. */
#ifndef MPI_INBOX_H
#define MPI_INBOX_H

#include <ferry/plugin.h>
#include <mpi.h>

typedef struct mpi_link mpi_link;

/* Few, since MPICH over UCX looks through them all for every message, the program's own too. */
enum { INBOX_SLOTS = 2 };

typedef struct {
    const void *data;
    int peer, tag;
} packet;

typedef struct {
    MPI_Request requests[INBOX_SLOTS];
    char *memory;
    size_t slot_bytes;
    unsigned oldest, posted;
    packet next; /* in the oldest slot; its data is NULL until it has come */
} inbox;

/* Takes the memory, or returns false. Either way, inbox_free() follows. */
bool inbox_create(inbox *box, size_t packet_bytes);
void inbox_free(inbox *box);

/* Posts the slots that are free. Passing leaves that for later, so that an answer goes out first.
 */
void inbox_refill(mpi_link *link);
/* Shows the next packet if it has come. */
bool inbox_look(mpi_link *link, packet *next);
/* Goes on from that one, whose data lasts until the next refill or look. */
void inbox_pass(inbox *box);

#endif
