/* The state of MPI in this process. */
#include "base/process.h"

process_state process;
_Thread_local int operations_running;

static pthread_mutex_t objects = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void objects_lock(void)
{
    if (process_is_threaded())
        (void)pthread_mutex_lock(&objects);
}

void objects_unlock(void)
{
    if (process_is_threaded())
        (void)pthread_mutex_unlock(&objects);
}
