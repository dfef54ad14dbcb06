/* Plans: collectives that own their buffers, and run many times. */
#ifndef COMM_PLAN_H
#define COMM_PLAN_H

#include "comm/region.h"
#include "runtime/request.h"

struct ferry_plan {
    resource in_world;
    ferry_request request; /* its call has the buffers, and the sizes of the next run */
    bool started;          /* and not yet seen to have ended */
    region memory;         /* the input, and then the result */

    size_t capacity; /* the greatest of any rank */
    /* An entry a rank in an allgatherv, and else NULL. */
    size_t *capacities, *counts, *offsets;
};

/* What a plan is to be, with its arguments checked. */
typedef struct {
    ferry_call call;          /* the collective, its type and its operation */
    size_t capacity;          /* the greatest of any rank */
    const size_t *capacities; /* of an allgatherv */
    size_t input_bytes, result_bytes;
} plan_outline;

/* As in ferry.h, with the world entered. The errors are those of fail_world_on_error(). */
ferry_status plan_create(ferry_comm *comm, const plan_outline *outline, ferry_plan **created);
/* It is freed whatever this returns, in a failed world too, unless a device refuses the fence. */
ferry_status plan_free(ferry_plan *self);

/* Sizes an allgatherv, within its capacities. */
void plan_set_counts(ferry_plan *self, const size_t *counts);

#endif
