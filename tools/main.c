/* The ferry command: finds the subcommand and runs it. */
#include "command.h"

#include <ferry/ferry.h>

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", command_run, "start a program's ranks on this host"},
    {"info", command_info, "show the plugins and the settings"},
    {"links", command_links, "time the links between the ranks of a job"},
    {"bench", command_bench, "time calls, on one backend or on several side by side"},
    {"tune", command_tune, "measure which algorithms suit this machine, and write a config file"},
    {"check", command_check, "test a plugin against the promises"},
    {"trace", command_trace, "merge a job's timelines, and show who kept the others waiting"},
};

enum { COMMAND_COUNT = sizeof commands / sizeof *commands };

static char speaker[32] = "ferry";

__attribute__((format(printf, 1, 0))) static void complain(const char *format, va_list arguments)
{
    char line[2048];
    (void)vsnprintf(line, sizeof line, format, arguments);
    (void)fflush(stdout);
    (void)fprintf(stderr, "%s: %s\n", speaker, line);
}

int command_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    return EXIT_FAILURE;
}

int command_misuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "See '%s --help'.\n", speaker);
    return EXIT_USAGE;
}

int command_bad_option(int option, char **argv)
{
    if (option == ':')
        return command_misuse("%s needs a value", argv[optind - 1]);
    if (optopt != 0 && strncmp(argv[optind - 1], "--", 2) != 0)
        return command_misuse("there is no option -%c", optopt);
    return command_misuse("there is no option %s", argv[optind - 1]);
}

bool command_number(const char *text, long least, long most, long *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtol(text, &end, 10);
    return errno == 0 && end != text && *end == '\0' && *number >= least && *number <= most;
}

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
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        return show_help(stdout);
    if (strcmp(argv[1], "--version") == 0) {
        (void)printf("ferry %s\n", ferry_version());
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        if (strcmp(argv[1], commands[i].name) == 0) {
            (void)snprintf(speaker, sizeof speaker, "ferry %s", commands[i].name);
            return commands[i].run(argc - 1, argv + 1);
        }
    }
    return command_misuse("there is no command '%s'", argv[1]);
}

int main(int argc, char **argv)
{
    const int status = dispatch(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS)
        return command_fail("cannot write the output: %s", strerror(errno));
    return status;
}
