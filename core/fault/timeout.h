/* Says what a wait that has gone on too long is waiting for. */
#ifndef FAULT_TIMEOUT_H
#define FAULT_TIMEOUT_H

#include "base/clock.h"
#include "runtime/request.h"

/* With no timeout, a wait that has lasted this long may say so, once. */
#define STALL_WARNING (60 * SECOND)

/* Until the end of the block, this thread's waits are steps of an entry point that has no request
 * of its own, and a stall names it. The outermost name holds. */
#define WAITING_IN(call)                                                           \
    __attribute__((cleanup(timeout_leave), unused)) const char *const outer_call = \
        timeout_enter(call)
const char *timeout_enter(const char *call);
void timeout_leave(const char *const *outer_call);

/* Fails the world with FERRY_ERR_TIMEOUT, once it has found the rank that is really late. Until
 * then it is called again, with the same `deadline`: the time at which the wait ran out. */
void timeout_expire(const ferry_request *request, int64_t deadline);
/* Only logs it, and returns whether it has. A message from another rank may rightly take hours. */
bool timeout_warn(const ferry_request *request);

/* The record of the tests of this run of the request. */
poll_time *timeout_poll_time(ferry_request *request);
/* A test has found nothing to do. A loop of those is a wait, and times out or warns as one. */
void timeout_count_test(ferry_request *request);
/* The program would have withdrawn this send, so a long wait for it warns. */
void timeout_note_unwanted(ferry_request *send);

#endif
