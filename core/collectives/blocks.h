/* How a vector is cut into a block for each rank, and a block into pieces. */
#ifndef COLLECTIVES_BLOCKS_H
#define COLLECTIVES_BLOCKS_H

#include <stddef.h>

/* A run of elements. */
typedef struct {
    size_t offset, count;
} span;

typedef struct {
    const size_t *counts, *offsets; /* or NULL: the blocks lie one after another, and */
    size_t count, longer;           /* have `count` elements, the first `longer` of them one more */
} blocks;

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* Cuts `count` elements into `parts` blocks that differ by one element at most. */
static inline blocks blocks_even(size_t count, size_t parts)
{
    return (blocks){.count = count / parts, .longer = count % parts};
}

static inline span block_at(blocks all, size_t index)
{
    if (all.counts) /* the offset of an empty block may be anything */
        return (span){all.counts[index] > 0 ? all.offsets[index] : 0, all.counts[index]};
    return (span){index * all.count + smaller(index, all.longer), all.count + (index < all.longer)};
}

static inline span block_of(blocks all, int rank)
{
    return block_at(all, (size_t)rank);
}

static inline size_t blocks_total(blocks all, int ranks)
{
    if (!all.counts)
        return (size_t)ranks * all.count + all.longer;
    size_t total = 0;
    for (int rank = 0; rank < ranks; rank++)
        total += all.counts[rank];
    return total;
}

static inline size_t blocks_longest(blocks all, int ranks)
{
    size_t longest = block_of(all, 0).count;
    for (int rank = 1; all.counts && rank < ranks; rank++)
        longest = larger(longest, all.counts[rank]);
    return longest;
}

/* One of `pieces` even pieces. The first is the longest. */
static inline span piece_of(span whole, size_t pieces, size_t index)
{
    const span piece = block_at(blocks_even(whole.count, pieces), index);
    return (span){whole.offset + piece.offset, piece.count};
}

#endif
