/* A queue runs a communicator's schedules, oldest first and a few at a time. */
#ifndef COLLECTIVES_QUEUE_H
#define COLLECTIVES_QUEUE_H

#include "collectives/run.h"

/* A communicator has this many queues, which share the tags out between them. */
enum { QUEUES = 2 };

/* What one queue does with its requests. */
typedef struct {
    int number; /* below QUEUES */
    int most_running;
    /* Whether a plan's request has a run of its own for this queue. */
    bool serves_plans;
    schedule_builder build;
    /* The schedule has run, and the world has not failed. */
    void (*done)(ferry_request *request);
} queue_role;

typedef struct queue {
    const queue_role *role;
    list waiting;        /* requests, which have no schedule and no memory yet */
    list running, spare; /* runs */
    int running_count;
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
