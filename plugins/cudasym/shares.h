/* A collective's shares travel as a group of messages. */
#ifndef CUDASYM_SHARES_H
#define CUDASYM_SHARES_H

#include <ferry/plugin.h>

/* Writes this rank's sends and receives, up to two for each rank, and returns their number. They
 * are in the order of their ranks, and a send comes just before that rank's receive. */
size_t shares_as_messages(const ferry_call *call, ferry_group_entry *entries);

#endif
