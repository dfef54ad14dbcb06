/* The little of cmocka that the kernels' test uses, since a cross compiler comes without it. */
#ifndef TESTS_EMULATED_CMOCKA_H
#define TESTS_EMULATED_CMOCKA_H

#include <stdio.h>
#include <stdlib.h>

struct CMUnitTest {
    const char *name;
    void (*run)(void **state);
};

#define fail_msg(...) ((void)fprintf(stderr, __VA_ARGS__), (void)fputc('\n', stderr), _Exit(1))
#define assert_true(claim) ((claim) ? (void)0 : fail_msg("line %d: %s", __LINE__, #claim))
#define assert_int_equal(a, b) assert_true((a) == (b))
#define cmocka_unit_test(function) \
    {                              \
#function, function        \
    }
#define cmocka_run_group_tests(tests, setup, teardown) \
    run_tests(tests, sizeof(tests) / sizeof *(tests))

static inline int run_tests(const struct CMUnitTest *tests, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        (void)fprintf(stderr, "%s\n", tests[i].name);
        tests[i].run(NULL);
    }
    return 0;
}

#endif
