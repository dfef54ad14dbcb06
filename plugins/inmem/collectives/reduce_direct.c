/* Reduces by single copies: each slice's owner reads it from every input, and writes it to every
 * output, in chunks that stay in its cache. */
#include "slices.h"

typedef struct {
    range part;
    size_t bytes;
    bool borrowed; /* some input is read where a peer has it */
} chunk;

/* Room for a chunk of that rank's input; this rank's own is for a result. */
static char *scratch(const collective_state *self, int rank)
{
    return self->inmem->scratch + (size_t)rank * self->chunk_bytes;
}

static bool fetch_inputs(const collective_state *self, const ferry_call *call, chunk *now)
{
    const size_t offset = now->part.start * call->element_bytes;
    for (int distance = 1; distance < self->size; distance++) {
        const int rank = (self->rank + distance) % self->size;
        const remote from = {.peer = self->view->peers[rank],
                             .address = opening_of(self, rank)->in + offset,
                             .bytes = now->bytes};
        self->inputs[rank] = single_copy_pointer(self->inmem, from);
        now->borrowed |= self->inputs[rank] != NULL;
        if (self->inputs[rank])
            continue;
        self->inputs[rank] = scratch(self, rank);
        if (!single_copy_read(self->inmem, scratch(self, rank), from))
            return false;
    }
    self->inputs[self->rank] = (const char *)call->in + offset;
    return true;
}

static ferry_status combine_claimed(const collective_state *self, const ferry_call *call, int n,
                                    void *out, chunk now)
{
    if (now.borrowed && !claim_take(self->inmem, READING_CLAIM))
        return WORLD_FAILING;
    const ferry_status status = combine(self, call, n, out, now.part.count);
    claim_release(self->inmem);
    return status;
}

static ferry_status deliver(const collective_state *self, const ferry_call *call, int rank,
                            const char *result, chunk now)
{
    const size_t offset = output_offset(self, call, now.part);
    const remote to = {self->view->peers[rank], opening_of(self, rank)->out + offset, now.bytes,
                       self->way & NONTEMPORAL};
    if (rank == self->rank)
        copy_as(self->outgrows_cache, (char *)call->out + offset, result, now.bytes);
    else if (!single_copy_write(self->inmem, to, result))
        return WORLD_FAILING;
    return FERRY_OK;
}

/* From the last rank down, since an output in place is an input of all the ranks after it. */
static ferry_status scan_chunk(const collective_state *self, const ferry_call *call, chunk now)
{
    char *const result = scratch(self, self->rank);
    for (int rank = self->size - 1; rank >= 0 && inputs_of(self, call, rank) > 0; rank--) {
        TRY(combine_claimed(self, call, inputs_of(self, call, rank), result, now));
        TRY(deliver(self, call, rank, result, now));
    }
    return FERRY_OK;
}

static ferry_status reduce_chunk(const collective_state *self, const ferry_call *call, chunk now)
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

static ferry_status read_openings(collective_state *self, const ferry_call *call)
{
    if (round_choose_route(self, call))
        return reduce_staged(self, call);

    const size_t most = self->chunk_bytes / call->element_bytes;
    const range slice = slice_of(self, call, self->rank);
    for (size_t done = 0; done < slice.count; done += most) {
        const range part = part_of(slice, done, most);
        chunk now = {.part = part, .bytes = part.count * call->element_bytes};
        if (!fetch_inputs(self, call, &now))
            return WORLD_FAILING;
        TRY(scans(call) ? scan_chunk(self, call, now) : reduce_chunk(self, call, now));
    }
    return round_publish(self, call, round_finish);
}

ferry_status reduce_direct(collective_state *self, const ferry_call *call)
{
    const size_t out_bytes = call->out ? call->count * call->element_bytes : 0;
    access_method offered =
        single_copy_offer(self->inmem, self->view, call->in, self->length, BY_POINTER);
    offered = single_copy_offer(self->inmem, self->view, call->out, out_bytes, offered);
    return round_open(self, call, offered, self->length, call->root, read_openings);
}
