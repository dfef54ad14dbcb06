/* What a binding builds its own operations from: compounds, messages aside, idup and brief waits.
 */
#include "failure.h"

enum { PIECES = 5 };

/* It receives its pieces one after another, each started by the end of the last. */
typedef struct {
    ferry_comm *comm;
    ferry_request *whole;
    int source, ended;
    int32_t values[PIECES];
    ferry_message last;
} pipeline;

static void piece_ended(void *context, const ferry_message *got);

static void receive_piece(pipeline *self)
{
    ferry_request *step;
    if (ferry_irecv_aside(self->comm, &self->values[self->ended], sizeof(int32_t), self->source, 7,
                          &step) == FERRY_OK)
        ferry_compound_add(self->whole, step, piece_ended, self);
}

static void piece_ended(void *context, const ferry_message *got)
{
    pipeline *self = context;
    self->last = *got;
    if (++self->ended < PIECES && got->status == FERRY_OK)
        receive_piece(self);
}

static pipeline *start_pipeline(trial *t, int source)
{
    pipeline *self = trial_allocate(t, 1, sizeof *self);
    *self = (pipeline){.comm = t->comm, .source = source};
    EXPECT_OK(ferry_compound_begin(t->comm, &self->whole));
    ferry_lock(t->comm);
    receive_piece(self);
    ferry_compound_close(self->whole);
    ferry_unlock(t->comm);
    return self;
}

/* The sends are synchronous, so they end only if the receiver's waits for its own sends, and its
 * barrier, move the pipeline along. */
CASE(steps_start_more_while_the_program_waits_elsewhere, .promise = 5, .host_only = true)
{
    ferry_request *usual;
    int32_t other = -1;
    EXPECT_OK(ferry_irecv(t->comm, &other, 1, FERRY_INT32, FERRY_ANY_SOURCE, 7, &usual));
    pipeline *in = start_pipeline(t, previous_rank(t));
    for (int32_t piece = 0; piece < PIECES; piece++) {
        ferry_request *send;
        EXPECT_OK(ferry_isend_aside(t->comm, &piece, sizeof piece, next_rank(t), 7, true, &send));
        EXPECT_OK(ferry_wait(&send, NULL));
    }
    EXPECT_OK(ferry_barrier(t->comm));
    EXPECT_OK(ferry_wait(&in->whole, NULL));
    EXPECT_EQUAL(in->ended, PIECES);
    EXPECT_EQUAL(in->last.source, previous_rank(t));
    for (int piece = 0; piece < PIECES; piece++)
        EXPECT_EQUAL(in->values[piece], piece);
    EXPECT_OK(ferry_cancel(&usual));
}

static void note_end(void *context, const ferry_message *got)
{
    *(ferry_message *)context = *got;
}

CASE(one_ends_once_it_is_closed_and_empty, .promise = 0, .host_only = true)
{
    ferry_request *whole, *skipped, *receive, *barrier;
    ferry_message ends[2] = {{.status = FERRY_AGAIN}, {.status = FERRY_AGAIN}};
    EXPECT_OK(ferry_compound_begin(t->comm, &whole));
    EXPECT_STATUS(ferry_test(&whole, NULL), FERRY_AGAIN);
    EXPECT_OK(ferry_irecv(t->comm, NULL, 0, FERRY_BYTE, FERRY_NO_RANK, 0, &skipped));
    EXPECT_OK(ferry_irecv(t->comm, NULL, 0, FERRY_BYTE, next_rank(t), 0, &receive));
    EXPECT_OK(ferry_ibarrier(t->comm, &barrier));
    ferry_compound_add(whole, skipped, note_end, &ends[0]);
    ferry_compound_add(whole, receive, note_end, &ends[1]);
    ferry_compound_add(whole, barrier, NULL, NULL);
    ferry_compound_close(whole);
    EXPECT_STATUS(ferry_test(&whole, NULL), FERRY_AGAIN);
    EXPECT_OK(ferry_withdraw(receive));
    EXPECT_OK(ferry_wait(&whole, NULL));
    EXPECT_EQUAL(ends[0].source, FERRY_NO_RANK);
    EXPECT_EQUAL(ends[1].tag, FERRY_WITHDRAWN);
}

CASE(a_failure_ends_the_steps_and_then_the_whole, .promise = 9, .ends_world = true,
     .host_only = true)
{
    ferry_request *open;
    EXPECT_OK(ferry_compound_begin(t->comm, &open));
    pipeline *in = start_pipeline(t, next_rank(t));
    let_one_be_last(t, 0);
    if (t->rank == 0)
        EXPECT_OK(ferry_abort(t->comm, NULL));
    EXPECT_STATUS(ferry_wait(&in->whole, NULL), FERRY_ERR_ABORTED);
    EXPECT_EQUAL(in->last.status, FERRY_ERR_ABORTED);
    EXPECT_STATUS(ferry_wait(&open, NULL), FERRY_ERR_ABORTED);
}

CASE(a_wait_gives_up_on_a_finalized_rank, .promise = 9, .min_ranks = 2, .ends_world = true,
     .host_only = true)
{
    pipeline *in = t->rank == 0 ? NULL : start_pipeline(t, 0);
    let_one_be_last(t, 0);
    if (in)
        EXPECT_STATUS(ferry_wait(&in->whole, NULL), FERRY_ERR_PEER_LOST);
}

/* Each rank but the first starts its dup only after the one before has gone on from its own. */
CASE(idup_never_blocks_and_outlives_its_parent, .promise = 5, .host_only = true)
{
    ferry_comm *parent, *copy, *second;
    ferry_request *request;
    EXPECT_OK(ferry_comm_dup(t->comm, &parent));
    if (t->rank > 0)
        EXPECT_OK(ferry_recv(t->comm, NULL, 0, FERRY_BYTE, t->rank - 1, 0, NULL));
    EXPECT_OK(ferry_comm_idup(parent, &copy, &request));
    if (t->rank < t->size - 1)
        EXPECT_OK(ferry_ssend(t->comm, NULL, 0, FERRY_BYTE, t->rank + 1, 0));
    EXPECT_OK(ferry_wait(&request, NULL));
    EXPECT_OK(ferry_comm_free(parent));
    EXPECT_OK(ferry_comm_dup(copy, &second));
    for (ferry_collective collective = 0; collective < (int)COLLECTIVE_COUNT; collective++) {
        const call_shape shape = random_shape(t, collective, t->size);
        call_check(t, copy, &shape);
    }
    EXPECT_OK(ferry_comm_free(copy));
    EXPECT_OK(ferry_barrier(second));
    EXPECT_OK(ferry_comm_free(second));
}

CASE(a_brief_wait_returns_and_fails_nothing, .promise = 0, .host_only = true)
{
    ferry_request *receive;
    EXPECT_OK(ferry_irecv(t->comm, NULL, 0, FERRY_BYTE, previous_rank(t), 0, &receive));
    EXPECT(!ferry_await(receive, 0) && !ferry_await(receive, 0.005));
    EXPECT_OK(ferry_barrier(t->comm));
    EXPECT_OK(ferry_send(t->comm, NULL, 0, FERRY_BYTE, next_rank(t), 0));
    EXPECT(ferry_await(receive, 1e300));
    EXPECT_OK(ferry_wait(&receive, NULL));
}

/* The world has no timeout, and no single wait is as long as the communicator's. */
CASE(brief_waits_add_up_to_a_communicators_timeout, .promise = 9, .min_ranks = 2,
     .ends_world = true, .host_only = true)
{
    ferry_comm *timed, *inherits;
    ferry_request *request;
    EXPECT_OK(ferry_comm_dup(t->comm, &timed));
    EXPECT_STATUS(ferry_comm_set_timeout(timed, -1), FERRY_ERR_ARGUMENT);
    EXPECT_OK(ferry_comm_set_timeout(timed, t->rank == 0 ? 1 : 0));
    let_one_be_last(t, 0);
    EXPECT_OK(ferry_comm_dup(timed, &inherits));
    let_one_be_last(t, 0);
    EXPECT_OK(ferry_irecv(t->rank == 0 ? inherits : t->comm, NULL, 0, FERRY_BYTE, FERRY_ANY_SOURCE,
                          0, &request));
    while (!ferry_await(request, 0.01))
        continue;
    EXPECT_STATUS(ferry_wait(&request, NULL), FERRY_ERR_TIMEOUT);
    EXPECT_ERROR_SAYS("rank 0 has waited 1 s");
}

CASE(brief_waits_give_up_on_a_finalized_rank, .promise = 9, .min_ranks = 2, .ends_world = true,
     .host_only = true)
{
    ferry_request *request = NULL;
    if (t->rank != 0)
        EXPECT_OK(ferry_irecv(t->comm, NULL, 0, FERRY_BYTE, 0, 0, &request));
    let_one_be_last(t, 0);
    while (!ferry_await(request, 0.01))
        continue;
    EXPECT_STATUS(ferry_wait(&request, NULL), t->rank == 0 ? FERRY_OK : FERRY_ERR_PEER_LOST);
}

CASE(finalize_waits_for_a_detached_send, .promise = 0, .min_ranks = 2, .ends_world = true,
     .checks_finalize = true, .host_only = true)
{
    static const int32_t sent = 42;
    ferry_request *request;
    if (t->rank == 0) {
        EXPECT_OK(ferry_issend(t->comm, &sent, 1, FERRY_INT32, 1, 0, &request));
        ferry_detach(request, NULL, NULL);
    } else if (t->rank == 1) {
        int32_t value = 0;
        ferry_message end = {.status = FERRY_AGAIN};
        sleep_milliseconds(20);
        EXPECT_OK(ferry_irecv(t->comm, &value, 1, FERRY_INT32, 0, 0, &request));
        ferry_detach(request, note_end, &end);
        for (bool ended = false; !ended;) {
            ferry_lock(t->comm);
            ended = ferry_comm_status(t->comm, NULL) != FERRY_OK || end.status != FERRY_AGAIN;
            ferry_unlock(t->comm);
        }
        EXPECT(end.status == FERRY_OK && value == sent);
    }
}

CASE(and_for_a_detached_compound, .promise = 0, .ends_world = true, .checks_finalize = true,
     .host_only = true)
{
    ferry_request *whole, *barrier;
    EXPECT_OK(ferry_compound_begin(t->comm, &whole));
    sleep_milliseconds(t->rank == 0 ? 20 : 0);
    EXPECT_OK(ferry_ibarrier(t->comm, &barrier));
    ferry_compound_add(whole, barrier, NULL, NULL);
    ferry_compound_close(whole);
    ferry_detach(whole, NULL, NULL);
}

CASE(a_wait_for_several_has_their_longest_timeout, .promise = 0, .min_ranks = 2, .host_only = true)
{
    ferry_comm *hasty;
    EXPECT_OK(ferry_comm_dup(t->comm, &hasty));
    EXPECT_OK(ferry_comm_set_timeout(hasty, 0.001));
    if (t->rank == 0) {
        ferry_request *requests[2];
        size_t index = 0;
        EXPECT_OK(ferry_irecv(hasty, NULL, 0, FERRY_BYTE, FERRY_ANY_SOURCE, 0, &requests[0]));
        EXPECT_OK(ferry_irecv(t->comm, NULL, 0, FERRY_BYTE, 1, 0, &requests[1]));
        EXPECT_OK(ferry_waitany(2, requests, &index, NULL));
        EXPECT_EQUAL(index, 1);
        EXPECT_OK(ferry_cancel(&requests[0]));
    } else if (t->rank == 1) {
        sleep_milliseconds(50);
        EXPECT_OK(ferry_send(t->comm, NULL, 0, FERRY_BYTE, 0, 0));
    }
    EXPECT_OK(ferry_comm_free(hasty));
}
