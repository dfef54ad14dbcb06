/* The slots for messages, on UCP's tag matching. */
#ifndef UCX_MESSAGES_H
#define UCX_MESSAGES_H

#include "transport.h"

ferry_status messages_send(ferry_transfer *send);
ferry_status messages_receive(ferry_transfer *receive);
bool messages_probe(ferry_transfer *probe);
bool messages_cancel(ferry_transfer *receive);

/* The peer has said hello: starts the sends that were held for that. */
void messages_release(transport *t, int peer);

#endif
