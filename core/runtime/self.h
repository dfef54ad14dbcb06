/* The transport of a communicator of one rank, which needs no plugin. */
#ifndef RUNTIME_SELF_H
#define RUNTIME_SELF_H

#include "loader/plugins.h"

extern const plugin self_transport;

#endif
