/* Keeps a link's receives posted, and hands out the packets that they get. */
#include "instance.h"

#include <stdlib.h>

enum { LINE_BYTES = 64 };

bool inbox_create(inbox *box, size_t packet_bytes)
{
    for (unsigned slot = 0; slot < INBOX_SLOTS; slot++)
        box->requests[slot] = MPI_REQUEST_NULL;
    box->slot_bytes = (packet_bytes + LINE_BYTES - 1) / LINE_BYTES * LINE_BYTES;
    box->memory = aligned_alloc(LINE_BYTES, INBOX_SLOTS * box->slot_bytes);
    return box->memory != NULL;
}

void inbox_refill(mpi_link *link)
{
    for (inbox *box = &link->inbox; box->posted < INBOX_SLOTS; box->posted++) {
        const unsigned slot = (box->oldest + box->posted) % INBOX_SLOTS;
        link_check(link, "MPI_Irecv",
                   MPI_Irecv(box->memory + slot * box->slot_bytes, (int)box->slot_bytes, MPI_BYTE,
                             MPI_ANY_SOURCE, MPI_ANY_TAG, link->packets, &box->requests[slot]));
    }
}

void inbox_free(inbox *box)
{
    for (unsigned slot = 0; slot < INBOX_SLOTS; slot++)
        if (box->requests[slot] != MPI_REQUEST_NULL) {
            MPI_Cancel(&box->requests[slot]);
            MPI_Wait(&box->requests[slot], MPI_STATUS_IGNORE);
        }
    free(box->memory);
}

static bool test_oldest(mpi_link *link)
{
    inbox *box = &link->inbox;
    if (box->posted == 0)
        inbox_refill(link);
    MPI_Request *request = &box->requests[box->oldest];
    MPI_Status status;
    int done = 0;
    if (*request == MPI_REQUEST_NULL ||
        !link_check(link, "MPI_Test", MPI_Test(request, &done, &status)) || !done)
        return false;
    box->next =
        (packet){box->memory + box->oldest * box->slot_bytes, status.MPI_SOURCE, status.MPI_TAG};
    return true;
}

bool inbox_look(mpi_link *link, packet *next)
{
    if (!link->inbox.next.data && !test_oldest(link))
        return false;
    *next = link->inbox.next;
    return true;
}

void inbox_pass(inbox *box)
{
    box->next.data = NULL;
    box->oldest = (box->oldest + 1) % INBOX_SLOTS;
    box->posted--;
}
