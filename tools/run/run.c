/* `ferry run`: reads the command line, and has the job run here or by MPI's launcher. */
#include "run/run.h"
#include "command.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANKS = 16384, DEFAULT_GRACE_SECONDS = 3, LONGEST_GRACE_SECONDS = 86400, GO_ON = -1 };

static const char help[] =
    "Usage: ferry run -n N [OPTION...] PROGRAM [ARGUMENT...]\n\n"
    "Starts N ranks of PROGRAM on this host. Rank 0 reads the standard input, output comes in\n"
    "whole lines, and signals are passed on. When a rank fails, the others get a few seconds to\n"
    "report and are then ended. The exit status is that of the first rank to fail.\n\n"
    "  -n, --ranks N     how many ranks, from 1 to 16384\n"
    "  --backend LIST    the plugins to use, such as inmem or ucx; with mpi, MPI's own launcher\n"
    "                    runs the job\n"
    "  --bind auto|none  auto (the default) gives each rank its own cores if there are enough\n"
    "  --grace SECONDS   how long ranks get after a failure or a signal (default 3)\n"
    "  --mpirun PROGRAM  MPI's launcher (default: $FERRY_MPIRUN, else the one that matches\n"
    "                    the mpi plugin)\n"
    "  -h, --help        this text\n";

static bool read_seconds(const char *text, double *seconds)
{
    char *end = NULL;
    *seconds = strtod(text, &end);
    return end != text && (*end == '\0' || strcmp(end, "s") == 0) && *seconds >= 0 &&
           *seconds <= LONGEST_GRACE_SECONDS;
}

/* Returns GO_ON, or the exit status. */
static int read_option(int option, char **argv, job *wanted)
{
    long ranks = 0;
    switch (option) {
    case 'n':
        if (!command_number(optarg, 1, MOST_RANKS, &ranks))
            return command_misuse("-n takes a number of ranks from 1 to %d, not '%s'", MOST_RANKS,
                                  optarg);
        wanted->ranks = (int)ranks;
        return GO_ON;
    case 'b':
        if (!*optarg)
            return command_misuse("--backend takes a list of plugins, and was given an empty one");
        return setenv("FERRY_BACKEND", optarg, 1) == 0 ? GO_ON : command_fail("out of memory");
    case 'c':
        wanted->binds = strcmp(optarg, "auto") == 0;
        if (!wanted->binds && strcmp(optarg, "none") != 0)
            return command_misuse("--bind takes auto or none, not '%s'", optarg);
        return GO_ON;
    case 'g':
        if (!read_seconds(optarg, &wanted->grace_seconds))
            return command_misuse("--grace takes seconds from 0 to %d, not '%s'",
                                  LONGEST_GRACE_SECONDS, optarg);
        return GO_ON;
    case 'm':
        wanted->mpirun = optarg;
        return GO_ON;
    case 'h':
        return fputs(help, stdout) < 0;
    default:
        return command_bad_option(option, argv);
    }
}

int command_run(int argc, char **argv)
{
    static const struct option known[] = {{"ranks", required_argument, NULL, 'n'},
                                          {"np", required_argument, NULL, 'n'},
                                          {"backend", required_argument, NULL, 'b'},
                                          {"bind", required_argument, NULL, 'c'},
                                          {"grace", required_argument, NULL, 'g'},
                                          {"mpirun", required_argument, NULL, 'm'},
                                          COMMAND_HELP_OPTIONS};
    job wanted = {.binds = true, .grace_seconds = DEFAULT_GRACE_SECONDS};
    for (int option; (option = getopt_long_only(argc, argv, "+:n:", known, NULL)) != -1;) {
        const int status = read_option(option, argv, &wanted);
        if (status != GO_ON)
            return status;
    }
    if (wanted.ranks == 0)
        return command_misuse("give the number of ranks before the program, as in: ferry run -n 4 "
                              "./program");
    if (optind == argc)
        return command_misuse("give the program to run, as in: ferry run -n %d ./program",
                              wanted.ranks);
    wanted.command = argv + optind;
    return job_run(&wanted);
}
