/* Reduces elements that are too large for a lane. Each slice's owner takes one element at a
 * time: it collects all its inputs in pieces, combines them, and hands the results out in pieces.
 */
#include "slices.h"

#include <stdlib.h>

/* The user's type is unknown, so this is the most that it could need. */
#define ALIGNMENT (4 * KIB)

static range element_of(const collective_state *self, int owner)
{
    return part_of(slice_of(self->me, owner), self->done, 1);
}

/* What this round carries of an owner's element; 0 if its slice has none left. */
static size_t piece_bytes(const collective_state *self, const ferry_call *call, int owner)
{
    return element_of(self, owner).count *
           smaller(self->lane_bytes, call->element_bytes - self->carried);
}

/* Returns false after an element's last piece. */
static bool next_piece(collective_state *self, const ferry_call *call)
{
    self->carried += self->lane_bytes;
    if (self->carried >= call->element_bytes)
        self->carried = 0;
    return self->carried > 0;
}

/* That rank's input, and later its result. */
static char *held(const collective_state *self, const ferry_call *call, int rank)
{
    return self->elements + (size_t)rank * call->element_bytes;
}

static ferry_status publish_inputs(collective_state *self, const ferry_call *call);

static ferry_status next_element(collective_state *self, const ferry_call *call)
{
    if (++self->done < self->length)
        return publish_inputs(self, call);
    free(self->elements);
    self->elements = NULL;
    return FERRY_OK;
}

static ferry_status read_results(collective_state *self, const ferry_call *call);

static ferry_status publish_results(collective_state *self, const ferry_call *call)
{
    const size_t bytes = piece_bytes(self, call, self->rank);
    for (int rank = 0; bytes > 0 && rank < (scans(self->me) ? self->size : 1); rank++)
        memcpy(lane_next(self, rank), held(self, call, rank) + self->carried, bytes);
    return round_publish(self, call, read_results);
}

static ferry_status read_results(collective_state *self, const ferry_call *call)
{
    for (int owner = 0; owner < self->size && inputs_of(self->me, self->rank) > 0; owner++)
        copy_bytes((char *)call->out + output_offset(self, call, element_of(self, owner)) +
                       self->carried,
                   lane_read(self, owner, scans(self->me) ? self->rank : 0),
                   piece_bytes(self, call, owner));
    return next_piece(self, call) ? publish_results(self, call) : next_element(self, call);
}

static ferry_status combine_element(const collective_state *self, const ferry_call *call,
                                    range element)
{
    for (int rank = 0; rank < self->size; rank++)
        self->inputs[rank] = held(self, call, rank);
    if (scatters(self->me))
        return combine(self, call, self->size,
                       (char *)call->out + output_offset(self, call, element), 1);
    if (!scans(self->me))
        return combine(self, call, self->size, held(self, call, 0), 1);
    /* From the last rank down, since a result takes the place of an input of the ranks after it. */
    for (int rank = self->size - 1; rank >= 0; rank--)
        TRY(combine(self, call, inputs_of(self->me, rank), held(self, call, rank), 1));
    return FERRY_OK;
}

static ferry_status collect_pieces(collective_state *self, const ferry_call *call)
{
    if (!self->elements)
        self->elements =
            aligned_alloc(ALIGNMENT, round_up((size_t)self->size * call->element_bytes, ALIGNMENT));
    if (!self->elements)
        return system_error(self->inmem->instance, "hold one element of each rank's input");
    for (int rank = 0; rank < self->size; rank++)
        memcpy(held(self, call, rank) + self->carried, lane_read(self, rank, self->rank),
               piece_bytes(self, call, self->rank));
    return FERRY_OK;
}

static ferry_status read_inputs(collective_state *self, const ferry_call *call)
{
    const range element = element_of(self, self->rank);
    if (element.count > 0)
        TRY(collect_pieces(self, call));
    if (next_piece(self, call))
        return publish_inputs(self, call);
    if (element.count > 0)
        TRY(combine_element(self, call, element));
    return scatters(self->me) ? next_element(self, call) : publish_results(self, call);
}

static ferry_status publish_inputs(collective_state *self, const ferry_call *call)
{
    for (int owner = 0; owner < self->size; owner++)
        copy_bytes(lane_next(self, owner),
                   (const char *)call->in + element_of(self, owner).start * call->element_bytes +
                       self->carried,
                   piece_bytes(self, call, owner));
    return round_publish(self, call, read_inputs);
}

ferry_status reduce_large(collective_state *self, const ferry_call *call)
{
    TRY(round_reserve(self, self->stage_bytes));
    self->done = self->carried = 0;
    self->length = longest_slice(self, call);
    return publish_inputs(self, call);
}
