/* What MPI keeps once a process, and the library's two locks. */
#ifndef MPI_BASE_PROCESS_H
#define MPI_BASE_PROCESS_H

#include "base/error.h"

#include <pthread.h>

/* Only MPI_Init and MPI_Finalize write it. */
typedef struct {
    ferry_comm *world; /* NULL before and after */
    int level;         /* MPI_THREAD_SINGLE and so on */
    int application;   /* which of the launcher's programs this is */
    pthread_t main_thread;
    _Atomic enum { NOT_STARTED, RUNNING, FINALIZED } stage; /* any thread may ask at any time */
} process_state;

extern HIDDEN process_state process;

/* The program's operations that this thread is in, and so inside Ferry. One may call another by
 * MPI_Reduce_local. */
extern _Thread_local int operations_running;

INLINE int process_check_running(void)
{
    return REQUIRE(process.world, MPI_ERR_OTHER,
                   process.stage == FINALIZED ? "MPI_Finalize has been called already"
                                              : "MPI_Init has not been called");
}

INLINE bool process_is_main_thread(void)
{
    return pthread_equal(process.main_thread, pthread_self()) != 0;
}

INLINE bool process_is_threaded(void)
{
    return UNLIKELY(process.level == MPI_THREAD_MULTIPLE);
}

/* Ferry's own lock guards requests, and what they hold. It nests, and a wait lets go of it. No
 * function of the program's runs under it, but for a reduction's.
 *
 * These two take it only where the program's threads may call at once. What the callbacks of
 * compound requests touch needs ferry_lock() itself, since a progress thread may run those. */
INLINE void requests_lock(void)
{
    if (process_is_threaded())
        ferry_lock(process.world);
}

INLINE void requests_unlock(void)
{
    if (process_is_threaded())
        ferry_unlock(process.world);
}

/* The inner lock guards handles and what hangs on them: attributes, names and info. It nests. */
extern pthread_mutex_t objects_mutex;

INLINE void objects_lock(void)
{
    if (process_is_threaded())
        (void)pthread_mutex_lock(&objects_mutex);
}

INLINE void objects_unlock(void)
{
    if (process_is_threaded())
        (void)pthread_mutex_unlock(&objects_mutex);
}

#endif
