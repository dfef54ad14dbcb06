/* The conversion of 32-bit counts and offsets, against the plainest loop that does the same. */
#include "api/widen.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { MOST_RANKS = 40, ROUNDS = 200000 };

static uint32_t draw(uint32_t below)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33) % below;
}

/* Dense or sparse, forwards or backwards, with gaps or without; then an odd entry or two. */
static void make_up(int32_t *counts, int32_t *offsets, size_t ranks)
{
    static const int32_t odd[] = {INT32_MIN, -1, 0, 1, 7, INT32_MAX};
    const uint32_t rarity = 1 + draw(3) * 8, backwards = draw(4) == 0, gap = draw(2);
    int32_t place = (int32_t)draw(3) * 500 - 500;
    for (size_t i = 0; i < ranks; i++) {
        const size_t rank = backwards ? ranks - 1 - i : i;
        counts[rank] = draw(rarity) == 0 ? 1 + (int32_t)draw(3) : 0;
        offsets[rank] = place;
        place += counts[rank] + (int32_t)gap;
    }
    for (uint32_t n = draw(3); n > 0; n--)
        (draw(2) ? counts : offsets)[draw(ranks)] = odd[draw(sizeof odd / sizeof *odd)];
}

static void check(const int32_t *counts, const int32_t *offsets, size_t ranks, uint32_t unit)
{
    int64_t starts[MOST_RANKS], first = INT64_MAX, end = INT64_MIN, packed = 0;
    bool valid = true, in_order = true;
    for (size_t rank = 0; rank < ranks; packed += counts[rank++]) {
        const int64_t start = starts[rank] = offsets ? offsets[rank] : packed;
        valid &= counts[rank] >= 0;
        in_order &= rank == 0 || starts[rank - 1] + counts[rank - 1] <= start;
        first = counts[rank] > 0 && start < first ? start : first;
        end = counts[rank] > 0 && start + counts[rank] > end ? start + counts[rank] : end;
    }
    size_t wide[2 * MOST_RANKS + 1];
    wide[2 * ranks] = 12345;
    extent found;
    assert_int_equal(widen(counts, offsets, ranks, unit, wide, &found), valid);
    assert_int_equal(wide[2 * ranks], 12345);
    if (!valid)
        return;
    assert_int_equal(found.first, first < end ? first : 0);
    assert_int_equal(found.end, first < end ? end : 0);
    assert_true(first >= end || found.in_order == in_order);
    for (size_t rank = 0; rank < ranks; rank++) {
        assert_int_equal(wide[rank], (size_t)counts[rank] * unit);
        if (counts[rank] > 0 || !offsets)
            assert_int_equal(wide[ranks + rank], (size_t)(starts[rank] - found.first) * unit);
    }
}

static void any_arrays_convert_as_they_do_one_by_one(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        int32_t counts[MOST_RANKS], offsets[MOST_RANKS];
        const size_t ranks = 1 + draw(MOST_RANKS);
        make_up(counts, offsets, ranks);
        check(counts, draw(4) ? offsets : NULL, ranks, draw(2) ? 8 : UINT32_MAX);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_arrays_convert_as_they_do_one_by_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
