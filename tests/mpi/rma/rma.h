/* What the tests of MPI's one-sided calls share. They run on 3 ranks or more. */
#ifndef TESTS_MPI_RMA_H
#define TESTS_MPI_RMA_H

#include "harness.h"

#include <mpi.h>

#define WORLD MPI_COMM_WORLD

enum { WINDOW_BYTES = 1 << 18, MOST_RANKS = 8 };

extern int rank, ranks, next, previous;

/* WINDOW_BYTES zeros on each rank, with a unit of 1. Its errors return. */
typedef struct {
    MPI_Win win;
    void *own;
    MPI_Aint at[MOST_RANKS]; /* the displacement of each rank's first byte */
} fixture;

/* Both are collective. */
fixture fixture_open(int flavor);
void fixture_close(fixture *f);

void test_accesses(int flavor);
void test_epochs(int flavor);
void test_progress(int flavor);
void test_errors(void);

#endif
