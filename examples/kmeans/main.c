/* A data-parallel job: clusters the rows of a CSV file, or generated points. It prints the result
 * on stdout and its time on stderr. When ranks are lost, the others share the points out again and
 * reach the same result. The file must then be there for whichever rank is the new rank 0.
 *
 *     ferry run -n 4 --keep-going kmeans -k 3 flowers.csv */
#include "kmeans.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Under `ferry run --respawn`, how many seconds the survivors wait for replacements. */
#define REPLACEMENT_WAIT 0.5

typedef struct {
    size_t k, generated;
    const char *path;
    header first_row;
} arguments;

static bool parse_count(const char *text, size_t *count)
{
    char *end = NULL;
    const long long number = strtoll(text, &end, 10);
    *count = (size_t)number;
    return !*end && number > 0 && number <= INT32_MAX;
}

static bool parse_arguments(int argc, char **argv, arguments *given)
{
    static const struct option options[] = {{"points", required_argument, NULL, 'p'},
                                            {"header", no_argument, NULL, 'H'},
                                            {"no-header", no_argument, NULL, 'N'},
                                            {0}};
    *given = (arguments){.k = 5, .generated = 2000000};
    bool generates = false;
    for (int option; (option = getopt_long(argc, argv, ":k:", options, NULL)) != -1;) {
        generates |= option == 'p';
        if (option == 'H' || option == 'N')
            given->first_row = option == 'H' ? HEADER_PRESENT : HEADER_ABSENT;
        else if ((option != 'k' && option != 'p') ||
                 !parse_count(optarg, option == 'k' ? &given->k : &given->generated))
            return false;
    }
    given->path = argv[optind];
    return given->path ? argc - optind == 1 && !generates : given->first_row == HEADER_UNSAID;
}

static points share_of(size_t total, size_t dimensions, int rank, int size)
{
    const size_t first = total * (size_t)rank / (size_t)size;
    const size_t end = total * (size_t)(rank + 1) / (size_t)size;
    return (points){.total = total, .first = first, .count = end - first, .dimensions = dimensions};
}

static void generate_share(ferry_comm *comm, const arguments *given, points *share)
{
    *share = share_of(given->generated, GENERATED_DIMENSIONS, ferry_rank(comm), ferry_size(comm));
    share->values = allocate(share->count * share->dimensions, sizeof *share->values);
    points_generate(share, given->k);
}

#ifndef HAVE_LIBCSV
bool points_read(const char *path, header first_row, points *all)
{
    (void)first_row;
    (void)all;
    fprintf(stderr, "kmeans: reading %s needs libcsv: install it and build again\n", path);
    return false;
}
#endif

static ferry_status deal(ferry_comm *comm, const points *all, points *share)
{
    const int rank = ferry_rank(comm), size = ferry_size(comm);
    size_t shape[] = {all->total, all->dimensions};
    TRY(ferry_bcast(comm, shape, 2, FERRY_TYPE_OF(shape), 0));

    size_t *counts = allocate(2 * (size_t)size, sizeof *counts), *offsets = &counts[size];
    for (int r = 0; r < size; r++) {
        const points theirs = share_of(shape[0], shape[1], r, size);
        counts[r] = theirs.count * theirs.dimensions;
        offsets[r] = theirs.first * theirs.dimensions;
    }
    *share = share_of(shape[0], shape[1], rank, size);
    share->values = allocate(counts[rank], sizeof *share->values);
    const ferry_status status = ferry_scatterv(comm, all->values, counts, offsets, share->values,
                                               counts[rank], FERRY_FLOAT64, 0);
    free(counts);
    return status;
}

/* Rank 0 reads the file and deals it out. If it cannot, every rank gets a total of 0. */
static ferry_status read_share(ferry_comm *comm, const arguments *given, points *share)
{
    points all = {0};
    if (ferry_rank(comm) == 0 && !points_read(given->path, given->first_row, &all))
        all.total = 0;
    const ferry_status status = deal(comm, &all, share);
    free(all.values);
    return status;
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void print_result(search *state)
{
    const clusters found = search_best(state);
    printf("%zu points in %zu dimensions; sum of squared distances %.9g\n", state->total,
           state->dimensions, *found.cost);
    for (size_t c = 0; c < state->k; c++) {
        printf("%10.0f points around", found.sizes[c]);
        for (size_t d = 0; d < state->dimensions; d++)
            printf(" %12.7g", found.centers[c * state->dimensions + d]);
        printf("\n");
    }
    (void)fflush(stdout);
}

/* What a rank keeps from one world to the next. */
typedef struct {
    arguments given;
    points share;
    search *state; /* NULL until the points have come */
    double started;
} rank_memory;

static bool can_search(const rank_memory *own, bool speaks)
{
    const points *share = &own->share;
    const bool has_changed = own->state && (share->total != own->state->total ||
                                            share->dimensions != own->state->dimensions);
    if (speaks && share->total > 0 && has_changed)
        fprintf(stderr, "kmeans: %s has changed since the job began\n", own->given.path);
    else if (speaks && share->total > 0 && share->total < own->given.k)
        fprintf(stderr, "kmeans: %zu points cannot form %zu clusters: give a lower -k\n",
                share->total, own->given.k);
    return !has_changed && share->total >= own->given.k;
}

/* Printing is a step too, and no rank leaves before all know of it. So the result comes out at
 * least once, and twice only if rank 0 dies before it has told anyone. */
static ferry_status report(ferry_comm *world, const rank_memory *own)
{
    if (ferry_rank(world) == 0 && !own->state->is_printed) {
        fprintf(stderr, "%s, %d rank%s: %.3f s\n", ferry_backend(world), ferry_size(world),
                ferry_size(world) == 1 ? "" : "s", seconds_now() - own->started);
        print_result(own->state);
        own->state->is_printed = true;
        own->state->steps++;
    }
    TRY(search_settle(world, own->state));
    return ferry_barrier(world);
}

/* Does all that is left of the job, unless this world fails first. */
static ferry_status work(ferry_comm *world, rank_memory *own)
{
    const bool speaks = ferry_rank(world) == 0;
    free(own->share.values);
    own->share.values = NULL;
    if (own->given.path)
        TRY(read_share(world, &own->given, &own->share));
    else
        generate_share(world, &own->given, &own->share);
    if (!can_search(own, speaks))
        return FERRY_ERR_ARGUMENT;
    if (!own->state)
        own->state = search_create(&own->share, own->given.k);

    TRY(search_settle(world, own->state));
    if (speaks)
        fprintf(stderr, "kmeans: world %d has %d rank%s, from step %zu on\n",
                ferry_generation(world), ferry_size(world), ferry_size(world) == 1 ? "" : "s",
                own->state->steps);
    if (own->started == 0)
        own->started = seconds_now();
    TRY(search_finish(world, &own->share, own->state));
    return report(world, own);
}

static void check(ferry_status status)
{
    if (status != FERRY_OK) {
        fprintf(stderr, "kmeans: %s\n", ferry_last_error());
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    rank_memory own = {0};
    if (!parse_arguments(argc, argv, &own.given)) {
        fprintf(stderr,
                "usage: kmeans [-k CLUSTERS] [--points N | [--header | --no-header] FILE.csv]\n"
                "CLUSTERS (5) and N (2000000) are whole numbers from 1 to 2^31 - 1.\n");
        return 2;
    }
    ferry_comm *world = NULL;
    check(ferry_init(NULL, &world));
    const int ranks = ferry_size(world);
    ferry_status status;
    while ((status = work(world, &own)) == FERRY_ERR_PEER_LOST) {
        fprintf(stderr, "kmeans: %s\n", ferry_last_error());
        ferry_comm *next = NULL;
        check(ferry_grow(world, NULL, ranks, REPLACEMENT_WAIT, &next));
        check(ferry_finalize(world));
        world = next;
    }
    free(own.share.values);
    free(own.state);
    if (status != FERRY_ERR_ARGUMENT) /* for which rank 0 has given the reason */
        check(status);
    check(ferry_finalize(world));
    return status == FERRY_OK && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
