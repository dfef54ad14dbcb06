/* Receives messages, as packets.h lays them out. */
#ifndef MPI_RECEIVING_H
#define MPI_RECEIVING_H

#include "instance.h"

/* The slots irecv, probe and cancel. */
ferry_status receiving_start(ferry_transfer *receive);
bool receiving_probe(ferry_transfer *probe);
bool receiving_cancel(ferry_transfer *receive);

typedef enum {
    READ_UNTIL_AWAITED, /* stops at the first message that has a receive */
    READ_ALL,           /* but for repeats that no receive may want */
    READ_UNWANTED_TOO
} reading;

/* Takes what has come, and returns whether anything had. */
bool receiving_read(mpi_link *link, reading how);
bool receiving_progress(mpi_link *link);
/* The link has stopped: takes back the guesses, and drops the early messages. */
void receiving_stop(mpi_link *link, ferry_instance *instance);

#endif
