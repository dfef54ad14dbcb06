/* Goes through the promises, runs the cases of each, and prints its result. */
#include "check/check.h"
#include "command.h"

#include <stdlib.h>
#include <string.h>

enum { PROMISES = 10, FAILURES_SHOWN = 3, LIST_SECONDS = 60 };

/* As docs/api.md numbers them. */
static const char *const subjects[PROMISES + 1] = {"the rest of ferry.h",
                                                   "order",
                                                   "counts",
                                                   "truncation",
                                                   "in place",
                                                   "outstanding work",
                                                   "arithmetic",
                                                   "reproducible bits",
                                                   "nothing falls back in silence",
                                                   "one failure a world",
                                                   "a good guest"};

typedef struct {
    int passed, failed, left_out;
} tally;

/* Lines "NAME PROMISE", and " on-request" after those that run only when they are named. */
static char *list_cases(const check *c)
{
    char *line = NULL;
    size_t length = 0;
    FILE *const to = open_memstream(&line, &length);
    if (!to)
        return NULL;
    shell_word(to, c->suite);
    shell_options(to, "--skip", &c->skipped);
    (void)fputs(" --list --", to);
    for (size_t i = 0; i < c->patterns.count; i++)
        shell_word(to, c->patterns.items[i]);
    ending end = {0};
    if (fclose(to) == 0 && child_run_line(line, LIST_SECONDS, &end) && end.status != 0) {
        (void)command_fail("%.*s", (int)strcspn(end.output, "\n"), end.output);
        free(end.output);
        end.output = NULL;
    }
    free(line);
    return end.output;
}

/* Returns the promise of the case that the line names, or -1 if that is not to be run. */
static long read_case(const check *c, const char *line, char *name, size_t capacity)
{
    const size_t length = strcspn(line, " \n");
    char *rest = NULL;
    (void)snprintf(name, capacity, "%.*s", (int)length, line);
    const long promise = strtol(line + length, &rest, 10);
    const bool usual = *rest == '\n' || strncmp(name, "plugin.", strlen("plugin.")) == 0;
    return usual || c->patterns.count ? promise : -1;
}

/* More ranks would add nothing to a failure. */
static attempt_result run_case(const check *c, const char *name, FILE *report)
{
    attempt_result result = ATTEMPT_SKIPPED;
    for (size_t i = 0; i < c->rank_count && result <= ATTEMPT_SKIPPED; i++) {
        const attempt_result next = attempt_case(c, name, c->ranks[i], report);
        if (next != ATTEMPT_SKIPPED)
            result = next;
    }
    return result;
}

/* Giving up on a broken promise bounds the time that a plugin which always hangs can take. */
static bool run_cases(const check *c, const char *cases, int promise, tally *count, FILE *report)
{
    bool given_up = false;
    for (const char *line = cases; strchr(line, '\n'); line = strchr(line, '\n') + 1) {
        char name[128];
        if (read_case(c, line, name, sizeof name) != promise)
            continue;
        const attempt_result result = given_up ? ATTEMPT_SKIPPED : run_case(c, name, report);
        if (result == ATTEMPT_IMPOSSIBLE)
            return false;
        if (result == ATTEMPT_SKIPPED && c->verbose)
            (void)printf("not run: %s\n", name);
        count->passed += result == ATTEMPT_PASSED;
        count->left_out += result == ATTEMPT_SKIPPED;
        count->failed += result == ATTEMPT_FAILED || result == ATTEMPT_HUNG;
        given_up |= !c->keeps_going && (result == ATTEMPT_HUNG || count->failed == FAILURES_SHOWN);
    }
    return true;
}

static void show_tally(const tally *count)
{
    (void)printf("%d passed", count->passed);
    if (count->failed)
        (void)printf(", %d failed", count->failed);
    if (count->left_out)
        (void)printf(", %d not run", count->left_out);
    (void)putchar('\n');
}

static bool check_promise(const check *c, const char *cases, int promise, tally *total)
{
    char *failures = NULL;
    size_t length = 0;
    FILE *const report = open_memstream(&failures, &length);
    if (!report) {
        (void)command_fail("out of memory");
        return false;
    }
    tally count = {0};
    const bool ran = run_cases(c, cases, promise, &count, report);
    if (fclose(report) == 0 && ran && count.passed + count.failed + count.left_out > 0) {
        (void)printf("%s ", count.failed ? "FAIL" : count.passed ? "pass" : "skip");
        if (promise)
            (void)printf("promise %d, ", promise);
        (void)printf("%s: ", subjects[promise]);
        show_tally(&count);
        (void)fputs(failures, stdout);
    }
    free(failures);
    total->passed += count.passed;
    total->failed += count.failed;
    total->left_out += count.left_out;
    return ran;
}

int promises_check(const check *c)
{
    char *const cases = list_cases(c);
    if (!cases)
        return EXIT_FAILURE;
    tested_show(&c->tested);
    tally total = {0};
    bool ran = true;
    for (int i = 1; ran && i <= PROMISES + 1; i++)
        ran = check_promise(c, cases, i % (PROMISES + 1), &total);
    free(cases);
    if (!ran)
        return EXIT_FAILURE;
    if (!total.passed && !total.failed)
        return command_fail("no selected case can run on these ranks");
    (void)printf("\n%s %s: ", c->tested.name, total.failed ? "fails" : "passes");
    show_tally(&total);
    if (c->memory)
        (void)puts("Cases that need host memory were not run: -v names them.");
    else if (total.left_out && !total.failed)
        (void)puts("The cases that were not run do not apply to this plugin or these ranks: -v "
                   "names them.");
    if (c->sample > 1)
        (void)printf("Sweeps tried one combination in %ld, which can miss a fault: check without "
                     "--sample too.\n",
                     c->sample);
    return total.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
