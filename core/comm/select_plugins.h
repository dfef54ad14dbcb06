/* Chooses and opens the plugins of a new communicator. */
#ifndef COMM_SELECT_PLUGINS_H
#define COMM_SELECT_PLUGINS_H

#include "runtime/bootstrap.h"

/* Collective over `all`, who are its ranks: gives a host communicator its bindings. After an error
 * it may have some, which detach_plugins() takes. */
ferry_status select_plugins(bootstrap_group *all, ferry_comm *comm);
/* Collective: gives a device communicator one more binding. The other arguments go into its view.
 */
ferry_status select_device_plugin(ferry_comm *comm, ferry_comm *host, void *stream,
                                  bool last_resort);
void detach_plugin(binding *by);
/* Detaches them all. It may be called again. */
void detach_plugins(ferry_comm *comm);

#endif
