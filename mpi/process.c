/* The state of MPI in this process. */
#include "process.h"

process_state process;
_Thread_local int operations_running;
