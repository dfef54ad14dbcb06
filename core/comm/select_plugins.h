/* Chooses and opens the plugins of a new communicator. */
#ifndef COMM_SELECT_PLUGINS_H
#define COMM_SELECT_PLUGINS_H

#include "runtime/bootstrap.h"

/* Collective over `all`, who are its ranks: gives `comm` its bindings. With a `host` it is a device
 * communicator. After an error it may have some, which detach_plugins() takes. */
ferry_status select_plugins(bootstrap_group *all, ferry_comm *comm, ferry_comm *host, void *stream);
/* Detaches them. It may be called again. */
void detach_plugins(ferry_comm *comm);

#endif
