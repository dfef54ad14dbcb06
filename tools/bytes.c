/* Reads a number of bytes. */
#include "bytes.h"

#include <stdlib.h>
#include <strings.h>

bool bytes_parse(const char *text, size_t *bytes)
{
    static const char *const units[][2] = {{"", "B"}, {"K", "KiB"}, {"M", "MiB"}, {"G", "GiB"}};
    char *unit = NULL;
    const unsigned long long number = strtoull(text, &unit, 10);
    for (int i = 0; i < 4 && *text >= '0' && *text <= '9'; i++) {
        if (strcasecmp(unit, units[i][0]) == 0 || strcasecmp(unit, units[i][1]) == 0) {
            *bytes = (size_t)number << 10 * i;
            return number <= 1ULL << (40 - 10 * i);
        }
    }
    return false;
}
