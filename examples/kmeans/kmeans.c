/* Lloyd's algorithm from several k-means++ starts (Arthur and Vassilvitskii, 2007).
 *
 * Each rank sums up its own points, and one allreduce a step adds the ranks' sums. The sums are in
 * fixed point, because integers add up to the same in any order and floats do not. */
#include "kmeans.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STARTS = 4, MOVES_MAX = 300 };

typedef struct {
    ferry_comm *comm;
    const points *share;
    double *low, *high, *unit; /* in each dimension; a sum counts units above the lowest value */
    double cost_unit;
    int64_t *sums; /* room for a step's */
} job;

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count > 0 ? count : 1, size);
    if (!memory) {
        fprintf(stderr, "kmeans: out of memory\n");
        exit(EXIT_FAILURE);
    }
    return memory;
}

/* ---- The state ------------------------------------------------------------------------------ */

/* Of one set of clusters. */
static size_t count_numbers(const search *state)
{
    return state->k * state->dimensions + state->k + 1;
}

static size_t count_bytes(const search *state)
{
    return sizeof *state + 2 * count_numbers(state) * sizeof *state->numbers;
}

search *search_create(const points *share, size_t k)
{
    const search empty = {.total = share->total, .dimensions = share->dimensions, .k = k};
    return memcpy(allocate(1, count_bytes(&empty)), &empty, sizeof empty);
}

static clusters clusters_at(search *state, size_t first)
{
    double *centers = &state->numbers[first], *sizes = &centers[state->k * state->dimensions];
    return (clusters){centers, sizes, &sizes[state->k]};
}

clusters search_best(search *state)
{
    return clusters_at(state, count_numbers(state));
}

/* A collective that a death interrupts may succeed on some ranks and fail on others, and a newcomer
 * has taken no step at all. A call that fails leaves its buffer undefined, hence the copy. */
ferry_status search_settle(ferry_comm *comm, search *state)
{
    ferry_float64_index furthest = {(double)state->steps, ferry_rank(comm)};
    const size_t bytes = count_bytes(state);
    void *copy = memcpy(allocate(1, bytes), state, bytes);
    ferry_status status =
        ferry_allreduce(comm, &furthest, &furthest, 1, FERRY_FLOAT64_INDEX, FERRY_MAXLOC);
    if (status == FERRY_OK)
        status = ferry_bcast(comm, copy, bytes, FERRY_BYTE, furthest.index);
    if (status == FERRY_OK)
        memcpy(state, copy, bytes);
    free(copy);
    return status;
}

/* ---- The steps ------------------------------------------------------------------------------ */

static double squared_distance(const double *from, const double *to, size_t dimensions)
{
    double sum = 0;
    for (size_t d = 0; d < dimensions; d++)
        sum += (from[d] - to[d]) * (from[d] - to[d]);
    return sum;
}

static ferry_float64_index nearest(const double *point, const double *centers, size_t k,
                                   size_t dimensions)
{
    ferry_float64_index best = {INFINITY, 0};
    for (size_t c = 0; c < k; c++) {
        const double distance = squared_distance(point, &centers[c * dimensions], dimensions);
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

static ferry_status measure(job *work)
{
    const points *share = work->share;
    const size_t dimensions = share->dimensions;
    double *low = work->low, *high = work->high;
    for (size_t d = 0; d < dimensions; d++) {
        low[d] = INFINITY;
        high[d] = -INFINITY;
        for (size_t i = 0; i < share->count; i++) {
            low[d] = fmin(low[d], share->values[i * dimensions + d]);
            high[d] = fmax(high[d], share->values[i * dimensions + d]);
        }
    }
    TRY(ferry_allreduce(work->comm, low, low, dimensions, FERRY_FLOAT64, FERRY_MIN));
    TRY(ferry_allreduce(work->comm, high, high, dimensions, FERRY_FLOAT64, FERRY_MAX));

    for (size_t d = 0; d < dimensions; d++)
        work->unit[d] = unit_for(high[d] - low[d], share->total);
    work->cost_unit = unit_for(squared_distance(low, high, dimensions), share->total);
    return FERRY_OK;
}

/* Draws a center with odds in proportion to its squared distance from those before it: every point
 * runs an exponential clock at that rate, and the first to ring wins. It counts once `seeded` does.
 */
static ferry_status seed(const job *work, search *state)
{
    const points *share = work->share;
    const size_t dimensions = share->dimensions, c = state->seeded;
    double *centers = clusters_at(state, 0).centers, *center = &centers[c * dimensions];
    ferry_float64_index winner = {-INFINITY, ferry_rank(work->comm)};
    for (size_t i = 0; i < share->count; i++) {
        const double *point = &share->values[i * dimensions];
        const double rate = c > 0 ? nearest(point, centers, c, dimensions).value : 1;
        const double speed = rate / -log(uniform(state->start * state->k + c, share->first + i));
        if (speed > winner.value) {
            winner.value = speed;
            memcpy(center, point, dimensions * sizeof *center);
        }
    }
    TRY(ferry_allreduce(work->comm, &winner, &winner, 1, FERRY_FLOAT64_INDEX, FERRY_MAXLOC));
    TRY(ferry_bcast(work->comm, center, dimensions, FERRY_FLOAT64, winner.index));
    state->seeded++;
    return FERRY_OK;
}

static void end_start(search *state)
{
    const clusters found = clusters_at(state, 0), best = search_best(state);
    if (state->start == 0 || *found.cost < *best.cost)
        memcpy(best.centers, found.centers, count_numbers(state) * sizeof *best.centers);
    state->start++;
    state->seeded = state->moves = 0;
}

/* Moves each center to the mean of the points nearest to it. A start ends when none moves. */
static ferry_status move(const job *work, search *state)
{
    const points *share = work->share;
    const size_t dimensions = share->dimensions, k = state->k, count = count_numbers(state);
    const clusters found = clusters_at(state, 0);
    int64_t *sums = memset(work->sums, 0, count * sizeof *sums);
    int64_t *sizes = &sums[k * dimensions], *cost = &sizes[k];
    for (size_t i = 0; i < share->count; i++) {
        const double *point = &share->values[i * dimensions];
        const ferry_float64_index home = nearest(point, found.centers, k, dimensions);
        for (size_t d = 0; d < dimensions; d++)
            sums[(size_t)home.index * dimensions + d] +=
                (int64_t)((point[d] - work->low[d]) / work->unit[d]);
        sizes[home.index]++;
        *cost += (int64_t)(home.value / work->cost_unit);
    }
    TRY(ferry_allreduce(work->comm, sums, sums, count, FERRY_INT64, FERRY_SUM));

    bool moved = false;
    for (size_t c = 0; c < k; c++) {
        found.sizes[c] = (double)sizes[c];
        for (size_t d = 0; d < dimensions && sizes[c] > 0; d++) {
            const size_t at = c * dimensions + d;
            const double mean = work->low[d] + (double)sums[at] / (double)sizes[c] * work->unit[d];
            moved |= mean != found.centers[at];
            found.centers[at] = mean;
        }
    }
    *found.cost = (double)*cost * work->cost_unit;
    if (!moved || ++state->moves == MOVES_MAX)
        end_start(state);
    return FERRY_OK;
}

static ferry_status take_steps(job *work, search *state)
{
    TRY(measure(work));
    for (; state->start < STARTS; state->steps++)
        TRY(state->seeded < state->k ? seed(work, state) : move(work, state));
    return FERRY_OK;
}

ferry_status search_finish(ferry_comm *comm, const points *share, search *state)
{
    double *scale = allocate(3 * share->dimensions, sizeof *scale);
    job work = {.comm = comm,
                .share = share,
                .low = scale,
                .high = &scale[share->dimensions],
                .unit = &scale[2 * share->dimensions],
                .sums = allocate(count_numbers(state), sizeof *work.sums)};
    const ferry_status status = take_steps(&work, state);
    free(work.sums);
    free(scale);
    return status;
}
