/* Passes a descriptor from one rank to the others of its host. */
#ifndef RUNTIME_DESCRIPTORS_H
#define RUNTIME_DESCRIPTORS_H

#include <ferry/plugin.h>

/* The service share_descriptor() of plugin.h. After an error only the root has a descriptor. The
 * outcome is the same on all ranks, unless one has no memory for the exchange itself. */
ferry_status descriptors_share(ferry_view *view, int root, int *descriptor);

#endif
