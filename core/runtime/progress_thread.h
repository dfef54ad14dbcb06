/* The thread of `progress = thread`, which moves work along while the program computes. */
#ifndef RUNTIME_PROGRESS_THREAD_H
#define RUNTIME_PROGRESS_THREAD_H

#include "runtime/world.h"

/* Both are called with the lock held once. Stop does nothing where there is no such thread. */
ferry_status background_start(world *w);
void background_stop(world *w);

/* A call is returning: wakes the thread if it leaves work behind. */
void background_offer(world *w);

#endif
