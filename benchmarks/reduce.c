/* Times reduce_all() on the widest instruction set, or with the argument `all` on each: long
 * vectors against memcpy, and short ones. Each figure is the best of many short rounds spread over
 * the run, since machines are noisy. */
#include "reduce/reduce.h"
#include "base/clock.h"
#include "reduce/kernels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Three vectors are more than a first-level cache holds, and fit in any second level. */
enum { VECTOR_BYTES = 64 * 1024, INPUTS_MAX = 16, ROUNDS = 2, SWEEPS = 300 };

typedef struct {
    ferry_type type;
    ferry_op op;
    int n;
} bench_case;

static const bench_case cases[] = {
    {FERRY_FLOAT32, FERRY_SUM, 2},
    {FERRY_FLOAT16, FERRY_SUM, 2},
    {FERRY_BFLOAT16, FERRY_SUM, 2},
    {FERRY_FLOAT8_E4M3, FERRY_SUM, 2},
    {FERRY_FLOAT8_E5M2, FERRY_SUM, 2},
    {FERRY_FLOAT32, FERRY_SUM, 4},
    {FERRY_FLOAT16, FERRY_SUM, 4},
    {FERRY_BFLOAT16, FERRY_SUM, 4},
    {FERRY_FLOAT8_E4M3, FERRY_SUM, 4},
    {FERRY_FLOAT8_E5M2, FERRY_SUM, 4},
    {FERRY_FLOAT32, FERRY_SUM, 8},
    {FERRY_FLOAT16, FERRY_SUM, 8},
    {FERRY_BFLOAT16, FERRY_SUM, 8},
    {FERRY_FLOAT8_E4M3, FERRY_SUM, 8},
    {FERRY_FLOAT8_E5M2, FERRY_SUM, 8},
    {FERRY_FLOAT32, FERRY_SUM, 3},
    {FERRY_BFLOAT16, FERRY_SUM, 3},
    {FERRY_FLOAT32, FERRY_SUM, 16},
    {FERRY_BFLOAT16, FERRY_SUM, 16},
    {FERRY_FLOAT64, FERRY_SUM, 2},
    {FERRY_INT32, FERRY_SUM, 2},
    {FERRY_INT32, FERRY_SUM, 4},
    {FERRY_INT32, FERRY_SUM, 8},
    {FERRY_FLOAT32, FERRY_MAX, 2},
    {FERRY_FLOAT32, FERRY_AVG, 2},
    {FERRY_INT32, FERRY_AVG, 2},
    {FERRY_FLOAT64_INDEX, FERRY_MINLOC, 2},
};

static const size_t short_counts[] = {1, 7, 31, 256};

static _Alignas(4096) unsigned char vectors[INPUTS_MAX + 1][VECTOR_BYTES];
static const void *inputs[INPUTS_MAX];
static void *const out = vectors[INPUTS_MAX];

typedef void (*workload)(ferry_call *call, int n, size_t count);

static void run_nothing(ferry_call *call, int n, size_t count)
{
    (void)call;
    (void)n;
    (void)count;
}

static void run_memcpy(ferry_call *call, int n, size_t count)
{
    memcpy(out, inputs[n - 1], count * call->element_bytes);
}

static void run_reduce(ferry_call *call, int n, size_t count)
{
    if (reduce_all(call, inputs, n, out, count) != FERRY_OK)
        abort();
}

static void run_resolve(ferry_call *call, int n, size_t count)
{
    (void)n;
    (void)count;
    if (reduce_resolve_type(call) != FERRY_OK || reduce_resolve_op(call) != FERRY_OK)
        abort();
}

static double nanoseconds(volatile workload run, ferry_call *call, int n, size_t count)
{
    const int repeats = count > 256 ? 4 : 200;
    int64_t best = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        const int64_t start = clock_now();
        for (int i = 0; i < repeats; i++)
            run(call, n, count);
        const int64_t took = clock_now() - start;
        best = took < best ? took : best;
    }
    return (double)best / repeats;
}

enum { SHORT_COUNTS = sizeof short_counts / sizeof *short_counts };

/* The best times so far, in nanoseconds. */
typedef struct {
    double copy, whole, resolve, few[SHORT_COUNTS];
} timings;

enum { CASE_COUNT = sizeof cases / sizeof *cases };

static void keep_best(double *best, double time)
{
    if (*best == 0 || time < *best)
        *best = time;
}

static void measure(bench_case what, timings *best)
{
    ferry_call call = {.type = what.type, .op = what.op};
    const size_t count = VECTOR_BYTES / ferry_type_size(what.type);
    keep_best(&best->resolve, nanoseconds(run_resolve, &call, what.n, 1));
    keep_best(&best->copy, nanoseconds(run_memcpy, &call, 1, count));
    keep_best(&best->whole, nanoseconds(run_reduce, &call, what.n, count));
    for (size_t i = 0; i < SHORT_COUNTS; i++)
        keep_best(&best->few[i], nanoseconds(run_reduce, &call, what.n, short_counts[i]));
}

static void report(const char *set, bench_case what, timings best)
{
    const double copy_rate = 2.0 * VECTOR_BYTES / best.copy;
    const double rate = (what.n + 1.0) * VECTOR_BYTES / best.whole;
    printf("%-9s %-14s %-7s %2d %7.1f %7.1f %5.0f%% %8.1f", set, ferry_type_name(what.type),
           ferry_op_name(what.op), what.n, rate, copy_rate, 100 * rate / copy_rate, best.resolve);
    for (size_t i = 0; i < SHORT_COUNTS; i++)
        printf(" %8.1f", best.few[i]);
    printf("\n");
}

int main(int argc, char **argv)
{
    /* Whatever the format, these bytes make normal numbers. */
    uint32_t noise = 1;
    for (int rank = 0; rank < INPUTS_MAX; rank++) {
        inputs[rank] = vectors[rank];
        for (size_t i = 0; i < VECTOR_BYTES; i++) {
            noise = noise * 1664525 + 1013904223;
            vectors[rank][i] = (unsigned char)(0x38 + (noise >> 28));
        }
    }
    printf("Vectors of %d KiB. GB/s counts the bytes read and written, for memcpy too.\n",
           VECTOR_BYTES / 1024);
    printf("%-9s %-14s %-7s %2s %7s %7s %6s %8s", "set", "type", "op", "n", "GB/s", "memcpy",
           "ratio", "resolve");
    for (size_t i = 0; i < SHORT_COUNTS; i++)
        printf(" %4zu: ns", short_counts[i]);
    printf("\n");

    static timings best[KERNEL_SETS_MAX][CASE_COUNT];
    const kernel_set *sets[KERNEL_SETS_MAX];
    const size_t set_count = reduce_usable_sets(sets);
    const size_t first_set = argc > 1 && strcmp(argv[1], "all") == 0 ? 0 : set_count - 1;
    double overhead = 0;
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        keep_best(&overhead, nanoseconds(run_nothing, NULL, 1, 1));
        for (size_t set = first_set; set < set_count; set++) {
            reduce_choice = (kernel_choice){sets[set], sets[set]};
            for (size_t i = 0; i < CASE_COUNT; i++)
                measure(cases[i], &best[set][i]);
        }
    }
    for (size_t set = set_count; set-- > first_set;)
        for (size_t i = 0; i < CASE_COUNT; i++)
            report(sets[set]->name, cases[i], best[set][i]);
    printf("Times include %.1f ns of the benchmark's own.\n", overhead);
    return 0;
}
