/* Checks of the arguments that many entry points share. `call` names the entry point. */
#ifndef API_CHECK_H
#define API_CHECK_H

#include "base/error.h"
#include "runtime/comm.h"

#define REFUSE(call, format, ...) \
    ((void)error_set(FERRY_ERR_ARGUMENT, "%s: " format, call, __VA_ARGS__), FERRY_ERR_ARGUMENT)

static inline ferry_status check_given(const char *call, const void *pointer, const char *what)
{
    return pointer ? FERRY_OK : REFUSE(call, "%s is NULL", what);
}

/* The start of most entry points: what it returns FERRY_OK for ends with world_leave(). */
static inline ferry_status check_and_enter(const char *call, const ferry_comm *comm)
{
    TRY(check_given(call, comm, "the communicator"));
    return world_enter(comm->world);
}

static inline ferry_status check_rank(const char *call, const ferry_comm *comm, int rank,
                                      const char *what)
{
    return rank >= 0 && rank < comm->size
               ? FERRY_OK
               : REFUSE(call, "%s is %d, but the ranks of %s run from 0 to %d", what, rank,
                        comm->name, comm->size - 1);
}

/* Sets *bytes to count * element_bytes, if a buffer can be that large. */
static inline ferry_status check_size(const char *call, size_t count, size_t element_bytes,
                                      size_t *bytes)
{
    if (__builtin_mul_overflow(count, element_bytes, bytes) || *bytes > PTRDIFF_MAX)
        return REFUSE(call, "%zu elements of %zu bytes are more than memory can hold", count,
                      element_bytes);
    return FERRY_OK;
}

static inline ferry_status refuse_reach(const ferry_call *call)
{
    return REFUSE(ferry_collective_name(call->collective),
                  "the shares of %zu-byte elements reach further than memory can",
                  call->element_bytes);
}

static inline ferry_status check_buffer(const char *call, const void *buffer, size_t bytes,
                                        const char *what)
{
    return LIKELY(buffer) || bytes == 0
               ? FERRY_OK
               : REFUSE(call, "%s is NULL, but must hold %zu bytes", what, bytes);
}

static inline ferry_status check_on_host(const char *call, const ferry_comm *comm)
{
    return comm->on_device
               ? REFUSE(call, "%s is on a device: use the communicator that it was made from",
                        comm->name)
               : FERRY_OK;
}

#endif
