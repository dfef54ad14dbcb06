/* The collectives that a kernel serves. */
#ifndef CUDASYM_LAUNCH_H
#define CUDASYM_LAUNCH_H

#include "device.h"

/* The slot of allreduce, allgather and reduce_scatter: enqueues a kernel, or else stages. */
ferry_status launch_collective(ferry_call *call);
ferry_status launch_explain(const ferry_call *call, ferry_choice *choice);

#endif
