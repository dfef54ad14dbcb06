/* Words as people type them. None of this depends on the program's locale. */
#ifndef SETTINGS_SPELLING_H
#define SETTINGS_SPELLING_H

#include <stdbool.h>
#include <stddef.h>

/* Part of a string. */
typedef struct {
    const char *start, *end;
} span;

/* The arguments for "%.*s". */
#define SPAN(piece) (int)((piece).end - (piece).start), (piece).start

span span_of(const char *string);
/* Without the blanks at its ends. */
span span_trim(span piece);
/* Takes the part before the first of `separators` off `rest`, trimmed. False once none is left. */
bool span_next(span *rest, const char *separators, span *part);
/* If it opens with a quotation mark that is closed, gives what is inside and what follows. */
bool span_unquote(span piece, span *inside, span *after);

char spelling_lower(char letter);
/* Lower case, and '_' for anything that parts the words of a name. */
char spelling_fold(char letter);
/* Whether they are equal once folded. */
bool spelling_equal(span left, span right);
/* The position of `word` in "one|two|three", or -1. */
int spelling_find(span word, const char *words);
/* How many letters must be added, dropped, changed or swapped to turn one into the other. */
size_t spelling_distance(const char *left, const char *right);

#endif
