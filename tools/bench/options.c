/* Reads the options of `ferry bench`. */
#include "bench/bench.h"

#include "command.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: ferry bench [OPTION...]\n\n"
    "Times calls and checks every result. It starts its own ranks on this host; started by a\n"
    "launcher, it times the ranks that it is given. A LIST has commas between its items.\n\n"
    "  -n, --ranks LIST     numbers of ranks (2)\n"
    "  -b, --backend NAMES  a value of `backend`; give it again for each one to compare\n"
    "  -c, --call LIST      what to time (allreduce): collectives such as bcast, iallreduce,\n"
    "                       plan_allreduce and gather_alloc; pingpong, or the same by ssend or by\n"
    "                       micro (up to 4K); put or get, each with its fence and in a window\n"
    "  -s, --bytes LIST     of a rank's share, rounded up to whole elements (8,1K,64K,1M,16M)\n"
    "  -t, --type LIST      such as int32, float64 and bfloat16 (float32)\n"
    "  -m, --memory KIND    heap, window or device (heap)\n"
    "      --threads        the ranks are threads, not processes\n"
    "      --time MS        milliseconds to spend on each figure (100)\n"
    "  -f, --format FORMAT  table, csv or json (table)\n"
    "  -h, --help           this text\n";

static bool add_ranks(bench_options *options, const char *item)
{
    long ranks = 0;
    if (!command_number(item, 1, 1 << 20, &ranks))
        return false;
    options->ranks[options->ranks_count++] = (int)ranks;
    return true;
}

static bool add_call(bench_options *options, const char *item)
{
    bench_call call;
    (void)snprintf(options->call_names[options->call_count++], sizeof *options->call_names, "%s",
                   item);
    return call_parse(item, &call);
}

static bool add_type(bench_options *options, const char *item)
{
    return type_parse(item, &options->types[options->type_count++]);
}

static bool add_size(bench_options *options, const char *item)
{
    return command_bytes(item, &options->sizes[options->size_count++]);
}

/* A list that is given again takes the place of the earlier one. */
static int read_list(bench_options *options, const char *list, size_t *count,
                     bool (*add)(bench_options *, const char *), const char *what)
{
    *count = 0;
    for (const char *next = list;; next++) {
        char item[ITEM_BYTES];
        const size_t length = strcspn(next, ",");
        (void)snprintf(item, sizeof item, "%.*s", (int)length, next);
        if (*count == CHOICES_MAX)
            return command_misuse("a list has %d items at most", CHOICES_MAX);
        if (length >= sizeof item || !add(options, item))
            return command_misuse("'%.*s' is not %s", (int)length, next, what);
        next += length;
        if (!*next)
            return GO_ON;
    }
}

static int position_in(const char *word, const char *first, const char *second, const char *third)
{
    const char *const words[] = {first, second, third};
    for (int i = 0; i < 3; i++)
        if (strcmp(word, words[i]) == 0)
            return i;
    (void)command_misuse("'%s' is none of %s, %s and %s", word, first, second, third);
    return -1;
}

static int read_option(bench_options *options, int option, const char *value)
{
    long number = 0;
    switch (option) {
    case 'n':
        return read_list(options, value, &options->ranks_count, add_ranks, "a number of ranks");
    case 'c':
        return read_list(options, value, &options->call_count, add_call,
                         "a call that can be timed");
    case 's':
        return read_list(options, value, &options->size_count, add_size,
                         "a size, such as 8 or 64K");
    case 't':
        return read_list(options, value, &options->type_count, add_type,
                         "a type that can be summed");
    case 'b':
        if (options->backend_count == CHOICES_MAX)
            return command_misuse("it compares %d backends at most", CHOICES_MAX);
        options->backends[options->backend_count++] = value;
        return GO_ON;
    case 'm':
        number = position_in(value, "heap", "window", "device");
        options->memory = (memory_kind)number;
        return number < 0 ? EXIT_USAGE : GO_ON;
    case 'f':
        number = position_in(value, "table", "csv", "json");
        options->format = (report_format)number;
        return number < 0 ? EXIT_USAGE : GO_ON;
    case 'T':
        options->threads = true;
        return GO_ON;
    default:
        if (!command_number(value, 0, 3600000, &number))
            return command_misuse("'%s' is not a number of milliseconds", value);
        options->duration = (double)number / 1e3;
        return GO_ON;
    }
}

size_t options_sizes(const bench_options *options, size_t call, size_t sizes[CHOICES_MAX])
{
    const bool is_micro = strcmp(options->call_names[call], "micro") == 0;
    size_t count = 0;
    for (size_t i = 0; i < options->size_count; i++)
        if (!is_micro || options->sizes[i] <= FERRY_MICRO_BYTES_MAX)
            sizes[count++] = options->sizes[i];
    return count;
}

int options_read(int argc, char **argv, bench_options *options)
{
    static const struct option known[] = {
        {"ranks", required_argument, NULL, 'n'},  {"backend", required_argument, NULL, 'b'},
        {"call", required_argument, NULL, 'c'},   {"bytes", required_argument, NULL, 's'},
        {"type", required_argument, NULL, 't'},   {"memory", required_argument, NULL, 'm'},
        {"threads", no_argument, NULL, 'T'},      {"time", required_argument, NULL, 'd'},
        {"format", required_argument, NULL, 'f'}, COMMAND_HELP_OPTIONS};
    *options = (bench_options){.duration = 0.1};
    (void)read_option(options, 'n', "2");
    (void)read_option(options, 'c', "allreduce");
    (void)read_option(options, 's', "8,1K,64K,1M,16M");
    (void)read_option(options, 't', "float32");
    for (int option;
         (option = getopt_long_only(argc, argv, "+:n:b:c:s:t:m:f:", known, NULL)) != -1;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        const int status = option == ':' || option == '?' ? command_bad_option(option, argv)
                                                          : read_option(options, option, optarg);
        if (status != GO_ON)
            return status;
        options->has_ranks |= option == 'n';
    }
    if (optind < argc)
        return command_misuse("it takes no arguments, and was given '%s'", argv[optind]);
    size_t sizes[CHOICES_MAX];
    for (size_t call = 0; call < options->call_count; call++)
        if (options_sizes(options, call, sizes) == 0)
            return command_misuse("%s needs a size of %d bytes or less", options->call_names[call],
                                  FERRY_MICRO_BYTES_MAX);
    if (options->backend_count == 0)
        options->backend_count = 1;
    return GO_ON;
}
