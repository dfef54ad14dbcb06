/* The collectives that reduce: allreduce, reduce, reduce_scatter, scan and their kin. */
#ifndef INMEM_COMBINE_H
#define INMEM_COMBINE_H

#include "board.h"

ferry_status combine_start(board *self, const ferry_call *call);
const char *combine_name(const board *self, const ferry_call *call);

#endif
