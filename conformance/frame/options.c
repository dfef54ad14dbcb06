/* The drivers' command line. */
#include "frame/frame.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: %s [OPTION]... [PATTERN]...\n"
    "Runs the conformance cases whose names match a shell pattern, or else all usual ones.\n"
    "The ranks are the processes that a launcher started, unless --threads is given.\n\n"
    "  --threads N,...    the ranks are N threads, for each N in turn\n"
    "  --skip PATTERN     leave these cases out\n"
    "  --promise N        only the cases of one promise; 0 is the rest of the interface\n"
    "  --list             print each case with its promise, and run none\n"
    "  --set KEY=VALUE    a setting for every world\n"
    "  --hosts H,...      simulate hosts: rank r is on the r-th, and the list repeats\n"
    "  --nodes N,...      the same for NUMA nodes\n"
    "  --caches C,...     and for the L3 caches within those\n"
    "  --each-algorithm   run once for each portable algorithm, forcing it\n"
    "  --expect NAME      fail unless this backend serves the communicator\n"
    "  --backend LIST     short for --set backend=LIST\n"
    "  --serves NAME      the plugin that the case plugin.serves_some_call looks for\n"
    "  --memory LIBRARY   test a device communicator, in the memory that this library gives\n"
    "  --seed N           for data and random programs (1)\n"
    "  --sample N         sweeps try one combination in N (1)\n"
    "  --max-bytes N      the longest data in sweeps (300000)\n"
    "  --limit SECONDS    end the program if a case takes longer; 0 for never (100)\n";

bool settings_append(char *settings, const char *format, ...)
{
    const size_t used = strlen(settings), left = SETTINGS_BYTES - used - 1;
    va_list arguments;
    va_start(arguments, format);
    const size_t added = (size_t)vsnprintf(settings + used, left, format, arguments);
    va_end(arguments);
    if (added >= left)
        return false;
    memcpy(settings + used + added, "\n", 2);
    return true;
}

/* Returns where the digits end, or NULL if they are no number from `least` to `most`. */
static const char *parse_digits(const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !errno && *value >= least && *value <= most ? end : NULL;
}

static bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
    const char *end = parse_digits(text, least, most, value);
    return end && !*end;
}

static bool parse_list(const char *text, uint64_t least, int *values, size_t *count)
{
    for (*count = 0; *count < LIST_MAX; text++) {
        uint64_t value;
        text = parse_digits(text, least, 4096, &value);
        if (!text)
            return false;
        values[(*count)++] = (int)value;
        if (*text != ',')
            return !*text;
    }
    return false;
}

static bool add_pattern(const char *pattern, const char **patterns, size_t *count)
{
    if (*count == LIST_MAX)
        return false;
    patterns[(*count)++] = pattern;
    return true;
}

static bool apply(suite *s, int option, const char *value)
{
    switch (option) {
    case 't':
        return parse_list(value, 1, s->threads, &s->threads_count);
    case 'k':
        return add_pattern(value, s->skipped, &s->skipped_count);
    case 'p':
        s->by_promise = true;
        return parse_number(value, 0, 10, &s->promise);
    case 'l':
        s->list = true;
        return true;
    case 's':
        return strchr(value, '=') && settings_append(s->settings, "%s", value);
    case 'o':
        return parse_list(value, 0, s->hosts, &s->hosts_count);
    case 'u':
        return parse_list(value, 0, s->nodes, &s->nodes_count);
    case '3':
        return parse_list(value, 0, s->caches, &s->caches_count);
    case 'a':
        s->each_algorithm = true;
        return true;
    case 'e':
        s->backend = value;
        return true;
    case 'c':
        return settings_append(s->settings, "backend = %s", value);
    case 'v':
        s->plugin = value;
        return true;
    case 'm':
        s->memory = device_memory_load(value);
        return s->memory != NULL;
    case 'r':
        return parse_number(value, 0, UINT64_MAX, &s->seed);
    case 'n':
        return parse_number(value, 1, 1000, &s->sample);
    case 'b':
        return parse_number(value, 1024, UINT32_MAX, &s->max_bytes);
    default:
        return parse_number(value, 0, 1000000, &s->limit);
    }
}

bool options_parse(suite *s, int argc, char **argv, bool *help)
{
    static const struct option options[] = {{"threads", required_argument, NULL, 't'},
                                            {"skip", required_argument, NULL, 'k'},
                                            {"promise", required_argument, NULL, 'p'},
                                            {"list", no_argument, NULL, 'l'},
                                            {"set", required_argument, NULL, 's'},
                                            {"hosts", required_argument, NULL, 'o'},
                                            {"nodes", required_argument, NULL, 'u'},
                                            {"caches", required_argument, NULL, '3'},
                                            {"each-algorithm", no_argument, NULL, 'a'},
                                            {"expect", required_argument, NULL, 'e'},
                                            {"backend", required_argument, NULL, 'c'},
                                            {"serves", required_argument, NULL, 'v'},
                                            {"memory", required_argument, NULL, 'm'},
                                            {"seed", required_argument, NULL, 'r'},
                                            {"sample", required_argument, NULL, 'n'},
                                            {"max-bytes", required_argument, NULL, 'b'},
                                            {"limit", required_argument, NULL, 'i'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    s->seed = s->sample = 1;
    s->max_bytes = 300000;
    s->limit = 100;
    optind = 0;
    for (int option, at = 0; (option = getopt_long(argc, argv, "", options, &at)) != -1;) {
        *help = option == 'h';
        if (*help)
            printf(usage, argv[0]);
        if (*help || option == '?')
            return false;
        if (!apply(s, option, optarg)) {
            if (option != 'm')
                fprintf(stderr, "--%s cannot be '%s': see --help\n", options[at].name, optarg);
            return false;
        }
    }
    for (int i = optind; i < argc; i++)
        if (!add_pattern(argv[i], s->patterns, &s->pattern_count)) {
            fprintf(stderr, "give at most %d patterns\n", LIST_MAX);
            return false;
        }
    return true;
}
