/* k-means over points that are spread over the ranks. */
#ifndef KMEANS_KMEANS_H
#define KMEANS_KMEANS_H

#include "points.h"

#include <ferry/ferry.h>

typedef struct {
    size_t k;
    double *centres; /* k points */
    int64_t *sizes;
    double cost; /* the sum of the squared distances from the points to their centres */
} clusters;

/* Collective. Every rank gets the same bits, whatever the backend and the number of ranks. */
clusters kmeans(ferry_comm *comm, const points *share, size_t k);
void clusters_free(clusters *found);

/* These end the program on a failure. Ferry tells the other ranks that this one has gone. */
void check(ferry_status status);
void *allocate(size_t count, size_t size);

#endif
