/* Allgather on a ring, in pieces (Träff and others, 2008). A rank sends its own pieces and then
 * those that it receives, one a round. So a long block moves on before all of it has arrived, and
 * uneven blocks take no longer than even ones. */
#include "collectives/algorithms.h"

/* Goes through the pieces of size - 1 blocks, backwards round the ring. */
typedef struct {
    int owner, blocks_left;
    size_t index;
} stream;

/* Two ranks pass nothing on, and are quicker with one message. */
static size_t pieces_of(const schedule *s, span block)
{
    return s->size == 2 ? 1 : schedule_pieces(s, block.count);
}

static span next_piece(const schedule *s, blocks all, stream *from)
{
    const span block = block_of(all, from->owner);
    const size_t pieces = pieces_of(s, block);
    const span piece = piece_of(block, pieces, from->index);
    if (++from->index == pieces)
        *from = (stream){.owner = wrap(s, from->owner - 1), .blocks_left = from->blocks_left - 1};
    return piece;
}

void allgather_ring_of(schedule *s, blocks all, place mine)
{
    const span own = block_of(all, s->rank);
    const int left = wrap(s, s->rank - 1);
    stream incoming = {.owner = left, .blocks_left = s->size - 1};
    stream outgoing = {.owner = s->rank, .blocks_left = s->size - 1};
    /* What is sent in a round came as many rounds before as this rank has pieces. */
    const size_t depth = smaller(PIPELINE_DEPTH, pieces_of(s, own));
    size_t actions[PIPELINE_DEPTH] = {0};

    for (size_t round = 0; incoming.blocks_left > 0 || outgoing.blocks_left > 0; round++) {
        schedule_wait_for(s, actions[round % depth]);
        if (incoming.blocks_left > 0) {
            const span piece = next_piece(s, all, &incoming);
            schedule_receive(s, at(s, s->out, piece.offset), piece.count, left);
        }
        if (outgoing.blocks_left > 0) {
            const bool is_own = outgoing.owner == s->rank;
            const span piece = next_piece(s, all, &outgoing);
            const place home = at(s, s->out, piece.offset);
            const place from = is_own ? at(s, mine, piece.offset - own.offset) : home;
            schedule_send(s, from, piece.count, wrap(s, s->rank + 1));
            schedule_copy(s, from, home, piece.count); /* while it travels */
        }
        actions[round % depth] = s->actions;
    }
    schedule_wait(s);
}

void allgather_ring(schedule *s)
{
    allgather_ring_of(s, output_blocks(s->call), s->in);
}
