/* Runs one conformance case in a job of its own, so that a crash or a hang ends nothing else. */
#include "check/check.h"
#include "command.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum {
    LAUNCH_SECONDS = 20,    /* beyond the limit, which the suite itself usually keeps */
    DIAGNOSIS_SECONDS = 10, /* more for the second run, which checks and logs each call */
    LONGEST_TIMEOUT_MILLISECONDS = 5000,
    LINES_SHOWN = 12
};

static void write_option(FILE *to, const char *option, const char *value)
{
    if (!value)
        return;
    shell_word(to, option);
    shell_word(to, value);
}

static void write_job(FILE *to, const check *c, const char *name, long ranks, long limit)
{
    if (c->launcher) {
        (void)fprintf(to, "env %s", c->launcher); /* which may then begin with variables */
    } else {
        shell_word(to, c->command);
        (void)fprintf(to, " run -n %ld --grace 1 --backend", ranks);
        shell_word(to, c->backend);
    }
    /* As arguments, since not every launcher hands on the environment. */
    shell_word(to, c->suite);
    shell_options(to, "--set", &c->settings);
    write_option(to, "--backend", c->backend);
    if (c->tested.slots.kind != FERRY_PLUGIN_BOOT)
        write_option(to, "--serves", c->tested.name);
    write_option(to, "--memory", c->memory ? c->memory_path : NULL);
    for (long host = 0; host < c->hosts; host++)
        (void)fprintf(to, "%s%ld", host ? "," : " --hosts ", host);
    (void)fprintf(to, " --sample %ld --limit %ld", c->sample, limit);
    shell_word(to, name);
}

static bool run_job(const check *c, const char *name, long ranks, bool diagnostic, ending *end)
{
    char *line = NULL;
    size_t length = 0;
    FILE *const to = open_memstream(&line, &length);
    if (!to) {
        (void)command_fail("out of memory");
        return false;
    }
    const long limit = c->limit + (diagnostic ? DIAGNOSIS_SECONDS : 0);
    write_job(to, c, name, ranks, limit);
    const long third = c->limit * 1000 / 3;
    if (diagnostic)
        (void)fprintf(to, " --set check=on --set log=debug --set timeout=%ldms",
                      third < LONGEST_TIMEOUT_MILLISECONDS ? third : LONGEST_TIMEOUT_MILLISECONDS);
    bool ran = fclose(to) == 0;
    if (ran && c->verbose)
        (void)printf("+ %s\n", line + (*line == ' '));
    ran = ran && child_run_line(line, limit + LAUNCH_SECONDS, end);
    free(line);
    return ran;
}

static bool starts_with(const char *line, const char *start)
{
    return strncmp(line, start, strlen(start)) == 0;
}

/* The suite's own tally says nothing new, or is rank 0's, which may have passed. */
static bool is_tally(const char *line)
{
    static const char *const starts[] = {"FAIL ", "pass ", "0 of 1 passed", "1 of 1 passed"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (starts_with(line, starts[i]))
            return true;
    return false;
}

/* The ranks' lines come in any order, and only a few are shown. So they go by what they tell. */
typedef enum { FAILED_CHECK, OTHER_LINE, RECORDED_CALL, LINE_KINDS } line_kind;

static line_kind kind_of(const char *line, const char *name)
{
    if (starts_with(line, name) || starts_with(line, "    in "))
        return FAILED_CHECK;
    const char *const after_rank = line + strcspn(line, "]\n");
    return starts_with(after_rank, "] warning: call ") ? RECORDED_CALL : OTHER_LINE;
}

static void show_output(const char *output, const char *name, FILE *report)
{
    int shown = 0;
    for (line_kind kind = 0; kind < LINE_KINDS; kind++)
        for (const char *line = output; *line && shown <= LINES_SHOWN;) {
            const int length = (int)strcspn(line, "\n");
            if (!is_tally(line) && kind_of(line, name) == kind)
                (void)fprintf(report, "    %.*s\n", length, shown++ < LINES_SHOWN ? line : "...");
            line += length + (line[length] == '\n');
        }
}

static void show_reproduction(const check *c, const char *name, long ranks, FILE *report)
{
    (void)fputs("    To reproduce:", report);
    shell_word(report, program_invocation_name);
    (void)fputs(" check", report);
    if (c->launcher)
        write_option(report, "--launcher", c->launcher);
    else
        (void)fprintf(report, " -n %ld", ranks);
    if (c->hosts)
        (void)fprintf(report, " --hosts %ld", c->hosts);
    write_option(report, "--transport", c->transport);
    write_option(report, "--memory", c->memory);
    if (c->sample > 1)
        (void)fprintf(report, " --sample %ld", c->sample);
    (void)fprintf(report, " --limit %ld", c->limit);
    shell_options(report, "--set", &c->settings);
    shell_word(report, c->plugin);
    shell_word(report, name);
    (void)fputc('\n', report);
}

/* A launcher's exit status alone proves nothing: it may have run no rank, or each rank alone. */
static attempt_result judge(const check *c, const ending *end)
{
    if (strstr(end->output, "(processes: 1)") ||
        (c->launcher && (end->status == 126 || end->status == 127 ||
                         (end->status == 0 && !strstr(end->output, "(processes: "))))) {
        (void)command_fail("the launcher must start 2 ranks or more, in one job, but it gave:\n%s",
                           end->output);
        return ATTEMPT_IMPOSSIBLE;
    }
    const char *const no_memory = strstr(end->output, "--memory: ");
    if (no_memory) {
        (void)command_fail("%.*s", (int)strcspn(no_memory, "\n"), no_memory);
        return ATTEMPT_IMPOSSIBLE;
    }
    if (end->overdue || strstr(end->output, ": it hangs"))
        return ATTEMPT_HUNG;
    if (strstr(end->output, "no selected case can run here"))
        return ATTEMPT_SKIPPED;
    return end->status == 0 && strstr(end->output, "1 of 1 passed") ? ATTEMPT_PASSED
                                                                    : ATTEMPT_FAILED;
}

/* Says so if ferry_init() refuses the settings, even for a case that adds none. */
static bool settings_are_refused(const check *c, const ending *end, long ranks)
{
    static const char refusal[] = "ferry_init gave FERRY_ERR_CONFIG: ";
    ending plain = {0};
    if (!strstr(end->output, refusal) || !run_job(c, "messages.count_zero", ranks, false, &plain))
        return false;
    const char *reason = strstr(plain.output, refusal);
    const bool refused = reason != NULL;
    if (refused) {
        reason += strlen(refusal);
        (void)command_fail("nothing was checked: %.*s", (int)strcspn(reason, "\n"), reason);
    }
    free(plain.output);
    return refused;
}

attempt_result attempt_case(const check *c, const char *name, long ranks, FILE *report)
{
    ending end = {0};
    if (!run_job(c, name, ranks, false, &end))
        return ATTEMPT_IMPOSSIBLE;
    const attempt_result result =
        settings_are_refused(c, &end, ranks) ? ATTEMPT_IMPOSSIBLE : judge(c, &end);
    if (result == ATTEMPT_FAILED || result == ATTEMPT_HUNG) {
        (void)fprintf(report, "  %s ", name);
        if (result == ATTEMPT_HUNG)
            (void)fprintf(report, "hangs for %ld s", c->limit);
        else
            (void)fputs(end.status > 128 && end.status < 128 + NSIG ? "crashes" : "fails", report);
        if (!c->launcher)
            (void)fprintf(report, " on %ld ranks", ranks);
        (void)fputs(":\n", report);
        show_output(end.output, name, report);

        ending again = {0};
        if (run_job(c, name, ranks, true, &again))
            diagnose(again.output, report);
        free(again.output);
        show_reproduction(c, name, ranks, report);
    }
    free(end.output);
    return result;
}
