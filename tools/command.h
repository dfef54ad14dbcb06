/* The subcommands of `ferry`, and what they share. */
#ifndef TOOLS_COMMAND_H
#define TOOLS_COMMAND_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* What reads options returns GO_ON, or else the exit status. */
enum { GO_ON = -1, EXIT_USAGE = 2, COMMAND_NAME_BYTES = 32 };

/* What messages begin with, such as "ferry run". */
extern char command_name[COMMAND_NAME_BYTES];

/* Sets the name. It also fills each of descriptors 0 to 2 that is closed, so that no other file is
 * mistaken for it; reads and writes still fail there. */
void command_begin(const char *name);
/* Puts /dev/null at those instead, for a job: a daemon that has closed them wants it to run. */
void command_discard_closed_streams(void);
/* Returns the exit status: `status`, unless that is success and some output was lost. */
int command_end(int status);

/* Finds a file of the installation, such as "bin/ferry", wherever that has been moved. False, with
 * errno set, if it is not there. */
bool command_find(const char *relative, char path[PATH_MAX]);

/* Each takes the arguments from its own name on, and returns the exit status. */
int command_run(int argc, char **argv);
int command_exec(int argc, char **argv);
int command_info(int argc, char **argv);
int command_check(int argc, char **argv);
int command_trace(int argc, char **argv);
int command_links(int argc, char **argv);
int command_bench(int argc, char **argv);
int command_tune(int argc, char **argv);

/* Writes "ferry COMMAND: ..." as a line on stderr, and returns EXIT_FAILURE. */
int command_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The same with a pointer to --help; returns EXIT_USAGE. */
int command_misuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The end of every table of long options. As a short option, -h would swallow -host. */
#define COMMAND_HELP_OPTIONS                                         \
    {"help", no_argument, NULL, 'h'}, {"h", no_argument, NULL, 'h'}, \
    {                                                                \
        0                                                            \
    }

/* Explains a ':' or '?' from getopt_long_only(), whose short options must have a ':' in front. The
 * subcommands use that function so that a word such as -output is not read as -o utput. */
int command_bad_option(int option, char **argv);

/* Reads a whole number from `least` to `most`. */
bool command_number(const char *text, long least, long most, long *number);
/* Reads a number of bytes, such as 8, 64K or 1MiB, and 1024G at most. */
bool command_bytes(const char *text, size_t *bytes);

#endif
