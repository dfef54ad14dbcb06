/* The driver that needs no test library: a line a case, and a count. */
#include "driver.h"

#include <stdio.h>
#include <time.h>

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + ((double)now.tv_nsec * 1e-9);
}

int suite_main(int argc, char **argv, const suite_memory *memory)
{
    suite s;
    int exit_status;
    if (!suite_open(&s, argc, argv, memory, &exit_status))
        return exit_status;
    size_t passed = 0;
    for (size_t i = 0; i < s.run_count; i++) {
        const double start = seconds_now();
        const bool passes = suite_passes(&s, &s.runs[i]);
        passed += passes;
        if (s.reports) {
            printf("%s %s %.2f s\n", passes ? "pass" : "FAIL", s.runs[i].title,
                   seconds_now() - start);
            fflush(stdout);
        }
    }
    if (s.reports)
        printf("%zu of %zu passed\n", passed, s.run_count);
    return suite_close(&s) && passed == s.run_count ? 0 : 1;
}
