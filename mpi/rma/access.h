/* An access to a window: its checks, and the short way for data that is one run. */
#ifndef MPI_RMA_ACCESS_H
#define MPI_RMA_ACCESS_H

#include "datatypes/span.h"
#include "rma/window.h"

/* The target's side of an access. */
typedef struct {
    rma_window *window;
    const rma_target *target; /* NULL for MPI_PROC_NULL */
    span data;                /* whose address is an offset in the target's memory */
} rma_place;

/* Whether all of the data lies within the first `bytes` bytes. */
bool span_lies_within(span data, size_t bytes);

INLINE int place_check_range(const rma_place *place, int rank, MPI_Aint displacement)
{
    const span data = place->data;
    const size_t room = place->target->bytes;
    const bool fits = data.type ? span_lies_within(data, room)
                                : data.address <= room && data.bytes <= room - data.address;
    return REQUIRE(fits || data.bytes == 0, MPI_ERR_RMA_RANGE,
                   "%zu bytes at displacement %ld do not lie within the %zu of rank %d's window",
                   data.bytes, displacement, room, rank);
}

INLINE int place_find(MPI_Win win, int rank, MPI_Aint displacement, MPI_Count count,
                      MPI_Datatype datatype, rma_place *found)
{
    rma_window *window = NULL;
    TRY(window_find(win, &window));
    *found = (rma_place){.window = window};
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    TRY(check_rank(window->comm, rank, "target", MPI_ERR_RANK));
    const rma_target *const target = found->target = &window->targets[rank];
    TRY(REQUIRE(target->epoch != NO_EPOCH || window->is_fenced, MPI_ERR_RMA_SYNC,
                "no epoch is open to rank %d: fence, start or lock first", rank));
    MPI_Aint offset = 0;
    type_info *type = NULL;
    TRY(REQUIRE(displacement >= 0 && !__builtin_mul_overflow(displacement, target->unit, &offset),
                MPI_ERR_DISP, "the displacement %ld is below 0 or too large", displacement));
    TRY(datatype_find(datatype == MPI_DATATYPE_NULL && count == 0 ? MPI_BYTE : datatype, &type));
    TRY(span_measure((uintptr_t)offset, count, type, &found->data));
    return place_check_range(found, rank, displacement);
}

/* As for a message, the data may be shorter than its room. */
INLINE int check_fits(size_t bytes, size_t room, const char *from, const char *to)
{
    return REQUIRE(bytes <= room, MPI_ERR_TRUNCATE, "the %s has %zu bytes, but the %s holds %zu",
                   from, bytes, to, room);
}

/* All that the layer leaves Ferry to refuse is memory of this rank's that is not attached. */
INLINE int from_access(ferry_status status)
{
    const int code = from_ferry(status);
    return status == FERRY_ERR_ARGUMENT ? MPI_ERR_RMA_RANGE : code;
}

/* A walk along a span's runs. It starts as {.data = ...}. */
typedef struct {
    span data;
    size_t byte; /* of the packed data */
    shape runs;  /* those ahead that are evenly spaced... */
    size_t used; /* ...and the bytes of the first that it has passed */
} run_cursor;

/* Gives the address of the next byte, and cuts *bytes down to the rest of its run. */
uintptr_t cursor_peek(run_cursor *cursor, size_t *bytes);
/* By at most what cursor_peek() has left. */
void cursor_advance(run_cursor *cursor, size_t bytes);

/* ---- Puts and gets -------------------------------------------------------------------------- */

typedef enum { PUT, GET } rma_direction;

/* Above the first length, Ferry knows better ways than memmove(). Above the second, that uses x86's
 * string instruction, which can be many times slower. */
enum { DIRECT_BYTES_MAX = 4 << 10, VECTOR_COPY_MAX = 2 << 10 };

INLINE int move_run(rma_direction way, const rma_window *window, const rma_target *target,
                    void *buffer, size_t offset, size_t bytes)
{
    if (target->mapped && bytes <= DIRECT_BYTES_MAX) {
        char *const to = way == PUT ? target->mapped + offset : buffer;
        const char *const from = way == PUT ? buffer : target->mapped + offset;
        const bool goes_forwards = (uintptr_t)to - (uintptr_t)from >= bytes; /* they may overlap */
        const size_t half = UNLIKELY(bytes > VECTOR_COPY_MAX) && goes_forwards ? bytes / 2 : 0;
        if (half > 0)
            memmove(to, from, half);
        memmove(to + half, from + half, bytes - half);
        return MPI_SUCCESS;
    }
    offset += target->offset;
    return from_access(way == PUT
                           ? ferry_put(window->ferry, buffer, bytes, target->holder, offset)
                           : ferry_get(window->ferry, buffer, bytes, target->holder, offset));
}

int move_derived(rma_direction way, rma_place place, span own, size_t bytes);

/* A put or a get, with MPI_Put's arguments. */
INLINE int access_move(rma_direction way, const void *buffer, MPI_Count count,
                       MPI_Datatype datatype, int rank, MPI_Aint displacement,
                       MPI_Count target_count, MPI_Datatype target_datatype, MPI_Win win)
{
    rma_place place;
    span own;
    TRY(place_find(win, rank, displacement, target_count, target_datatype, &place));
    if (!place.target)
        return MPI_SUCCESS;
    TRY(span_find(buffer, count, datatype, &own));
    const size_t bytes = way == PUT ? own.bytes : place.data.bytes;
    TRY(way == PUT ? check_fits(bytes, place.data.bytes, "origin", "target")
                   : check_fits(bytes, own.bytes, "target", "origin"));
    if (bytes == 0)
        return MPI_SUCCESS;
    if (own.type || place.data.type)
        return move_derived(way, place, own, bytes);
    return move_run(way, place.window, place.target, (void *)own.address, place.data.address,
                    bytes);
}

/* ---- Requests ------------------------------------------------------------------------------- */

/* Gives a request that ends once the accesses to `rank` so far have done with their buffers. */
int access_request(MPI_Win win, int rank, MPI_Request *request);

#endif
