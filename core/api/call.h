/* Checks a collective's arguments, and completes its description. */
#ifndef API_CALL_H
#define API_CALL_H

#include "runtime/request.h"

/* request->call holds the arguments as the program gave them, and zeros. It becomes what plugin.h
 * describes. Offsets that it has to make are in request->made_offsets, after an error too. */
ferry_status call_check(ferry_request *request, ferry_collective collective);
/* The part of that which needs no buffers: the collective, its type and its operation. */
ferry_status call_check_kind(ferry_call *call);

#endif
