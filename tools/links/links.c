/* `ferry links`: times the links between the ranks of a job, and points out the slow ones. */
#include "command.h"

#include <ferry/ferry.h>

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: LAUNCHER ferry links [--bytes N] [--slow FACTOR]\n\n"
    "Times the link between every two ranks, prints the matrices and the medians within hosts and\n"
    "between them, by switch where those are known, and names the slow links. Start it as you\n"
    "would a program: ferry run -n 4 ferry links, or srun ferry links.\n\n"
    "  --bytes N      the length of the messages that measure bandwidth (1M)\n"
    "  --slow FACTOR  a link is slow if it is this many times worse than the median of its\n"
    "                 kind, in bandwidth or in latency (3)\n"
    "  -h, --help     this text\n";

#define MEGABYTE 1e6
#define MICROSECOND 1e-6

typedef enum { WITHIN_HOST, WITHIN_SWITCH, ACROSS_SWITCHES, REACHES } reach;

typedef struct {
    ferry_comm *world;
    int size;
    double *latency, *bandwidth; /* [from * size + to] */
    double *scratch;             /* as large */
} survey;

typedef struct {
    size_t links;
    double latency, bandwidth;
} medians;

static size_t cell(const survey *self, int from, int to)
{
    return (size_t)from * (size_t)self->size + (size_t)to;
}

static reach reach_of(const survey *self, int from, int to)
{
    if (ferry_host_index(self->world, from) == ferry_host_index(self->world, to))
        return WITHIN_HOST;
    return strcmp(ferry_switch_name(self->world, from), ferry_switch_name(self->world, to)) == 0
               ? WITHIN_SWITCH
               : ACROSS_SWITCHES;
}

static const char *reach_name(const survey *self, reach kind)
{
    if (kind != WITHIN_SWITCH)
        return kind == WITHIN_HOST ? "within hosts" : "across switches";
    for (int rank = 0; rank < self->size; rank++)
        if (*ferry_switch_name(self->world, rank))
            return "within switches";
    return "between hosts";
}

static void show_ranks(const survey *self)
{
    (void)printf("%d ranks over %s\n\n  rank  %-24s switch\n", self->size,
                 ferry_backend(self->world), "host");
    for (int rank = 0; rank < self->size; rank++) {
        const char *const name = ferry_switch_name(self->world, rank);
        (void)printf("%6d  %-24s %s\n", rank, ferry_host_name(self->world, rank),
                     *name ? name : "-");
    }
}

static void show_matrix(const survey *self, const char *title, const double *matrix, double unit)
{
    (void)printf("\n%s, from the row's rank to the column's\n      ", title);
    for (int to = 0; to < self->size; to++)
        (void)printf(" %9d", to);
    for (int from = 0; from < self->size; from++) {
        (void)printf("\n%6d", from);
        for (int to = 0; to < self->size; to++) {
            if (to == from)
                (void)printf(" %9s", "-");
            else
                (void)printf(" %9.2f", matrix[cell(self, from, to)] / unit);
        }
    }
    (void)putchar('\n');
}

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Leaves the values of the links of one reach in the scratch, and returns their number. */
static size_t sort_links(const survey *self, const double *matrix, reach wanted)
{
    size_t count = 0;
    for (int from = 0; from < self->size; from++)
        for (int to = 0; to < self->size; to++)
            if (to != from && reach_of(self, from, to) == wanted)
                self->scratch[count++] = matrix[cell(self, from, to)];
    qsort(self->scratch, count, sizeof(double), ascending);
    return count;
}

/* Of two middle values it takes the better, so that one slow link of two stands out. */
static medians find_medians(const survey *self, reach wanted)
{
    medians found = {.links = sort_links(self, self->latency, wanted)};
    if (found.links > 0) {
        found.latency = self->scratch[(found.links - 1) / 2];
        found.bandwidth = self->scratch[sort_links(self, self->bandwidth, wanted) / 2];
    }
    return found;
}

static void show_slow_links(const survey *self, const medians *usual, double factor)
{
    bool any = false;
    (void)printf("\nSlow links, %g times worse than their median:\n", factor);
    for (int from = 0; from < self->size; from++) {
        for (int to = 0; to < self->size; to++) {
            const reach kind = reach_of(self, from, to);
            const double latency = self->latency[cell(self, from, to)];
            const double bandwidth = self->bandwidth[cell(self, from, to)];
            if (to == from || (latency < usual[kind].latency * factor &&
                               bandwidth * factor > usual[kind].bandwidth))
                continue;
            any = true;
            (void)printf("  rank %d (%s) to rank %d (%s), %s: %.2f MB/s, %.2f us\n", from,
                         ferry_host_name(self->world, from), to, ferry_host_name(self->world, to),
                         reach_name(self, kind), bandwidth / MEGABYTE, latency / MICROSECOND);
        }
    }
    if (!any)
        (void)puts("  none");
}

static void show(const survey *self, double factor)
{
    show_ranks(self);
    show_matrix(self, "Bandwidth in MB/s", self->bandwidth, MEGABYTE);
    show_matrix(self, "Latency in microseconds", self->latency, MICROSECOND);

    medians usual[REACHES];
    (void)puts("\nMedians:");
    for (reach kind = 0; kind < REACHES; kind++) {
        usual[kind] = find_medians(self, kind);
        if (usual[kind].links > 0)
            (void)printf("  %s, %zu links: %.2f MB/s, %.2f us\n", reach_name(self, kind),
                         usual[kind].links, usual[kind].bandwidth / MEGABYTE,
                         usual[kind].latency / MICROSECOND);
    }
    show_slow_links(self, usual, factor);
}

static int measure(ferry_comm *world, size_t bytes, double factor)
{
    const int size = ferry_size(world);
    if (size == 1)
        return command_fail("one rank has no links: start more, as in ferry run -n 4 ferry links");
    const size_t cells = (size_t)size * (size_t)size;
    double *const matrices = calloc(3 * cells, sizeof(double));
    if (!matrices) {
        (void)ferry_abort(world, "out of memory");
        return command_fail("out of memory for the matrices of %d ranks", size);
    }
    const survey self = {world, size, matrices, matrices + cells, matrices + 2 * cells};
    const ferry_status status = ferry_measure_links(world, bytes, self.latency, self.bandwidth);
    if (status == FERRY_OK && ferry_rank(world) == 0)
        show(&self, factor);
    free(matrices);
    return status == FERRY_OK ? EXIT_SUCCESS : command_fail("%s", ferry_last_error());
}

int command_links(int argc, char **argv)
{
    static const struct option known[] = {{"bytes", required_argument, NULL, 'b'},
                                          {"slow", required_argument, NULL, 's'},
                                          COMMAND_HELP_OPTIONS};
    size_t bytes = 1 << 20;
    double factor = 3;
    for (int option; (option = getopt_long_only(argc, argv, "+:", known, NULL)) != -1;) {
        char *end = NULL;
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (option != 'b' && option != 's')
            return command_bad_option(option, argv);
        if (option == 'b' && (!command_bytes(optarg, &bytes) || bytes == 0 || bytes > 1 << 30))
            return command_misuse("--bytes is '%s', but takes 1 to 1G", optarg);
        if (option == 's')
            factor = strtod(optarg, &end);
        if (end && (*end != '\0' || !(factor > 1)))
            return command_misuse("--slow is '%s', but takes a number above 1", optarg);
    }
    if (optind < argc)
        return command_misuse("it takes no arguments, and was given '%s'", argv[optind]);

    ferry_comm *world = NULL;
    if (ferry_init(NULL, &world) != FERRY_OK)
        return command_fail("%s", ferry_last_error());
    const int outcome = measure(world, bytes, factor);
    return ferry_finalize(world) == FERRY_OK ? outcome : command_fail("%s", ferry_last_error());
}
