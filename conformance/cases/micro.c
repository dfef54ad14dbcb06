/* Micro messages: their order, their limit, muting, and what outlasts their sender. */
#include "failure.h"

#include <sched.h>
#include <string.h>

enum { UNREAD_MAX = 64 };

#define MICRO_CASE(id, ...) CASE(id, .host_only = true, __VA_ARGS__)

/* Every fourth is as long as can be, and the first is empty. */
static size_t length_of(int number)
{
    return number % 4 == 3 ? FERRY_MICRO_BYTES_MAX : (size_t)number * 37 % 300;
}

static ferry_status try_send(ferry_comm *comm, int number, int dest)
{
    uint8_t data[FERRY_MICRO_BYTES_MAX];
    fill_pattern(data, length_of(number), mix(ferry_rank(comm), number));
    const ferry_status status = ferry_micro_send(comm, data, length_of(number), dest);
    memset(data, 0, sizeof data); /* it has been copied */
    return status;
}

/* Returns the source, or -1 if nothing is there. `numbers` counts each rank's messages. */
static int try_receive(trial *t, ferry_comm *comm, int *numbers)
{
    uint8_t data[FERRY_MICRO_BYTES_MAX], model[FERRY_MICRO_BYTES_MAX];
    ferry_message got;
    const ferry_status status = ferry_micro_recv(comm, data, sizeof data, &got);
    EXPECT_EQUAL(got.status, status);
    if (status == FERRY_AGAIN) {
        sched_yield();
        return -1;
    }
    EXPECT_OK(status);
    const int number = numbers[got.source]++;
    EXPECT_EQUAL(got.bytes, length_of(number));
    fill_pattern(model, got.bytes, mix(got.source, number));
    EXPECT(memcmp(data, model, got.bytes) == 0);
    return got.source;
}

static int receive(trial *t, ferry_comm *comm, int *numbers)
{
    int source = -1;
    while (source < 0)
        source = try_receive(t, comm, numbers);
    return source;
}

static void send(trial *t, ferry_comm *comm, int number, int dest)
{
    ferry_status status;
    while ((status = try_send(comm, number, dest)) == FERRY_AGAIN)
        sched_yield();
    EXPECT_OK(status);
}

/* How many more a rank may send depends on those before, so each case starts afresh. */
static ferry_comm *first_ranks(trial *t, int ranks)
{
    ferry_comm *part;
    EXPECT_OK(ferry_comm_subset(t->comm, ranks < t->size ? ranks : t->size, &part));
    return part;
}

MICRO_CASE(keep_their_order_between_all_pairs, .promise = 1)
{
    enum { RANKS = 4, EACH = 150 };
    ferry_comm *comm = first_ranks(t, RANKS);
    const int size = comm ? ferry_size(comm) : 0;
    int sent = 0, read = 0, numbers[RANKS] = {0};
    while (sent < size * EACH || read < size * EACH) {
        const ferry_status status =
            sent < size * EACH ? try_send(comm, sent / size, sent % size) : FERRY_AGAIN;
        if (status == FERRY_AGAIN) {
            read += try_receive(t, comm, numbers) >= 0;
        } else {
            EXPECT_OK(status);
            sent++;
        }
    }
    for (int rank = 0; rank < size; rank++)
        EXPECT_EQUAL(numbers[rank], EACH);
    EXPECT_OK(ferry_comm_free(comm));
}

MICRO_CASE(stay_apart_from_other_traffic, .promise = 1)
{
    ferry_comm *comm = first_ranks(t, t->size);
    int *numbers = trial_allocate(t, t->size, sizeof(int));
    ferry_request *request;
    EXPECT_OK(try_send(comm, 0, next_rank(t)));
    EXPECT_OK(ferry_barrier(comm));
    EXPECT_STATUS(ferry_iprobe(comm, FERRY_ANY_SOURCE, FERRY_ANY_TAG, NULL), FERRY_AGAIN);
    EXPECT_STATUS(ferry_micro_recv(t->comm, NULL, 0, NULL), FERRY_AGAIN);
    EXPECT_EQUAL(receive(t, comm, numbers), previous_rank(t));
    EXPECT_OK(ferry_barrier(comm));
    EXPECT_OK(ferry_isend(comm, NULL, 0, FERRY_BYTE, next_rank(t), 0, &request));
    EXPECT_OK(ferry_probe(comm, previous_rank(t), 0, NULL));
    EXPECT_EQUAL(try_receive(t, comm, numbers), -1);
    EXPECT_OK(ferry_recv(comm, NULL, 0, FERRY_BYTE, previous_rank(t), 0, NULL));
    EXPECT_OK(ferry_wait(&request, NULL));
    EXPECT_OK(ferry_comm_free(comm));
}

/* Rank 1 is muted at rank 0 and fills its allowance, while rank 0 sends itself several times that.
 */
MICRO_CASE(a_muted_rank_waits_and_holds_up_nobody, .promise = 0, .min_ranks = 2)
{
    ferry_comm *comm = first_ranks(t, 2);
    int numbers[2] = {0};
    if (t->rank == 1) {
        for (int i = 0; i < UNREAD_MAX; i++)
            EXPECT_OK(try_send(comm, i, 0));
        EXPECT_OK(ferry_barrier(comm));
        EXPECT_OK(ferry_barrier(comm));
        EXPECT_STATUS(try_send(comm, UNREAD_MAX, 0), FERRY_AGAIN);
        EXPECT_OK(try_send(comm, 0, 1));
        EXPECT_EQUAL(receive(t, comm, numbers), 1);
        EXPECT_OK(ferry_barrier(comm));
        for (int i = UNREAD_MAX; i < 2 * UNREAD_MAX; i++)
            send(t, comm, i, 0);
    } else if (t->rank == 0) {
        EXPECT_OK(ferry_micro_mute(comm, 1, true));
        EXPECT_OK(ferry_barrier(comm));
        for (int i = 0; i < 3 * UNREAD_MAX; i++) {
            send(t, comm, i, 0);
            EXPECT_EQUAL(receive(t, comm, numbers), 0);
        }
        EXPECT_EQUAL(try_receive(t, comm, numbers), -1);
        EXPECT_OK(ferry_barrier(comm));
        EXPECT_OK(ferry_barrier(comm));
        for (int i = 0; i < 2 * UNREAD_MAX; i++) {
            EXPECT_OK(ferry_micro_mute(comm, 1, false));
            EXPECT_EQUAL(receive(t, comm, numbers), 1);
            EXPECT_OK(ferry_micro_mute(comm, 1, true));
            EXPECT_EQUAL(try_receive(t, comm, numbers), -1);
        }
    }
    EXPECT_OK(ferry_comm_free(comm));
}

/* Rank 1's messages all come before rank 0's own. They are short, and so there after a message that
 * was sent behind them. */
MICRO_CASE(senders_take_turns, .promise = 0, .min_ranks = 2)
{
    enum { EACH = 20 };
    ferry_comm *comm = first_ranks(t, 2);
    ferry_request *request = NULL;
    if (t->rank == 0)
        EXPECT_OK(ferry_recv(comm, NULL, 0, FERRY_BYTE, 1, 0, NULL));
    for (int i = 0; comm && i < EACH; i++)
        EXPECT_OK(ferry_micro_send(comm, NULL, 0, 0));
    if (comm)
        EXPECT_OK(ferry_isend(comm, NULL, 0, FERRY_BYTE, 0, 0, &request));
    if (t->rank == 0)
        EXPECT_OK(ferry_recv(comm, NULL, 0, FERRY_BYTE, 0, 0, NULL));
    EXPECT_OK(ferry_wait(&request, NULL));

    int lead = 0;
    for (int read = 0; t->rank == 0 && read < 2 * EACH;) {
        ferry_message got;
        if (ferry_micro_recv(comm, NULL, 0, &got) == FERRY_AGAIN)
            continue;
        EXPECT_OK(got.status);
        read++;
        lead += got.source == 0 ? 1 : -1;
        EXPECT(lead >= -1 && lead <= 1);
    }
    EXPECT_OK(ferry_comm_free(comm));
}

MICRO_CASE(a_refused_call_loses_nothing, .promise = 3)
{
    static const uint8_t too_long[FERRY_MICRO_BYTES_MAX + 1];
    char data[] = "------";
    ferry_message got;
    EXPECT_STATUS(ferry_micro_send(t->comm, too_long, sizeof too_long, 0), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_micro_send(t->comm, NULL, 1, 0), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_micro_send(t->comm, data, 1, t->size), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_micro_mute(t->comm, FERRY_ANY_SOURCE, true), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_micro_recv(t->comm, NULL, 1, &got), FERRY_ERR_ARGUMENT);
    EXPECT_OK(ferry_micro_send(t->comm, "ferry", 5, t->rank));
    while (ferry_micro_recv(t->comm, data, 4, &got) == FERRY_AGAIN)
        sched_yield();
    EXPECT_STATUS(got.status, FERRY_ERR_TRUNCATED);
    EXPECT_EQUAL(got.source, t->rank);
    EXPECT_EQUAL(got.bytes, 5);
    EXPECT(strcmp(data, "------") == 0);
    EXPECT_OK(ferry_micro_recv(t->comm, data, 5, NULL));
    EXPECT(strcmp(data, "ferry-") == 0);
}

/* A world of its own is finalized when the case returns, with no barrier in between. */
MICRO_CASE(outlast_their_communicator_and_their_sender, .promise = 0, .min_ranks = 2,
           .ends_world = true)
{
    ferry_comm *comm = first_ranks(t, 2);
    int numbers[2][2] = {{0}};
    for (int i = 0; t->rank == 1 && i < UNREAD_MAX; i++) {
        EXPECT_OK(try_send(comm, i, 0));
        EXPECT_OK(try_send(t->comm, i, 0));
    }
    if (t->rank == 0)
        sleep_milliseconds(5);
    for (int i = 0; t->rank == 0 && i < UNREAD_MAX; i++) {
        EXPECT_EQUAL(receive(t, comm, numbers[0]), 1);
        EXPECT_EQUAL(receive(t, t->comm, numbers[1]), 1);
    }
    EXPECT_OK(ferry_comm_free(comm));
}

MICRO_CASE(unread_ones_do_not_hold_up_finalize, .promise = 0, .settings = "timeout = 60s")
{
    ferry_comm *comm = first_ranks(t, t->size);
    for (int i = 0; i < 8; i++) {
        EXPECT_OK(try_send(comm, i, next_rank(t)));
        EXPECT_OK(try_send(t->comm, i, next_rank(t)));
        EXPECT_OK(try_send(t->comm, i, t->rank));
    }
    EXPECT_OK(ferry_comm_free(comm));
}

MICRO_CASE(nor_do_those_where_a_rank_has_never_looked, .promise = 0, .min_ranks = 2,
           .settings = "timeout = 60s")
{
    ferry_comm *comm = first_ranks(t, 2);
    for (int i = 0; comm && i < 8; i++)
        EXPECT_OK(try_send(t->rank == 0 ? comm : t->comm, i, 1 - t->rank));
}

MICRO_CASE(nor_do_those_on_a_communicator_that_their_receiver_has_freed, .promise = 0,
           .min_ranks = 2, .settings = "timeout = 60s")
{
    ferry_comm *comms[2] = {first_ranks(t, 2), first_ranks(t, 2)};
    for (int i = 0; t->rank < 2 && i < 8; i++)
        EXPECT_OK(try_send(comms[t->rank], i, 1 - t->rank));
    EXPECT_OK(ferry_comm_free(comms[0]));
    EXPECT_OK(ferry_comm_free(comms[1]));
}

MICRO_CASE(unread_ones_do_not_hide_that_their_sender_has_finalized, .promise = 9, .min_ranks = 2,
           .ends_world = true, .settings = "timeout = 60s")
{
    let_one_be_last(t, 0);
    for (int i = 0; t->rank == 0 && i < 8; i++)
        EXPECT_OK(try_send(t->comm, i, 1));
    if (t->rank == 1)
        EXPECT_STATUS(ferry_recv(t->comm, NULL, 0, FERRY_BYTE, 0, 0, NULL), FERRY_ERR_PEER_LOST);
}

MICRO_CASE(sending_for_ever_to_a_finalized_rank, .promise = 9, .min_ranks = 2, .ends_world = true)
{
    let_one_be_last(t, 0);
    if (t->rank != 1)
        return;
    ferry_status status;
    while ((status = ferry_micro_send(t->comm, "x", 1, 0)) == FERRY_OK || status == FERRY_AGAIN)
        if (status == FERRY_AGAIN)
            sleep_milliseconds(5);
    EXPECT_STATUS(status, FERRY_ERR_PEER_LOST);
    EXPECT_STATUS(ferry_micro_recv(t->comm, NULL, 0, NULL), FERRY_ERR_PEER_LOST);
    expect_failed_world(t, t->comm, FERRY_ERR_PEER_LOST, 0);
}
