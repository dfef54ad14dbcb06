/* The ferry command: finds the subcommand and runs it. */
#include "command.h"

#include <ferry/ferry.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", command_run, "start a program's ranks on this host"},
    {"exec", command_exec, "run a program that was built for MPICH on Ferry, under any launcher"},
    {"info", command_info, "show the plugins and the settings"},
    {"links", command_links, "time the links between the ranks of a job"},
    {"bench", command_bench, "time calls, on one backend or on several side by side"},
    {"tune", command_tune, "measure which algorithms suit this machine, and write a config file"},
    {"check", command_check, "test a plugin against the promises"},
    {"trace", command_trace, "merge a job's timelines, and show who kept the others waiting"},
};

enum { COMMAND_COUNT = sizeof commands / sizeof *commands };

static int show_help(FILE *to)
{
    (void)fputs("Usage: ferry COMMAND [OPTION...]\n"
                "       ferry --help | --version\n\n"
                "Commands:\n",
                to);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        (void)fprintf(to, "  %-7s%s\n", commands[i].name, commands[i].summary);
    (void)fputs("\nEach command has its own --help. See also ferry(1).\n", to);
    return to == stdout ? EXIT_SUCCESS : EXIT_USAGE;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2)
        return show_help(stderr);
    const bool wants_help = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0;
    const bool wants_version = strcmp(argv[1], "--version") == 0;
    if ((wants_help || wants_version) && argc > 2)
        return command_misuse("%s takes no arguments, and was given '%s'", argv[1], argv[2]);
    if (wants_help)
        return show_help(stdout);
    if (wants_version)
        return printf("ferry %s\n", ferry_version()) < 0;
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        if (strcmp(argv[1], commands[i].name) == 0) {
            (void)snprintf(command_name, sizeof command_name, "ferry %s", commands[i].name);
            return commands[i].run(argc - 1, argv + 1);
        }
    }
    return command_misuse("there is no command '%s'", argv[1]);
}

int main(int argc, char **argv)
{
    command_begin("ferry");
    return command_end(dispatch(argc, argv));
}
