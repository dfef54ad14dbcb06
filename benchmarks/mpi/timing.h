/* Times calls through mpi.h and through ferry.h in alternating batches. The fastest counts. */
#ifndef TIMING_H
#define TIMING_H

#include <ferry/ferry.h>
#include <mpi.h>

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { PREPARED_ROUNDS = 8 };

typedef struct {
    const char *name;
    void (*round)(bool mpi);
    int calls; /* in a round */
    /* If set, it runs untimed before each batch, which is then of PREPARED_ROUNDS. */
    void (*prepare)(bool mpi);
    double best[2];
} timed;

/* With the argument "multiple", both sides ask for the highest thread level. */
static inline ferry_status start_both_sides(int argc, char **argv, ferry_comm **world)
{
    const bool multiple = argc > 1 && strcmp(argv[1], "multiple") == 0;
    const ferry_options options = {.size = sizeof options,
                                   .thread_level =
                                       multiple ? FERRY_THREAD_MULTIPLE : FERRY_THREAD_DEFAULT};
    int provided = 0;
    MPI_Init_thread(NULL, NULL, multiple ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    return ferry_init(&options, world);
}

static inline void time_batch(timed *which, bool mpi)
{
    enum { CALLS_IN_A_BATCH = 1000 };
    const int rounds = which->prepare ? PREPARED_ROUNDS : CALLS_IN_A_BATCH / which->calls;
    if (which->prepare)
        which->prepare(mpi);
    const double start = MPI_Wtime();
    for (int i = 0; i < rounds; i++)
        which->round(mpi);
    const double each = (MPI_Wtime() - start) * 1e9 / rounds / which->calls;
    double *const best = &which->best[mpi];
    *best = *best == 0 || each < *best ? each : *best;
}

static inline void time_and_print(timed *cases, size_t n, double seconds)
{
    /* The sides take turns to go first, since the second finds other caches and another pool. */
    const double end = MPI_Wtime() + seconds;
    for (size_t pass = 0; MPI_Wtime() < end; pass++)
        for (size_t i = 0; i < 2 * n; i++)
            time_batch(&cases[i / 2], (i + pass) % 2);
    printf("%-28s %8s %8s %8s\n", "ns a call", "ferry.h", "mpi.h", "added");
    for (size_t i = 0; i < n; i++)
        printf("%-28s %8.1f %8.1f %8.1f\n", cases[i].name, cases[i].best[0], cases[i].best[1],
               cases[i].best[1] - cases[i].best[0]);
}

void time_arrays_of_requests(ferry_comm *ferrys_world);

#endif
