/* `ferry run`: reads the command line, and has the job run here or by MPI's launcher. */
#include "run/run.h"
#include "command.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_GRACE_SECONDS = 86400 };

static const char help[] =
    "Usage: ferry run -n N [OPTION...] PROGRAM [ARGUMENT...]\n\n"
    "Starts N ranks of PROGRAM on this host. Rank 0 reads the standard input, output comes in\n"
    "whole lines, and signals are passed on. When a rank fails, the others get a few seconds to\n"
    "report and are then ended. The exit status is that of the first rank to fail.\n"
    "For several hosts use srun or mpirun, and for a program built for MPICH, ferry-mpiexec.\n\n"
    "  -n, --ranks N     how many ranks, from 1 to 16384\n"
    "  -b, --backend LIST\n"
    "                    the plugins to use, such as inmem or ucx; with mpi, MPI's own launcher\n"
    "                    runs the job\n"
    "  --bind auto|none  auto (the default) gives each rank its own cores if there are enough\n"
    "  --grace SECONDS   how long ranks get after a failure or a signal (default 3)\n"
    "  --keep-going      when a rank fails, the others go on, as ferry_shrink() lets them; the\n"
    "                    exit status is theirs\n"
    "  --respawn N       the same, and up to N ranks in all are replaced, for ferry_grow()\n"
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

int run_read_ranks(const char *option, const char *value, long *ranks)
{
    if (command_number(value, 1, MOST_RANKS, ranks))
        return GO_ON;
    return command_misuse("%s takes a number of ranks from 1 to %d, not '%s'", option, MOST_RANKS,
                          value);
}

int run_read_option(int letter, const char *value, job *wanted)
{
    switch (letter) {
    case 'b':
        if (!*value)
            return command_misuse("--backend takes a list of plugins, and was given an empty one");
        return setenv("FERRY_BACKEND", value, 1) == 0 ? GO_ON : command_fail("out of memory");
    case 'c':
        wanted->binds = strcmp(value, "auto") == 0;
        if (!wanted->binds && strcmp(value, "none") != 0)
            return command_misuse("--bind takes auto or none, not '%s'", value);
        return GO_ON;
    case 'g':
        if (!read_seconds(value, &wanted->grace_seconds))
            return command_misuse("--grace takes seconds from 0 to %d, not '%s'",
                                  LONGEST_GRACE_SECONDS, value);
        return GO_ON;
    default:
        wanted->mpirun = value;
        return GO_ON;
    }
}

static int read_own_option(int letter, const char *value, job *wanted)
{
    long respawns = 0;
    if (letter != 'k' && letter != 'r')
        return run_read_option(letter, value, wanted);
    wanted->keeps_going = true;
    if (letter == 'k')
        return GO_ON;
    if (!command_number(value, 0, MOST_RESPAWNS, &respawns))
        return command_misuse("--respawn takes a number of replacements from 0 to %d, not '%s'",
                              MOST_RESPAWNS, value);
    wanted->respawns = (int)respawns;
    return GO_ON;
}

/* As -host, --hosts and -hostfile do for other launchers. */
static bool names_hosts(const char *word)
{
    return *word == '-' && strncmp(word + strspn(word, "-"), "host", strlen("host")) == 0;
}

int command_run(int argc, char **argv)
{
    static const struct option known[] = {
        {"ranks", required_argument, NULL, 'n'},   {"np", required_argument, NULL, 'n'},
        {"backend", required_argument, NULL, 'b'}, {"b", required_argument, NULL, 'b'},
        {"bind", required_argument, NULL, 'c'},    {"grace", required_argument, NULL, 'g'},
        {"keep-going", no_argument, NULL, 'k'},    {"respawn", required_argument, NULL, 'r'},
        {"mpirun", required_argument, NULL, 'm'},  COMMAND_HELP_OPTIONS};
    job_part only = {0};
    job wanted = JOB_DEFAULTS;
    for (int option; (option = getopt_long_only(argc, argv, "+:n:", known, NULL)) != -1;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (option == '?' && names_hosts(argv[optind - 1]))
            return command_misuse("there is no option %s: ranks start only on this host. For "
                                  "several hosts, start the program with srun or mpirun",
                                  argv[optind - 1]);
        if (option == ':' || option == '?')
            return command_bad_option(option, argv);
        const int status = option == 'n' ? run_read_ranks("-n", optarg, &only.ranks)
                                         : read_own_option(option, optarg, &wanted);
        if (status != GO_ON)
            return status;
    }
    wanted.ranks = (int)only.ranks;
    if (wanted.ranks == 0)
        return command_misuse("give the number of ranks before the program, as in: ferry run -n 4 "
                              "./program");
    if (optind == argc)
        return command_misuse("give the program to run, as in: ferry run -n %d ./program",
                              wanted.ranks);
    if (wanted.keeps_going && (wanted.mpirun || mpirun_is_needed()))
        return command_misuse(
            "MPI's launcher would run this job, and over mpi no job goes on after "
            "a loss: leave out --keep-going and --respawn, or use inmem or ucx");
    only.program.command = argv + optind;
    wanted.parts = &only;
    wanted.part_count = 1;
    return job_run(&wanted);
}
