/* Reads `name = value` lines under optional [section] headings. */
#include "settings/store.h"

#include "base/error.h"
#include "settings/spelling.h"

#include <string.h>

typedef struct {
    settings *all;
    const char *path; /* NULL for the options */
    size_t line;
    span section;
} reader;

static ferry_status refuse(const reader *from, span line, const char *cure)
{
    enum { SHOWN = 80 };
    if (line.end - line.start > SHOWN)
        line.end = line.start + SHOWN;
    return error_set(FERRY_ERR_CONFIG, "%s:%zu: cannot read \"%.*s\": %s",
                     from->path ? from->path : "options", from->line, SPAN(line), cure);
}

static const char *find(span piece, char mark)
{
    return memchr(piece.start, mark, (size_t)(piece.end - piece.start));
}

/* A comment begins a word, so that a path may hold '#' or ';'. */
static span without_comment(span piece)
{
    piece = span_trim(piece);
    for (const char *at = piece.start; at < piece.end; at++)
        if ((*at == '#' || *at == ';') && (at == piece.start || at[-1] == ' ' || at[-1] == '\t'))
            return span_trim((span){piece.start, at});
    return piece;
}

static bool is_blank(span piece)
{
    piece = without_comment(piece);
    return piece.start == piece.end;
}

static ferry_status read_heading(reader *from, span line)
{
    const char *close = find(line, ']');
    if (!close || !is_blank((span){close + 1, line.end}))
        return refuse(from, line, "write a heading as [section], on a line of its own");
    from->section = span_trim((span){line.start + 1, close});
    if (from->section.end - from->section.start > 64)
        return refuse(from, line, "no section has so long a name");
    return FERRY_OK;
}

static ferry_status read_assignment(const reader *from, span line)
{
    const char *equals = find(without_comment(line), '=');
    if (!equals || equals == line.start)
        return refuse(from, line, "write name = value, or begin a comment with #");

    span name = span_trim((span){line.start, equals});
    span value = span_trim((span){equals + 1, line.end});
    span after;
    (void)span_unquote(name, &name, &after);
    if (span_unquote(value, &value, &after)) {
        if (!is_blank(after))
            return refuse(from, line, "put one pair of quotes round the whole value");
    } else if (value.start < value.end && (*value.start == '"' || *value.start == '\'')) {
        return refuse(from, line, "close the quotes");
    } else {
        value = without_comment(value);
    }

    settings *all = from->all;
    const char *dot = from->section.start == from->section.end ? "" : ".";
    const assignment given = {
        .name = store_format(all, "%.*s%s%.*s", SPAN(from->section), dot, SPAN(name)),
        .value = store_format(all, "%.*s", SPAN(value)),
        .origin = from->path ? store_format(all, "%s:%zu", from->path, from->line) : "options",
        .line = from->path ? 0 : from->line,
        .headed = *dot != '\0'};
    return store_add(all, &given);
}

ferry_status lines_read(settings *all, const char *content, size_t bytes, const char *path)
{
    const char *source = path ? path : "the options' settings";
    if (memchr(content, '\0', bytes))
        return error_set(FERRY_ERR_CONFIG, "%s is UTF-16 or is no text: save it as UTF-8", source);
    if (bytes > LINES_BYTES_MAX)
        return error_set(FERRY_ERR_CONFIG, "%s is too long: the limit is 1 MiB", source);

    reader from = {.all = all, .path = path, .section = span_of("")};
    span rest = {content, content + bytes}, line;
    while (span_next(&rest, "\r\n", &line)) {
        if (rest.start < rest.end && rest.start[-1] == '\r' && *rest.start == '\n')
            rest.start++;
        from.line++;
        if (!is_blank(line))
            TRY(*line.start == '[' ? read_heading(&from, line) : read_assignment(&from, line));
    }
    return FERRY_OK;
}
