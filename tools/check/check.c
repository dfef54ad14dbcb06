/* `ferry check`: reads the command line, and has the conformance suite run against a plugin. */
#include "check/check.h"
#include "command.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANKS = 4096, MOST_SAMPLE = 1000, LONGEST_LIMIT = 1000000 };

static const char help[] =
    "Usage: ferry check [OPTION...] PLUGIN [PATTERN...]\n\n"
    "Runs the conformance suite against a plugin, given by name or path, and says which promises\n"
    "it keeps. Each case is a job of its own, so a crash or a hang fails that case alone. Shell\n"
    "patterns, such as 'messages.*', select cases. Exits with 1 if any fails.\n\n"
    "  -n, --ranks N,...   the numbers of ranks to try on this host (default 2,3,5)\n"
    "  --launcher COMMAND  start the ranks with this instead, such as 'srun -N 2 -n 8'\n"
    "  --hosts N           simulate N hosts, with inmem within each and the plugin between them\n"
    "  --transport LIST    what to list after the plugin, for one that is no transport\n"
    "  --memory LIBRARY    for a device plugin: what allocates and copies the device's memory\n"
    "  --set KEY=VALUE     a setting for the ranks\n"
    "  --skip PATTERN      leave these cases out\n"
    "  --sample N          sweeps try one combination in N (default 1)\n"
    "  --limit SECONDS     a case that takes longer hangs (default 60)\n"
    "  --keep-going        go on with a promise after a hang or three failures\n"
    "  -v, --verbose       print each job's command, to run it in a debugger\n"
    "  -h, --help          this text\n";

static int read_ranks(const char *text, check *c)
{
    const char *at = text;
    for (c->rank_count = 0; c->rank_count < CHECK_LIST_MAX; at++) {
        char *end = NULL;
        const long ranks = strtol(at, &end, 10);
        if (ranks < 2 || ranks > MOST_RANKS || (*end && *end != ','))
            break;
        c->ranks[c->rank_count++] = ranks;
        if (!*end)
            return GO_ON;
        at = end;
    }
    return command_misuse("-n takes numbers from 2 to %d, such as 2,3,8, not '%s': one rank uses "
                          "no plugin",
                          MOST_RANKS, text);
}

static int read_number(const char *option, long least, long most, long *number)
{
    if (command_number(optarg, least, most, number))
        return GO_ON;
    return command_misuse("%s takes a number from %ld to %ld, not '%s'", option, least, most,
                          optarg);
}

static int add(check_list *list, const char *item, const char *what)
{
    if (list->count == CHECK_LIST_MAX)
        return command_misuse("give at most %d %s", CHECK_LIST_MAX, what);
    list->items[list->count++] = item;
    return GO_ON;
}

static int read_option(int option, char **argv, check *c)
{
    switch (option) {
    case 1:
        if (c->plugin)
            return add(&c->patterns, optarg, "patterns");
        c->plugin = optarg;
        return GO_ON;
    case 'n':
        return read_ranks(optarg, c);
    case 'l':
        c->launcher = optarg;
        return GO_ON;
    case 'o':
        return read_number("--hosts", 2, CHECK_LIST_MAX, &c->hosts);
    case 't':
        c->transport = optarg;
        return GO_ON;
    case 'm':
        c->memory = optarg;
        return GO_ON;
    case 's':
        if (!strchr(optarg, '='))
            return command_misuse("--set takes KEY=VALUE, not '%s'", optarg);
        if (strncmp(optarg, "backend=", strlen("backend=")) == 0)
            return command_misuse("the backend is PLUGIN, and what --transport lists");
        return add(&c->settings, optarg, "settings");
    case 'k':
        return add(&c->skipped, optarg, "patterns");
    case 'a':
        return read_number("--sample", 1, MOST_SAMPLE, &c->sample);
    case 'i':
        return read_number("--limit", 1, LONGEST_LIMIT, &c->limit);
    case 'g':
        c->keeps_going = true;
        return GO_ON;
    case 'v':
        c->verbose = true;
        return GO_ON;
    case 'h':
        return fputs(help, stdout) < 0;
    default:
        return command_bad_option(option, argv);
    }
}

static int read_arguments(int argc, char **argv, check *c)
{
    static const struct option known[] = {
        {"ranks", required_argument, NULL, 'n'},  {"launcher", required_argument, NULL, 'l'},
        {"hosts", required_argument, NULL, 'o'},  {"transport", required_argument, NULL, 't'},
        {"set", required_argument, NULL, 's'},    {"skip", required_argument, NULL, 'k'},
        {"sample", required_argument, NULL, 'a'}, {"limit", required_argument, NULL, 'i'},
        {"keep-going", no_argument, NULL, 'g'},   {"verbose", no_argument, NULL, 'v'},
        {"memory", required_argument, NULL, 'm'}, COMMAND_HELP_OPTIONS};
    int status = GO_ON;
    for (int option;
         status == GO_ON && (option = getopt_long_only(argc, argv, "-:n:v", known, NULL)) != -1;)
        status = read_option(option, argv, c);
    while (status == GO_ON && optind < argc) { /* after "--" */
        optarg = argv[optind++];
        status = read_option(1, argv, c);
    }
    if (status != GO_ON)
        return status;
    if (!c->plugin || !*c->plugin || strpbrk(c->plugin, ",\n"))
        return command_misuse("give one plugin's name or path, as in: ferry check "
                              "./libferry-mine.so");
    if (c->launcher && c->rank_count)
        return command_misuse("give -n or --launcher: a launcher has its own number of ranks");
    if (c->launcher)
        c->rank_count = 1;
    return c->rank_count ? GO_ON : read_ranks("2,3,5", c);
}

static bool find_suite(check *c)
{
    if (realpath("/proc/self/exe", c->command) &&
        command_find("libexec/ferry/conformance", c->suite))
        return true;
    return !command_fail("cannot run %s: %s; build Ferry with FERRY_BUILD_CHECK=ON", c->suite,
                         strerror(errno));
}

/* A launcher may start the ranks in another folder, so a path is made absolute. */
static void append_plugin(check *c, const char *plugin)
{
    char path[PATH_MAX];
    const size_t used = strlen(c->backend);
    (void)snprintf(c->backend + used, sizeof c->backend - used, "%s%s", used ? "," : "",
                   strchr(plugin, '/') && realpath(plugin, path) ? path : plugin);
}

static void list_plugins(check *c)
{
    if (c->hosts)
        append_plugin(c, "inmem");
    append_plugin(c, c->plugin);
    char transports[PATH_MAX];
    (void)snprintf(transports, sizeof transports, "%s", c->transport ? c->transport : "");
    for (char *rest = c->transport ? transports : NULL; rest;)
        append_plugin(c, strsep(&rest, ","));
}

int command_check(int argc, char **argv)
{
    check c = {.limit = 60, .sample = 1};
    const int status = read_arguments(argc, argv, &c);
    if (status != GO_ON)
        return status;
    if (!find_suite(&c) || !tested_examine(&c, &c.tested))
        return EXIT_FAILURE;
    if (c.tested.slots.kind == FERRY_PLUGIN_DEVICE && !c.memory)
        return command_misuse(
            "%s is a device plugin: give --memory and a library for its device, as "
            "share/ferry/examples/cuda_memory is for CUDA",
            c.tested.name);
    if (c.tested.slots.kind != FERRY_PLUGIN_DEVICE && c.memory)
        return command_misuse("--memory is for a device plugin, and %s is none", c.tested.name);
    if (c.memory && !realpath(c.memory, c.memory_path))
        return command_fail("--memory %s: %s", c.memory, strerror(errno));
    if (c.tested.slots.kind == FERRY_PLUGIN_BOOT && !c.launcher)
        return command_misuse("%s is a boot plugin: give the --launcher that it speaks to",
                              c.tested.name);
    list_plugins(&c);
    return validate_command_line(&c) ? promises_check(&c) : EXIT_FAILURE;
}
