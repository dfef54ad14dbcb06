/* Groups: the sends and receives of an exchange, which run together. */
#ifndef COMM_MESSAGE_GROUP_H
#define COMM_MESSAGE_GROUP_H

#include "runtime/request.h"

void message_group_open(ferry_comm *comm);
/* Adds a message to the open group. With none, as during a capture, it enqueues a group of one. */
ferry_status message_group_add(ferry_comm *comm, const ferry_group_entry *entry);
/* Closes the group and starts its messages. It returns as request_started() does, for the prepared
 * request `whole`. Without one it only closes. */
ferry_status message_group_close(ferry_comm *comm, ferry_request *whole);

#endif
