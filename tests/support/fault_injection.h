/* Fault injection: refuses a thread memory or descriptors, in Ferry, its plugins and libc alike. */
#ifndef TESTS_FAULT_INJECTION_H
#define TESTS_FAULT_INJECTION_H

#include <stdbool.h>

typedef enum {
    ONE_ALLOCATION, /* of the heap, a mapping or a thread */
    ALL_ALLOCATIONS,
    ONE_DESCRIPTOR,
    ALL_DESCRIPTORS
} injection_kind;

/* This thread gets `allowed` more, and then not the next one, or none at all. */
void injection_begin(injection_kind kind, int allowed);
/* The same for a thread that this one has yet to start: 0 is the next. */
void injection_begin_in_thread(int thread, injection_kind kind, int allowed);
void injection_end(void);
/* Whether any thread was refused since the last call. */
bool injection_has_struck(void);

/* A program may define this, to let some requests through uncounted. */
bool injection_spares_caller(void) __attribute__((weak));

/* What the process holds. Blocks are not counted under AddressSanitizer, which finds leaks. */
typedef struct {
    long blocks, descriptors, shared_mappings;
} resources;

resources resources_held(void);
/* Returns whether the process holds as much as it did, and else says on stderr what differs. */
bool resources_are_still(resources before);

#endif
