/* A backlog is the unfinished work with one rank. A mark is a request that ends once all the work
 * before it has, whatever has been added since. */
#ifndef RMA_BACKLOG_H
#define RMA_BACKLOG_H

#include "runtime/request.h"

/* It starts as zeros, and must not move. */
typedef struct {
    ferry_request *newest; /* the mark that comes after all its work, or NULL if there is none */
    size_t loans;          /* steps that hold a buffer of the program's */
} backlog;

typedef void (*step_ended)(ferry_request *step);

/* Makes a prepared request a step, until backlog_drop(). */
ferry_status backlog_add(backlog *self, ferry_request *step);
void backlog_drop(ferry_request *step);

/* For a pooled request that holds a buffer of the program's. The second is its `then`. */
ferry_status backlog_add_loan(backlog *self, ferry_request *step);
void backlog_end_loan(ferry_request *step);

/* *mark is the caller's to destroy, or NULL if there is no work. */
ferry_status backlog_mark(backlog *self, ferry_comm *comm, ferry_request **mark);
ferry_status backlog_wait(backlog *self, ferry_comm *comm);

#endif
