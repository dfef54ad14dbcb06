/* k-means over points that are spread over the ranks, in steps that outlast a lost rank. */
#ifndef KMEANS_KMEANS_H
#define KMEANS_KMEANS_H

#include "points.h"

#include <ferry/ferry.h>

/* Passes an error up to main(), which goes on with the ranks that are left. */
#define TRY(call)                          \
    do {                                   \
        const ferry_status tried = (call); \
        if (tried != FERRY_OK)             \
            return tried;                  \
    } while (0)

/* All that the job has found out so far, in one block. Each rank has a copy, and changes it only
 * after a step's last collective has succeeded. So it always describes a finished step. */
typedef struct {
    size_t total, dimensions, k;
    size_t steps;                /* in all */
    size_t start, seeded, moves; /* which start this is, and how far it has come */
    bool is_printed;
    double numbers[]; /* this start's clusters, and then the best so far */
} search;

/* These point into a search. */
typedef struct {
    double *centers, *sizes; /* k of each */
    double *cost;            /* the sum of the squared distances from the points to their centers */
} clusters;

/* Free it with free(). */
search *search_create(const points *share, size_t k);
clusters search_best(search *state);

/* Collective: gives every rank the copy that has come furthest. */
ferry_status search_settle(ferry_comm *comm, search *state);
/* Collective: takes the steps that are left. Every rank gets the same bits, whatever the backend
 * and the number of ranks at each step. */
ferry_status search_finish(ferry_comm *comm, const points *share, search *state);

/* Ends the program if memory runs out. Ferry tells the other ranks that this one has gone. */
void *allocate(size_t count, size_t size);

#endif
