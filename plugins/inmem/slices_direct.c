/* A reduction in which each slice's owner reads it from every input, and writes it to every output,
 * in chunks that stay in its cache. */
#include "slices.h"
#include "stream.h"

typedef struct {
    range part;
    size_t bytes;
    bool borrowed; /* some input is read where a peer has it */
} chunk;

/* Room for a chunk of that rank's input; this rank's own is for a result. */
static char *scratch(const board *self, int rank)
{
    return self->hub->scratch + (size_t)rank * self->chunk_bytes;
}

static bool fetch_inputs(const board *self, const ferry_call *call, chunk *now)
{
    const size_t offset = now->part.start * call->element_bytes;
    for (int distance = 1; distance < self->size; distance++) {
        const int rank = (self->rank + distance) % self->size;
        const remote from = {.peer = self->view->peers[rank],
                             .address = board_opening(self, rank)->in + offset,
                             .bytes = now->bytes};
        self->inputs[rank] = reach_pointer(self->hub, from);
        now->borrowed |= self->inputs[rank] != NULL;
        if (self->inputs[rank])
            continue;
        self->inputs[rank] = scratch(self, rank);
        if (!reach_read(self->hub, scratch(self, rank), from))
            return false;
    }
    self->inputs[self->rank] = (const char *)call->in + offset;
    return true;
}

static ferry_status combine_claimed(const board *self, const ferry_call *call, int n, void *out,
                                    chunk now)
{
    if (now.borrowed && !reach_claim(self->hub, READING_CLAIM))
        return BOARD_FAILING;
    const ferry_status status = combine(self, call, n, out, now.part.count);
    reach_release(self->hub);
    return status;
}

static ferry_status deliver(const board *self, const ferry_call *call, int rank, const char *result,
                            chunk now)
{
    const size_t offset = output_offset(self, call, now.part);
    const remote to = {self->view->peers[rank], board_opening(self, rank)->out + offset, now.bytes,
                       self->way & STREAMED};
    if (rank == self->rank)
        copy_or_stream(self->outgrows_cache, (char *)call->out + offset, result, now.bytes);
    else if (!reach_write(self->hub, to, result))
        return BOARD_FAILING;
    return FERRY_OK;
}

/* From the last rank down, since an output in place is an input of all the ranks after it. */
static ferry_status scan_chunk(const board *self, const ferry_call *call, chunk now)
{
    char *const result = scratch(self, self->rank);
    for (int rank = self->size - 1; rank >= 0 && inputs_of(self, call, rank) > 0; rank--) {
        TRY(combine_claimed(self, call, inputs_of(self, call, rank), result, now));
        TRY(deliver(self, call, rank, result, now));
    }
    return FERRY_OK;
}

static ferry_status reduce_chunk(const board *self, const ferry_call *call, chunk now)
{
    char *const result = call->out ? (char *)call->out + output_offset(self, call, now.part)
                                   : scratch(self, self->rank);
    TRY(combine_claimed(self, call, self->size, result, now));
    for (int distance = 1; distance < self->size && !scatters(call); distance++) {
        const int rank = (self->rank + distance) % self->size;
        if (inputs_of(self, call, rank) > 0)
            TRY(deliver(self, call, rank, result, now));
    }
    return FERRY_OK;
}

static ferry_status read_openings(board *self, const ferry_call *call)
{
    if (board_choose_route(self, call))
        return slices_start_staged(self, call);

    const size_t most = self->chunk_bytes / call->element_bytes;
    const range slice = slice_of(self, call, self->rank);
    for (size_t done = 0; done < slice.count; done += most) {
        const range part = part_of(slice, done, most);
        chunk now = {.part = part, .bytes = part.count * call->element_bytes};
        if (!fetch_inputs(self, call, &now))
            return BOARD_FAILING;
        TRY(scans(call) ? scan_chunk(self, call, now) : reduce_chunk(self, call, now));
    }
    return board_pin(self, call, board_finish);
}

ferry_status slices_start_direct(board *self, const ferry_call *call)
{
    const size_t out_bytes = call->out ? call->count * call->element_bytes : 0;
    reach offered = reach_offer(self->hub, self->view, call->in, self->length, BY_POINTER);
    offered = reach_offer(self->hub, self->view, call->out, out_bytes, offered);
    return board_open(self, call, offered, self->length, call->root, read_openings);
}
