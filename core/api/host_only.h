/* Refuses a device communicator in a call that works on the host's memory. */
#ifndef API_HOST_ONLY_H
#define API_HOST_ONLY_H

#include "api/check.h"

static inline ferry_status check_on_host(const char *call, const ferry_comm *comm)
{
    TRY(check_given(call, comm, "the communicator"));
    if (!comm->on_device)
        return FERRY_OK;
    return error_set(FERRY_ERR_UNSUPPORTED,
                     "%s: %s is a device communicator; use the one that it was made from", call,
                     comm->name);
}

#endif
