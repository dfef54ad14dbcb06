/* Writes the patterns' inputs, reads and checks their outputs, and computes in between.
 *
 * Values are whole numbers whose sums are exact in any order. They rise by one every cache line. */
#include "race.h"

/* This work is on the clock of all contestants, and should hide little of their differences. */
#if defined(__x86_64__) && !defined(__clang__)
#define WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define WIDE_VECTORS
#endif

enum { LINE_SHIFT = 4 };

_Noreturn void fail_check(const heat *now)
{
    (void)fprintf(stderr, "race: a result of %s is wrong on rank %d\n", now->cell, now->rank);
    _Exit(1);
}

static int first_value(const heat *now, int share, int writer)
{
    return now->turn % 1000 + writer * now->size + share;
}

WIDE_VECTORS static void write_ramp(float *data, int count, int first)
{
    for (int i = 0; i < count; i++)
        data[i] = (float)(first + (i >> LINE_SHIFT));
}

WIDE_VECTORS static bool is_ramp(const float *data, int count, int first, int slope)
{
    int wrong = 0;
    for (int i = 0; i < count; i++)
        wrong |= -(data[i] != (float)(first + slope * (i >> LINE_SHIFT)));
    return !wrong;
}

void write_share(const heat *now, float *data, size_t count, int share)
{
    write_ramp(data, (int)count, first_value(now, share, now->rank));
}

void read_share(const heat *now, const float *data, size_t count, int share, int writer)
{
    if (!is_ramp(data, (int)count, first_value(now, share, writer), 1))
        fail_check(now);
}

void read_sum(const heat *now, const float *data, size_t count, int share, int ranks)
{
    const int first = (first_value(now, share, 0) + first_value(now, share, ranks - 1)) * ranks / 2;
    if (!is_ramp(data, (int)count, first, ranks))
        fail_check(now);
}

void compute(const heat *now)
{
    volatile double kept = now->turn;
    double x = kept;
    for (size_t i = 0; i < 200 + now->count / 8; i++)
        x = x * 0.5 + 1;
    kept = x;
}
