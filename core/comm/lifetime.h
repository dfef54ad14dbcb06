/* The start and the end of a world. */
#ifndef COMM_LIFETIME_H
#define COMM_LIFETIME_H

#include "runtime/world.h"

/* As ferry_init(), with options that have been read. */
ferry_status world_start(const ferry_options *options, ferry_comm **created);

/* As ferry_finalize(), with the world entered. It also takes one that was never finished. */
ferry_status world_end(world *w);

#endif
