/* Puts and gets of derived datatypes, and the requests of accesses. Nothing is staged: mapped
 * memory is packed or unpacked in place, and Ferry is given any other run by run. */
#include "rma/access.h"

#include "messages/request.h"

enum { BOUNCE_BYTES = 4096 };

bool span_lies_within(span data, size_t bytes)
{
    const type_info *const type = data.type;
    __extension__ typedef __int128 wide; /* so that nothing overflows */
    const wide reach = (wide)(data.count - 1) * type->extent;
    const wide first = (wide)data.address + type->true_lower_bound;
    return first + (reach < 0 ? reach : 0) >= 0 &&
           first + type->true_extent + (reach > 0 ? reach : 0) <= (wide)bytes;
}

uintptr_t cursor_peek(run_cursor *cursor, size_t *bytes)
{
    const type_info *const type = cursor->data.type;
    shape *const runs = &cursor->runs;
    if (runs->count == 0 && !type) {
        *runs = shape_of_run((ptrdiff_t)cursor->byte, cursor->data.bytes - cursor->byte);
    } else if (runs->count == 0) {
        *runs = shape_runs_at(&type->shape, cursor->byte % type->size);
        runs->offset += (ptrdiff_t)(cursor->byte / type->size) * type->extent;
    }
    if (*bytes > runs->bytes - cursor->used)
        *bytes = runs->bytes - cursor->used;
    return cursor->data.address + (uintptr_t)runs->offset + cursor->used;
}

void cursor_advance(run_cursor *cursor, size_t bytes)
{
    cursor->byte += bytes;
    cursor->used += bytes;
    if (cursor->used == cursor->runs.bytes) {
        cursor->used = 0;
        cursor->runs.offset += cursor->runs.stride;
        cursor->runs.count--;
    }
}

/* ---- Puts and gets -------------------------------------------------------------------------- */

static void copy_between(const span *to, const span *from, size_t bytes)
{
    if (!to->type) {
        span_copy(PACK, from, 0, bytes, (void *)to->address);
    } else if (!from->type) {
        span_copy(UNPACK, to, 0, bytes, (void *)from->address);
    } else {
        char packed[BOUNCE_BYTES];
        for (size_t done = 0; done < bytes; done += sizeof packed) {
            const size_t piece = bytes - done < sizeof packed ? bytes - done : sizeof packed;
            span_copy(PACK, from, done, piece, packed);
            span_copy(UNPACK, to, done, piece, packed);
        }
    }
}

int move_derived(rma_direction way, rma_place place, span own, size_t bytes)
{
    if (place.target->mapped) {
        place.data.address += (uintptr_t)place.target->mapped;
        copy_between(way == PUT ? &place.data : &own, way == PUT ? &own : &place.data, bytes);
        return MPI_SUCCESS;
    }
    run_cursor here = {.data = own}, there = {.data = place.data};
    while (here.byte < bytes) {
        size_t piece = bytes - here.byte;
        void *const buffer = (void *)cursor_peek(&here, &piece);
        const size_t offset = cursor_peek(&there, &piece);
        TRY(move_run(way, place.window, place.target, buffer, offset, piece));
        cursor_advance(&here, piece);
        cursor_advance(&there, piece);
    }
    return MPI_SUCCESS;
}

/* ---- Requests ------------------------------------------------------------------------------- */

static int refuse_to_cancel(request_record *active)
{
    (void)active;
    return FAIL(MPI_ERR_REQUEST, "an access to a window cannot be cancelled");
}

/* The end of the epoch completes the access. */
static int abandon(request_record *active)
{
    ferry_detach(active->running, NULL, NULL);
    active->running = NULL;
    return request_destroy(active);
}

int access_request(MPI_Win win, int rank, MPI_Request *request)
{
    static const request_methods methods = {.cancel = refuse_to_cancel, .abandon = abandon};
    const rma_window *const window = handle_find(HANDLE_WIN, win);
    request_record *made = NULL;
    TRY(request_create_with(window->comm, &methods, NULL, &made));
    ferry_status status = FERRY_OK;
    if (rank != MPI_PROC_NULL)
        status = ferry_iflush_local(window->ferry, window->targets[rank].holder, &made->running);
    if (status == FERRY_OK && !made->running) /* one that has ended already */
        status = ferry_irecv(process.world, NULL, 0, FERRY_BYTE, FERRY_NO_RANK, 0, &made->running);
    return request_hand_over(made, from_ferry(status), request);
}
