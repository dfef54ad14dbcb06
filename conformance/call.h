/* A collective call with made-up data, which knows its right result. */
#ifndef CONFORMANCE_CALL_H
#define CONFORMANCE_CALL_H

#include "reference.h"

enum { COLLECTIVE_COUNT = FERRY_ALLTOALLV + 1 };

/* Where the shares of gatherv and its kin lie. */
typedef enum {
    LAYOUT_PACKED,   /* NULL offsets */
    LAYOUT_GAPS,     /* in rank order, with elements between them that must stay untouched */
    LAYOUT_REVERSED, /* likewise, from the last rank to the first */
    LAYOUT_COUNT
} share_layout;

/* The same on all ranks. Fields that the collective lacks are ignored. */
typedef struct {
    ferry_collective collective;
    ferry_type type;
    ferry_op op;
    size_t count; /* uneven shares have up to this many elements, and some have none */
    int root;
    bool nonblocking, in_place;
    bool misaligned; /* only to the element, and differently on each rank */
    share_layout layout;
    value_kind values;
    uint64_t seed;
} call_shape;

typedef struct {
    bool reduces, rooted, uneven;
    bool in_shares, out_shares; /* the buffer holds a share for every rank */
} collective_traits;

typedef struct {
    size_t *counts, *offsets; /* an entry a share */
    size_t length;            /* in elements, gaps included */
    buffer *memory;           /* NULL where this rank needs none, or it lies in the other side's */
    uint8_t *data, *model;
} call_side;

typedef struct {
    call_shape shape;
    ferry_comm *comm;
    int rank, size;
    call_side in, out;
} call;

collective_traits traits_of(ferry_collective collective);

/* Any valid shape for `size` ranks, drawn from the trial's stream. */
call_shape random_shape(trial *t, ferry_collective collective, int size);

call *call_prepare(trial *t, ferry_comm *comm, const call_shape *shape);
/* `request` is used only if the shape is nonblocking. */
ferry_status call_start(const call *c, ferry_request **request);
/* Once it has ended: checks the result, the input, the gaps and the guards, and frees it. */
void call_finish(trial *t, call *c);
/* Names the call in the report of a failure. */
void call_note(trial *t, const call *c);

/* All of that, with a wait where it is nonblocking. */
void call_check(trial *t, ferry_comm *comm, const call_shape *shape);

#endif
