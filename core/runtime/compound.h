/* Compound requests: those that a binding makes of other requests, its steps. */
#ifndef RUNTIME_COMPOUND_H
#define RUNTIME_COMPOUND_H

#include "runtime/request.h"

/* `whole` is a prepared request. */
void compound_begin(ferry_request *whole);
/* `step` has its `then` set, which must call compound_drop() after it has told the program. With
 * no `whole` it is only detached. */
void compound_add(ferry_request *whole, ferry_request *step);
void compound_drop(ferry_request *whole);
void compound_close(ferry_request *whole);

#endif
