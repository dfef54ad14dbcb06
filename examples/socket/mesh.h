/* Connects every rank of a view to every rank, itself included, by one TCP stream each way. */
#ifndef MESH_H
#define MESH_H

#include <ferry/plugin.h>

/* Collective. `to` and `from` have an entry a peer, preset to -1; the caller closes what they hold,
 * after an error too. `interface` names the network interface to use between hosts, or is "". */
ferry_status mesh_connect(ferry_view *view, const char *interface, int *to, int *from);

#endif
