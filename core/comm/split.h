/* Splits a communicator by color. */
#ifndef COMM_SPLIT_H
#define COMM_SPLIT_H

#include "runtime/comm.h"

/* As ferry_comm_split(), of a host communicator. Any error fails the world. */
ferry_status comm_split(ferry_comm *comm, int color, int key, ferry_comm **part);

#endif
