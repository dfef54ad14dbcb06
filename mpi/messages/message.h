/* The requests of sends and receives. */
#ifndef MPI_MESSAGES_MESSAGE_H
#define MPI_MESSAGES_MESSAGE_H

#include "messages/request.h"

extern const request_methods message_methods;

/* Makes a request for the transfer, and starts it unless it is persistent. */
int message_request(transfer t, bool is_persistent, MPI_Request *request);

/* Starts the receive of what a matched probe has found, and makes *message null. */
int message_receive_matched(span data, MPI_Message *message, MPI_Request *request);

#endif
