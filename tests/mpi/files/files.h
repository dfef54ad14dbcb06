/* What the tests of MPI's files share. They run on 2 ranks or more, in a folder of their own. */
#ifndef TESTS_MPI_FILES_H
#define TESTS_MPI_FILES_H

#include "harness.h"

#include <mpi.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

extern int rank, ranks;

/* The call returns that class, and its text has those words. */
#define CHECK_FAILS(call, class, words)            \
    do {                                           \
        char text_[MPI_MAX_ERROR_STRING];          \
        CHECK_EQUAL(call, class);                  \
        MPI_Error_string(class, text_, &(int){0}); \
        CHECK_CONTAINS(text_, words);              \
    } while (0)

/* An empty file called "file", which closing deletes. */
MPI_File open_new(void);
/* Shows this rank the `place`th of every `period` ints. */
void view_every(MPI_File file, int place, int period);
/* Collective: reads "file" without MPI, once all have written. The caller frees the result. */
void *contents(size_t bytes);
int count_in(const MPI_Status *status, MPI_Datatype type);
/* From malloc(). */
int *numbers(int count, int first, int step);
/* This process's system calls that write. */
long writes_so_far(void);

void test_access(void);
void test_errors(void);
void test_file_systems(const char *small_disk);
void test_representations(void);

#endif
