/* Turns the 32-bit arrays of a ferry_call32 into the counts and offsets that plugins take. */
#ifndef API_NARROW_H
#define API_NARROW_H

#include "api/overlap.h"

/* Gives `buffer` the given arrays, in the 2 * ranks entries of `wide`, and sets *elements to where
 * the last share ends. The base moves to the lowest share. So no offset is negative, and two sides
 * that lie apart in one buffer get different addresses: to a plugin, equal ones mean in place. */
ferry_status narrow_widen(const ferry_call *call, const ferry_shares32 *given, size_t ranks,
                          size_t *wide, layout *buffer, size_t *elements);

#endif
