/* A program written against the MPI standard alone. Each rank notes what it sees, and checks it
 * where the standard gives the answer; rank 0 prints all notes, for comparing two libraries. */
#ifndef TRANSCRIPT_H
#define TRANSCRIPT_H

#include <mpi.h>

#include <stddef.h>

enum { MOST_RANKS = 8, LONG_COUNT = 100000, UNTOUCHED = -77 };

/* In MPI_COMM_WORLD, with the neighbors in a ring. */
extern int rank, size, left, right;

#define EXPECT(seen, wanted) \
    expect(__func__, __LINE__, #seen, (long long)(seen), (long long)(wanted))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

void expect(const char *function, int line, const char *what, long long seen, long long wanted);
__attribute__((format(printf, 1, 2))) void note(const char *format, ...);

int count_in(const MPI_Status *status, MPI_Datatype type);
MPI_Datatype contiguous(int count, MPI_Datatype part);

/* Calls MPI_Name or, where `blocks` is 0, MPI_Iname and then MPI_Wait. */
extern int blocks;
#define EITHER(blocking, starting, ...)            \
    do {                                           \
        MPI_Request started;                       \
        if (blocks) {                              \
            blocking(__VA_ARGS__);                 \
        } else {                                   \
            starting(__VA_ARGS__, &started);       \
            MPI_Wait(&started, MPI_STATUS_IGNORE); \
        }                                          \
    } while (0)

void test_messages(void);
void test_requests(void);
void test_movement(void);
void test_reductions(void);
void test_types(void);
void test_communicators(void);
void test_derived(void);
void test_groups(void);
void test_topologies(void);
void test_caching(void);
void test_modes(void);
void test_errors(void);
void test_threads(void);

#endif
