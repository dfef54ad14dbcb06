/* A simulated thread's accesses to memory. Each is checked for bounds, rights and alignment.
 *
 * A store waits in its block's buffer, in pieces of 8 bytes and one for each multicast copy, and
 * the pieces arrive in any order until a fence. That is weaker than a GPU in one way: not even the
 * storing thread sees them sooner. No kernel here reads back what it wrote. */
#include "probes.h"
#include "standin.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct delayed_store {
    char *at;
    uint64_t value;
    uint32_t bytes;
    bool adds;
} delayed_store;

static void deliver(const delayed_store *store)
{
    if (store->adds)
        __atomic_fetch_add((uint32_t *)store->at, (uint32_t)store->value, __ATOMIC_ACQ_REL);
    else if (store->bytes == 8)
        __atomic_store_n((uint64_t *)store->at, store->value, __ATOMIC_RELEASE);
    else if (store->bytes == 4)
        __atomic_store_n((uint32_t *)store->at, (uint32_t)store->value, __ATOMIC_RELEASE);
    else
        memcpy(store->at, &store->value, store->bytes);
}

static void delay(delayed_store store)
{
    store_buffer *const buffer = running_stores();
    if (buffer->count == buffer->capacity) {
        buffer->capacity = 2 * buffer->capacity + 256;
        buffer->stores = realloc(buffer->stores, buffer->capacity * sizeof store);
        if (!buffer->stores)
            violation("out of host memory");
    }
    buffer->stores[buffer->count++] = store;
}

void stores_trickle(store_buffer *buffer)
{
    const uint32_t quarters = random_below(6); /* none, some, or most often all */
    size_t kept = 0;
    for (size_t i = 0; i < buffer->count; i++) {
        if (random_below(4) < quarters)
            deliver(&buffer->stores[i]);
        else
            buffer->stores[kept++] = buffer->stores[i];
    }
    buffer->count = kept;
}

void stores_flush(store_buffer *buffer)
{
    for (size_t i = 0; i < buffer->count; i++)
        deliver(&buffer->stores[i]);
    buffer->count = 0;
}

static void begin_access(uint64_t at, uint32_t bytes)
{
    if (at & (bytes - 1))
        violation("an access of %u bytes at %#llx is misaligned", bytes, (unsigned long long)at);
    running_may_yield();
}

static void read_now(void *to, const char *from, uint32_t bytes)
{
    if (bytes == 4)
        *(uint32_t *)to = __atomic_load_n((const uint32_t *)from, __ATOMIC_ACQUIRE);
    else if (bytes < 4)
        memcpy(to, from, bytes);
    for (uint32_t i = 0; i < bytes / 8; i++)
        ((uint64_t *)to)[i] = __atomic_load_n((const uint64_t *)from + i, __ATOMIC_ACQUIRE);
}

static size_t stored_bytes;

size_t standin_stored_bytes(void)
{
    engine_lock();
    const size_t bytes = stored_bytes;
    engine_unlock();
    return bytes;
}

static void write_later(char *to, const void *from, uint32_t bytes)
{
    stored_bytes += bytes;
    uint64_t words[2] = {0};
    memcpy(words, from, bytes);
    delay((delayed_store){to, words[0], bytes < 8 ? bytes : 8, false});
    if (bytes == 16)
        delay((delayed_store){to + 8, words[1], 8, false});
}

void simulated_load(uint64_t at, void *to, uint32_t bytes)
{
    begin_access(at, bytes);
    read_now(to, memory_reach(running_gpu(), at, bytes), bytes);
    if (running_stores()->needs_acquire && range_overlapping(at, 1, false)->home != running_gpu())
        violation("a block loads %#llx from another GPU before any acquire",
                  (unsigned long long)at);
}

void simulated_acquire(void)
{
    running_stores()->needs_acquire = false;
}

void simulated_store(uint64_t at, const void *from, uint32_t bytes)
{
    begin_access(at, bytes);
    write_later(memory_reach(running_gpu(), at, bytes), from, bytes);
}

void simulated_fence(void)
{
    stores_flush(running_stores());
}

void simulated_multicast_store(uint64_t at, const void *from, uint32_t bytes)
{
    char *copies[GPUS_MAX];
    begin_access(at, bytes);
    for (int i = memory_reach_group(running_gpu(), at, bytes, copies); i-- > 0;)
        write_later(copies[i], from, bytes);
}

static bool drops_increments;
static unsigned increments_dropped;

unsigned standin_drop_increments(bool faulty)
{
    engine_lock();
    const unsigned dropped = increments_dropped;
    drops_increments = faulty;
    increments_dropped = 0;
    engine_unlock();
    return dropped;
}

void simulated_multicast_increment(uint64_t at)
{
    char *copies[GPUS_MAX];
    begin_access(at, 4);
    const int count = memory_reach_group(running_gpu(), at, 4, copies);
    increments_dropped += drops_increments;
    for (int i = count; i-- > (drops_increments ? count - 1 : 0);)
        delay((delayed_store){copies[i], 1, 4, true});
}

uint32_t simulated_multicast_load(uint64_t at, void *packs)
{
    char *copies[GPUS_MAX];
    begin_access(at, 16);
    const int count = memory_reach_group(running_gpu(), at, 16, copies);
    const int first = (int)random_below((uint32_t)count);
    for (int i = 0; i < count; i++)
        read_now((char *)packs + 16 * i, copies[(first + i) % count], 16);
    return (uint32_t)count;
}

/* ---- The GPU's two conversions --------------------------------------------------------------- */

float simulated_widen_float16(uint16_t bits)
{
    const int exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
    const float magnitude = exponent == 0x1f ? (fraction ? NAN : INFINITY)
                            : exponent == 0
                                ? (float)fraction * 0x1p-24F
                                : (float)(fraction + 0x400) * 0x1p-25F * (float)(1 << exponent);
    return bits & 0x8000 ? -magnitude : magnitude;
}

uint16_t simulated_narrow_float16(float value)
{
    if (isnan(value))
        return 0x7fff;
    const int sign = signbit(value) ? 0x8000 : 0;
    const float magnitude = fabsf(value);
    if (magnitude >= 65520)
        return (uint16_t)(sign | 0x7c00);
    const int exponent = magnitude < 0x1p-14F ? -14 : ilogbf(magnitude);
    return (uint16_t)(sign |
                      (((exponent + 14) << 10) + (int)rintf(ldexpf(magnitude, 10 - exponent))));
}
