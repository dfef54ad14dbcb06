/* What the subcommands share: their error messages, and the reading of options and numbers. */
#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

char command_name[COMMAND_NAME_BYTES];

__attribute__((format(printf, 1, 0))) static void complain(const char *format, va_list arguments)
{
    char line[2048];
    (void)vsnprintf(line, sizeof line, format, arguments);
    (void)fflush(stdout);
    (void)fprintf(stderr, "%s: %s\n", command_name, line);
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
    (void)fprintf(stderr, "See '%s --help'.\n", command_name);
    return EXIT_USAGE;
}

int command_bad_option(int option, char **argv)
{
    if (option == ':')
        return command_misuse("%s needs a value", argv[optind - 1]);
    if (optopt != 0 && (argv[optind - 1][0] != '-' || !strchr(argv[optind - 1], optopt)))
        return command_misuse("there is no option -%c", optopt);
    return command_misuse("there is no option %s", argv[optind - 1]);
}

void command_begin(const char *name)
{
    (void)snprintf(command_name, sizeof command_name, "%s", name);
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            (void)open("/", O_PATH); /* NOLINT(android-cloexec-open): for children too */
}

void command_discard_closed_streams(void)
{
    const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFL) & O_PATH)
            (void)dup2(nothing, descriptor);
    (void)close(nothing);
}

int command_end(int status)
{
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS)
        return command_fail("cannot write the output: %s", strerror(errno));
    return status;
}

bool command_find(const char *relative, char path[PATH_MAX])
{
    if (!realpath("/proc/self/exe", path))
        return false;
    *strrchr(path, '/') = '\0';
    char *const bin = strrchr(path, '/');
    const size_t prefix = bin ? (size_t)(bin - path) : 0;
    (void)snprintf(path + prefix, PATH_MAX - prefix, "/%s", relative);
    return access(path, F_OK) == 0;
}

bool command_number(const char *text, long least, long most, long *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtol(text, &end, 10);
    return errno == 0 && end != text && *end == '\0' && *number >= least && *number <= most;
}

bool command_bytes(const char *text, size_t *bytes)
{
    static const char *const units[][2] = {{"", "B"}, {"K", "KiB"}, {"M", "MiB"}, {"G", "GiB"}};
    char *unit = NULL;
    const unsigned long long number = strtoull(text, &unit, 10);
    for (int i = 0; i < 4 && *text >= '0' && *text <= '9'; i++) {
        if (strcasecmp(unit, units[i][0]) == 0 || strcasecmp(unit, units[i][1]) == 0) {
            *bytes = (size_t)number << 10 * i;
            return number <= 1ULL << (40 - 10 * i);
        }
    }
    return false;
}
