/* A run: one schedule being carried out, with the memory and the requests that it needs. */
#ifndef COLLECTIVES_RUN_H
#define COLLECTIVES_RUN_H

#include "collectives/schedule.h"
#include "collectives/tag.h"

typedef struct run run;

typedef struct {
    ferry_request request; /* first, so that it leads to its action */
    run *owner;
    const step *origin;
    bool busy; /* until its `then` has been called, which is later than its end */
} action;

struct run {
    list link; /* in its queue's running or spare list */
    /* Its queue sets these. */
    struct queue *queue;
    void (*advance)(struct queue *queue); /* called whenever an action has ended */
    ferry_status (*start_phase)(ferry_request *phase);

    ferry_request *request;
    channel channel;

    schedule plan;
    ferry_call planned; /* what the plan was built for; its pointers are only compared */
    uint64_t lists;     /* a hash of that call's counts and offsets */
    bool is_planned, in_place;
    char *buffers[BUFFER_KINDS];
    size_t scratch_capacity;

    size_t next_step;
    size_t started, ended; /* action n uses actions[n % ACTIONS_AT_ONCE] */
    size_t phases_left[LEVELS];
    action actions[ACTIONS_AT_ONCE];
};

/* NULL, with the error set, if there is no memory. */
run *run_create(void);
void run_destroy(run *r);

typedef void (*schedule_builder)(const ferry_comm *comm, const ferry_call *call, schedule *s);

/* Whether the plan that it has will do for a request. A run serves one communicator and builder. */
bool run_fits(const run *r, const ferry_request *request);
/* Builds the plan for a request. */
void run_plan(run *r, const ferry_request *request, schedule_builder build);
/* Gets the scratch memory that the plan needs, or returns the error that building it met. */
ferry_status run_reserve(run *r);
/* For runs that are not running. */
void run_swap_scratch(run *a, run *b);
/* Gives back scratch memory that is too large to keep for a later call. */
void run_trim(run *r);

/* The call that a phase of the plan makes, and the communicator that it makes it on. */
ferry_call run_phase_call(const run *r, const phase *p);

static inline ferry_comm *comm_of_level(const ferry_comm *comm, level where)
{
    return where == WITHIN_DOMAIN ? comm->within_domain : comm->across_domains;
}

/* Goes to the first step of a plan that is reserved. */
void run_rewind(run *r, ferry_request *request, channel where);
/* Takes the steps that need no waiting, but no phase on a level that is `held`. Returns whether the
 * run is over: done, or given up in a failed world, and either way with no action left. */
bool run_advance(run *r, const bool held[LEVELS]);

#endif
