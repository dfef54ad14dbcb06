/* Tells the program's threads from the helpers: those of Ferry and of the libraries it starts. */
#ifndef BASE_CENSUS_H
#define BASE_CENSUS_H

#include <pthread.h>
#include <stdbool.h>

/* Whether threads that this one starts from now on, and all that they start, are helpers. No code
 * of the program's may run meanwhile. Returns the earlier value, to be put back. */
bool census_mark(bool helpers);

/* Starts a helper, which blocks all signals, and may run the program's code. Returns 0 or the
 * errno. Its body calls census_dismiss() last. */
int census_start_helper(pthread_t *thread, void *(*body)(void *), void *argument);
void census_dismiss(void);

/* The living threads. In doubt a thread is the program's. Both are -1 while helpers come or go.
 * Where /proc cannot be read, `program` is -1 and only Ferry's own helpers count. */
typedef struct {
    long program, helpers;
} census;

census census_take(void);

#endif
