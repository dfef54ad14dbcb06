/* Finds what is wrong with the command line's settings and other plugins, so that the plugin under
 * test is not blamed for it. */
#include "check/check.h"
#include "command.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *settings_for_child(const check *c, const char *backend)
{
    char *lines = NULL;
    size_t length = 0;
    FILE *const to = open_memstream(&lines, &length);
    if (!to)
        child_refuse("out of memory");
    for (size_t i = 0; i < c->settings.count; i++)
        (void)fprintf(to, "%s\n", c->settings.items[i]);
    (void)fprintf(to, "backend = %s\n", backend);
    if (fclose(to) != 0)
        child_refuse("out of memory");
    return lines;
}

/* The listed plugins are visited first. */
static void require_listed(const ferry_plugin_info *info, void *arg)
{
    size_t *const left = arg;
    if (*left == 0)
        return;
    --*left;
    if (info->problem)
        child_refuse_plugin(info);
}

static void pass_over(const ferry_setting_info *info, void *arg)
{
    (void)info;
    (void)arg;
}

/* Listing the settings reads those of every plugin, and warns of names that none has. */
static int list_all(const void *arg)
{
    const check *const c = arg;
    char *lines = NULL;
    if (asprintf(&lines, "%slog = warning", settings_for_child(c, c->backend)) < 0)
        child_refuse("out of memory");
    const ferry_options options = {.size = sizeof options, .settings = lines};
    size_t listed = 1;
    for (const char *at = c->backend; *at; at++)
        listed += *at == ',';
    if (ferry_list_plugins(&options, require_listed, &listed) != FERRY_OK ||
        ferry_list_settings(&options, pass_over, NULL) != FERRY_OK)
        child_refuse(ferry_last_error());
    return EXIT_SUCCESS;
}

/* The warning about an unknown name that came from --set, and not from a file or a variable. */
static const char *find_unknown(char *log)
{
    for (const char *line; (line = strsep(&log, "\n"));)
        if (strstr(line, ": options") && strstr(line, " is no setting"))
            return strstr(line, ": options") + 2;
    return NULL;
}

bool validate_command_line(const check *c)
{
    ending end = {0};
    if (c->settings.count == 0 && !c->transport)
        return true;
    if (!child_run(list_all, c, c->limit, &end))
        return false;
    /* A crash or a hang is some plugin's, and the cases will tell whether it is this one's. */
    const char *const wrong = end.status == EXIT_FAILURE ? end.output : find_unknown(end.output);
    if (wrong)
        (void)command_fail("nothing was checked: %s", wrong);
    free(end.output);
    return !wrong;
}
