/* Lays out a collective's buffers, fills them, and works out what they must hold afterwards. */
#include "call.h"

#include <string.h>

/* A reduction's inputs repeat after this many elements, so the reference costs little at any
 * length. It is prime, so that a block in the wrong place shows. */
enum { PERIOD = 127 };

collective_traits traits_of(ferry_collective collective)
{
    static const collective_traits traits[COLLECTIVE_COUNT] = {
        [FERRY_BCAST] = {.rooted = true},
        [FERRY_ALLREDUCE] = {.reduces = true},
        [FERRY_REDUCE] = {.reduces = true, .rooted = true},
        [FERRY_REDUCE_SCATTER] = {.reduces = true, .in_shares = true},
        [FERRY_REDUCE_SCATTERV] = {.reduces = true, .in_shares = true, .uneven = true},
        [FERRY_SCAN] = {.reduces = true},
        [FERRY_EXSCAN] = {.reduces = true},
        [FERRY_ALLGATHER] = {.out_shares = true},
        [FERRY_ALLGATHERV] = {.out_shares = true, .uneven = true},
        [FERRY_GATHER] = {.rooted = true, .out_shares = true},
        [FERRY_GATHERV] = {.rooted = true, .out_shares = true, .uneven = true},
        [FERRY_SCATTER] = {.rooted = true, .in_shares = true},
        [FERRY_SCATTERV] = {.rooted = true, .in_shares = true, .uneven = true},
        [FERRY_ALLTOALL] = {.in_shares = true, .out_shares = true},
        [FERRY_ALLTOALLV] = {.in_shares = true, .out_shares = true, .uneven = true}};
    return traits[collective];
}

call_shape random_shape(trial *t, ferry_collective collective, int size)
{
    call_shape shape = {.collective = collective};
    do {
        shape.type = FIRST_TYPE + (ferry_type)trial_below(t, LAST_TYPE - FIRST_TYPE + 1);
        shape.op = FIRST_OP + (ferry_op)trial_below(t, LAST_OP - FIRST_OP + 1);
    } while (!reference_has_op(shape.type, shape.op));
    if (trial_below(t, 8) == 0) {
        shape.type = FERRY_OPAQUE(3);
        shape.op = reference_user_op();
    }
    shape.count = 1 + trial_below(t, 40);
    shape.root = (int)trial_below(t, (size_t)size);
    shape.nonblocking = trial_below(t, 2);
    shape.in_place = trial_below(t, 3) == 0;
    shape.misaligned = trial_below(t, 2);
    shape.layout = (share_layout)trial_below(t, LAYOUT_COUNT);
    shape.seed = trial_random(t);
    return shape;
}

/* ---- Layout --------------------------------------------------------------------------------- */

/* Tells apart the shares that go from one rank to another. */
static uint64_t share_seed(const call *c, int from, int to)
{
    const collective_traits traits = traits_of(c->shape.collective);
    return mix(mix(c->shape.seed, traits.out_shares ? (uint64_t)from : 0),
               traits.in_shares ? (uint64_t)to : 0);
}

static size_t share_count(const call *c, int from, int to)
{
    if (!traits_of(c->shape.collective).uneven || !c->shape.count)
        return c->shape.count;
    const bool mirrored = c->shape.collective == FERRY_ALLTOALLV && c->shape.in_place && from > to;
    const uint64_t draw = mirrored ? share_seed(c, to, from) : share_seed(c, from, to);
    if (draw % 4 < 2)
        return draw % 4 * c->shape.count;
    return 1 + ((draw / 4) % c->shape.count);
}

static void lay_out(trial *t, const call *c, call_side *side, bool shares)
{
    const collective_traits traits = traits_of(c->shape.collective);
    const share_layout layout =
        shares && traits.uneven && !traits.reduces ? c->shape.layout : LAYOUT_PACKED;
    const int n = shares ? c->size : 1;
    side->counts = trial_allocate(t, 2 * (size_t)n, sizeof(size_t));
    side->offsets = side->counts + n;
    for (int i = 0; i < n; i++) {
        const int share = layout == LAYOUT_REVERSED ? n - 1 - i : i;
        const int other = shares ? share : c->rank;
        side->counts[share] =
            side == &c->in ? share_count(c, c->rank, other) : share_count(c, other, c->rank);
        side->offsets[share] = side->length + (layout ? mix(c->shape.seed, (uint64_t)i) % 4 : 0);
        side->length = side->offsets[share] + side->counts[share];
    }
}

static void allocate_side(trial *t, const call *c, call_side *side)
{
    const uint64_t seed = mix(mix(~c->shape.seed, (uint64_t)c->rank), side == &c->in);
    const size_t offset = c->shape.misaligned ? seed % 8 * reference_alignment(c->shape.type) : 0;
    if (!side->length && seed / 8 % 2)
        return;
    side->memory = buffer_create(t, side->length * reference_size(c->shape.type), offset, seed);
    side->data = side->memory->data;
    side->model = side->memory->model;
}

static bool gives(const call *c)
{
    const collective_traits traits = traits_of(c->shape.collective);
    const bool from_root = traits.rooted && !traits.reduces && !traits.out_shares;
    return !from_root || c->rank == c->shape.root;
}

static bool gets(const call *c)
{
    const collective_traits traits = traits_of(c->shape.collective);
    if (c->shape.collective == FERRY_EXSCAN)
        return c->rank > 0;
    return !traits.rooted || !(traits.reduces || traits.out_shares) || c->rank == c->shape.root;
}

static void allocate_sides(trial *t, call *c)
{
    const collective_traits traits = traits_of(c->shape.collective);
    /* A side that this rank does not need is NULL half of the time, and else must stay untouched.
     */
    const bool spare = mix(c->shape.seed, (uint64_t)c->rank) % 2;
    const bool has_in = gives(c) || spare, has_out = gets(c) || spare;
    if (c->shape.collective != FERRY_BCAST && !(c->shape.in_place && has_in && has_out)) {
        if (has_in)
            allocate_side(t, c, &c->in);
        if (has_out)
            allocate_side(t, c, &c->out);
        return;
    }
    call_side *whole = traits.in_shares ? &c->in : &c->out;
    call_side *part = traits.in_shares ? &c->out : &c->in;
    allocate_side(t, c, whole);
    if (!whole->memory)
        return;
    const size_t at = traits.in_shares == traits.out_shares ? 0 : whole->offsets[c->rank];
    part->data = whole->data + (at * reference_size(c->shape.type));
    part->model = whole->model + (at * reference_size(c->shape.type));
}

/* ---- Contents ------------------------------------------------------------------------------- */

static void repeat_period(uint8_t *elements, size_t count, size_t element_bytes)
{
    for (size_t done = PERIOD; done < count; done *= 2)
        memcpy(elements + (done * element_bytes), elements,
               (count - done < done ? count - done : done) * element_bytes);
}

static void make_element(const call *c, int rank, size_t index, void *element)
{
    const call_shape *shape = &c->shape;
    reference_input(shape->type, shape->op, shape->values, rank, mix(shape->seed, index % PERIOD),
                    element);
}

static void model_operands(const call *c)
{
    const size_t bytes = reference_size(c->shape.type);
    for (size_t i = 0; i < c->in.length && i < PERIOD; i++)
        make_element(c, c->rank, i, c->in.model + (i * bytes));
    repeat_period(c->in.model, c->in.length, bytes);
}

static void model_reduction(trial *t, const call *c)
{
    const size_t bytes = reference_size(c->shape.type);
    const ferry_collective collective = c->shape.collective;
    const size_t first = traits_of(collective).in_shares ? c->in.offsets[c->rank] : 0;
    int n = c->size;
    if (collective == FERRY_SCAN || collective == FERRY_EXSCAN)
        n = c->rank + (collective == FERRY_SCAN);
    uint8_t *operands = trial_allocate(t, (size_t)n, bytes);
    for (size_t i = 0; i < c->out.length && i < PERIOD; i++) {
        for (int rank = 0; rank < n; rank++)
            make_element(c, rank, first + i, operands + ((size_t)rank * bytes));
        reference_reduce(c->shape.type, c->shape.op, operands, n, c->out.model + (i * bytes));
    }
    repeat_period(c->out.model, c->out.length, bytes);
    trial_free(t, operands);
}

static void model_shares(const call *c, const call_side *side, bool shares)
{
    const size_t bytes = reference_size(c->shape.type);
    for (int share = 0; share < (shares ? c->size : 1); share++) {
        const int other = shares ? share : c->rank;
        if (side->counts[share])
            fill_pattern(side->model + (side->offsets[share] * bytes), side->counts[share] * bytes,
                         side == &c->in ? share_seed(c, c->rank, other)
                                        : share_seed(c, other, c->rank));
    }
}

call *call_prepare(trial *t, ferry_comm *comm, const call_shape *shape)
{
    const collective_traits traits = traits_of(shape->collective);
    call *c = trial_allocate(t, 1, sizeof *c);
    *c = (call){.shape = *shape, .comm = comm, .rank = ferry_rank(comm), .size = ferry_size(comm)};
    call_note(t, c);
    if (shape->collective == FERRY_BARRIER)
        return c;
    lay_out(t, c, &c->in, traits.in_shares);
    lay_out(t, c, &c->out, traits.out_shares);
    allocate_sides(t, c);

    if (traits.reduces)
        model_operands(c);
    else if (gives(c))
        model_shares(c, &c->in, traits.in_shares);
    if (c->in.data)
        buffer_upload(t, c->in.memory ? c->in.memory : c->out.memory);

    if (gets(c) && traits.reduces)
        model_reduction(t, c);
    else if (gets(c))
        model_shares(c, &c->out, traits.out_shares);
    return c;
}

/* Promise 6 has one exception. */
static bool is_rounded_by_nccl(trial *t, const call *c, size_t index, const void *result)
{
    const call_shape *shape = &c->shape;
    ferry_choice choice;
    if (ferry_explain(c->comm, shape->collective, 1, shape->type, shape->op, &choice) != FERRY_OK ||
        strcmp(choice.plugin, "nccl") != 0 || shape->values == VALUES_ROUGH)
        return false;
    const size_t bytes = reference_size(shape->type);
    const size_t first = traits_of(shape->collective).in_shares ? c->in.offsets[c->rank] : 0;
    uint8_t *operands = trial_allocate(t, (size_t)c->size, bytes);
    for (int rank = 0; rank < c->size; rank++)
        make_element(c, rank, first + index, operands + ((size_t)rank * bytes));
    const bool near = reference_within_rounding(shape->type, shape->op, operands, c->size, result);
    trial_free(t, operands);
    return near;
}

/* Takes into the model what the result is free to differ in. */
static void allow_equivalents(trial *t, const call *c)
{
    buffer *memory = c->out.memory ? c->out.memory : c->in.memory;
    const size_t bytes = reference_size(c->shape.type), total = c->out.length * bytes;
    const uint8_t *actual = buffer_download(t, memory) + (c->out.model - memory->model);
    if (memcmp(actual, c->out.model, total) == 0)
        return;
    for (size_t at = 0; at < total; at += bytes)
        if (reference_equivalent(c->shape.type, actual + at, c->out.model + at) ||
            is_rounded_by_nccl(t, c, at / bytes, actual + at))
            memcpy(c->out.model + at, actual + at, bytes);
}

void call_finish(trial *t, call *c)
{
    call_note(t, c);
    if (traits_of(c->shape.collective).reduces && gets(c) && c->out.length)
        allow_equivalents(t, c);
    buffer *input = c->in.memory, *output = c->out.memory;
    if (output)
        EXPECT_BUFFER(output);
    if (input)
        EXPECT_BUFFER(input);
    buffer_free(t, input);
    buffer_free(t, output);
    trial_free(t, c->in.counts);
    trial_free(t, c->out.counts);
    trial_free(t, c);
}

void call_note(trial *t, const call *c)
{
    static const char *const layouts[] = {"", ", with gaps", ", reversed with gaps"};
    static const char *const values[] = {"", ", special values", ", rough values"};
    const call_shape *shape = &c->shape;
    const collective_traits traits = traits_of(shape->collective);
    trial_note(t, "%s%s as rank %d of %d: count %zu, %s, op %s, root %d%s%s%s%s",
               shape->nonblocking ? "i" : "", ferry_collective_name(shape->collective), c->rank,
               c->size, shape->count, shape->type ? ferry_type_name(shape->type) : "no type",
               traits.reduces ? ferry_op_name(shape->op) : "none", traits.rooted ? shape->root : -1,
               shape->in_place ? ", in place" : "", shape->misaligned ? ", misaligned" : "",
               traits.uneven ? layouts[shape->layout] : "", values[shape->values]);
}

void call_check(trial *t, ferry_comm *comm, const call_shape *shape)
{
    call *c = call_prepare(t, comm, shape);
    ferry_request *request = NULL;
    EXPECT_OK(call_start(c, &request));
    if (shape->nonblocking)
        EXPECT_OK(ferry_wait(&request, NULL));
    call_finish(t, c);
}
