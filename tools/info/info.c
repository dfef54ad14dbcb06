/* `ferry info`: the plugins and the settings, as a program started here would see them. */
#include "command.h"

#include <ferry/ferry.h>

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: ferry info [--plugins] [--settings]\n\n"
    "Shows each plugin, where it was found and whether it can serve here, and each setting with\n"
    "its value and where that came from. Exits with 1 if a setting is bad.\n\n"
    "  --plugins   only the plugins\n"
    "  --settings  only the settings, each with its variable, default and meaning\n"
    "  -h, --help  this text\n";

static void show_plugin(const ferry_plugin_info *plugin, void *arg)
{
    ++*(int *)arg;
    (void)printf("  %-10s %-10s %-12s %s\n", plugin->name, plugin->kind ? plugin->kind : "-",
                 plugin->problem ? "unavailable" : "ready", plugin->path ? plugin->path : "-");
    if (plugin->problem)
        (void)printf("      %s\n", plugin->problem);
}

static const char *visible(const char *value)
{
    return *value ? value : "\"\"";
}

static void show_setting(const ferry_setting_info *setting, void *arg)
{
    const bool in_full = *(const bool *)arg;
    (void)printf("  %-28s = %-16s (%s)\n", setting->name, visible(setting->value), setting->origin);
    if (in_full)
        (void)printf("      %s\n      %s; default %s\n", setting->help, setting->variable,
                     visible(setting->default_value));
}

static ferry_status show_plugins(void)
{
    int count = 0;
    (void)puts("Plugins:");
    const ferry_status status = ferry_list_plugins(NULL, show_plugin, &count);
    if (count == 0)
        (void)puts("  none");
    return status;
}

static ferry_status show_settings(bool in_full)
{
    (void)puts("Settings:");
    return ferry_list_settings(NULL, show_setting, &in_full);
}

int command_info(int argc, char **argv)
{
    static const struct option known[] = {{"plugins", no_argument, NULL, 'p'},
                                          {"settings", no_argument, NULL, 's'},
                                          COMMAND_HELP_OPTIONS};
    bool plugins = false;
    bool settings = false;
    for (int option; (option = getopt_long_only(argc, argv, "+:", known, NULL)) != -1;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (option != 'p' && option != 's')
            return command_bad_option(option, argv);
        plugins |= option == 'p';
        settings |= option == 's';
    }
    if (optind < argc)
        return command_misuse("it takes no arguments, and was given '%s'", argv[optind]);

    const bool both = plugins == settings;
    ferry_status status = FERRY_OK;
    if (both)
        (void)printf("Ferry %s\n\n", ferry_version());
    if (both || plugins)
        status = show_plugins();
    if (both)
        (void)putchar('\n');
    /* Both lists end with the same complaint about a bad setting. */
    if ((both || settings) && status != FERRY_ERR_RESOURCE)
        status = show_settings(settings);
    return status == FERRY_OK ? EXIT_SUCCESS : command_fail("%s", ferry_last_error());
}
