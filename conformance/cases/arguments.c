/* Wrong calls are refused, start nothing, and leave the communicator usable. Only some ranks make
 * them, so a call that did start something would put the ranks out of step. */
#include "call.h"

#define EXPECT_REFUSED(call) EXPECT_STATUS(call, FERRY_ERR_ARGUMENT)

static bool errs(const trial *t)
{
    return t->rank % 2 == 0;
}

static void expect_usable(trial *t)
{
    const call_shape shape = random_shape(t, FERRY_ALLREDUCE, t->size);
    call_check(t, t->comm, &shape);
}

static void refuse_message(trial *t, void *data, size_t count, ferry_type type, int rank, int tag)
{
    trial_note(t, "a message of count %zu, type %u, rank %d, tag %d", count, type, rank, tag);
    ferry_request *stale = (ferry_request *)t, *requests[3] = {stale, stale, stale};
    EXPECT_REFUSED(ferry_send(t->comm, data, count, type, rank, tag));
    EXPECT_REFUSED(ferry_ssend(t->comm, data, count, type, rank, tag));
    EXPECT_REFUSED(ferry_recv(t->comm, data, count, type, rank, tag, NULL));
    EXPECT_REFUSED(ferry_isend(t->comm, data, count, type, rank, tag, &requests[0]));
    EXPECT_REFUSED(ferry_issend(t->comm, data, count, type, rank, tag, &requests[1]));
    EXPECT_REFUSED(ferry_irecv(t->comm, data, count, type, rank, tag, &requests[2]));
    EXPECT(!requests[0] && !requests[1] && !requests[2]);
}

CASE(of_messages, .promise = 2)
{
    buffer *b = buffer_create(t, 8, 0, 0);
    if (errs(t)) {
        refuse_message(t, b->data, 1, FERRY_INT64, t->size, 0);
        refuse_message(t, b->data, 1, FERRY_INT64, -2, 0);
        refuse_message(t, b->data, 1, FERRY_INT64, 0, FERRY_TAG_MAX + 1);
        refuse_message(t, b->data, 1, FERRY_INT64, 0, -2);
        refuse_message(t, b->data, (SIZE_MAX / 8) + 2, FERRY_INT64, 0, 0);
        refuse_message(t, b->data, 1, FERRY_SUM, 0, 0);
        refuse_message(t, b->data, 1, FERRY_OPAQUE(0), 0, 0);
        refuse_message(t, NULL, 1, FERRY_INT64, 0, 0);
        EXPECT_REFUSED(ferry_send(t->comm, b->data, 1, FERRY_INT64, FERRY_ANY_SOURCE, 0));
        EXPECT_REFUSED(ferry_send(t->comm, b->data, 1, FERRY_INT64, 0, FERRY_ANY_TAG));
        EXPECT_REFUSED(ferry_isend(t->comm, b->data, 1, FERRY_INT64, 0, 0, NULL));
        EXPECT_REFUSED(ferry_send(NULL, b->data, 1, FERRY_INT64, 0, 0));
        EXPECT_REFUSED(ferry_probe(t->comm, t->size, 0, NULL));
        EXPECT_REFUSED(ferry_iprobe(t->comm, 0, FERRY_TAG_MAX + 1, NULL));
        EXPECT_REFUSED(ferry_wait(NULL, NULL));
    }
    EXPECT_BUFFER(b);
    expect_usable(t);
}

typedef enum {
    NO_COMM,
    NO_TYPE,
    NO_OP,
    ROOT_TOO_LOW,
    ROOT_TOO_HIGH,
    BYTES_OVERFLOW,
    NO_INPUT,
    NO_OUTPUT,
    NO_COUNTS,
    MISTAKE_COUNT
} mistake;

static bool has_elements(const call_side *side, int shares)
{
    for (int share = 0; share < shares; share++)
        if (side->counts[share])
            return true;
    return false;
}

/* Returns false if this collective cannot have that mistake on this rank. */
static bool make_mistake(call *c, mistake which)
{
    const collective_traits traits = traits_of(c->shape.collective);
    switch (which) {
    case NO_COMM:
        c->comm = NULL;
        return true;
    case NO_TYPE:
        c->shape.type = FERRY_SUM;
        return true;
    case NO_OP:
        c->shape.op = FERRY_INT64;
        return traits.reduces;
    case ROOT_TOO_LOW:
    case ROOT_TOO_HIGH:
        c->shape.root = which == ROOT_TOO_LOW ? -1 : c->size;
        return traits.rooted;
    case BYTES_OVERFLOW:
        c->shape.count = (SIZE_MAX / 8) + 2;
        return !traits.uneven;
    case NO_INPUT:
        c->in.data = NULL;
        return has_elements(&c->in, traits.in_shares ? c->size : 1) &&
               c->shape.collective != FERRY_BCAST;
    case NO_OUTPUT:
        c->out.data = NULL;
        return has_elements(&c->out, traits.out_shares ? c->size : 1) &&
               c->shape.collective != FERRY_EXSCAN;
    default:
        c->in.counts = c->out.counts = NULL;
        return traits.uneven;
    }
}

/* The root errs, because it needs every argument. Then all make the right call. */
CASE(of_collectives, .promise = 2)
{
    for (ferry_collective collective = FERRY_BCAST; collective < (int)COLLECTIVE_COUNT;
         collective++) {
        call_shape shape = random_shape(t, collective, t->size);
        shape.type = FERRY_INT64;
        shape.op = FERRY_SUM;
        shape.in_place = false;
        call *c = call_prepare(t, t->comm, &shape);
        for (int i = 0; i < 2 * MISTAKE_COUNT && t->rank == shape.root; i++) {
            call wrong = *c;
            ferry_request *request = (ferry_request *)t;
            wrong.shape.nonblocking = i % 2;
            trial_note(t, "%s with mistake %d", ferry_collective_name(collective), i / 2);
            if (!make_mistake(&wrong, (mistake)(i / 2)))
                continue;
            EXPECT_REFUSED(call_start(&wrong, &request));
            EXPECT(!wrong.shape.nonblocking || !request);
        }
        ferry_request *request = NULL;
        EXPECT_OK(call_start(c, &request));
        EXPECT_OK(ferry_wait(&request, NULL));
        call_finish(t, c);
    }
}

CASE(sizes_that_overflow_only_in_sum, .promise = 2, .min_ranks = 2)
{
    uint8_t *data = buffer_create(t, 64, 0, 0)->data;
    size_t *counts = trial_allocate(t, (size_t)t->size, sizeof *counts);
    size_t *offsets = trial_allocate(t, (size_t)t->size, sizeof *offsets);
    if (errs(t)) {
        const size_t share = (SIZE_MAX / (size_t)t->size) + 1;
        EXPECT_REFUSED(ferry_allgather(t->comm, data, data + 32, share, FERRY_BYTE));
        EXPECT_REFUSED(ferry_alltoall(t->comm, data, data, share, FERRY_BYTE));
        counts[next_rank(t)] = 2;
        offsets[next_rank(t)] = SIZE_MAX;
        EXPECT_REFUSED(ferry_allgatherv(t->comm, NULL, 0, data, counts, offsets, FERRY_BYTE));
        offsets[next_rank(t)] = (SIZE_MAX / 8) + 1;
        EXPECT_REFUSED(ferry_allgatherv(t->comm, NULL, 0, data, counts, offsets, FERRY_INT64));
    }
    expect_usable(t);
}

CASE(operations_that_a_type_lacks, .promise = 2)
{
    uint8_t *data = buffer_create(t, 16, 0, 0)->data;
    for (ferry_type each = FIRST_TYPE; each <= LAST_TYPE + 1 && errs(t); each++)
        for (ferry_op op = FIRST_OP; op <= LAST_OP; op++) {
            const ferry_type type = each <= LAST_TYPE ? each : FERRY_OPAQUE(4);
            trial_note(t, "%s of %s", ferry_op_name(op), ferry_type_name(type));
            if (!reference_has_op(type, op))
                EXPECT_REFUSED(ferry_allreduce(t->comm, data, data, 1, type, op));
        }
    expect_usable(t);
}

/* The arrays are checked by vectors, so the fault is tried at every place. */
CASE(overlapping_shares_are_refused, .promise = 4, .min_ranks = 2, .host_only = true)
{
    size_t *counts = trial_allocate(t, t->size, sizeof *counts);
    size_t *offsets = trial_allocate(t, t->size, sizeof *offsets);
    char in[2], *out = trial_allocate(t, t->size, 2);
    for (int early = 1; early < t->size; early++) {
        for (int rank = 0; rank < t->size; rank++) {
            counts[rank] = 2;
            offsets[rank] = 2 * rank - (rank == early);
        }
        EXPECT_REFUSED(ferry_allgatherv(t->comm, in, 2, out, counts, offsets, FERRY_BYTE));
        EXPECT_ERROR_SAYS("two shares of the output overlap");
        offsets[early - 1] = SIZE_MAX; /* its end wraps to before the next */
        EXPECT_REFUSED(ferry_allgatherv(t->comm, in, 2, out, counts, offsets, FERRY_BYTE));
        EXPECT_ERROR_SAYS("further than memory can");
    }
}

CASE(overlap_that_is_not_in_place, .promise = 4)
{
    const size_t n = (size_t)t->size, share = 4 * sizeof(int32_t);
    buffer *b = buffer_create(t, (n + 1) * share, 0, 0);
    uint8_t *whole = b->data, *shifted = whole + sizeof(int32_t);
    uint8_t *others = whole + ((size_t)next_rank(t) * share);
    if (errs(t)) {
        EXPECT_REFUSED(ferry_allreduce(t->comm, whole, shifted, 4, FERRY_INT32, FERRY_SUM));
        EXPECT_REFUSED(ferry_allreduce(t->comm, shifted, whole, 4, FERRY_INT32, FERRY_SUM));
        EXPECT_REFUSED(ferry_reduce(t->comm, whole, shifted, 4, FERRY_INT32, FERRY_SUM, t->rank));
        EXPECT_REFUSED(ferry_scan(t->comm, whole, shifted, 4, FERRY_INT32, FERRY_SUM));
        EXPECT_REFUSED(ferry_alltoall(t->comm, whole, shifted, 4, FERRY_INT32));
        EXPECT_REFUSED(ferry_allgather(t->comm, shifted, whole, 4, FERRY_INT32));
    }
    if (errs(t) && n > 1) {
        EXPECT_REFUSED(ferry_allgather(t->comm, others, whole, 4, FERRY_INT32));
        EXPECT_REFUSED(ferry_gather(t->comm, others, whole, 4, FERRY_INT32, t->rank));
        EXPECT_REFUSED(ferry_scatter(t->comm, whole, others, 4, FERRY_INT32, t->rank));
        EXPECT_REFUSED(ferry_reduce_scatter(t->comm, whole, others, 4, FERRY_INT32, FERRY_SUM));

        size_t *counts = trial_allocate(t, n, sizeof *counts),
               *offsets = trial_allocate(t, n, sizeof *offsets);
        counts[t->rank] = counts[next_rank(t)] = 4;
        offsets[t->rank] = 3;
        EXPECT_REFUSED(
            ferry_allgatherv(t->comm, whole + (n * share), 4, whole, counts, offsets, FERRY_INT32));
    }
    EXPECT_BUFFER(b);
    expect_usable(t);
}

CASE(of_communicators, .promise = 2, .host_only = true)
{
    ferry_comm *part = NULL;
    if (errs(t)) {
        EXPECT_REFUSED(ferry_comm_split(t->comm, -2, 0, &part));
        EXPECT_REFUSED(ferry_comm_split(t->comm, 0, 0, NULL));
        EXPECT_REFUSED(ferry_comm_subset(t->comm, t->size + 1, &part));
        EXPECT_REFUSED(ferry_comm_dup(NULL, &part));
        EXPECT_REFUSED(ferry_comm_free(t->host));
    }
    EXPECT_OK(ferry_comm_free(NULL));
    EXPECT_EQUAL(ferry_rank(NULL), -1);
    EXPECT_EQUAL(ferry_host_index(t->comm, t->size), -1);
    EXPECT(ferry_host_name(t->comm, -1) == NULL);
    EXPECT_OK(ferry_comm_dup(t->comm, &part));
    EXPECT_REFUSED(ferry_finalize(part));
    EXPECT_OK(ferry_comm_free(part));
    expect_usable(t);
}
