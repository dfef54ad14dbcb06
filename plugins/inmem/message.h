/* Messages: starts them, and acts on the cells in this rank's inbox. */
#ifndef INMEM_MESSAGE_H
#define INMEM_MESSAGE_H

#include "hub.h"

ferry_status inmem_isend(ferry_transfer *send);
ferry_status inmem_irecv(ferry_transfer *receive);

/* Reads the inbox, which is not empty. */
void message_progress(hub *self);

#endif
