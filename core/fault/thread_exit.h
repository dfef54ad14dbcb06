/* Notices when a rank's thread exits. Its process may live on, so no transport would. */
#ifndef FAULT_THREAD_EXIT_H
#define FAULT_THREAD_EXIT_H

#include "runtime/world.h"

typedef ferry_status (*thread_loss)(world *w, const char *cure);

/* Once, before any of the others. An exiting thread calls `lose` for each world that it fails. */
void thread_watch_prepare(thread_loss lose);

/* Has the world, which this thread has entered, fail if this thread exits. */
ferry_status thread_watch_begin(world *w);
/* Undoes that, unless another thread has taken its place. The world need not have been entered. */
void thread_watch_let_go(world *w);
/* Returns once no thread's exit can touch the world. Such an exit enters it, so the caller must not
 * hold its lock while another thread is watched. */
void thread_watch_end(world *w);

/* For a thread that is about to enter a world without a lock, and was not the last to. If another
 * is watched, that may exit in the middle of the call: so the world has a lock from now on. */
void thread_watch_admit(world *w, uintptr_t token);

#endif
