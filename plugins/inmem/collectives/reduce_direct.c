/* Reduces by single copies: each slice's owner reads it from every input, and writes it to every
 * output, in chunks that stay in its cache.
 *
 * In place, a result overwrites an input, so the call cannot start again when the kernel refuses a
 * copy. An owner that cannot read a chunk stops before it. One that cannot write finishes the
 * chunk, and holds the results that it could not deliver. Further rounds carry those, and
 * then the rest of each slice is staged. */
#include "slices.h"

#include <stdlib.h>

typedef struct {
    range part;
    size_t bytes;
    bool borrowed; /* some input is read where a peer has it */
} chunk;

/* What a slot has as its short data after a refusal. */
typedef struct {
    size_t combined;  /* elements of its rank's slice */
    destination held; /* of the result in its stage; no bytes if there is none */
} remainder_info;

/* Room for a chunk of that rank's input; this rank's own is for a result. */
static char *scratch(const collective_state *self, int rank)
{
    return self->inmem->scratch + (size_t)rank * self->chunk_bytes;
}

static ferry_status fetch_inputs(const collective_state *self, const ferry_call *call, chunk *now)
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
        TRY(single_copy_read(self->inmem, scratch(self, rank), from));
    }
    self->inputs[self->rank] = (const char *)call->in + offset;
    return FERRY_OK;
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

static ferry_status hold(collective_state *self, destination to, const char *result)
{
    held_result *const held = malloc(sizeof *held + to.bytes);
    if (!held)
        return system_error(self->inmem->instance, "hold a result that the kernel would not copy");
    *held = (held_result){.next = self->held, .to = to};
    memcpy(held->data, result, to.bytes);
    self->held = held;
    return FERRY_OK;
}

static ferry_status deliver(collective_state *self, const ferry_call *call, int rank,
                            const char *result, chunk now)
{
    const size_t offset = output_offset(self, call, now.part);
    const remote to = {self->view->peers[rank], opening_of(self, rank)->out + offset, now.bytes,
                       self->way & NONTEMPORAL};
    if (rank == self->rank) {
        copy_as(self->outgrows_cache, (char *)call->out + offset, result, now.bytes);
        return FERRY_OK;
    }
    const ferry_status status = single_copy_write(self->inmem, to, result);
    return status == COPY_REFUSED ? hold(self, (destination){rank, offset, now.bytes}, result)
                                  : status;
}

/* From the last rank down, since an output in place is an input of all the ranks after it. */
static ferry_status scan_chunk(collective_state *self, const ferry_call *call, chunk now)
{
    char *const result = scratch(self, self->rank);
    for (int rank = self->size - 1; rank >= 0 && inputs_of(self->me, rank) > 0; rank--) {
        TRY(combine_claimed(self, call, inputs_of(self->me, rank), result, now));
        TRY(deliver(self, call, rank, result, now));
    }
    return FERRY_OK;
}

static ferry_status reduce_chunk(collective_state *self, const ferry_call *call, chunk now)
{
    char *const result = call->out ? (char *)call->out + output_offset(self, call, now.part)
                                   : scratch(self, self->rank);
    TRY(combine_claimed(self, call, self->size, result, now));
    for (int distance = 1; distance < self->size && !scatters(self->me); distance++) {
        const int rank = (self->rank + distance) % self->size;
        if (inputs_of(self->me, rank) > 0)
            TRY(deliver(self, call, rank, result, now));
    }
    return FERRY_OK;
}

/* It counts the elements that it has combined in `done`. */
static ferry_status reduce_slice(collective_state *self, const ferry_call *call)
{
    const size_t most = self->chunk_bytes / call->element_bytes;
    const range slice = slice_of(self->me, self->rank);
    for (self->done = 0; self->done < slice.count && !self->held;) {
        const range part = part_of(slice, self->done, most);
        chunk now = {.part = part, .bytes = part.count * call->element_bytes};
        TRY(fetch_inputs(self, call, &now));
        TRY(scans(self->me) ? scan_chunk(self, call, now) : reduce_chunk(self, call, now));
        self->done += part.count;
    }
    return self->held ? COPY_REFUSED : FERRY_OK;
}

static ferry_status read_remainders(collective_state *self, const ferry_call *call);

/* A chunk fits the stage, so a round carries one held result of each rank. */
static ferry_status publish_remainder(collective_state *self, const ferry_call *call)
{
    collective_slot *const mine = self->next_slot;
    held_result *const held = self->held;
    *(remainder_info *)mine->short_data =
        (remainder_info){self->done, held ? held->to : (destination){0}};
    if (held) {
        memcpy(stage_next(self), held->data, held->to.bytes);
        self->held = held->next;
        free(held);
    }
    return round_publish(self, call, read_remainders);
}

static ferry_status read_remainders(collective_state *self, const ferry_call *call)
{
    bool any_held = false;
    for (int rank = 0; rank < self->size; rank++) {
        const collective_slot *const slot = slot_read(self, rank);
        const remainder_info *const theirs = (const remainder_info *)slot->short_data;
        self->combined[rank] = theirs->combined;
        any_held |= theirs->held.bytes > 0;
        if (theirs->held.bytes > 0 && theirs->held.rank == self->rank)
            memcpy((char *)call->out + theirs->held.offset, stage_read(self, rank),
                   theirs->held.bytes);
    }
    return any_held ? publish_remainder(self, call) : reduce_staged(self, call);
}

static ferry_status read_closings(collective_state *self, const ferry_call *call)
{
    return round_was_refused(self) ? publish_remainder(self, call) : FERRY_OK;
}

static ferry_status read_openings(collective_state *self, const ferry_call *call)
{
    if (round_choose_route(self, call))
        return reduce_staged(self, call);
    return round_close(self, call, reduce_slice(self, call), read_closings);
}

ferry_status reduce_direct(collective_state *self, const ferry_call *call)
{
    TRY(round_reserve(self, 0));
    const size_t out_bytes = call->out ? call->count * call->element_bytes : 0;
    access_method offered =
        single_copy_offer(self->inmem, self->view, call->in, self->length, BY_POINTER);
    offered = single_copy_offer(self->inmem, self->view, call->out, out_bytes, offered);
    return round_open(self, call, offered, self->length, call->root, read_openings);
}
