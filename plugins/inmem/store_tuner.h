/* Learns whether what this rank writes for another is better written past the cache.
 *
 * A plain store must first take its line from the last reader. Between cores that share no cache,
 * that costs more than a trip through memory. The writer can tell alone, by timing a few copies of
 * each kind, and the reader need not know. */
#ifndef INMEM_STORE_TUNER_H
#define INMEM_STORE_TUNER_H

#include "common.h"

typedef struct {
    bool nontemporal; /* the choice */
    unsigned copies;  /* so far in this period */
    int64_t start;
    float times[2]; /* of a plain and a non-temporal copy, in nanoseconds a byte */
} store_record;

/* It starts as zeros. */
typedef struct {
    store_record records[3]; /* see stores_class() */
} store_tuner;

/* Lengths are judged apart, since the fence after a non-temporal copy weighs on a short one. */
static inline unsigned stores_class(size_t bytes)
{
    return (unsigned)(bytes >= 16 * KIB) + (bytes >= 128 * KIB);
}

/* In a period, two copies of each kind are timed, and the shorter counts. They are not the first,
 * which may touch new pages. The non-temporal ones are left out while the plain ones beat their
 * last time. */
enum { STORES_UNTIMED = 4, STORES_TIMED = 4, STORES_PERIOD = 128 };

static inline bool stores_are_tuned(size_t bytes)
{
    return HAS_NONTEMPORAL && bytes > 2 * KIB;
}

/* Which of the timed copies the next is, if that is below STORES_TIMED. */
static inline unsigned stores_trial(const store_record *self)
{
    return self->copies - STORES_UNTIMED;
}

static inline bool stores_bypass_cache(const store_tuner *tuner, size_t bytes)
{
    const store_record *const self = &tuner->records[stores_class(bytes)];
    const unsigned trial = stores_trial(self);
    return stores_are_tuned(bytes) &&
           (trial < STORES_TIMED ? trial >= STORES_TIMED / 2 : self->nontemporal);
}

/* Comes before a copy, and returns whether that is to be non-temporal. */
static inline bool stores_begin(store_tuner *tuner, const ferry_services *core, size_t bytes)
{
    store_record *const self = &tuner->records[stores_class(bytes)];
    if (stores_are_tuned(bytes) && stores_trial(self) < STORES_TIMED)
        self->start = core->now();
    return stores_bypass_cache(tuner, bytes);
}

/* Comes after the copy, if it was made. */
static inline void stores_end(store_tuner *tuner, const ferry_services *core, size_t bytes)
{
    if (!stores_are_tuned(bytes))
        return;
    store_record *const self = &tuner->records[stores_class(bytes)];
    const unsigned trial = stores_trial(self);
    if (trial < STORES_TIMED) {
        const float time = (float)(core->now() - self->start) / (float)bytes;
        float *const shortest = &self->times[trial / 2];
        *shortest = trial % 2 == 0 || time < *shortest ? time : *shortest;
        /* The margin pays for the reader's trip to memory. */
        self->nontemporal = self->times[0] > 1.5F * self->times[1];
        if (trial == 1 && self->times[0] < self->times[1]) {
            self->times[1] *= 0.75F; /* so that one slow trial is not the last */
            self->copies += STORES_TIMED / 2;
        }
    }
    self->copies = (self->copies + 1) % STORES_PERIOD;
}

#endif
