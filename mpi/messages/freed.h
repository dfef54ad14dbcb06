/* Sends and receives that run on with nobody to wait for them. */
#ifndef MPI_MESSAGES_FREED_H
#define MPI_MESSAGES_FREED_H

#include "messages/transfer.h"

int buffer_attach(void *buffer, MPI_Count size);
/* It waits for the buffered sends. */
int buffer_detach(void **buffer, MPI_Count *size);
int buffered_send(transfer t);

/* Ends them all. Every rank calls it. */
void freed_requests_close(void);

#endif
