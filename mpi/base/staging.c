/* Keeps a list of spare staging buffers for each power of two. Ferry's lock guards them. */
#include "base/staging.h"

#include "base/process.h"

#include <stdalign.h>
#include <stdlib.h>

enum { SMALLEST_BITS = 8, LARGEST_BITS = 24, MOST_KEPT_BYTES = 64 << 20, CACHE_LINE_BYTES = 64 };

/* Buffers of these sizes are from ferry_alloc(), so that the host's other ranks read them in place.
 * Shorter data goes eagerly, and a longer buffer is often only partly used. */
enum { FIRST_SHARED_BITS = 15, LAST_SHARED_BITS = 20 };

typedef struct header {
    alignas(CACHE_LINE_BYTES) struct header *next;
    int bits; /* one that has more than the largest is just as long as was asked for */
    bool is_shared;
} header;

static header *spare[LARGEST_BITS + 1];
static size_t kept_bytes;

static header *allocate(int bits, size_t bytes)
{
    void *made = NULL;
    const bool is_shared = bits >= FIRST_SHARED_BITS && bits <= LAST_SHARED_BITS &&
                           ferry_alloc(process.world, sizeof(header) + bytes, &made) == FERRY_OK;
    if (!is_shared && (bytes > PTRDIFF_MAX ||
                       posix_memalign(&made, alignof(header), sizeof(header) + bytes) != 0))
        return NULL;
    *(header *)made = (header){.bits = bits, .is_shared = is_shared};
    return made;
}

static void release(header *unused)
{
    if (unused->is_shared)
        (void)ferry_free(process.world, unused);
    else
        free(unused);
}

static header *take_spare(int bits)
{
    ferry_lock(process.world);
    header *const taken = spare[bits];
    if (taken) {
        spare[bits] = taken->next;
        kept_bytes -= (size_t)1 << bits;
    }
    ferry_unlock(process.world);
    return taken;
}

void *staging_take(size_t bytes)
{
    const int bits = bytes <= 1 << SMALLEST_BITS ? SMALLEST_BITS : 64 - __builtin_clzl(bytes - 1);
    header *taken = bits <= LARGEST_BITS ? take_spare(bits) : NULL;
    if (!taken)
        taken = allocate(bits, bits <= LARGEST_BITS ? (size_t)1 << bits : bytes);
    return taken ? taken + 1 : NULL;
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
        release(given);
    }
    ferry_unlock(process.world);
}

void staging_close(void)
{
    for (int bits = 0; bits <= LARGEST_BITS; bits++)
        while (spare[bits])
            release(take_spare(bits));
}
