/* A queue runs a communicator's schedules, oldest first and a few at a time. */
#ifndef COLLECTIVES_QUEUE_H
#define COLLECTIVES_QUEUE_H

#include "collectives/run.h"

/* What one queue does with its requests. */
typedef struct {
    /* The code of all its messages, or 0 for that of each call. With one, calls run singly. */
    uint32_t code;
    /* Whether a plan's request has a run of its own for this queue. */
    bool serves_plans;
    schedule_builder build;
    ferry_status (*start_phase)(ferry_request *phase);
    /* The schedule has run, and the world has not failed. */
    void (*done)(ferry_request *request);
} queue_role;

typedef struct queue {
    const queue_role *role;
    list waiting;        /* requests, which have no schedule and no memory yet */
    list running, spare; /* runs */
} queue;

void queue_init(queue *q, const queue_role *role);
void queue_free(queue *q);

/* Gets the memory for a request's schedule now. It lasts in a queue that runs one at a time. */
ferry_status queue_prepare(queue *q, ferry_request *request);
/* Takes a request that has begun as the core's, and may be done with it before it returns. */
void queue_add(queue *q, ferry_request *request);
/* Takes every step that needs no waiting. */
void queue_advance(queue *q);

#endif
