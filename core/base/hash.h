/* Hashes for tables and for telling whether ranks agree. They are equal on all machines. */
#ifndef BASE_HASH_H
#define BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* One-to-one in each argument, so two lists that differ in one word never collide. */
static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 32);
}

static inline uint64_t hash_counts(uint64_t hash, const size_t *counts, int ranks)
{
    for (int rank = 0; rank < ranks; rank++)
        hash = hash_word(hash, counts[rank]);
    return hash;
}

static inline uint64_t hash_text(uint64_t hash, const char *string)
{
    for (; *string; string++)
        hash = hash_word(hash, (unsigned char)*string);
    return hash_word(hash, 256);
}

#endif
