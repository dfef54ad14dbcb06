/* Ferry's messages over MPI's. */
#ifndef MPI_MESSAGES_H
#define MPI_MESSAGES_H

#include "mpi_link.h"

/* The slots isend, irecv, probe and cancel. */
ferry_status messages_send(ferry_transfer *send);
ferry_status messages_receive(ferry_transfer *receive);
bool messages_probe(ferry_transfer *probe);
bool messages_cancel(ferry_transfer *receive);

/* The length of the longest packet. */
size_t messages_packet_bytes(size_t eager_limit);

bool messages_progress(mpi_link *link);
/* The link has stopped: drops the early messages, and sends each peer its last packet. */
void messages_stop(mpi_link *link, ferry_instance *instance);

#endif
