/* Turns the 32-bit arrays of a ferry_call32 into the counts and offsets that plugins take. */
#ifndef API_NARROW_H
#define API_NARROW_H

#include "runtime/request.h"

/* Sets the arrays of request->call, whose type is resolved, and may move its buffers' addresses so
 * that no offset is negative. `in` or `out` is NULL where this rank has no such shares. `ends` gets
 * where the last share of each ends, in elements, so that nobody need walk the arrays for that. */
ferry_status narrow_widen(ferry_request *request, const ferry_shares32 *in,
                          const ferry_shares32 *out, size_t ends[2]);

#endif
