/* What the short examples share: leaving on an error, and made-up data. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <ferry/ferry.h>

#include <stdio.h>
#include <stdlib.h>

/* The other ranks learn that this one is gone, and fail too. */
static inline void check(ferry_status status)
{
    if (status != FERRY_OK) {
        (void)fprintf(stderr, "%s: %s\n", ferry_status_name(status), ferry_last_error());
        exit(EXIT_FAILURE);
    }
}

static inline void *zeros(size_t count, size_t size)
{
    void *const memory = calloc(count + 1, size);
    if (!memory) {
        (void)fputs("out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

/* Random bits that depend on the two numbers alone, so that any rank can make any of the data. */
static inline uint32_t noise(size_t a, size_t b)
{
    uint64_t bits = (a + 1) * UINT64_C(0x9e3779b97f4a7c15) + b;
    bits = (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return (uint32_t)((bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93) >> 32);
}

static inline ferry_comm *join_world(void)
{
    ferry_comm *world = NULL;
    check(ferry_init(NULL, &world));
    if (ferry_rank(world) == 0)
        (void)fprintf(stderr, "%s, %d ranks\n", ferry_backend(world), ferry_size(world));
    return world;
}

#endif
