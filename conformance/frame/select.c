/* The list of cases, and the runs that a command line selects from it. */
#include "frame/frame.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* By file and line, so that the order does not depend on the linker. */
static suite_case *cases;

static bool comes_before(const suite_case *a, const suite_case *b)
{
    const int order = strcmp(a->file, b->file);
    return order ? order < 0 : a->line < b->line;
}

void suite_register(suite_case *added)
{
    const char *slash = strrchr(added->file, '/');
    const char *stem = slash ? slash + 1 : added->file;
    snprintf(added->name, sizeof added->name, "%.*s.%s", (int)strcspn(stem, "."), stem,
             added->function);
    suite_case **link = &cases;
    while (*link && comes_before(*link, added))
        link = &(*link)->next;
    added->next = *link;
    *link = added;
}

static bool matches(const suite_case *c, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], c->name, 0) == 0)
            return true;
    return false;
}

/* A misspelt pattern must not pass as a run with nothing wrong. */
static bool patterns_all_match(const suite *s)
{
    for (size_t i = 0; i < s->pattern_count; i++) {
        const suite_case *c = cases;
        while (c && !matches(c, &s->patterns[i], 1))
            c = c->next;
        if (!c) {
            fprintf(stderr, "no case matches '%s'; try a pattern such as 'messages.*'\n",
                    s->patterns[i]);
            return false;
        }
    }
    return true;
}

static bool is_selected(const suite *s, const suite_case *c)
{
    if (matches(c, s->skipped, s->skipped_count) ||
        (s->by_promise && (uint64_t)c->promise != s->promise))
        return false;
    return s->pattern_count ? matches(c, s->patterns, s->pattern_count) : !c->on_request || s->list;
}

static bool can_run(const suite *s, const suite_case *c, int threads)
{
    return (threads ? threads : s->size) >= c->min_ranks && !(threads && c->processes_only) &&
           !(c->needs_plugin && !s->plugin) && !(c->host_only && s->memory != &suite_host_memory);
}

static bool add_runs(suite *s, int threads, int round)
{
    for (const suite_case *c = cases; c; c = c->next) {
        if (!is_selected(s, c) || !can_run(s, c, threads))
            continue;
        suite_run *runs = realloc(s->runs, (s->run_count + 1) * sizeof *runs);
        if (!runs)
            return false;
        s->runs = runs;
        suite_run *run = &runs[s->run_count++];
        *run = (suite_run){.which = c, .threads = threads, .round = round};
        char forced[32] = "";
        if (round)
            snprintf(forced, sizeof forced, ", algorithms %d", round);
        snprintf(run->title, sizeof run->title, "%s (%s: %d%s)", c->name,
                 threads ? "threads" : "processes", threads ? threads : s->size, forced);
    }
    return true;
}

static bool add_round(suite *s, int round)
{
    for (size_t i = 0; i < s->threads_count; i++)
        if (!add_runs(s, s->threads[i], round))
            return false;
    return s->threads_count || add_runs(s, 0, round);
}

static bool add_rounds(suite *s)
{
    if (!s->each_algorithm)
        return add_round(s, 0);
    for (int round = 1;; round++) {
        char settings[SETTINGS_BYTES] = "";
        if (!force_algorithms(round, settings))
            return true;
        if (!add_round(s, round))
            return false;
    }
}

bool suite_open(suite *s, int argc, char **argv, const suite_memory *memory, int *exit_status)
{
    *s = (suite){.memory = memory};
    bool help = false;
    const bool parsed = options_parse(s, argc, argv, &help) && patterns_all_match(s);
    *exit_status = help || (parsed && s->list) ? 0 : 2;
    if (!parsed)
        return false;
    if (s->list) {
        for (const suite_case *c = cases; c; c = c->next)
            if (is_selected(s, c))
                printf("%s %d%s\n", c->name, c->promise, c->on_request ? " on-request" : "");
        return false;
    }
    if (!s->threads_count && ferry_launcher_ranks(&s->rank, &s->size, NULL) != FERRY_OK) {
        fprintf(stderr, "%s\n", ferry_last_error());
        return false;
    }
    s->reports = s->rank == 0;
    if (!add_rounds(s) || !s->run_count) {
        fprintf(stderr, "%s\n", s->run_count ? "out of memory" : "no selected case can run here");
        free(s->runs);
        return false;
    }
    return true;
}
