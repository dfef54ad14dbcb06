/* Making and freeing communicators, and what they say about hosts. */
#include "call.h"

#include <limits.h>
#include <string.h>

/* The part holds exactly these ranks of t->comm, in this order, and messages reach them. */
static void expect_members(trial *t, ferry_comm *part, const int *members, int count)
{
    EXPECT_EQUAL(ferry_size(part), count);
    const int me = ferry_rank(part);
    EXPECT(count > 0 && me >= 0 && me < count);
    const int previous = (me + count - 1) % count;
    EXPECT_EQUAL(members[me], t->rank);
    int *gathered = trial_allocate(t, (size_t)count, sizeof *gathered), sender;
    EXPECT_OK(ferry_allgather(part, &t->rank, gathered, 1, FERRY_TYPE_OF(gathered)));
    for (int i = 0; i < count; i++) {
        EXPECT_EQUAL(gathered[i], members[i]);
        EXPECT(strcmp(ferry_host_name(part, i), ferry_host_name(t->comm, members[i])) == 0);
    }
    ferry_request *send;
    ferry_message got;
    EXPECT_OK(ferry_isend(part, &t->rank, 1, FERRY_INT32, (me + 1) % count, 0, &send));
    EXPECT_OK(ferry_recv(part, &sender, 1, FERRY_INT32, FERRY_ANY_SOURCE, 0, &got));
    EXPECT_OK(ferry_wait(&send, NULL));
    EXPECT_EQUAL(got.source, previous);
    EXPECT_EQUAL(sender, members[previous]);
}

CASE(split_orders_by_key_then_rank, .promise = 0, .host_only = true)
{
    static const int colors[] = {0, INT_MAX, 0, FERRY_NO_COLOR}, keys[] = {INT_MIN, -1, 0, INT_MAX};
    int *members = trial_allocate(t, (size_t)t->size, sizeof *members);
    for (int round = 0; round < 3; round++) {
        const uint64_t seed = trial_random(t), mine = mix(seed, (uint64_t)t->rank);
        ferry_comm *part = t->comm;
        EXPECT_OK(ferry_comm_split(t->comm, colors[mine % 4], keys[mine / 4 % 4], &part));
        EXPECT((part == NULL) == (colors[mine % 4] == FERRY_NO_COLOR));
        int count = 0;
        for (uint64_t key = 0; key < COUNT_OF(keys); key++)
            for (int rank = 0; rank < t->size; rank++) {
                const uint64_t theirs = mix(seed, (uint64_t)rank);
                if (colors[theirs % 4] == colors[mine % 4] && theirs / 4 % 4 == key)
                    members[count++] = rank;
            }
        if (part)
            expect_members(t, part, members, count);
        EXPECT_OK(ferry_comm_free(part));
    }
}

/* Every other rank is a member, in falling order. The rest are in a receive meanwhile. */
CASE(members_alone_make_one, .promise = 0, .host_only = true)
{
    int *members = trial_allocate(t, (size_t)t->size, sizeof *members), count = 0;
    for (int rank = (t->size - 1) / 2 * 2; rank >= 0; rank -= 2)
        members[count++] = rank;
    if (t->rank % 2 == 1) {
        EXPECT_OK(ferry_recv(t->comm, NULL, 0, FERRY_BYTE, t->rank - 1, 0, NULL));
        return;
    }
    ferry_comm *part;
    EXPECT_OK(ferry_comm_create(t->comm, members, count, FERRY_TAG_MAX, &part));
    expect_members(t, part, members, count);
    EXPECT_OK(ferry_comm_free(part));
    if (t->rank + 1 < t->size)
        EXPECT_OK(ferry_send(t->comm, NULL, 0, FERRY_BYTE, t->rank + 1, 0));
}

static void create_under_own_tag(trial *t, int thread, void *unused)
{
    (void)unused;
    int *members = trial_allocate(t, (size_t)t->size, sizeof *members);
    for (int i = 0; i < t->size; i++)
        members[i] = (i + thread) % t->size;
    ferry_comm *part;
    sleep_milliseconds((thread + t->rank) % 3); /* so that the ranks' threads differ in order */
    EXPECT_OK(ferry_comm_create(t->comm, members, t->size, thread, &part));
    expect_members(t, part, members, t->size);
    EXPECT_OK(ferry_comm_free(part));
}

CASE(tags_keep_threads_creations_apart, .promise = 0, .host_only = true,
     .thread_level = FERRY_THREAD_MULTIPLE)
{
    if (ferry_thread_level_provided(t->comm) == FERRY_THREAD_MULTIPLE)
        trial_in_threads(t, 3, create_under_own_tag, NULL);
}

CASE(wrong_lists_of_members_are_refused, .promise = 2, .min_ranks = 2, .host_only = true)
{
    ferry_comm *part = t->comm;
    const int twice[] = {t->rank, t->rank}, other = next_rank(t), beyond[] = {t->rank, t->size};
    EXPECT_STATUS(ferry_comm_create(t->comm, twice, 2, 0, &part), FERRY_ERR_ARGUMENT);
    EXPECT_ERROR_SAYS("listed twice");
    EXPECT(part == NULL);
    EXPECT_STATUS(ferry_comm_create(t->comm, &other, 1, 0, &part), FERRY_ERR_ARGUMENT);
    EXPECT_ERROR_SAYS("is not listed");
    EXPECT_STATUS(ferry_comm_create(t->comm, beyond, 2, 0, &part), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_comm_create(t->comm, twice, 0, 0, &part), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_comm_create(t->comm, NULL, 1, 0, &part), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_comm_create(t->comm, twice, 1, -1, &part), FERRY_ERR_ARGUMENT);
}

CASE(members_in_another_order_are_a_mismatch, .promise = 9, .min_ranks = 2, .ends_world = true,
     .host_only = true)
{
    int *members = trial_allocate(t, (size_t)t->size, sizeof *members);
    for (int i = 0; i < t->size; i++)
        members[i] = t->rank == 0 ? t->size - 1 - i : i;
    ferry_comm *part;
    EXPECT_STATUS(ferry_comm_create(t->comm, members, t->size, 0, &part), FERRY_ERR_MISMATCH);
    EXPECT_ERROR_SAYS("different lists of ranks");
}

CASE(every_collective_on_a_split_of_a_split, .promise = 0, .host_only = true)
{
    ferry_comm *reversed, *part;
    EXPECT_OK(ferry_comm_split(t->comm, 0, -t->rank, &reversed));
    EXPECT_OK(ferry_comm_split(reversed, t->rank % 3 == 1, t->rank % 2, &part));
    EXPECT_OK(ferry_comm_free(reversed));
    for (ferry_collective collective = 0; collective < (int)COLLECTIVE_COUNT; collective++) {
        const call_shape shape = random_shape(t, collective, ferry_size(part));
        call_check(t, part, &shape);
    }
    EXPECT_OK(ferry_comm_free(part));
}

CASE(subset_leaves_the_rest_idle, .promise = 0, .host_only = true)
{
    const int workers = (t->size + 1) / 2;
    int *members = trial_allocate(t, (size_t)workers, sizeof *members);
    for (int i = 0; i < workers; i++)
        members[i] = i;
    ferry_comm *part = t->comm;
    EXPECT_OK(ferry_comm_subset(t->comm, workers, &part));
    EXPECT((part != NULL) == (t->rank < workers));
    if (part)
        expect_members(t, part, members, workers);
    EXPECT_OK(ferry_comm_free(part));
}

/* Ranks that have made different numbers of communicators must still keep these apart. */
CASE(traffic_stays_on_its_communicator, .promise = 1, .host_only = true)
{
    enum { N = 3 };
    ferry_comm *comms[N] = {t->comm}, *extra;
    EXPECT_OK(ferry_comm_split(t->comm, t->rank % 2 ? FERRY_NO_COLOR : 0, 0, &extra));
    EXPECT_OK(ferry_comm_dup(t->comm, &comms[1]));
    EXPECT_OK(ferry_comm_dup(comms[1], &comms[2]));
    int32_t values[N] = {10, 11, 12}, sums[N];
    ferry_request *requests[2 * N];
    for (int i = 0; i < N; i++) {
        const int which = (i + t->rank) % N; /* only one communicator's calls have an order */
        EXPECT_OK(ferry_isend(comms[i], &values[i], 1, FERRY_INT32, next_rank(t), 0, &requests[i]));
        EXPECT_OK(ferry_iallreduce(comms[which], &values[which], &sums[which], 1, FERRY_INT32,
                                   FERRY_SUM, &requests[N + i]));
    }
    for (int i = N - 1; i >= 0; i--) {
        int32_t value;
        EXPECT_OK(
            ferry_recv(comms[i], &value, 1, FERRY_INT32, FERRY_ANY_SOURCE, FERRY_ANY_TAG, NULL));
        EXPECT_EQUAL(value, values[i]);
    }
    EXPECT_OK(ferry_waitall(COUNT_OF(requests), requests, NULL));
    for (int i = 0; i < N; i++) {
        EXPECT_EQUAL(sums[i], values[i] * t->size);
        EXPECT_OK(ferry_comm_free(i ? comms[i] : extra));
    }
}

CASE(requests_outlive_their_communicator, .promise = 0, .host_only = true)
{
    ferry_comm *copy;
    EXPECT_OK(ferry_comm_dup(t->comm, &copy));
    const call_shape shape = {.collective = FERRY_ALLREDUCE,
                              .type = FERRY_INT32,
                              .op = FERRY_SUM,
                              .count = t->max_bytes / 8,
                              .nonblocking = true};
    call *c = call_prepare(t, copy, &shape);
    ferry_request *requests[3];
    int sender;
    EXPECT_OK(call_start(c, &requests[0]));
    EXPECT_OK(ferry_issend(copy, &t->rank, 1, FERRY_INT32, next_rank(t), 0, &requests[1]));
    EXPECT_OK(ferry_irecv(copy, &sender, 1, FERRY_INT32, previous_rank(t), 0, &requests[2]));
    EXPECT_OK(ferry_comm_free(copy));
    EXPECT_OK(ferry_waitall(3, requests, NULL));
    EXPECT_EQUAL(sender, previous_rank(t));
    call_finish(t, c);
}

/* Freeing is local: the root is gone, and on to the next, before the others have read its data. */
CASE(made_and_freed_again_and_again, .promise = 1, .host_only = true)
{
    for (int round = 0; round < 1 + (48 / t->size); round++) {
        ferry_comm *copy;
        const int root = round % t->size;
        int value = t->rank == root ? round : -1;
        EXPECT_OK(ferry_comm_dup(t->comm, &copy));
        EXPECT_OK(ferry_bcast(copy, &value, 1, FERRY_INT32, root));
        EXPECT_OK(ferry_comm_free(copy));
        EXPECT_EQUAL(value, round);
    }
}

CASE(hosts_are_numbered_by_their_lowest_ranks, .promise = 0, .host_only = true)
{
    enum { NAME_BYTES = 64 };
    char(*names)[NAME_BYTES] = trial_allocate(t, (size_t)t->size, NAME_BYTES);
    int *neighbors = trial_allocate(t, (size_t)t->size, sizeof *neighbors);
    strncpy(names[t->rank], ferry_host_name(t->comm, t->rank), NAME_BYTES - 1);
    EXPECT_OK(ferry_allgather(t->comm, names[t->rank], names, NAME_BYTES, FERRY_BYTE));

    int hosts = 0, neighbor_count = 0;
    for (int rank = 0; rank < t->size; rank++) {
        const int host = ferry_host_index(t->comm, rank);
        int lower_there = 0;
        for (int lower = 0; lower < rank; lower++)
            if (ferry_host_index(t->comm, lower) == host) {
                EXPECT(strcmp(names[lower], names[rank]) == 0);
                lower_there++;
            }
        EXPECT(*names[rank] && strcmp(ferry_host_name(t->comm, rank), names[rank]) == 0);
        EXPECT_EQUAL(ferry_local_rank(t->comm, rank), lower_there);
        if (lower_there == 0)
            EXPECT_EQUAL(host, hosts++);
        if (host == ferry_host_index(t->comm, t->rank))
            neighbors[neighbor_count++] = rank;
    }
    EXPECT_EQUAL(ferry_host_count(t->comm), hosts);

    ferry_comm *part;
    EXPECT_OK(ferry_comm_split_host(t->comm, &part));
    EXPECT_EQUAL(ferry_host_count(part), 1);
    expect_members(t, part, neighbors, neighbor_count);
    EXPECT_OK(ferry_comm_free(part));
}

CASE(split_by_switch, .promise = 0, .host_only = true)
{
    int *members = trial_allocate(t, (size_t)t->size, sizeof *members), count = 0;
    for (int rank = 0; rank < t->size; rank++)
        if (strcmp(ferry_switch_name(t->comm, rank), ferry_switch_name(t->comm, t->rank)) == 0)
            members[count++] = rank;
    ferry_comm *part;
    EXPECT_OK(ferry_comm_split_switch(t->comm, &part));
    expect_members(t, part, members, count);
    EXPECT_OK(ferry_comm_free(part));
}
