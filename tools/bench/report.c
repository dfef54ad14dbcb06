/* Prints a benchmark's results as a table with the backends side by side, or as CSV or JSON. */
#include "bench/bench.h"

#include <stdio.h>

static double gigabytes_a_second(const bench_result *result)
{
    return result->bus_bytes / result->seconds / 1e9;
}

/* One rank needs no transport, so a column is named after the one that served the most. */
static const char *heading_of(const bench_result *column, size_t rows)
{
    const bench_result *widest = column;
    for (const bench_result *row = column; row < column + rows; row++)
        widest = row->ranks > widest->ranks ? row : widest;
    return widest->backend;
}

static void print_table(const bench_result *results, size_t backends, size_t each)
{
    (void)printf("%47s", "");
    for (size_t backend = 0; backend < backends; backend++)
        (void)printf("  %21s", heading_of(&results[backend * each], each));
    (void)printf("\n%-17s %-12s %5s %10s", "call", "type", "ranks", "bytes");
    for (size_t backend = 0; backend < backends; backend++)
        (void)printf("  %11s %9s", "us", "bus GB/s");
    for (const bench_result *row = results; row < results + each; row++) {
        (void)printf("\n%-17s %-12s %5d %10zu", row->call, row->type, row->ranks, row->bytes);
        for (size_t backend = 0; backend < backends; backend++)
            (void)printf("  %11.2f %9.3f", row[backend * each].seconds * 1e6,
                         gigabytes_a_second(&row[backend * each]));
    }
    (void)putchar('\n');
}

/* A backend may be a list or a path, with any character in it. */
static void print_quoted(report_format format, const char *text)
{
    (void)putchar('"');
    for (; *text; text++) {
        if (format == FORMAT_JSON && (*text == '"' || *text == '\\' || (unsigned char)*text < ' '))
            (void)printf("\\u%04x", (unsigned)*text);
        else if (*text == '"')
            (void)fputs("\"\"", stdout);
        else
            (void)putchar(*text);
    }
    (void)putchar('"');
}

static void print_csv(const bench_result *results, size_t count)
{
    (void)puts("backend,call,type,ranks,bytes,microseconds,bus_gigabytes_per_second");
    for (const bench_result *row = results; row < results + count; row++) {
        print_quoted(FORMAT_CSV, row->backend);
        (void)printf(",%s,%s,%d,%zu,%.4f,%.4f\n", row->call, row->type, row->ranks, row->bytes,
                     row->seconds * 1e6, gigabytes_a_second(row));
    }
}

static void print_json(const bench_result *results, size_t count)
{
    for (const bench_result *row = results; row < results + count; row++) {
        (void)fputs(row == results ? "[{\"backend\": " : ",\n {\"backend\": ", stdout);
        print_quoted(FORMAT_JSON, row->backend);
        (void)printf(", \"call\": \"%s\", \"type\": \"%s\", \"ranks\": %d, \"bytes\": %zu, "
                     "\"microseconds\": %.4f, \"bus_gigabytes_per_second\": %.4f}",
                     row->call, row->type, row->ranks, row->bytes, row->seconds * 1e6,
                     gigabytes_a_second(row));
    }
    (void)puts("]");
}

void report_print(report_format format, const bench_result *results, size_t backends, size_t each)
{
    if (format == FORMAT_TABLE)
        print_table(results, backends, each);
    else if (format == FORMAT_CSV)
        print_csv(results, backends * each);
    else
        print_json(results, backends * each);
}
