/* Where a schedule's messages travel: a tag and a context that only equal calls share.
 *
 * So the messages of calls that differ never match, and cost nothing to compare. The ranks then
 * wait, until fault/inquiry.c finds out why. */
#ifndef COLLECTIVES_TAG_H
#define COLLECTIVES_TAG_H

#include "runtime/request.h"

/* Calls whose sequence numbers are this far apart can have the same tag. */
enum { TAG_PERIOD = 16 };

enum {
    CODES_IN_A_TAG = (FERRY_TAG_MAX + 1) / TAG_PERIOD,
    CODES = CODES_IN_A_TAG * CONTEXT_PAGES,
    CALL_CODES = 262139, /* a prime; the codes from here on are for comparisons */
    CHECK_CODE = CALL_CODES,
    CLOSING_CODE
};

typedef struct {
    traffic kind;
    int tag;
} channel;

static inline channel channel_of(uint32_t code, uint64_t sequence)
{
    return (channel){traffic_on_page(TRAFFIC_COLLECTIVE, code / CODES_IN_A_TAG),
                     (int)(code % CODES_IN_A_TAG * TAG_PERIOD + sequence % TAG_PERIOD)};
}

/* The code of a call that has begun, below CALL_CODES. A phase has that of its whole. */
uint32_t tag_code(const ferry_request *request);

#endif
