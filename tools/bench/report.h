/* Prints a benchmark's results. */
#ifndef TOOLS_BENCH_REPORT_H
#define TOOLS_BENCH_REPORT_H

#include <stddef.h>

typedef enum { FORMAT_TABLE, FORMAT_CSV, FORMAT_JSON } report_format;

typedef struct {
    const char *backend, *call, *type;
    int ranks;
    size_t bytes;
    double seconds, bus_bytes;
} bench_result;

/* The results are those of one backend after those of another, `each` of them in the same order. */
void report_print(report_format format, const bench_result *results, size_t backends, size_t each);

#endif
