/* The collectives that move blocks without combining them: bcast, gather, scatter and their kin. */
#ifndef INMEM_MOVE_H
#define INMEM_MOVE_H

#include "board.h"

ferry_status move_start(board *self, const ferry_call *call);
const char *move_name(const board *self, const ferry_call *call);

#endif
