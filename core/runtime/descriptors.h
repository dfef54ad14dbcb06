/* Passes a descriptor from one rank to the others of its host. */
#ifndef RUNTIME_DESCRIPTORS_H
#define RUNTIME_DESCRIPTORS_H

#include <ferry/plugin.h>

/* The service share_descriptor() of plugin.h. */
ferry_status descriptors_share(ferry_view *view, int root, int *descriptor);

#endif
