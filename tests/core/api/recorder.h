/* What the recorder plugin writes down, at the address that its `ledger` setting gives. */
#ifndef TESTS_API_RECORDER_H
#define TESTS_API_RECORDER_H

#include <stdbool.h>
#include <stddef.h>

enum { LEDGER_RANGES = 16 };

typedef struct {
    struct {
        char *base;
        size_t bytes;
    } ranges[LEDGER_RANGES]; /* that it holds */
    int range_count;
    int strays;  /* ranges taken back that it did not hold */
    int windows; /* that it has made, and not been asked to free */

    /* The test's orders. */
    bool refuses_ranges, makes_windows;
} ledger;

#endif
