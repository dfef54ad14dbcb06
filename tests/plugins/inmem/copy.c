/* inmem's own copies, at every alignment of both ends. */
#include "inmem/common.h"

#include "harness.h"

enum { PAGE = 4096, GUARD = LINE };

static alignas(PAGE) unsigned char source[2 * PAGE], target[2 * PAGE];

static void try_lengths(void (*copy)(void *to, const void *from, size_t bytes), size_t shortest)
{
    for (size_t i = 0; i < sizeof source; i++)
        source[i] = (unsigned char)(1 + i % 251);
    for (size_t from = 0; from < LINE; from += 7) {
        for (unsigned char *to = target + GUARD; to < target + GUARD + LINE; to++) {
            for (size_t bytes = shortest; bytes <= shortest + 2 * (size_t)LINE; bytes++) {
                copy(to, source + from, bytes);
                CHECK(memcmp(to, source + from, bytes) == 0);
                CHECK(holds_only(to - GUARD, GUARD, 0) && holds_only(to + bytes, GUARD, 0));
                memset(to, 0, bytes);
            }
        }
    }
}

static void a_copy_by_lines_is_exact(void)
{
    try_lengths(copy_bytes, VECTOR_COPY_MAX);
}

static void a_copy_past_the_cache_is_exact(void)
{
    try_lengths(copy_nontemporal, 0);
    try_lengths(copy_nontemporal, 1000);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_copy_by_lines_is_exact),
        TEST(a_copy_past_the_cache_is_exact),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
