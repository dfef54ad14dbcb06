/* Who and where the ranks of a new world are. */
#ifndef COMM_MEMBERS_H
#define COMM_MEMBERS_H

#include "runtime/bootstrap.h"

/* Collective: fills in the world's `members`, `threads` and `identity`. */
ferry_status members_exchange(bootstrap_group *all);

#endif
