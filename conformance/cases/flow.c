/* Senders are held back once their receiver holds too many unexpected messages, and only then. */
#include "suite.h"

#define LOW_LIMIT "early_limit = 200K\ninmem.early_limit = 200K"

enum { BYTES = 1000, FLOOD = 100000, TAG_FLOOD = 1, TAG_STUCK, TAG_PACE };

/* Its receiver is inside Ferry, so only a synchronous send stays pending for long. */
static bool is_stuck(ferry_request *request)
{
    for (int pauses = 0; !ferry_peek(request) && pauses < 300; pauses++)
        sleep_milliseconds(1);
    return !ferry_peek(request);
}

/* Sends until one is stuck, and returns how many it has started. */
static int flood(trial *t, const uint8_t *data, ferry_request **stuck)
{
    for (int sent = 1; sent <= FLOOD; sent++) {
        EXPECT_OK(ferry_isend(t->comm, data, BYTES, FERRY_BYTE, 0, TAG_FLOOD, stuck));
        if (is_stuck(*stuck))
            return sent;
        EXPECT_OK(ferry_wait(stuck, NULL));
    }
    FAIL("%d messages of %d bytes were sent to a rank that received none", FLOOD, BYTES);
}

CASE(a_flood_is_held_back_and_still_arrives, .promise = 0, .min_ranks = 2, .host_only = true,
     .settings = LOW_LIMIT)
{
    const int sender = t->size - 1;
    uint8_t *data = trial_allocate(t, BYTES, 1);
    int32_t sent = 0;
    if (t->rank == sender) {
        ferry_request *stuck;
        sent = flood(t, data, &stuck);
        EXPECT_OK(ferry_send(t->comm, &sent, 1, FERRY_INT32, 0, TAG_STUCK));
        EXPECT_OK(ferry_wait(&stuck, NULL));
        /* Once the receiver has room again, a short send needs no receive. */
        EXPECT_OK(ferry_recv(t->comm, NULL, 0, FERRY_BYTE, 0, TAG_STUCK, NULL));
        EXPECT_OK(ferry_send(t->comm, NULL, 0, FERRY_BYTE, 0, TAG_FLOOD));
        EXPECT_OK(ferry_send(t->comm, NULL, 0, FERRY_BYTE, 0, TAG_STUCK));
    } else if (t->rank == 0) {
        EXPECT_OK(ferry_recv(t->comm, &sent, 1, FERRY_INT32, sender, TAG_STUCK, NULL));
        for (int i = 0; i < sent; i++)
            EXPECT_OK(ferry_recv(t->comm, data, BYTES, FERRY_BYTE, sender, TAG_FLOOD, NULL));
        EXPECT_OK(ferry_send(t->comm, NULL, 0, FERRY_BYTE, sender, TAG_STUCK));
        EXPECT_OK(ferry_recv(t->comm, NULL, 0, FERRY_BYTE, sender, TAG_STUCK, NULL));
        EXPECT_OK(ferry_recv(t->comm, NULL, 0, FERRY_BYTE, sender, TAG_FLOOD, NULL));
    }
}

/* The last rank joins only once rank 1 is stuck, and the root waits for it all that while. */
CASE(so_are_the_gathers_of_a_rank_that_runs_ahead, .promise = 0, .min_ranks = 3, .host_only = true,
     .settings = LOW_LIMIT "\nalgorithm.gather = direct")
{
    enum { GATHERS = 1000 };
    const int late = t->size - 1;
    uint8_t *mine = trial_allocate(t, BYTES, 1), *all = trial_allocate(t, (size_t)t->size, BYTES);
    bool has_told = t->rank != 1;
    ferry_request *paces[2] = {NULL};
    for (int i = 0; t->rank == 0 && i < 2; i++)
        EXPECT_OK(ferry_irecv(t->comm, NULL, 0, FERRY_BYTE, 1, TAG_PACE, &paces[i]));
    if (t->rank == late)
        EXPECT_OK(ferry_recv(t->comm, NULL, 0, FERRY_BYTE, 1, TAG_STUCK, NULL));
    for (int i = 0; i < GATHERS; i++) {
        ferry_request *gather;
        /* The transport's own buffers may hold all so far. After these, the root has seen it. */
        for (int pace = 0; t->rank == 1 && i == GATHERS / 2 && pace < 2; pace++)
            EXPECT_OK(ferry_ssend(t->comm, NULL, 0, FERRY_BYTE, 0, TAG_PACE));
        mine[0] = (uint8_t)(i + t->rank);
        EXPECT_OK(ferry_igather(t->comm, mine, all, BYTES, FERRY_BYTE, 0, &gather));
        if (!has_told && is_stuck(gather)) {
            EXPECT_OK(ferry_send(t->comm, NULL, 0, FERRY_BYTE, late, TAG_STUCK));
            has_told = true;
        }
        EXPECT_OK(ferry_wait(&gather, NULL));
        for (int rank = 0; t->rank == 0 && rank < t->size; rank++)
            EXPECT_EQUAL(all[(size_t)rank * BYTES], (uint8_t)(i + rank));
    }
    EXPECT(has_told);
    EXPECT_OK(ferry_waitall(2, paces, NULL));
}

/* The messages come to twice the limit. */
CASE(unread_messages_of_freed_communicators_hold_nobody_back, .promise = 0, .min_ranks = 2,
     .host_only = true, .settings = LOW_LIMIT)
{
    uint8_t *data = trial_allocate(t, BYTES, 1);
    for (int cycle = 0; cycle < 20; cycle++) {
        ferry_comm *copy;
        ferry_request *sends[20] = {NULL};
        EXPECT_OK(ferry_comm_dup(t->comm, &copy));
        if (t->rank == t->size - 1) {
            for (size_t i = 0; i < COUNT_OF(sends); i++)
                EXPECT_OK(ferry_isend(copy, data, BYTES, FERRY_BYTE, 0, TAG_FLOOD, &sends[i]));
            EXPECT_OK(ferry_send(copy, NULL, 0, FERRY_BYTE, 0, TAG_PACE));
        } else if (t->rank == 0) {
            EXPECT_OK(ferry_recv(copy, NULL, 0, FERRY_BYTE, t->size - 1, TAG_PACE, NULL));
        }
        EXPECT_OK(ferry_comm_free(copy));
        EXPECT_OK(ferry_waitall(COUNT_OF(sends), sends, NULL));
    }
}
