/* The few calls that race.c times, on Ferry or, with RACE_MPI defined, on an MPI. All data is
 * float32, and an error ends the program. */
#ifndef BENCHMARKS_RACER_H
#define BENCHMARKS_RACER_H

#include <stdio.h>
#include <stdlib.h>

#ifdef RACE_MPI
#include <mpi.h>

typedef MPI_Comm racer;
typedef MPI_Request racer_request;

#define FLOATS(count) (int)(count), MPI_FLOAT
#define racer_send(on, data, n, to) MPI_Send(data, FLOATS(n), to, 0, on)
#define racer_recv(on, data, n, from) MPI_Recv(data, FLOATS(n), from, 0, on, MPI_STATUS_IGNORE)
#define racer_barrier(on) MPI_Barrier(on)
#define racer_allreduce(on, in, out, n) MPI_Allreduce(in, out, FLOATS(n), MPI_SUM, on)
#define racer_iallreduce(on, in, out, n, at) MPI_Iallreduce(in, out, FLOATS(n), MPI_SUM, on, at)
#define racer_iallreduce_in_place(on, data, n, at) racer_iallreduce(on, MPI_IN_PLACE, data, n, at)
#define racer_wait(at) MPI_Wait(at, MPI_STATUS_IGNORE)
#define racer_bcast(on, data, n, root) MPI_Bcast(data, FLOATS(n), root, on)
#define racer_allgather(on, in, out, n) MPI_Allgather(in, FLOATS(n), out, FLOATS(n), on)
#define racer_gather(on, in, out, n, root) MPI_Gather(in, FLOATS(n), out, FLOATS(n), root, on)
#define racer_slowest(on, time) MPI_Allreduce(MPI_IN_PLACE, time, 1, MPI_FLOAT, MPI_MAX, on)

#else
#include <ferry/ferry.h>

typedef ferry_comm *racer;
typedef ferry_request *racer_request;

static inline void must(ferry_status status)
{
    if (status != FERRY_OK) {
        (void)fprintf(stderr, "race: %s\n", ferry_last_error());
        _Exit(1);
    }
}

#define FLOATS(count) count, FERRY_FLOAT32
#define racer_send(on, data, n, to) must(ferry_send(on, data, FLOATS(n), to, 0))
#define racer_recv(on, data, n, from) must(ferry_recv(on, data, FLOATS(n), from, 0, NULL))
#define racer_barrier(on) must(ferry_barrier(on))
#define racer_allreduce(on, in, out, n) must(ferry_allreduce(on, in, out, FLOATS(n), FERRY_SUM))
#define racer_iallreduce(on, in, out, n, at) \
    must(ferry_iallreduce(on, in, out, FLOATS(n), FERRY_SUM, at))
#define racer_iallreduce_in_place(on, data, n, at) racer_iallreduce(on, data, data, n, at)
#define racer_wait(at) must(ferry_wait(at, NULL))
#define racer_bcast(on, data, n, root) must(ferry_bcast(on, data, FLOATS(n), root))
#define racer_allgather(on, in, out, n) must(ferry_allgather(on, in, out, FLOATS(n)))
#define racer_gather(on, in, out, n, root) must(ferry_gather(on, in, out, FLOATS(n), root))
#define racer_slowest(on, time) must(ferry_allreduce(on, time, time, FLOATS(1), FERRY_MAX))
#endif

#endif
