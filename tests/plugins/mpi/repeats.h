/* For the programs on messages that repeat, which travel without packets and may go straight to a
 * receive's buffer. They watch MPI's calls, so as to know that they do. */
#ifndef TESTS_MPI_REPEATS_H
#define TESTS_MPI_REPEATS_H

#include "job.h"

#include <mpi.h>
#include <stdint.h>
#include <sys/mman.h>

enum { ROOM = 140000, BURST_MAX = 3, RANKS_MAX = 3, RUN_BYTES = 100000 };

static unsigned char (*inputs)[BURST_MAX][ROOM], (*outputs)[BURST_MAX][ROOM];
static long repeats_sent, guesses_cancelled;
static unsigned microseconds_before_a_send;

/* A short message reaches MPI in the program's own buffer only as a repeat, or if synchronous. */
__attribute__((visibility("default"))) int MPI_Isend(const void *buf, int count,
                                                     MPI_Datatype datatype, int dest, int tag,
                                                     MPI_Comm comm, MPI_Request *request)
{
    repeats_sent +=
        count <= 1000 && (uintptr_t)buf - (uintptr_t)inputs < RANKS_MAX * sizeof *inputs;
    if (microseconds_before_a_send > 0)
        usleep(microseconds_before_a_send);
    return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

__attribute__((visibility("default"))) int MPI_Cancel(MPI_Request *request)
{
    guesses_cancelled++;
    return PMPI_Cancel(request);
}

static void map_buffers(void)
{
    inputs = mmap(NULL, 2 * sizeof *inputs * RANKS_MAX, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(inputs != MAP_FAILED);
    outputs = inputs + RANKS_MAX;
}

#endif
