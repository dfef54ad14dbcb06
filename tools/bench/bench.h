/* The report and the options of `ferry bench`. */
#ifndef TOOLS_BENCH_BENCH_H
#define TOOLS_BENCH_BENCH_H

#include "bench/timer.h"

typedef enum { FORMAT_TABLE, FORMAT_CSV, FORMAT_JSON } report_format;

typedef struct {
    const char *backend, *call, *type;
    int ranks;
    size_t bytes;
    double seconds, bus_bytes;
} bench_result;

/* The results are those of one backend after those of another, `each` of them in the same order. */
void report_print(report_format format, const bench_result *results, size_t backends, size_t each);

enum { CHOICES_MAX = 64, ITEM_BYTES = 32 };

typedef struct {
    const char *backends[CHOICES_MAX]; /* NULL for the settings' own */
    int ranks[CHOICES_MAX];
    char call_names[CHOICES_MAX][ITEM_BYTES];
    ferry_type types[CHOICES_MAX];
    size_t sizes[CHOICES_MAX];
    size_t backend_count, ranks_count, call_count, type_count, size_count;
    memory_kind memory;
    bool threads, has_ranks; /* whether --threads and -n were given */
    double duration;         /* seconds for each cell */
    report_format format;
} bench_options;

/* Copies the sizes at which a call is timed to `sizes`, and returns how many they are. */
size_t options_sizes(const bench_options *options, size_t call, size_t sizes[CHOICES_MAX]);

/* Returns GO_ON, or else the exit status. */
int options_read(int argc, char **argv, bench_options *options);

#endif
