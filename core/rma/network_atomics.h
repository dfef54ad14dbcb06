/* Carries out atomic accesses through a plugin's fetch_op() and compare_swap(). */
#ifndef RMA_NETWORK_ATOMICS_H
#define RMA_NETWORK_ATOMICS_H

#include "comm/region.h"
#include "rma/access.h"

/* It goes by what all accesses that may meet on an element have in common. */
bool network_atomics_take(const window_access *access);
/* It waits, which keeps this rank's accesses in order. */
ferry_status network_atomics_run(region *through, const window_access *access);

#endif
