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

/* The bytes of the character at `at` if JSON lets it stand as it is, and else 0. */
static int plain_bytes(const unsigned char *at)
{
    if (*at < 0x80)
        return *at >= ' ' && *at != '"' && *at != '\\';
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const int bytes = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
    uint32_t code = *at & (0xffU >> bytes);
    for (int i = 1; i < bytes; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3fU);
    }
    const bool is_surrogate = code >= 0xd800 && code < 0xe000;
    return *at >= 0xc0 && code >= least[bytes] && code <= 0x10ffff && !is_surrogate ? bytes : 0;
}

void text_add_json(text *to, const char *string)
{
    const unsigned char *at = (const unsigned char *)string;
    for (const char *opening = "\"";; opening = "", at++) {
        const unsigned char *const plain = at;
        while (plain_bytes(at) > 0)
            at += plain_bytes(at);
        text_add(to, "%s%.*s%s", opening, (int)(at - plain), plain, *at ? "" : "\"");
        if (!*at)
            return;
        text_add(to, "\\u%04x", *at < 0x80 ? *at : 0xfffdU);
    }
}
