/* Looks for the cause of a failure in the log of a job that ran with `check` and a `timeout`. */
#include "check/check.h"

#include <stdlib.h>
#include <string.h>

/* From a line "ferry[RANK] debug: CALL goes to PLUGIN". */
typedef struct {
    long rank;
    const char *call, *plugin;
} handover;

static bool read_handover(char *line, handover *h)
{
    static const char start[] = "ferry[", level[] = "] debug: ", verb[] = " goes to ";
    char *const rank = strstr(line, start), *const call = strstr(line, level);
    char *const middle = call ? strstr(call, verb) : NULL;
    if (!rank || !middle)
        return false;
    *middle = '\0';
    *h = (handover){strtol(rank + strlen(start), NULL, 10), call + strlen(level),
                    middle + strlen(verb)};
    return true;
}

static int by_call_and_rank(const void *left, const void *right)
{
    const handover *const a = left, *const b = right;
    const int order = strcmp(a->call, b->call);
    return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

static bool report_disagreement(handover *all, size_t count, FILE *report)
{
    qsort(all, count, sizeof *all, by_call_and_rank);
    for (size_t i = 1; i < count; i++) {
        const handover *const a = &all[i - 1], *const b = &all[i];
        if (a->rank == b->rank || strcmp(a->call, b->call) != 0 ||
            strcmp(a->plugin, b->plugin) == 0)
            continue;
        (void)fprintf(report,
                      "    Cause: %s went to %s on rank %ld, but to %s on rank %ld.\n"
                      "    A plugin may decline only on what is equal on all ranks.\n",
                      a->call, a->plugin, a->rank, b->plugin, b->rank);
        return true;
    }
    return false;
}

void diagnose(char *log, FILE *report)
{
    size_t lines = 1, count = 0;
    for (const char *at = log; *at; at++)
        lines += *at == '\n';
    handover *const all = calloc(lines, sizeof *all);
    if (!all)
        return;
    const char *stall = NULL;
    for (char *line; (line = strsep(&log, "\n"));) {
        if (read_handover(line, &all[count]))
            count++;
        else if (!stall && strstr(line, " has waited "))
            stall = line;
    }
    if (!report_disagreement(all, count, report) && stall)
        (void)fprintf(report, "    With a timeout: %s\n", stall);
    free(all);
}
