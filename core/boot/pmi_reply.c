/* The text of PMI-1. Servers differ in the fields that they send and in their order. */
#include "boot/pmi_reply.h"

#include <string.h>

static const char hexadecimal[] = "0123456789abcdef";

static const char *find_value(const char *reply, const char *key)
{
    const size_t key_bytes = strlen(key);
    for (reply += strspn(reply, " "); *reply; reply += strspn(reply, " ")) {
        if (strncmp(reply, key, key_bytes) == 0 && reply[key_bytes] == '=')
            return reply + key_bytes + 1;
        reply += strcspn(reply, " ");
    }
    return NULL;
}

bool pmi_reply_field(const char *reply, const char *key, char *value, size_t capacity)
{
    const char *found = find_value(reply, key);
    const size_t bytes = found ? strcspn(found, " ") : 0;
    if (!found || bytes >= capacity)
        return false;
    memcpy(value, found, bytes);
    value[bytes] = '\0';
    return true;
}

static bool field_is(const char *reply, const char *key, const char *expected)
{
    char value[32];
    return pmi_reply_field(reply, key, value, sizeof value) && strcmp(value, expected) == 0;
}

bool pmi_reply_is(const char *reply, const char *command)
{
    return field_is(reply, "cmd", command) &&
           (!find_value(reply, "rc") || field_is(reply, "rc", "0"));
}

void pmi_encode(const void *data, size_t bytes, char *digits)
{
    const unsigned char *from = data;
    for (size_t i = 0; i < bytes; i++) {
        *digits++ = hexadecimal[from[i] >> 4];
        *digits++ = hexadecimal[from[i] & 15];
    }
    *digits = '\0';
}

bool pmi_decode(const char *digits, void *data, size_t bytes)
{
    unsigned char *to = data;
    if (strspn(digits, hexadecimal) != 2 * bytes || digits[2 * bytes] != '\0')
        return false;
    for (size_t i = 0; i < bytes; i++)
        to[i] = (unsigned char)(16 * (strchr(hexadecimal, digits[2 * i]) - hexadecimal) +
                                (strchr(hexadecimal, digits[2 * i + 1]) - hexadecimal));
    return true;
}
