/* Reduce-scatter on a ring. A block starts at the rank after its owner and goes once round, and
 * each rank adds its input to it. Blocks go in pieces, a few at a time, so that one piece is
 * combined while the others travel. */
#include "collectives/algorithms.h"

/* The buffers of one piece in flight. */
typedef struct {
    place landing, sum;
    size_t actions; /* once these have ended, both are ready */
} lane;

typedef struct {
    blocks all;
    size_t pieces;
    place result;
} ring;

/* After `hops` hops this rank holds a piece of the block of the rank that is hops + 1 before it. */
static span piece_held(const schedule *s, const ring *r, size_t index, int hops)
{
    return piece_of(block_of(r->all, wrap(s, s->rank - hops - 1)), r->pieces, index);
}

static void hop(schedule *s, const ring *r, lane *l, size_t index, int hops)
{
    const span piece = piece_held(s, r, index, hops);
    const bool is_home = hops == s->size - 1;
    place held = at(s, s->in, piece.offset);
    if (hops > 0) {
        const place sum =
            is_home ? at(s, r->result, piece.offset - block_of(r->all, s->rank).offset) : l->sum;
        schedule_wait_for(s, l->actions);
        schedule_combine(s, holding(l->landing, hops), held, sum, piece.count, s->size);
        held = sum;
    }
    if (!is_home) {
        schedule_receive(s, holding(l->landing, hops + 1), piece_held(s, r, index, hops + 1).count,
                         wrap(s, s->rank - 1));
        schedule_send(s, held, piece.count, wrap(s, s->rank + 1));
        l->actions = s->actions;
    }
}

void reduce_scatter_ring_into(schedule *s, blocks all, place result)
{
    const size_t longest = blocks_longest(all, s->size);
    const ring r = {.all = all, .pieces = schedule_pieces(s, longest), .result = result};
    lane lanes[PIPELINE_DEPTH] = {0};
    for (size_t i = 0; i < smaller(PIPELINE_DEPTH, r.pieces); i++) {
        lanes[i].landing = schedule_partials(s, smaller(longest, s->segment));
        lanes[i].sum = schedule_partials(s, smaller(longest, s->segment));
    }

    for (size_t first = 0; first < r.pieces; first += PIPELINE_DEPTH)
        for (int hops = 0; hops < s->size; hops++)
            for (size_t i = 0; i < smaller(PIPELINE_DEPTH, r.pieces - first); i++)
                hop(s, &r, &lanes[i], first + i, hops);
}

void reduce_scatter_ring(schedule *s)
{
    reduce_scatter_ring_into(s, input_blocks(s->call), s->out);
}
