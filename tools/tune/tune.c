/* `ferry tune`: measures where one algorithm beats another here, and writes a config file. */
#include "bench/job.h"
#include "command.h"
#include "tune/tuner.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: ferry tune [-n RANKS] [--backend NAMES] [--output FILE] [--time MS] [SETTING...]\n\n"
    "Measures the sizes at which one algorithm beats another, and writes them as a config file:\n"
    "name it in FERRY_CONFIG, or add it to ~/.config/ferry/ferry.conf. It starts its own ranks on\n"
    "this host; started by a launcher, it tunes for the ranks that it is given. It tunes\n"
    "the SETTINGs, such as algorithm.allreduce_short, or else all that matter to these ranks.\n\n"
    "  -n, --ranks N        how many ranks to tune for (2)\n"
    "  -b, --backend NAMES  the value of `backend`\n"
    "  -o, --output FILE    a new file to write, in place of the standard output\n"
    "      --time MS        milliseconds to spend on each comparison (60)\n"
    "  -h, --help           this text\n";

typedef struct {
    long ranks, milliseconds;
    const char *backend, *path;
    char *const *only;
    FILE *text; /* gathers the file, so that a run that fails writes none */
    bool threads, leads;
} tune_options;

static int run_rank(ferry_comm *world, void *given)
{
    const tune_options *const options = given;
    if (ferry_rank(world) == 0 && !options->threads)
        (void)fprintf(options->text, "# Measured by `ferry tune` on %d ranks over %s.\n",
                      ferry_size(world), ferry_backend(world));
    if (tuner_run(world, options->threads, (double)options->milliseconds / 1e3, options->only,
                  options->text) == FERRY_OK)
        return 0;
    return command_fail("%s", ferry_last_error());
}

static bool take_part(tune_options *options)
{
    ferry_comm *world = NULL;
    if (ferry_init(NULL, &world) != FERRY_OK)
        return !command_fail("%s", ferry_last_error());
    options->leads = ferry_rank(world) == 0;
    const bool done = run_rank(world, options) == 0;
    return ferry_finalize(world) == FERRY_OK && done;
}

static bool run_jobs(tune_options *options, char **argv)
{
    job child;
    if (!job_start(&child, (int)options->ranks, options->backend, argv))
        return false;
    bool on_inmem = false;
    for (const char *line; (line = job_read(&child));) {
        on_inmem |= strstr(line, " over inmem.") != NULL;
        (void)fputs(line, options->text);
    }
    if (!job_finish(&child))
        return false;
    options->threads = true;
    return !on_inmem || job_run_threads((int)options->ranks, run_rank, options) == FERRY_OK ||
           !command_fail("%s", ferry_last_error());
}

static int write_text(const char *path, char *text)
{
    if (job_has_parent()) {
        while (text && *text)
            job_tell_parent("%s", strsep(&text, "\n"));
        return EXIT_SUCCESS;
    }
    FILE *const file = path ? fopen(path, "wx") : stdout;
    if (file && fputs(text, file) >= 0 && (!path || fclose(file) == 0))
        return EXIT_SUCCESS;
    (void)command_fail("cannot write %s: %s; here is its text", path ? path : "the output",
                       strerror(errno));
    (void)fputs(text, stderr);
    return EXIT_FAILURE;
}

static int tune(tune_options *options, char **argv)
{
    char *text = NULL;
    size_t length = 0;
    if (job_has_parent())
        options->path = NULL;
    else if (options->backend && setenv("FERRY_BACKEND", options->backend, 1) != 0)
        return command_fail("out of memory");
    if (options->path && access(options->path, F_OK) == 0)
        return command_fail("%s exists already: remove it, or name another file", options->path);
    options->text = open_memstream(&text, &length);
    if (!options->text)
        return command_fail("out of memory");

    job_show_progress("%s", "measuring");
    const bool done = job_is_running() ? take_part(options) : run_jobs(options, argv);
    job_show_progress("%s", "");
    (void)fflush(options->text);
    for (char *const *name = options->only; done && *name && !job_has_parent(); name++) {
        if (!strstr(text, *name))
            (void)fprintf(options->text, "\n# %s has no say with these ranks.\n", *name);
        (void)fflush(options->text);
    }
    int status = fclose(options->text) == 0 && done ? EXIT_SUCCESS : EXIT_FAILURE;
    if (status == EXIT_SUCCESS && options->leads)
        status = write_text(options->path, text);
    free(text);
    return status;
}

int command_tune(int argc, char **argv)
{
    static const struct option known[] = {{"ranks", required_argument, NULL, 'n'},
                                          {"backend", required_argument, NULL, 'b'},
                                          {"output", required_argument, NULL, 'o'},
                                          {"time", required_argument, NULL, 'd'},
                                          COMMAND_HELP_OPTIONS};
    tune_options options = {.ranks = 2, .milliseconds = 60, .leads = true};
    for (int option; (option = getopt_long_only(argc, argv, "+:n:b:o:", known, NULL)) != -1;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (option == ':' || option == '?')
            return command_bad_option(option, argv);
        if (option == 'n' && !command_number(optarg, 2, 1 << 20, &options.ranks))
            return command_misuse("'%s' is not a number of ranks, 2 or more", optarg);
        if (option == 'n' && job_defies((int)options.ranks))
            return EXIT_USAGE;
        if (option == 'd' && !command_number(optarg, 0, 3600000, &options.milliseconds))
            return command_misuse("'%s' is not a number of milliseconds", optarg);
        if (option == 'b')
            options.backend = optarg;
        if (option == 'o')
            options.path = optarg;
    }
    options.only = argv + optind;
    for (char *const *name = options.only; *name; name++)
        if (!tuner_knows(*name))
            return command_misuse("'%s' is not a setting that it can tune", *name);
    return tune(&options, argv);
}
