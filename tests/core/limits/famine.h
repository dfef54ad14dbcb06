/* Makes a thread run out of memory or descriptors, in Ferry, its plugins and libc alike. */
#ifndef LIMITS_FAMINE_H
#define LIMITS_FAMINE_H

#include <stdbool.h>

typedef enum {
    ONE_ALLOCATION, /* of the heap, a mapping or a thread */
    ALL_ALLOCATIONS,
    ONE_DESCRIPTOR,
    ALL_DESCRIPTORS
} famine_kind;

/* This thread gets `allowed` more, and then not the next one, or none at all. */
void famine_begin(famine_kind kind, int allowed);
/* The same for a thread that this one has yet to start: 0 is the next. */
void famine_bequeath(int thread, famine_kind kind, int allowed);
void famine_end(void);
/* Whether any thread was refused since the last call. */
bool famine_has_struck(void);

/* A program may define this, to let some requests through uncounted. */
bool famine_spares_caller(void) __attribute__((weak));

/* What the process holds. Blocks are not counted under AddressSanitizer, which finds leaks. */
typedef struct {
    long blocks, descriptors, shared_mappings;
} holdings;

holdings famine_holdings(void);
/* Returns whether the process holds as much as it did, and else says on stderr what differs. */
bool famine_holds_the_same(holdings before);

#endif
