/* MPI's blocking collectives, for mpi.blocking = on. */
#ifndef MPI_BLOCKING_H
#define MPI_BLOCKING_H

#include <ferry/plugin.h>

/* The slot of every collective with equal shares, and the slot explain. */
ferry_status blocking_start(ferry_call *call);
ferry_status blocking_explain(const ferry_call *call, ferry_choice *choice);

#endif
