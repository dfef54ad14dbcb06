/* The allgather that an offload plugin may make within a collective. */
#ifndef RUNTIME_IALLGATHER_H
#define RUNTIME_IALLGATHER_H

#include <ferry/plugin.h>

/* The service iallgather() of plugin.h. */
ferry_status iallgather_start(ferry_call *call, const void *mine, size_t bytes,
                              ferry_gathered then);

#endif
