/* Says what a wait that has gone on too long is waiting for. */
#ifndef RUNTIME_STALL_H
#define RUNTIME_STALL_H

#include "runtime/request.h"

/* Fails the world with FERRY_ERR_TIMEOUT. */
void stall_time_out(const ferry_request *request);
/* Only logs it. */
void stall_warn(const ferry_request *request, int64_t waited);

#endif
