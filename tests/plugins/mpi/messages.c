/* How messages travel, as seen and disturbed from between the plugin and MPI. */
#include "worlds.h"

#include <mpi.h>

enum { ROOM = 140000, BURST_MAX = 3, RANKS_MAX = 3 };

static unsigned char inputs[RANKS_MAX][BURST_MAX][ROOM], outputs[RANKS_MAX][BURST_MAX][ROOM];
static size_t bytes_sent, sends_started, polls, requests_polled;
static int most_requests;

static unsigned below(uint64_t *state, unsigned limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(*state >> 33) % limit;
}

/* On a network, a payload may come well before the packet that was sent ahead of it. */
EXPORTED int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status)
{
    static uint64_t state;
    *flag = 0;
    return below(&state, 2) ? MPI_SUCCESS : PMPI_Test(request, flag, status);
}

EXPORTED int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
                       MPI_Comm comm, MPI_Request *request)
{
    bytes_sent += (size_t)count;
    sends_started++;
    return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

EXPORTED int MPI_Testsome(int incount, MPI_Request array_of_requests[], int *outcount,
                          int array_of_indices[], MPI_Status array_of_statuses[])
{
    polls++;
    requests_polled += (size_t)incount;
    most_requests = incount > most_requests ? incount : most_requests;
    return PMPI_Testsome(incount, array_of_requests, outcount, array_of_indices, array_of_statuses);
}

typedef struct {
    ferry_comm *comm;
    int tag, value;
    size_t length;
    bool synchronous;
} letter;

typedef enum { BLOCKING, POSTED, ANY_TAG, CANCELLED, ANY_SOURCE, PROBED, TOO_SHORT, WAYS } way;

/* With the sender in its tag, even a receive from any rank has one right answer. */
static int tag_of(const letter *sent, int sender)
{
    return sent->tag * RANKS_MAX + sender;
}

static size_t room_for(const letter *sent, way how)
{
    return how == TOO_SHORT ? sent->length / 2 : sent->length + (size_t)sent->value % 2 * 8;
}

/* Leaves `request` NULL if the receive is to block later. */
static void post(const letter *sent, int from, way how, void *buffer, ferry_request **request)
{
    memset(buffer, 0, sent->length + 16);
    if (how == BLOCKING || how == PROBED)
        return;
    for (int attempt = 0; !*request; attempt++) {
        CHECK_OK(ferry_irecv(sent->comm, buffer, room_for(sent, how), FERRY_BYTE,
                             how == ANY_SOURCE ? FERRY_ANY_SOURCE : from,
                             how == ANY_TAG ? FERRY_ANY_TAG : tag_of(sent, from), request));
        if (how == CANCELLED && attempt == 0 && ferry_cancel(request) == FERRY_OK)
            CHECK(holds_only(buffer, sent->length, 0));
    }
}

static void receive(const letter *sent, int from, way how, unsigned char *buffer,
                    ferry_request **request)
{
    ferry_message got;
    const size_t room = room_for(sent, how);
    if (how == PROBED) {
        CHECK_OK(ferry_probe(sent->comm, from, FERRY_ANY_TAG, &got));
        CHECK(got.tag == tag_of(sent, from) && got.bytes == sent->length);
    }
    const ferry_status status =
        *request ? ferry_wait(request, &got)
                 : ferry_recv(sent->comm, buffer, room, FERRY_BYTE, from, tag_of(sent, from), &got);
    const bool fits = sent->length <= room;
    CHECK(status == (fits ? FERRY_OK : FERRY_ERR_TRUNCATED));
    CHECK(got.source == from && got.tag == tag_of(sent, from) && got.bytes == sent->length);
    CHECK(!fits || holds_only(buffer, sent->length, sent->value + from));
    const size_t end = fits ? sent->length : room;
    CHECK(holds_only(buffer + end, sent->length + 16 - end, 0));
}

static void exchange(const letter *burst, int count, way how, bool posts_first)
{
    const int rank = ferry_rank(burst->comm);
    const int size = ferry_size(burst->comm);
    ferry_request *sends[RANKS_MAX * BURST_MAX] = {0};
    ferry_request *receives[RANKS_MAX * BURST_MAX] = {0};
    for (int phase = 0; phase < 3; phase++)
        for (int n = 0; n < size * count; n++) {
            const int peer = n % size;
            const int i = n / size;
            const letter *each = &burst[i];
            if (phase == 2)
                receive(each, peer, how, outputs[peer][i], &receives[n]);
            else if (phase == !posts_first)
                post(each, peer, how, outputs[peer][i], &receives[n]);
            else
                CHECK_OK((each->synchronous ? ferry_issend : ferry_isend)(
                    each->comm, memset(inputs[peer][i], each->value + rank, each->length),
                    each->length, FERRY_BYTE, peer, tag_of(each, rank), &sends[n]));
        }
    CHECK_OK(ferry_waitall((size_t)size * (size_t)count, sends, NULL));
}

/* All ranks draw the same letters, and each its own ways to receive them. */
static void mix_with(const char *settings, int steps)
{
    static const size_t lengths[] = {0, 8, 8, 1000, 1000, 4000, 4001, 8192, 100000, ROOM - 16};
    ferry_comm *comms[2] = {start(settings)};
    CHECK_OK(ferry_comm_split(comms[0], 0, ferry_rank(comms[0]), &comms[1]));
    uint64_t shared = 1;
    uint64_t own = 2 + (uint64_t)ferry_rank(comms[0]);
    letter next = {.comm = comms[0]};
    for (int step = 0; step < steps; step++) {
        letter burst[BURST_MAX];
        const int count = below(&shared, 4) ? 1 : 1 + (int)below(&shared, BURST_MAX);
        for (int i = 0; i < count; i++) {
            const unsigned change = below(&shared, 8);
            next.comm = change == 0 ? comms[below(&shared, 2)] : next.comm;
            next.tag = change == 1 ? (int)below(&shared, 2) : next.tag;
            next.length = change == 2 || change == 3 ? lengths[below(&shared, 10)] : next.length;
            next.synchronous = change == 4;
            next.value = next.value % 250 + 1;
            burst[i] = next;
        }
        exchange(burst, count, (way)below(&own, WAYS), below(&own, 2));
        if (below(&shared, 64) == 0)
            CHECK_OK(ferry_barrier(comms[0]));
    }
    CHECK_OK(ferry_finalize(comms[0]));
}

static void every_way_to_receive(void)
{
    mix_with(NULL, 1000);
    mix_with("timeout = 60s", 200);
}

/* Up to mpi.eager_limit a send needs no receive, though MPI's own limit is lower. */
static void eager_sends_need_no_receive(void)
{
    ferry_comm *world = start("mpi.eager_limit = 64K");
    for (int peer = 0; peer < 2; peer++) {
        const int to = peer ^ ferry_rank(world);
        CHECK_OK(ferry_send(world, inputs, 60000, FERRY_BYTE, to, 0));
        CHECK_OK(ferry_recv(world, outputs, 60000, FERRY_BYTE, to, 0, NULL));
    }
    CHECK_OK(ferry_finalize(world));
}

/* That is how the core bounds what a receiver holds. */
static void synchronous_data_stays_at_the_sender(void)
{
    enum { SENDS = 300, HEADER_BYTES = 32 };
    static const size_t lengths[] = {1000, SLICED_BYTES, 100000};
    ferry_comm *world = start(NULL);
    ferry_request *sends[SENDS] = {0};
    memset(inputs, 7, sizeof inputs);
    bytes_sent = 0;
    for (int i = 0; i < SENDS && ferry_rank(world) == 1; i++)
        CHECK_OK(ferry_issend(world, inputs, lengths[i % 3], FERRY_BYTE, 0, i, &sends[i]));
    if (ferry_rank(world) == 0)
        CHECK_OK(ferry_probe(world, 1, SENDS - 1, NULL));
    else
        CHECK(bytes_sent > 0 && bytes_sent <= (size_t)SENDS * HEADER_BYTES);
    CHECK_OK(ferry_barrier(world));
    for (int i = SENDS - 1; i >= 0 && ferry_rank(world) == 0; i--) {
        memset(outputs, 0, lengths[i % 3]);
        CHECK_OK(ferry_recv(world, outputs, ROOM, FERRY_BYTE, 1, i, NULL));
        CHECK(holds_only(outputs, lengths[i % 3], 7));
    }
    CHECK_OK(ferry_waitall(SENDS, sends, NULL));
    CHECK_OK(ferry_finalize(world));
}

/* Rank 0 stays away from MPI again and again, so that MPI's own queues fill. */
static void nothing_piles_up_behind_a_blocking_sender(void)
{
    static const size_t lengths[] = {8, 3000, SLICED_BYTES};
    ferry_comm *world = start(NULL);
    for (int i = 0; i < 9000; i++) {
        const size_t length = lengths[i / 3000];
        if (ferry_rank(world) == 0 && i % 1500 == 0)
            pause_for(0.05);
        CHECK_OK(ferry_rank(world) == 1
                     ? ferry_send(world, inputs, length, FERRY_BYTE, 0, 0)
                     : ferry_recv(world, outputs, length, FERRY_BYTE, 1, 0, NULL));
    }
    CHECK(ferry_rank(world) == 0 || (most_requests > 0 && most_requests <= 8));
    CHECK_OK(ferry_finalize(world));
}

/* MPI copies each slice at once, so thousands of them would take more memory than their data. */
static void a_backlog_is_neither_sliced_nor_polled_whole(void)
{
    enum { SENDS = 5000, POLLS = 1000 };
    static ferry_request *sends[SENDS];
    ferry_comm *world = start(NULL);
    CHECK_OK(ferry_barrier(world));
    if (ferry_rank(world) == 1) {
        ferry_request *first = NULL;
        for (int i = 0; i < SENDS; i++) /* these stay under way until they are received */
            CHECK_OK(ferry_isend(world, inputs, 100000, FERRY_BYTE, 0, 0, &sends[i]));
        sends_started = 0;
        CHECK_OK(ferry_isend(world, inputs, SLICED_BYTES, FERRY_BYTE, 0, 0, &first));
        CHECK_EQUAL(sends_started, 2); /* an RTS and one piece */
        for (polls = requests_polled = 0; polls < POLLS;)
            CHECK_OK(ferry_comm_status(world, NULL));
        CHECK(requests_polled < (size_t)POLLS * SENDS / 5);
        CHECK_OK(ferry_barrier(world));
        CHECK_OK(ferry_wait(&first, NULL));
        CHECK_OK(ferry_waitall(SENDS, sends, NULL));
    } else {
        CHECK_OK(ferry_barrier(world));
        for (int i = 0; i <= SENDS; i++)
            CHECK_OK(ferry_recv(world, outputs, ROOM, FERRY_BYTE, 1, 0, NULL));
    }
    CHECK_OK(ferry_finalize(world));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(every_way_to_receive), TEST(eager_sends_need_no_receive),
                               TEST(synchronous_data_stays_at_the_sender),
                               TEST(nothing_piles_up_behind_a_blocking_sender),
                               TEST(a_backlog_is_neither_sliced_nor_polled_whole)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
