/* `ferry trace`: reads the command line, and has a folder's timelines merged. */
#include "command.h"
#ifdef HAVE_JANSSON
#include "trace/timeline.h"
#endif

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static const char help[] =
    "Usage: ferry trace [-o FILE] FOLDER\n\n"
    "Merges the timelines that ranks wrote under FERRY_TRACE=FOLDER into one file for Perfetto.\n"
    "Prints the time in each kind of call, and which ranks kept the others waiting.\n\n"
    "  -o, --output FILE  where the merged timeline goes (default: FOLDER/perfetto.json)\n"
    "  -h, --help         this text\n";

int command_trace(int argc, char **argv)
{
    static const struct option known[] = {{"output", required_argument, NULL, 'o'},
                                          COMMAND_HELP_OPTIONS};
    const char *output = NULL;
    for (int option; (option = getopt_long_only(argc, argv, ":o:", known, NULL)) != -1;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (option != 'o')
            return command_bad_option(option, argv);
        output = optarg;
    }
    if (optind != argc - 1)
        return command_misuse("give one folder: the one that the `trace` setting named");
    char usual[PATH_MAX + 16];
    (void)snprintf(usual, sizeof usual, "%s/perfetto.json", argv[optind]);
#ifdef HAVE_JANSSON
    return merge_folder(argv[optind], output ? output : usual);
#else
    return command_fail("this build cannot write %s: install jansson and build Ferry again",
                        output ? output : usual);
#endif
}
