/* The timeline that `trace = DIR` has each rank write. docs/tracing.md defines its format. */
#ifndef TRACE_TRACE_H
#define TRACE_TRACE_H

#include "runtime/world.h"

/* Gives the world its `trace`, unless the setting is empty. Its members are known. */
ferry_status trace_open(world *w);
void trace_close(world *w);

/* The rest are for a world that has one. A trace that cannot be written ends with a warning. */

/* All ranks were in one exchange at some moment since `since`, which ties their clocks together. */
void trace_meeting(world *w, int64_t since);
/* For a request with a `number`: it starts, the program begins to wait for it, it has ended. */
void trace_begin(const ferry_request *request);
void trace_wait(const ferry_request *request);
void trace_end(const ferry_request *request, bool cancelled);
/* The program was blocked from `since` until the end of the call with that number. */
void trace_waited(world *w, uint64_t number, int64_t since);
void trace_failure(world *w);

#endif
