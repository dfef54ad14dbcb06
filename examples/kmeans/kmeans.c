/* Lloyd's algorithm from several k-means++ starts (Arthur and Vassilvitskii, 2007).
 *
 * Each rank sums up its own points, and one allreduce a step adds the ranks' sums. The sums are in
 * fixed point, because integers add up to the same in any order and floats do not. */
#include "kmeans.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STARTS = 4, STEPS_MAX = 300 };

typedef struct {
    ferry_comm *comm;
    const points *share;
    double *low, *unit; /* in each dimension, what 0 and 1 stand for in a sum */
    double cost_unit;
} job;

void check(ferry_status status)
{
    if (status != FERRY_OK) {
        fprintf(stderr, "kmeans: %s\n", ferry_last_error());
        exit(EXIT_FAILURE);
    }
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count > 0 ? count : 1, size);
    if (!memory) {
        fprintf(stderr, "kmeans: out of memory\n");
        exit(EXIT_FAILURE);
    }
    return memory;
}

static double squared_distance(const double *from, const double *to, size_t dimensions)
{
    double sum = 0;
    for (size_t d = 0; d < dimensions; d++)
        sum += (from[d] - to[d]) * (from[d] - to[d]);
    return sum;
}

static ferry_float64_index nearest(const double *point, const double *centres, size_t k,
                                   size_t dimensions)
{
    ferry_float64_index best = {INFINITY, 0};
    for (size_t c = 0; c < k; c++) {
        const double distance = squared_distance(point, &centres[c * dimensions], dimensions);
        if (distance < best.value)
            best = (ferry_float64_index){distance, (int32_t)c};
    }
    return best;
}

/* The finest power of two in which `terms` numbers up to `largest` add up without overflow. */
static double unit_for(double largest, size_t terms)
{
    return ldexp(1, ilogb(fmax(largest * (double)terms, 1e-280)) - 61);
}

static job measure(ferry_comm *comm, const points *share)
{
    const size_t dimensions = share->dimensions;
    double *low = allocate(dimensions, sizeof *low), *high = allocate(dimensions, sizeof *high);
    for (size_t d = 0; d < dimensions; d++) {
        low[d] = INFINITY;
        high[d] = -INFINITY;
        for (size_t i = 0; i < share->count; i++) {
            low[d] = fmin(low[d], share->values[i * dimensions + d]);
            high[d] = fmax(high[d], share->values[i * dimensions + d]);
        }
    }
    check(ferry_allreduce(comm, low, low, dimensions, FERRY_FLOAT64, FERRY_MIN));
    check(ferry_allreduce(comm, high, high, dimensions, FERRY_FLOAT64, FERRY_MAX));

    double *unit = allocate(dimensions, sizeof *unit);
    for (size_t d = 0; d < dimensions; d++)
        unit[d] = unit_for(high[d] - low[d], share->total);
    const double cost_unit = unit_for(squared_distance(low, high, dimensions), share->total);
    free(high);
    return (job){comm, share, low, unit, cost_unit};
}

/* Draws each centre with odds in proportion to its squared distance from those before it: every
 * point runs an exponential clock at that rate, and the first to ring wins. */
static void seed(const job *work, clusters *found, uint64_t start)
{
    const points *share = work->share;
    const size_t dimensions = share->dimensions;
    for (size_t c = 0; c < found->k; c++) {
        double *centre = &found->centres[c * dimensions];
        ferry_float64_index winner = {-INFINITY, ferry_rank(work->comm)};
        for (size_t i = 0; i < share->count; i++) {
            const double *point = &share->values[i * dimensions];
            const double rate = c > 0 ? nearest(point, found->centres, c, dimensions).value : 1;
            const double speed = rate / -log(uniform(start * found->k + c, share->first + i));
            if (speed > winner.value) {
                winner.value = speed;
                memcpy(centre, point, dimensions * sizeof *centre);
            }
        }
        check(ferry_allreduce(work->comm, &winner, &winner, 1, FERRY_FLOAT64_INDEX, FERRY_MAXLOC));
        check(ferry_bcast(work->comm, centre, dimensions, FERRY_FLOAT64, winner.index));
    }
}

/* Moves each centre to the mean of the points nearest to it. Returns whether any moved. */
static bool step(const job *work, clusters *found)
{
    const points *share = work->share;
    const size_t dimensions = share->dimensions, k = found->k, count = k * dimensions + k + 1;
    int64_t *sums = allocate(count, sizeof *sums);
    int64_t *sizes = &sums[k * dimensions], *cost = &sizes[k];
    for (size_t i = 0; i < share->count; i++) {
        const double *point = &share->values[i * dimensions];
        const ferry_float64_index home = nearest(point, found->centres, k, dimensions);
        for (size_t d = 0; d < dimensions; d++)
            sums[(size_t)home.index * dimensions + d] +=
                (int64_t)((point[d] - work->low[d]) / work->unit[d]);
        sizes[home.index]++;
        *cost += (int64_t)(home.value / work->cost_unit);
    }
    check(ferry_allreduce(work->comm, sums, sums, count, FERRY_INT64, FERRY_SUM));

    bool moved = false;
    for (size_t c = 0; c < k; c++) {
        found->sizes[c] = sizes[c];
        for (size_t d = 0; d < dimensions && sizes[c] > 0; d++) {
            const size_t at = c * dimensions + d;
            const double mean = work->low[d] + (double)sums[at] / (double)sizes[c] * work->unit[d];
            moved |= mean != found->centres[at];
            found->centres[at] = mean;
        }
    }
    found->cost = (double)*cost * work->cost_unit;
    free(sums);
    return moved;
}

clusters kmeans(ferry_comm *comm, const points *share, size_t k)
{
    const job work = measure(comm, share);
    clusters best = {0};
    for (uint64_t start = 0; start < STARTS; start++) {
        clusters found = {.k = k,
                          .centres = allocate(k * share->dimensions, sizeof(double)),
                          .sizes = allocate(k, sizeof(int64_t))};
        seed(&work, &found, start);
        for (int steps = 1; step(&work, &found) && steps < STEPS_MAX; steps++) {
        }
        if (start == 0 || found.cost < best.cost) {
            clusters_free(&best);
            best = found;
        } else {
            clusters_free(&found);
        }
    }
    free(work.low);
    free(work.unit);
    return best;
}

void clusters_free(clusters *found)
{
    free(found->centres);
    free(found->sizes);
}
