/* Builds a sentence in a fixed buffer. */
#include "base/text.h"

#include <stdio.h>

text text_in(char *bytes, size_t capacity)
{
    bytes[0] = '\0';
    return (text){.bytes = bytes, .capacity = capacity};
}

void text_add_list(text *to, const char *format, va_list arguments)
{
    const size_t room = to->capacity - to->length;
    const int wanted = vsnprintf(to->bytes + to->length, room, format, arguments);
    if (wanted > 0)
        to->length += (size_t)wanted < room ? (size_t)wanted : room - 1;
}

void text_add(text *to, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_add_list(to, format, arguments);
    va_end(arguments);
}
