/* Checks a collective's arguments, and completes its description. */
#ifndef API_CALL_H
#define API_CALL_H

#include "runtime/request.h"

/* request->call holds the arguments as the program gave them, and zeros. It becomes what plugin.h
 * describes. Arrays that it has to make are in request->arrays, after an error too. `narrow` is
 * NULL, or has the shares that the call still lacks. */
ferry_status call_check(ferry_request *request, ferry_collective collective,
                        const ferry_call32 *narrow);
/* The part of that which needs no buffers: the collective, its type and its operation. */
ferry_status call_check_kind(ferry_call *call);

#endif
