/* Broadcast along a chain, in pieces: each rank passes one on while the next arrives, so that none
 * sends or receives the data more than once. */
#include "collectives/algorithms.h"

void bcast_chain(schedule *s)
{
    const span whole = {0, s->call->count};
    const int position = wrap(s, s->rank - s->call->root);
    /* With a piece for each link, filling the chain takes no longer than the data itself. */
    const size_t pieces =
        larger(schedule_pieces(s, whole.count), smaller(whole.count, (size_t)s->size - 1));

    for (size_t i = 0; i <= pieces; i++) {
        const size_t earlier = s->actions;
        if (i < pieces && position > 0) {
            const span piece = piece_of(whole, pieces, i);
            schedule_receive(s, at(s, s->out, piece.offset), piece.count, wrap(s, s->rank - 1));
        }
        schedule_wait_for(s, earlier);
        if (i > 0 && position < s->size - 1) {
            const span piece = piece_of(whole, pieces, i - 1);
            schedule_send(s, at(s, s->out, piece.offset), piece.count, wrap(s, s->rank + 1));
        }
    }
    schedule_wait(s);
}
