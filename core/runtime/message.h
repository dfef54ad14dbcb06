/* Starts messages on the transport that reaches their other side. Ranks are the communicator's. */
#ifndef RUNTIME_MESSAGE_H
#define RUNTIME_MESSAGE_H

#include "runtime/request.h"

/* Each returns as request_started() does. In a failed world it ends at once with the failure. A
 * receive ends with transfer.length set, and as FERRY_ERR_TRUNCATED if that is above `bytes`. */
ferry_status message_send(ferry_request *request, traffic kind, const void *buffer, size_t bytes,
                          int dest, int tag, bool synchronous);
ferry_status message_receive(ferry_request *request, traffic kind, void *buffer, size_t bytes,
                             int source, int tag);

/* Looks once: FERRY_OK with the transfer's envelope and length set, or FERRY_AGAIN. The request is
 * never pending, but can be waited for, which looks again and again. */
ferry_status message_probe(ferry_request *request, traffic kind, int source, int tag);
ferry_status message_probe_again(ferry_request *request);
/* The same with no look, for a probe that is about to be waited for or polled. */
void message_begin_probe(ferry_request *request, traffic kind, int source, int tag);

/* Ends a send, receive or probe whose other side is FERRY_NO_RANK. */
ferry_status message_skip(ferry_request *request, request_kind kind);

/* Ends a pending receive, with no call of its `then`, unless a message has matched it. */
bool message_cancel(ferry_request *request);

/* Drops the messages of one kind that have come for the communicator, since freed, that had this
 * context. */
void message_discard(world *w, traffic kind, uint32_t context);

#endif
