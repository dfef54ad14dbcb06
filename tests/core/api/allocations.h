/* Takes the place of malloc() and its kin, to watch and to fail what libferry asks of them. */
#ifndef TESTS_API_ALLOCATIONS_H
#define TESTS_API_ALLOCATIONS_H

#include <stddef.h>

/* Of this thread. */
extern _Thread_local struct allocations {
    long by_core, by_anyone;
    long failing; /* the value of by_core at which one fails, or 0 */
} allocations;

/* Call it first. */
void allocations_find_core(void);

#endif
