/* A data-parallel job: clusters the rows of a CSV file, or generated points. It prints the result
 * on stdout and its time on stderr.
 *
 *     ferry run -n 4 kmeans -k 3 flowers.csv */
#include "kmeans.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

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

static points generate_share(ferry_comm *comm, const arguments *given)
{
    points share =
        share_of(given->generated, GENERATED_DIMENSIONS, ferry_rank(comm), ferry_size(comm));
    share.values = allocate(share.count * share.dimensions, sizeof *share.values);
    points_generate(&share, given->k);
    return share;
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

/* Rank 0 reads the file and deals it out. If it cannot, every rank gets a total of 0. */
static points read_share(ferry_comm *comm, const arguments *given)
{
    const int rank = ferry_rank(comm), size = ferry_size(comm);
    points all = {0};
    if (rank == 0 && !points_read(given->path, given->first_row, &all))
        all.total = 0;
    size_t shape[] = {all.total, all.dimensions};
    check(ferry_bcast(comm, shape, 2, FERRY_TYPE_OF(shape), 0));

    size_t *counts = allocate(2 * (size_t)size, sizeof *counts), *offsets = &counts[size];
    for (int r = 0; r < size; r++) {
        const points theirs = share_of(shape[0], shape[1], r, size);
        counts[r] = theirs.count * theirs.dimensions;
        offsets[r] = theirs.first * theirs.dimensions;
    }
    points share = share_of(shape[0], shape[1], rank, size);
    share.values = allocate(counts[rank], sizeof *share.values);
    check(ferry_scatterv(comm, all.values, counts, offsets, share.values, counts[rank],
                         FERRY_FLOAT64, 0));
    free(counts);
    free(all.values);
    return share;
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void print_clusters(const clusters *found, const points *share)
{
    printf("%zu points in %zu dimensions; sum of squared distances %.9g\n", share->total,
           share->dimensions, found->cost);
    for (size_t c = 0; c < found->k; c++) {
        printf("%10" PRId64 " points around", found->sizes[c]);
        for (size_t d = 0; d < share->dimensions; d++)
            printf(" %12.7g", found->centres[c * share->dimensions + d]);
        printf("\n");
    }
}

static bool run(ferry_comm *world, const points *share, size_t k)
{
    const bool speaks = ferry_rank(world) == 0;
    if (share->total < k) {
        if (speaks && share->total > 0)
            fprintf(stderr, "kmeans: %zu points cannot form %zu clusters: give a lower -k\n",
                    share->total, k);
        return false;
    }
    check(ferry_barrier(world));
    const double started = seconds_now();
    clusters found = kmeans(world, share, k);
    if (speaks) {
        fprintf(stderr, "%s, %d rank%s: %.3f s\n", ferry_backend(world), ferry_size(world),
                ferry_size(world) == 1 ? "" : "s", seconds_now() - started);
        print_clusters(&found, share);
    }
    clusters_free(&found);
    return fflush(stdout) == 0;
}

int main(int argc, char **argv)
{
    arguments given;
    if (!parse_arguments(argc, argv, &given)) {
        fprintf(stderr,
                "usage: kmeans [-k CLUSTERS] [--points N | [--header | --no-header] FILE.csv]\n"
                "CLUSTERS (5) and N (2000000) are whole numbers from 1 to 2^31 - 1.\n");
        return 2;
    }
    ferry_comm *world = NULL;
    check(ferry_init(NULL, &world));
    const points share = given.path ? read_share(world, &given) : generate_share(world, &given);
    const bool done = run(world, &share, given.k);
    free(share.values);
    check(ferry_finalize(world));
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
