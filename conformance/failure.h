/* For cases that fail a world. */
#ifndef CONFORMANCE_FAILURE_H
#define CONFORMANCE_FAILURE_H

#include "call.h"

enum { ANY_RANK = -2 };

/* Returns on rank `last` only once all others have called it, so that a failure which that rank
 * then causes cannot end their earlier calls. */
void let_one_be_last(trial *t, int last);

/* The world has this failure, every later call returns it, and a second cause changes nothing. */
void expect_failed_world(trial *t, ferry_comm *world, ferry_status failure, int rank_concerned);

/* The last rank makes the odd call and the others the usual one. Every rank's error names both. */
void expect_mismatch(trial *t, call_shape usual, call_shape odd, const char *one_side,
                     const char *other_side);

/* In an allgatherv, the last rank expects more than rank 0 gives. */
void expect_mismatch_in_counts(trial *t);

#endif
