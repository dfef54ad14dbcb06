/* `ferry exec`: runs one rank of an MPI program on Ferry's MPI library, under any launcher. */
#include "exec/exec.h"
#include "command.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

static const char help[] =
    "Usage: LAUNCHER ferry exec [OPTION...] PROGRAM [ARGUMENT...]\n\n"
    "Runs a program that was built for MPICH on Ferry's MPI library, whatever search path it has.\n"
    "Put it in front of the program, as in: srun -n 64 ferry exec ./program.\n\n"
    "  --wdir FOLDER     start the program there\n"
    "  --env NAME=VALUE  set a variable for it\n"
    "  -h, --help        this text\n";

int command_exec(int argc, char **argv)
{
    static const struct option known[] = {{"wdir", required_argument, NULL, 'w'},
                                          {"env", required_argument, NULL, 'e'},
                                          COMMAND_HELP_OPTIONS};
    /* The variables are gathered in the words that have been read. */
    program wanted = {.variables = argv, .loads_mpi = true};
    for (int option; (option = getopt_long_only(argc, argv, "+:", known, NULL)) != -1;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (option != 'w' && option != 'e')
            return command_bad_option(option, argv);
        if (option == 'w')
            wanted.folder = optarg;
        else if (strchr(optarg, '=') && *optarg != '=')
            wanted.variables[wanted.variable_count++] = optarg;
        else
            return command_misuse("--env takes NAME=VALUE, not '%s'", optarg);
    }
    if (optind == argc)
        return command_misuse("give the program to run, as in: ferry exec ./program");
    wanted.command = argv + optind;
    command_discard_closed_streams();
    if (program_prepare(&wanted))
        program_execute(&wanted);
    return program_explain(&wanted, errno);
}
