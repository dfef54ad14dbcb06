/* The autotuner learns by which route long data moves fastest.
 *
 * None always wins. Between cores that share a cache, staging saves the kernel's work on every
 * page. Between cores that do not, a line that is overwritten must first be taken from its last
 * reader, and it is faster to write it past the cache. Topology cannot tell these apart where ranks
 * migrate or the machine is virtual, so the calls themselves are timed. All routes give the same
 * bits. */
#ifndef INMEM_AUTOTUNE_H
#define INMEM_AUTOTUNE_H

#include "common.h"

/* DIRECT or STAGED, and with NONTEMPORAL, what a rank writes for another goes past the cache. */
typedef unsigned route;
enum { DIRECT = 0, STAGED = 1, NONTEMPORAL = 2, ROUTES = 4 };

/* A bit for each route. It is never empty. */
typedef unsigned route_set;
#define ONLY(way) (1U << (way))

/* Shorter calls take the first route of a set, untimed. */
#define AUTOTUNED_FROM (16 * KIB)

/* Of lengths below 64 KiB, below 256 KiB, and so on; the last has all from 16 MiB. */
enum { LENGTH_CLASSES = 6 };

typedef struct {
    /* The last two, in nanoseconds a byte. The shorter counts, so that neither a cold cache nor an
     * interrupt decides. One not yet taken is 0, and so has its route tried. */
    float times[2];
    uint16_t waited; /* calls since it was last taken */
    uint16_t trials; /* so far, up to a limit */
} route_record;

/* Of calls of one kind. It starts as zeros. */
typedef struct {
    route_record records[LENGTH_CLASSES][ROUTES];
} autotuner;

/* One call that is being timed. */
typedef struct {
    autotuner *of; /* NULL if it is not */
    size_t bytes;
    route_set open;
    route taken;
    int64_t start;
    /* The lines that a peer reads in place must come back when the program next writes them. This
     * is the time that takes, as a multiple of the call's own time by pointer. */
    unsigned rewriting;
} sample;

route autotune_choose(const autotuner *self, size_t bytes, route_set open);
void autotune_record(const sample *call, int64_t nanoseconds);

static inline sample sample_start(const ferry_services *core, autotuner *of, size_t bytes,
                                  route_set open, route taken)
{
    if (bytes < AUTOTUNED_FROM || open == ONLY(taken))
        return (sample){.taken = taken};
    return (sample){of, bytes, open, taken, .start = core->now(), .rewriting = 1};
}

static inline void sample_end(const ferry_services *core, sample *self)
{
    if (self->of)
        autotune_record(self, core->now() - self->start);
    self->of = NULL;
}

#endif
