/* Checks a collective's arguments, by a table of what each collective's buffers hold. */
#include "api/call.h"

#include "api/check.h"
#include "api/narrow.h"
#include "api/overlap.h"
#include "reduce/reduce.h"

typedef enum {
    ONE_SHARE,    /* `count` elements */
    EQUAL_SHARES, /* that many for each rank */
    OWN_SHARES    /* as its counts and offsets say */
} content;

typedef enum { EVERY_RANK, ROOT_ALONE, ALL_BUT_FIRST } holder;

typedef struct {
    content holds;
    holder on;
} buffer_shape;

typedef struct {
    buffer_shape in, out;
    bool rooted, reduces;
} call_shape;

static const call_shape shapes[] = {
    [FERRY_BARRIER] = {.rooted = false},
    [FERRY_BCAST] = {.rooted = true},
    [FERRY_ALLREDUCE] = {.reduces = true},
    [FERRY_REDUCE] = {.out.on = ROOT_ALONE, .rooted = true, .reduces = true},
    [FERRY_REDUCE_SCATTER] = {.in.holds = EQUAL_SHARES, .reduces = true},
    [FERRY_REDUCE_SCATTERV] = {.in.holds = OWN_SHARES, .reduces = true},
    [FERRY_SCAN] = {.reduces = true},
    [FERRY_EXSCAN] = {.out.on = ALL_BUT_FIRST, .reduces = true},
    [FERRY_ALLGATHER] = {.out.holds = EQUAL_SHARES},
    [FERRY_ALLGATHERV] = {.out.holds = OWN_SHARES},
    [FERRY_GATHER] = {.out = {EQUAL_SHARES, ROOT_ALONE}, .rooted = true},
    [FERRY_GATHERV] = {.out = {OWN_SHARES, ROOT_ALONE}, .rooted = true},
    [FERRY_SCATTER] = {.in = {EQUAL_SHARES, ROOT_ALONE}, .rooted = true},
    [FERRY_SCATTERV] = {.in = {OWN_SHARES, ROOT_ALONE}, .rooted = true},
    [FERRY_ALLTOALL] = {.in.holds = EQUAL_SHARES, .out.holds = EQUAL_SHARES},
    [FERRY_ALLTOALLV] = {.in.holds = OWN_SHARES, .out.holds = OWN_SHARES},
};

/* Looked up only for an error's text. */
#define NAME(call) ferry_collective_name((call)->collective)

static INLINED bool is_held(const ferry_request *request, holder on)
{
    const int rank = request->comm->rank;
    return on == EVERY_RANK || (on == ROOT_ALONE ? rank == request->call.root : rank > 0);
}

/* Lays the shares one after another. Returns false if their sum, *elements, overflows. */
static OUT_OF_LINE bool make_offsets(const size_t *counts, size_t ranks, size_t *offsets,
                                     size_t *elements)
{
    size_t end = 0;
    for (size_t rank = 0; rank < ranks; rank++) {
        offsets[rank] = end;
        if (__builtin_add_overflow(end, counts[rank], &end))
            return false;
    }
    *elements = end;
    return true;
}

/* Completes the arrays, in that `half` of the request's if need be, and sets *elements to where the
 * last share ends. */
static INLINED ferry_status find_blocks(ferry_request *request, const ferry_shares32 *narrow,
                                        size_t half, layout *buffer, size_t *elements)
{
    const ferry_call *const call = &request->call;
    const size_t ranks = (size_t)request->comm->size;
    if (narrow ? !narrow->counts : !buffer->counts)
        return REFUSE(NAME(call), "%s", "the array of counts is NULL");
    if (buffer->offsets)
        return layout_find_end(buffer, ranks, elements) ? FERRY_OK : refuse_reach(call);
    TRY(request_take_arrays(request));
    size_t *const room = request->arrays + 2 * half * ranks;
    if (narrow)
        return narrow_widen(call, narrow, ranks, room, buffer, elements);
    buffer->offsets = room + ranks;
    buffer->in_order = true;
    return make_offsets(buffer->counts, ranks, room + ranks, elements) ? FERRY_OK
                                                                       : refuse_reach(call);
}

static INLINED ferry_status find_own_block(ferry_request *request, layout *buffer)
{
    ferry_call *const call = &request->call;
    const int me = request->comm->rank;
    if (call->collective == FERRY_REDUCE_SCATTERV)
        call->count = buffer->counts[me];
    if (call->collective != FERRY_ALLTOALLV && buffer->counts[me] != call->count)
        return REFUSE(NAME(call), "the count is %zu, but this rank's own entry in counts is %zu",
                      call->count, buffer->counts[me]);
    buffer->own_block = buffer->offsets[me] * call->element_bytes;
    return FERRY_OK;
}

static INLINED layout layout_of(buffer_shape shape, const void *base, const size_t *counts,
                                const size_t *offsets)
{
    return shape.holds == OWN_SHARES ? (layout){.base = base, .counts = counts, .offsets = offsets}
                                     : (layout){.base = base};
}

/* Completes a layout that has the program's arguments, or empties it if this rank needs none.
 * `half` is 0 for the input, and 1 for the output. */
static INLINED ferry_status measure(ferry_request *request, buffer_shape shape, size_t half,
                                    const ferry_shares32 *narrow, layout *buffer)
{
    const ferry_call *const call = &request->call;
    if (!is_held(request, shape.on)) {
        *buffer = (layout){0};
        return FERRY_OK;
    }
    size_t elements = call->count;
    if (shape.holds == OWN_SHARES) {
        TRY(find_blocks(request, narrow, half, buffer, &elements));
        TRY(find_own_block(request, buffer));
    } else if (shape.holds == EQUAL_SHARES) {
        if (__builtin_mul_overflow(call->count, (size_t)request->comm->size, &elements))
            return refuse_reach(call);
        buffer->own_block = (size_t)request->comm->rank * call->count * call->element_bytes;
    }
    if (__builtin_mul_overflow(elements, call->element_bytes, &buffer->bytes) ||
        buffer->bytes > PTRDIFF_MAX)
        return refuse_reach(call);
    if (UNLIKELY(!buffer->base) && buffer->bytes > 0)
        return check_buffer(NAME(call), NULL, buffer->bytes, half ? "the output" : "the input");
    return FERRY_OK;
}

static INLINED bool is_in_place(const ferry_request *request, const call_shape *shape,
                                const layout *in, const layout *out)
{
    if (shape->in.holds != shape->out.holds)
        return (uintptr_t)in->base + in->own_block == (uintptr_t)out->base + out->own_block;
    if (in->base != out->base)
        return false;
    for (int rank = 0; in->counts && rank < request->comm->size; rank++)
        if (in->counts[rank] != out->counts[rank] ||
            (in->counts[rank] > 0 && in->offsets[rank] != out->offsets[rank]))
            return false;
    return true;
}

static INLINED ferry_status check_buffers(ferry_request *request, const call_shape *shape,
                                          const ferry_call32 *narrow)
{
    ferry_call *const call = &request->call;
    const int me = request->comm->rank;
    layout in = layout_of(shape->in, call->in, call->in_counts, call->in_offsets);
    layout out = layout_of(shape->out, call->out, call->out_counts, call->out_offsets);
    TRY(measure(request, shape->in, 0, narrow ? &narrow->in_shares : NULL, &in));
    TRY(measure(request, shape->out, 1, narrow ? &narrow->out_shares : NULL, &out));
    if (in.counts && out.counts && in.counts[me] != out.counts[me])
        return REFUSE(NAME(call), "this rank sends itself %zu elements, but expects %zu",
                      in.counts[me], out.counts[me]);
    call->in = in.base;
    call->in_counts = in.counts;
    call->in_offsets = in.offsets;
    call->out = (void *)out.base;
    call->out_counts = out.counts;
    call->out_offsets = out.offsets;

    const bool meet = layouts_meet(&in, &out) && !is_in_place(request, shape, &in, &out);
    if (UNLIKELY(meet || (out.counts && !out.in_order)))
        TRY(overlap_check(call, request->comm->size, meet ? in.bytes : 0, out.bytes));
    if (meet && in.counts && out.counts && in.base == out.base)
        return REFUSE(NAME(call), "%s",
                      "in == out means in place, which needs the same counts and offsets on both "
                      "sides");
    return FERRY_OK;
}

static INLINED ferry_status resolve(ferry_call *call, const call_shape *shape)
{
    if (reduce_resolve_type(call) == FERRY_OK &&
        (!shape->reduces || reduce_resolve_op(call) == FERRY_OK))
        return FERRY_OK;
    return REFUSE(NAME(call), "%s", ferry_last_error());
}

ferry_status call_check_kind(ferry_call *call)
{
    if ((size_t)call->collective >= sizeof shapes / sizeof *shapes)
        return REFUSE("explain", "%d is not a ferry_collective", (int)call->collective);
    const call_shape *const shape = &shapes[call->collective];
    if (!shape->reduces)
        call->op = 0;
    return resolve(call, shape);
}

INLINED ferry_status call_check(ferry_request *request, ferry_collective collective,
                                const ferry_call32 *narrow)
{
    ferry_call *const call = &request->call;
    const ferry_comm *const comm = request->comm;
    const call_shape *const shape = &shapes[collective];
    TRY(resolve(call, shape));
    if (shape->rooted && (call->root < 0 || call->root >= comm->size))
        return check_rank(NAME(call), comm, call->root, "the root");
    if (narrow && shape->reduces && narrow->in_shares.offsets)
        return REFUSE(NAME(call), "%s", "its shares have no gaps, so give no offsets");
    return check_buffers(request, shape, narrow);
}
