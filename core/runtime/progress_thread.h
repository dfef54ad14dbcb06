/* The thread of `progress = thread`, which moves work along while the program computes. */
#ifndef RUNTIME_PROGRESS_THREAD_H
#define RUNTIME_PROGRESS_THREAD_H

#include "runtime/world.h"

/* Both are called with the lock held once. Stop does nothing where there is no such thread. */
ferry_status progress_thread_start(world *w);
void progress_thread_stop(world *w);

/* A call is returning: wakes the thread if it leaves work behind. */
void progress_thread_wake(world *w);

#endif
