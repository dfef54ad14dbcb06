/* The conformance suite as cmocka tests. Where ranks are processes, rank 0 reports for all. */
#include "driver.h"

#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static suite the_suite;

static void run_one(void **state)
{
    assert_true(suite_passes(&the_suite, *state));
}

static int run_and_report(void)
{
    struct CMUnitTest *tests = calloc(the_suite.run_count, sizeof *tests);
    if (!tests)
        return 1;
    for (size_t i = 0; i < the_suite.run_count; i++)
        tests[i] = (struct CMUnitTest){.name = the_suite.runs[i].title,
                                       .test_func = run_one,
                                       .initial_state = &the_suite.runs[i]};
    const int failures =
        _cmocka_run_group_tests("conformance", tests, the_suite.run_count, NULL, NULL);
    free(tests);
    return failures;
}

static int run_quietly(void)
{
    int failures = 0;
    for (size_t i = 0; i < the_suite.run_count; i++)
        failures += !suite_passes(&the_suite, &the_suite.runs[i]);
    return failures;
}

int main(int argc, char **argv)
{
    int exit_status;
    if (!suite_open(&the_suite, argc, argv, &suite_host_memory, &exit_status))
        return exit_status;
    const int failures = the_suite.reports ? run_and_report() : run_quietly();
    return suite_close(&the_suite) && !failures ? 0 : 1;
}
