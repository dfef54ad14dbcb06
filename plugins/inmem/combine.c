/* Collectives that reduce. For short data every rank posts its input, and combines all the posts
 * itself, in one round. Longer data goes by slices.
 *
 * Every element is combined from all its inputs at once, so all ways give the reproducible bits. */
#include "combine.h"

#include "slices.h"

/* One round serves while a rank reads no more than this many times staged_limit. */
enum { ONE_ROUND_READS = 4 };

static size_t input_bytes(const board *self, const ferry_call *call)
{
    if (!scatters(call))
        return call->count * call->element_bytes;
    const range last = slice_of(self, call, self->size - 1);
    return (last.start + last.count) * call->element_bytes;
}

static ferry_status combine_posts(board *self, const ferry_call *call)
{
    const size_t bytes = call->element_bytes;
    const size_t skipped = scatters(call) ? slice_of(self, call, self->rank).start * bytes : 0;
    const int n = inputs_of(self, call, self->rank);
    for (int rank = 0; rank < n; rank++)
        self->inputs[rank] = post_data(board_read(self, rank), self->length, bytes) + skipped;
    /* Its own post may have moved to a reader's cache. */
    if (call->count > 0)
        self->inputs[self->rank] = (const char *)call->in + skipped;
    return combine(self, call, n, call->out, call->count);
}

static ferry_status post_input(board *self, const ferry_call *call)
{
    copy_bytes(post_data(board_draft(self), self->length, call->element_bytes), call->in,
               self->length);
    return board_pin(self, call, combine_posts);
}

static step choose(const board *self, const ferry_call *call, size_t bytes)
{
    const size_t limit = self->hub->staged_limit;
    const size_t reads = scatters(call) ? bytes : bytes * (size_t)self->size;
    if (bytes <= smaller(limit, self->stage_bytes) && reads <= ONE_ROUND_READS * limit)
        return post_input;
    if (call->element_bytes > self->lane_bytes / 2)
        return slices_start_in_pieces;
    return bytes / (size_t)self->size > limit / 2 ? slices_start_direct : slices_start_staged;
}

ferry_status combine_start(board *self, const ferry_call *call)
{
    self->length = input_bytes(self, call);
    return choose(self, call, self->length)(self, call);
}

const char *combine_name(const board *self, const ferry_call *call)
{
    const step first = choose(self, call, input_bytes(self, call));
    if (first == post_input)
        return "one round";
    if (first != slices_start_direct || !self->hub->single_copy)
        return "staged slices";
    return self->hub->paced && !self->hub->one_process ? "direct or staged slices"
                                                       : "direct slices";
}
