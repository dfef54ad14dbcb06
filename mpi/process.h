/* What MPI keeps once a process, from MPI_Init to MPI_Finalize. */
#ifndef COMPAT_PROCESS_H
#define COMPAT_PROCESS_H

#include "error.h"

#include <pthread.h>

/* Only MPI_Init and MPI_Finalize write it. */
typedef struct {
    ferry_comm *world; /* NULL before and after */
    int level;         /* MPI_THREAD_SINGLE and so on */
    pthread_t main_thread;
    _Atomic enum { NOT_STARTED, RUNNING, FINALIZED } stage; /* any thread may ask at any time */
    int *zeros;                                             /* one for each rank of the world */
} process_state;

extern process_state process;

/* The program's operations that this thread is in, and so inside Ferry. One may call another by
 * MPI_Reduce_local. */
extern _Thread_local int operations_running;

INLINE int process_check_running(void)
{
    if (process.world)
        return MPI_SUCCESS;
    return FAIL(MPI_ERR_OTHER, process.stage == FINALIZED ? "MPI_Finalize has been called already"
                                                          : "MPI_Init has not been called");
}

INLINE bool process_is_main_thread(void)
{
    return pthread_equal(process.main_thread, pthread_self()) != 0;
}

/* The layer's locks are taken only where threads may call at once. */
INLINE void process_lock(pthread_mutex_t *lock)
{
    if (process.level == MPI_THREAD_MULTIPLE)
        (void)pthread_mutex_lock(lock);
}

INLINE void process_unlock(pthread_mutex_t *lock)
{
    if (process.level == MPI_THREAD_MULTIPLE)
        (void)pthread_mutex_unlock(lock);
}

#endif
