/* Groups: the sends and receives of an exchange run together, and mean the same everywhere. */
#include "failure.h"

static uint64_t seed_of(int from, int to, size_t index)
{
    return mix(mix((uint64_t)from, (uint64_t)to), index);
}

static buffer *add_send(trial *t, size_t bytes, int to, size_t index)
{
    buffer *out = buffer_create(t, bytes, index % 5, seed_of(t->rank, to, index));
    EXPECT_OK(ferry_send(t->comm, out->data, bytes, FERRY_BYTE, to, (int)index));
    return out;
}

/* Its model is what it must hold once the group has ended. */
static buffer *add_receive(trial *t, size_t bytes, int from, size_t index)
{
    buffer *in = buffer_create(t, bytes, index % 3, 0);
    fill_pattern(in->model, bytes, seed_of(from, t->rank, index));
    ferry_message got;
    EXPECT_OK(ferry_recv(t->comm, in->data, bytes, FERRY_BYTE, from, (int)index, &got));
    EXPECT(got.source == from && got.tag == (int)index && got.bytes == bytes);
    return in;
}

static size_t long_bytes(const trial *t)
{
    return t->max_bytes < 300001 ? t->max_bytes : 300001;
}

/* Outside a group, either order would deadlock. */
CASE(a_ring_runs_in_either_order, .promise = 1)
{
    const size_t lengths[] = {0, 1, 24, 4099, long_bytes(t)};
    for (size_t i = 0; i < 2 * COUNT_OF(lengths); i++) {
        const size_t bytes = lengths[i / 2];
        EXPECT_OK(ferry_group_start(t->comm));
        buffer *in = i % 2 ? add_receive(t, bytes, previous_rank(t), i) : NULL;
        buffer *out = add_send(t, bytes, next_rank(t), i);
        in = in ? in : add_receive(t, bytes, previous_rank(t), i);
        EXPECT_OK(ferry_group_end(t->comm));
        EXPECT_BUFFER(in);
        EXPECT_BUFFER(out);
    }
}

/* More than any plugin has room for at once. */
CASE(many_messages_between_all_ranks_keep_their_order, .promise = 1)
{
    const size_t ranks = (size_t)t->size, total = ranks * (ranks < 5 ? 20 : 3);
    buffer **ins = trial_allocate(t, total, sizeof(buffer *));
    EXPECT_OK(ferry_group_start(t->comm));
    for (size_t i = 0; i < total; i++)
        (void)add_send(t, 37 * (i / ranks) + (size_t)t->rank, (int)(i % ranks), i / ranks);
    for (size_t i = 0; i < total; i++)
        ins[i] = add_receive(t, 37 * (i / ranks) + i % ranks, (int)(i % ranks), i / ranks);
    ferry_request *request;
    EXPECT_OK(ferry_igroup_end(t->comm, &request));
    EXPECT_OK(ferry_wait(&request, NULL));
    for (size_t i = 0; i < total; i++)
        EXPECT_BUFFER(ins[i]);
}

/* Rank 0 sends in one group what rank 1 receives in three, and the other ranks make no call. */
CASE(the_two_sides_need_not_group_alike, .promise = 1, .min_ranks = 2)
{
    const size_t lengths[] = {8, long_bytes(t), 100};
    for (size_t i = 0; i < COUNT_OF(lengths) && t->rank == 1; i++) {
        EXPECT_OK(ferry_group_start(t->comm));
        buffer *in = add_receive(t, lengths[i], 0, i);
        EXPECT_OK(ferry_group_end(t->comm));
        EXPECT_BUFFER(in);
    }
    if (t->rank != 0)
        return;
    buffer *last = NULL;
    EXPECT_OK(ferry_group_start(t->comm));
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        last = add_send(t, lengths[i], 1, i);
    EXPECT_OK(ferry_group_end(t->comm));
    EXPECT_BUFFER(last);
}

CASE(isend_and_irecv_join_too_and_edges_are_skipped, .promise = 1)
{
    const int below = t->rank > 0 ? t->rank - 1 : FERRY_NO_RANK;
    const int above = t->rank + 1 < t->size ? t->rank + 1 : FERRY_NO_RANK;
    buffer *out = buffer_create(t, 64, 0, (uint64_t)t->rank + 1), *in = buffer_create(t, 64, 0, 0);
    if (t->rank > 0)
        fill_pattern(in->model, 64, (uint64_t)t->rank);
    ferry_request *requests[2];
    ferry_message got[2];
    EXPECT_OK(ferry_group_start(t->comm));
    EXPECT_OK(ferry_irecv(t->comm, in->data, 16, FERRY_FLOAT32, below, 7, &requests[0]));
    EXPECT_OK(ferry_isend(t->comm, out->data, 16, FERRY_FLOAT32, above, 7, &requests[1]));
    EXPECT_OK(ferry_group_end(t->comm));
    EXPECT_OK(ferry_waitall(2, requests, got));
    EXPECT_EQUAL(got[0].source, below);
    EXPECT_EQUAL(got[0].bytes, t->rank > 0 ? 64 : 0);
    EXPECT_BUFFER(in);
}

CASE(a_message_outside_never_meets_one_inside, .promise = 1, .host_only = true)
{
    buffer *loose = buffer_create(t, 40, 0, 1), *any = buffer_create(t, 40, 0, 0);
    fill_pattern(any->model, 40, 1);
    ferry_request *request;
    EXPECT_OK(
        ferry_irecv(t->comm, any->data, 40, FERRY_BYTE, previous_rank(t), FERRY_ANY_TAG, &request));
    EXPECT_OK(ferry_group_start(t->comm));
    (void)add_send(t, 40, next_rank(t), 0);
    buffer *in = add_receive(t, 40, previous_rank(t), 0);
    EXPECT_OK(ferry_group_end(t->comm));
    EXPECT_OK(ferry_send(t->comm, loose->data, 40, FERRY_BYTE, next_rank(t), 0));
    EXPECT_OK(ferry_wait(&request, NULL));
    EXPECT_BUFFER(in);
    EXPECT_BUFFER(any);
}

CASE(what_a_group_cannot_hold_is_refused, .promise = 0)
{
    buffer *b = buffer_create(t, 8, 0, 0);
    ferry_comm *const comm = t->comm;
    EXPECT_STATUS(ferry_group_start(NULL), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_group_end(comm), FERRY_ERR_ARGUMENT);
    EXPECT_ERROR_SAYS("no open group");
    EXPECT_OK(ferry_group_start(comm));
    EXPECT_STATUS(ferry_group_start(comm), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_recv(comm, b->data, 8, FERRY_BYTE, FERRY_ANY_SOURCE, 0, NULL),
                  FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_recv(comm, b->data, 8, FERRY_BYTE, 0, FERRY_ANY_TAG, NULL),
                  FERRY_ERR_ARGUMENT);
    EXPECT_ERROR_SAYS("wildcard");
    EXPECT_STATUS(ferry_ssend(comm, b->data, 8, FERRY_BYTE, 0, 0), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_send(comm, b->data, 8, FERRY_BYTE, t->size, 0), FERRY_ERR_ARGUMENT);
    EXPECT_OK(ferry_group_end(comm));

    EXPECT_OK(ferry_group_start(comm));
    EXPECT_OK(ferry_send(comm, b->data, 8, FERRY_BYTE, t->rank, 0));
    EXPECT_STATUS(ferry_group_end(comm), FERRY_ERR_ARGUMENT);
    EXPECT_ERROR_SAYS("itself");
    EXPECT_STATUS(ferry_group_end(comm), FERRY_ERR_ARGUMENT);
    EXPECT_BUFFER(b);
}

/* Rank 0 sends 100 bytes with tag 3. On a device the failure comes after the group's end. */
static void expect_groups_to_differ(trial *t, size_t bytes, int tag)
{
    buffer *b = buffer_create(t, 200, 0, 0);
    let_one_be_last(t, 1);
    ferry_status status = ferry_group_start(t->comm);
    if (t->rank == 0)
        (void)ferry_send(t->comm, b->data, 100, FERRY_BYTE, 1, 3);
    if (t->rank == 1)
        (void)ferry_recv(t->comm, b->data, bytes, FERRY_BYTE, 0, tag, NULL);
    status = status == FERRY_OK ? ferry_group_end(t->comm) : status;
    if (t->rank == 1 && t->comm == t->host)
        EXPECT_STATUS(status, FERRY_ERR_MISMATCH);
    while ((status = ferry_comm_status(t->comm, NULL)) == FERRY_OK)
        sleep_milliseconds(1);
    EXPECT_STATUS(status, FERRY_ERR_MISMATCH);
}

CASE(a_shorter_receive_is_a_mismatch, .promise = 9, .min_ranks = 2, .ends_world = true)
{
    expect_groups_to_differ(t, 99, 3);
}

CASE(a_longer_receive_is_a_mismatch, .promise = 9, .min_ranks = 2, .ends_world = true)
{
    expect_groups_to_differ(t, 200, 3);
}

CASE(another_tag_is_a_mismatch, .promise = 9, .min_ranks = 2, .ends_world = true)
{
    expect_groups_to_differ(t, 100, 4);
}
