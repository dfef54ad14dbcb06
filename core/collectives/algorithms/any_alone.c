/* Any collective of one rank: its input is its output. */
#include "collectives/algorithms.h"

void any_alone(schedule *s)
{
    const ferry_call *call = s->call;
    const span from = block_of(input_blocks(call), 0);
    const place in = at(s, s->in, from.offset);
    const place out = at(s, s->out, block_of(output_blocks(call), 0).offset);
    if (!call->op)
        schedule_copy(s, in, out, from.count);
    else if (call->collective != FERRY_EXSCAN)
        schedule_convert(s, in, out, from.count, 1);
}
