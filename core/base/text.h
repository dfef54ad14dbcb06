/* Builds a sentence in a fixed buffer, cutting it short where it does not fit. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <ferry/plugin.h>

#include <stdarg.h>

typedef struct {
    char *bytes; /* always terminated */
    size_t length, capacity;
} text;

text text_in(char *bytes, size_t capacity);
void text_add(text *to, const char *format, ...) FERRY_PRINTF(2);
void text_add_list(text *to, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
/* Adds it as a JSON string, with U+FFFD for each byte that is not part of valid UTF-8. */
void text_add_json(text *to, const char *string);

#endif
