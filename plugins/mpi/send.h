/* Sends messages, as packets.h lays them out. */
#ifndef MPI_SENDING_H
#define MPI_SENDING_H

#include "instance.h"

/* The slot isend. */
ferry_status sending_start(ferry_transfer *send);
/* The link has stopped: sends each peer its last packet. */
void sending_stop(mpi_link *link);

#endif
