/* What the parts of `ferry check` share. */
#ifndef TOOLS_CHECK_CHECK_H
#define TOOLS_CHECK_CHECK_H

#include <ferry/plugin.h>

#include <limits.h>
#include <stdio.h>

enum { CHECK_LIST_MAX = 64 };

typedef struct {
    const char *items[CHECK_LIST_MAX];
    size_t count;
} check_list;

/* The plugin under test, as its descriptor tells. */
typedef struct {
    char name[128], path[PATH_MAX];
    ferry_plugin_descriptor slots; /* another process's: compare its pointers with NULL only */
} plugin_under_test;

typedef struct {
    /* From the command line. */
    const char *plugin, *launcher, *transport, *memory;
    long ranks[CHECK_LIST_MAX], hosts, limit, sample;
    size_t rank_count;
    check_list settings, skipped, patterns;
    bool keeps_going, verbose;

    char command[PATH_MAX], suite[PATH_MAX]; /* this program, and the conformance suite */
    char backend[2 * PATH_MAX];              /* the list of plugins for the ranks */
    char memory_path[PATH_MAX];
    plugin_under_test tested;
} check;

/* ---- promises.c ----------------------------------------------------------------------------- */

/* Runs the cases and prints the report. Returns the exit status. */
int promises_check(const check *c);

/* ---- plugin_under_test.c------------------------------------------------------------------------
 */

/* Loads the plugin in a child, which may crash or hang. Returns false once it has said why not. */
bool tested_examine(const check *c, plugin_under_test *found);
void tested_show(const plugin_under_test *s);

/* ---- validate.c----------------------------------------------------------------------------- */

/* Returns false once it has said what is wrong with --set or --transport. */
bool validate_command_line(const check *c);
/* For a child: the lines of --set, and then the list of plugins. */
char *settings_for_child(const check *c, const char *backend);

/* ---- child.c -------------------------------------------------------------------------------- */

/* How a command ended. */
typedef struct {
    int status;   /* as a shell gives it */
    bool overdue; /* it had to be ended */
    char *output; /* stdout and stderr, for the caller to free */
} ending;

/* Runs body(arg) in a child, and ends that after `seconds`. Returns false once it has said why it
 * cannot. */
bool child_run(int (*body)(const void *arg), const void *arg, long seconds, ending *end);
/* These end the child with status 1, and the reason as its output. */
_Noreturn void child_refuse(const char *reason);
_Noreturn void child_refuse_plugin(const ferry_plugin_info *info);
/* As child_run(), for one command, as the shell reads it. */
bool child_run_line(const char *line, long seconds, ending *end);
/* Writes a space and then `word`, so that the shell reads it back unchanged. */
void shell_word(FILE *to, const char *word);
void shell_options(FILE *to, const char *option, const check_list *values);

/* ---- attempt.c ------------------------------------------------------------------------------ */

typedef enum {
    ATTEMPT_PASSED,
    ATTEMPT_SKIPPED, /* the case needs more ranks */
    ATTEMPT_FAILED,
    ATTEMPT_HUNG,
    ATTEMPT_IMPOSSIBLE /* no case can be run, and it has said why */
} attempt_result;

/* Runs one case in a job of its own, and reports a failure to `report`. */
attempt_result attempt_case(const check *c, const char *name, long ranks, FILE *report);

/* ---- diagnosis.c ---------------------------------------------------------------------------- */

/* Reports what a job's debug log shows: a call that ranks gave to different plugins, or a stall. */
void diagnose(char *log, FILE *report);

#endif
