/* Reads points from a CSV file. Rows of text above the data are skipped, and so are columns
 * of text. The first row with a number sets the columns, and a row that differs is an error. */
#include "kmeans.h"

#include <csv.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

enum { COLUMNS_MAX = 4096 };

typedef struct {
    const char *path;
    size_t line;
    bool failed;
    char separator, decimal_mark; /* the mark is 0 until one is seen */
    double row[COLUMNS_MAX];      /* NaN for what is no number */
    size_t fields, filled;        /* of this row: all, and up to the last that is not empty */
    bool numeric[COLUMNS_MAX];
    size_t columns, first_line; /* of the first row of data */
    header first_row;
    size_t named_columns; /* by the last row of text above the data */
    points *all;
    size_t capacity; /* in points */
} reader;

__attribute__((format(printf, 2, 3))) static void fail(reader *from, const char *format, ...)
{
    if (from->failed)
        return;
    from->failed = true;
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "kmeans: %s:%zu: ", from->path, from->line);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\n");
    va_end(arguments);
}

/* Such as "12 345,6": parted by a space of some width or an apostrophe, it would pass for text. */
static bool has_grouped_digits(const char *field)
{
    field += strspn(field, "+-");
    const size_t head = strspn(field, DIGITS), gap = strspn(&field[head], " '\xc2\xa0\xe2\x80\xaf");
    return head > 0 && head <= 3 && gap > 0 && strspn(&field[head + gap], DIGITS) == 3 &&
           strchr(",. '\xc2\xe2", field[head + gap + 3]);
}

/* A comma is a decimal mark where it does not part the fields, and no field has a decimal point. */
static double read_number(reader *from, const char *field)
{
    char copy[64], *end = NULL;
    field += strspn(field, " ");
    if (has_grouped_digits(field))
        fail(from, "\"%.40s\" has its digits in groups: write numbers as 1234.5", field);
    if (!*field || field[strspn(field, DIGITS "+-.,eE ")] ||
        snprintf(copy, sizeof copy, "%s", field) >= (int)sizeof copy)
        return NAN;
    char *mark = strpbrk(copy, ".,");
    const char written = (char)(mark ? *mark : '\0');
    if (mark)
        *mark = '.';
    const double number = strtod(copy, &end);
    const bool whole_field = end != copy && !end[strspn(end, " ")];

    if (strchr(field, ',') && strpbrk(field, DIGITS) && (!whole_field || from->separator == ','))
        fail(from, "\"%s\" is ambiguous: write numbers as 1234.5", field);
    if (!whole_field)
        return NAN;
    if (written && from->decimal_mark && written != from->decimal_mark)
        fail(from, "\"%s\" has another decimal mark than the numbers before it", field);
    if (written)
        from->decimal_mark = written;
    if (fabs(number) > 1e100)
        fail(from, "%s is too large: the limit is 1e100", field);
    return number;
}

static void end_field(void *field, size_t length, void *arg)
{
    reader *from = arg;
    if (from->fields == COLUMNS_MAX) {
        fail(from, "there are more than %d columns", COLUMNS_MAX);
        return;
    }
    const double number = from->row[from->fields] = read_number(from, field);
    from->fields++;
    if (from->columns > 0 && strcasecmp(field, "total") == 0)
        fail(from, "this row looks like a total and not a point: remove it");
    from->filled = length > 0 ? from->fields : from->filled;
    if (isnan(number) && length > 0 && from->numeric[from->fields - 1])
        fail(from, "column %zu has \"%.40s\", which is no number", from->fields, (char *)field);
}

/* Titles and headers have no numbers, but for a header that the user has announced. */
static bool skip_heading(reader *from)
{
    bool has_number = false;
    for (size_t c = 0; c < from->filled; c++)
        has_number |= !isnan(from->row[c]);
    if (has_number && (from->first_row != HEADER_PRESENT || from->named_columns >= from->filled))
        return false;
    from->named_columns = has_number ? COLUMNS_MAX : from->filled;
    return true;
}

static void find_columns(reader *from)
{
    for (size_t c = 0; c < from->filled; c++) {
        from->numeric[c] = !isnan(from->row[c]);
        from->all->dimensions += from->numeric[c];
    }
    from->columns = from->filled;
    from->first_line = from->line;
    for (size_t c = 0; c < from->columns; c++)
        if (!from->numeric[c])
            fprintf(stderr, "kmeans: leaving out column %zu, which holds no numbers\n", c + 1);
}

static void add_point(reader *from)
{
    points *all = from->all;
    if (all->total == from->capacity) {
        from->capacity = 2 * from->capacity + 16;
        double *grown = realloc(all->values, from->capacity * all->dimensions * sizeof *grown);
        if (!grown) {
            fail(from, "out of memory");
            return;
        }
        all->values = grown;
    }
    double *value = &all->values[all->total++ * all->dimensions];
    for (size_t c = 0; c < from->columns || c < from->filled; c++) {
        const bool is_number = c < from->filled && !isnan(from->row[c]);
        if (is_number && from->numeric[c])
            *value++ = from->row[c];
        else if (is_number || from->numeric[c])
            fail(from,
                 "column %zu has no number on line %zu, but has one on line %zu: fill it in or "
                 "remove the row",
                 c + 1, is_number ? from->first_line : from->line,
                 is_number ? from->line : from->first_line);
    }
}

static void end_row(int terminator, void *arg)
{
    (void)terminator;
    reader *from = arg;
    if (from->columns == 0 && from->filled > 0 && !skip_heading(from))
        find_columns(from);
    if (from->columns > 0 && from->filled > 0 && !from->failed)
        add_point(from);
    from->fields = from->filled = 0;
}

/* Whether the first point reads like the names of columns: 0, 1, 2 as pandas writes them, years, or
 * any rising whole numbers above rows that all have fractions. */
static bool looks_like_header(const points *all)
{
    const double *const first = all->values;
    bool counts_up = all->dimensions > 1 || first[0] == 0;
    for (size_t d = 0; d < all->dimensions; d++) {
        if (first[d] != floor(first[d]) || (d > 0 && first[d] <= first[d - 1]))
            return false;
        counts_up &= d == 0 || first[d] == first[d - 1] + 1;
    }
    for (size_t i = 1; !counts_up && i < all->total; i++) {
        bool is_whole = true;
        for (const double *x = &first[i * all->dimensions]; x < &first[(i + 1) * all->dimensions];
             x++)
            is_whole &= *x == floor(*x);
        if (is_whole)
            return false;
    }
    return true;
}

/* With no row of text above it, the first row of numbers may name the columns. */
static void question_first_row(reader *from)
{
    if (from->failed || from->first_row != HEADER_UNSAID || from->named_columns >= from->columns ||
        from->all->total < 2)
        return;
    from->line = from->first_line;
    if (looks_like_header(from->all))
        fail(from, "this row may be a header or a point: give --header or --no-header");
    else
        fprintf(stderr,
                "kmeans: taking line %zu for a point; give --header if it names the columns\n",
                from->line);
}

/* The first that stands outside quotes on half of the lines. Commas come last, as they may be
 * decimal marks. */
static char find_separator(const char *content)
{
    for (const char *separator = "\t;|"; *separator; separator++) {
        size_t lines = 0, lines_with = 0;
        bool quoted = false, seen = false, blank = true;
        for (const char *at = content; *at; at++) {
            quoted ^= *at == '"';
            if (!quoted && (*at == '\n' || *at == '\r')) {
                seen = false;
                blank = true;
                continue;
            }
            lines += blank;
            blank = false;
            lines_with += !quoted && !seen && *at == *separator;
            seen |= !quoted && *at == *separator;
        }
        if (2 * lines_with >= lines)
            return *separator;
    }
    return ',';
}

/* A spreadsheet's errors, such as #N/A and #DIV/0!, begin with the same sign. */
static bool is_remark(const char *line)
{
    if (*line++ != '#' || strncmp(line, "N/A", 3) == 0)
        return false;
    const size_t letters = strspn(line, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
    return letters == 0 || (line[letters] != '!' && line[letters] != '?');
}

/* Feeds the parser a line at a time, to know where an error is. */
static void parse(reader *from, const char *content)
{
    struct csv_parser parser;
    csv_init(&parser, CSV_APPEND_NULL | CSV_STRICT | CSV_STRICT_FINI);
    from->separator = find_separator(content);
    csv_set_delim(&parser, (unsigned char)from->separator);
    while (*content && !from->failed) {
        size_t length = strcspn(content, "\r\n");
        length += strncmp(&content[length], "\r\n", 2) == 0 ? 2 : content[length] != '\0';
        from->line++;
        const bool remark = from->columns == 0 && is_remark(content);
        if (!remark && csv_parse(&parser, content, length, end_field, end_row, from) != length)
            fail(from, "a quotation mark is out of place: double it, and quote the whole field");
        content += length;
    }
    if (csv_fini(&parser, end_field, end_row, from) != 0)
        fail(from, "a quoted field is never closed");
    if (from->all->total == 0)
        fail(from, "there are no numbers; part them with commas, semicolons or tabs");
    question_first_row(from);
    csv_free(&parser);
}

bool points_read(const char *path, header first_row, points *all)
{
    FILE *file = fopen(path, "r");
    char *content = NULL;
    size_t capacity = 0;
    const ssize_t length = file ? getdelim(&content, &capacity, '\0', file) : -1;
    reader *from = allocate(1, sizeof *from);
    *from = (reader){.path = path,
                     .first_row = first_row,
                     .all = all,
                     .failed = length <= 0 || !content[length - 1]};
    if (length <= 0)
        fprintf(stderr, "kmeans: %s: %s\n", path,
                file && feof(file) ? "it is empty" : strerror(errno));
    else if (from->failed)
        fprintf(stderr, "kmeans: %s is UTF-16 or is no text: save it as CSV in UTF-8\n", path);
    else
        parse(from, strncmp(content, "\xef\xbb\xbf", 3) == 0 ? content + 3 : content);

    const bool read = !from->failed;
    free(from);
    free(content);
    if (file)
        fclose(file);
    return read;
}
