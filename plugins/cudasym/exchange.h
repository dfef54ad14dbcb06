/* An exchange is one kernel that runs any set of sends and receives together. */
#ifndef CUDASYM_EXCHANGE_H
#define CUDASYM_EXCHANGE_H

#include "device.h"

typedef struct {
    exchange_arguments arguments;
    pick size;
} exchange_launch;

/* The sends and receives of a collective. In a reduction, all receives have one buffer. Returns
 * their number. */
size_t exchange_entries_of(const ferry_call *call, ferry_group_entry entries[2 * RANKS_MAX]);

/* Completes a launch that has its `call`, `is_collective` and `in_place`, and enqueues what must go
 * ahead of it. For a rank that only copies, that is all of the work. */
ferry_status exchange_prepare(device *self, const call_turn *turn, const ferry_group_entry *entries,
                              size_t count, exchange_launch *launch);

#endif
