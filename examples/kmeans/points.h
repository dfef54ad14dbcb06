/* Points, and where they come from. */
#ifndef KMEANS_POINTS_H
#define KMEANS_POINTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Points [first, first + count) of `total`. */
typedef struct {
    size_t total, first, count, dimensions;
    double *values; /* a point at a time */
} points;

enum { GENERATED_DIMENSIONS = 4 };

/* Fills in the values. Point i lies within 1 of blob b = i % blobs in each dimension, and the
 * blob's center is (20 b, 20 (b % 2), 20 (b % 3), 20 (b % 5)). */
void points_generate(points *share, size_t blobs);

/* Whether the first row of a file names the columns, where it has numbers in it. */
typedef enum { HEADER_UNSAID, HEADER_PRESENT, HEADER_ABSENT } header;

/* Reads the numeric columns of a CSV file, or says on stderr why it cannot. */
bool points_read(const char *path, header first_row, points *all);

/* A number in (0, 1) that looks random, and is the same whichever rank asks. */
static inline double uniform(uint64_t stream, uint64_t index)
{
    uint64_t bits = index;
    for (int round = 0; round < 3; round++) {
        bits = (bits + stream + 1) * UINT64_C(0x9e3779b97f4a7c15);
        bits ^= bits >> 29;
    }
    return ((double)(bits >> 12) + 0.5) * 0x1p-52;
}

#endif
