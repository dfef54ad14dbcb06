/* Makes the next world: of the survivors of one, and of any newcomers. */
#ifndef RECOVERY_RECOVERY_H
#define RECOVERY_RECOVERY_H

#include "runtime/world.h"

/* As ferry_grow(), with options that have been read. With 0 ranks it is ferry_shrink(). */
ferry_status recovery_go_on(world *old, const ferry_options *options, int ranks, int64_t wait,
                            ferry_comm **next);

/* As ferry_init(), for options with an address. */
ferry_status recovery_join(const ferry_options *options, ferry_comm **joined);

#endif
