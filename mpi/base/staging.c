/* Keeps a list of spare staging buffers for each power of two. Ferry's lock guards them. */
#include "base/staging.h"

#include "base/process.h"

#include <stdalign.h>
#include <stdlib.h>

enum { SMALLEST_BITS = 8, LARGEST_BITS = 24, MOST_KEPT_BYTES = 64 << 20, CACHE_LINE_BYTES = 64 };

typedef struct header {
    alignas(CACHE_LINE_BYTES) struct header *next;
    int bits; /* one that has more than the largest is just as long as was asked for */
} header;

static header *spare[LARGEST_BITS + 1];
static size_t kept_bytes;

void *staging_take(size_t bytes)
{
    const int bits = bytes <= 1 << SMALLEST_BITS ? SMALLEST_BITS : 64 - __builtin_clzl(bytes - 1);
    void *taken = NULL;
    if (bits <= LARGEST_BITS) {
        bytes = (size_t)1 << bits;
        ferry_lock(process.world);
        taken = spare[bits];
        if (taken) {
            spare[bits] = spare[bits]->next;
            kept_bytes -= bytes;
        }
        ferry_unlock(process.world);
    }
    if (!taken && (bytes > PTRDIFF_MAX ||
                   posix_memalign(&taken, alignof(header), sizeof(header) + bytes) != 0))
        return NULL;
    ((header *)taken)->bits = bits;
    return (header *)taken + 1;
}

void staging_give_back(void *buffer)
{
    if (!buffer)
        return;
    header *const given = (header *)buffer - 1;
    const size_t bytes = (size_t)1 << given->bits;
    ferry_lock(process.world);
    if (given->bits <= LARGEST_BITS && kept_bytes + bytes <= MOST_KEPT_BYTES) {
        given->next = spare[given->bits];
        spare[given->bits] = given;
        kept_bytes += bytes;
    } else {
        free(given);
    }
    ferry_unlock(process.world);
}

void staging_close(void)
{
    for (int bits = 0; bits <= LARGEST_BITS; bits++) {
        while (spare[bits]) {
            header *const first = spare[bits];
            spare[bits] = first->next;
            free(first);
        }
    }
}
