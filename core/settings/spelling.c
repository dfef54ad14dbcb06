/* Trims, splits and compares words, whatever their case and the locale. */
#include "settings/spelling.h"

#include <stdint.h>
#include <string.h>

span span_of(const char *string)
{
    return (span){string, string + strlen(string)};
}

static bool starts_with(const char *start, const char *end, const char *mark)
{
    return (size_t)(end - start) >= strlen(mark) && memcmp(start, mark, strlen(mark)) == 0;
}

span span_trim(span piece)
{
    /* The last two are the no-break space of pasted text, and a byte-order mark. */
    static const char *const blanks[] = {" ", "\t", "\r", "\n", "\f", "\xc2\xa0", "\xef\xbb\xbf"};
    for (size_t i = 0; i < sizeof blanks / sizeof *blanks;) {
        const size_t length = strlen(blanks[i]);
        if (starts_with(piece.start, piece.end, blanks[i])) {
            piece.start += length;
            i = 0;
        } else if ((size_t)(piece.end - piece.start) >= length &&
                   starts_with(piece.end - length, piece.end, blanks[i])) {
            piece.end -= length;
            i = 0;
        } else {
            i++;
        }
    }
    return piece;
}

bool span_next(span *rest, const char *separators, span *part)
{
    if (rest->start == rest->end)
        return false;
    const char *end = rest->start;
    while (end < rest->end && !strchr(separators, *end))
        end++;
    *part = span_trim((span){rest->start, end});
    rest->start = end < rest->end ? end + 1 : end;
    return true;
}

bool span_unquote(span piece, span *inside, span *after)
{
    /* The last two are the curly ones of word processors. */
    static const char *const marks[][2] = {{"\"", "\""},
                                           {"'", "'"},
                                           {"\xe2\x80\x9c", "\xe2\x80\x9d"},
                                           {"\xe2\x80\x98", "\xe2\x80\x99"}};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
        if (!starts_with(piece.start, piece.end, marks[i][0]))
            continue;
        const char *start = piece.start + strlen(marks[i][0]);
        const size_t length = strlen(marks[i][1]);
        const char *close = memmem(start, (size_t)(piece.end - start), marks[i][1], length);
        if (!close)
            return false;
        *inside = (span){start, close};
        *after = (span){close + length, piece.end};
        return true;
    }
    return false;
}

char spelling_lower(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

char spelling_fold(char letter)
{
    return (char)(letter == '.' || letter == '-' || letter == ' ' ? '_' : spelling_lower(letter));
}

bool spelling_equal(span left, span right)
{
    if (left.end - left.start != right.end - right.start)
        return false;
    for (; left.start < left.end; left.start++, right.start++)
        if (spelling_fold(*left.start) != spelling_fold(*right.start))
            return false;
    return true;
}

int spelling_find(span word, const char *words)
{
    span rest = span_of(words), each;
    for (int position = 0; span_next(&rest, "|", &each); position++)
        if (spelling_equal(word, each))
            return position;
    return -1;
}

static size_t least(size_t left, size_t right)
{
    return left < right ? left : right;
}

/* The optimal string alignment distance, keeping the last three rows of its table. */
size_t spelling_distance(const char *left, const char *right)
{
    enum { LONGEST = 127 };
    const size_t height = strnlen(left, LONGEST), width = strnlen(right, LONGEST);
    size_t rows[3][LONGEST + 1] = {{0}};
    for (size_t i = 0; i <= height; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= width; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            row[j] = least(least(above[j], row[j - 1]) + 1,
                           above[j - 1] + (left[i - 1] != right[j - 1]));
            if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1])
                row[j] = least(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[height % 3][width];
}
