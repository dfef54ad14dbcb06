/* The state of MPI in this process. */
#include "base/process.h"

process_state process;
_Thread_local int operations_running;
pthread_mutex_t objects_mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
