/* Every way to receive, against streaks of like messages of every kind. */
#include "repeats.h"

static unsigned below(uint64_t *state, unsigned limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(*state >> 33) % limit;
}

/* On a network, a repeat or a body may come well before the packet that was sent ahead of it. */
__attribute__((visibility("default"))) int MPI_Test(MPI_Request *request, int *flag,
                                                    MPI_Status *status)
{
    static uint64_t state;
    *flag = 0;
    return below(&state, 2) ? MPI_SUCCESS : PMPI_Test(request, flag, status);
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
        OK(ferry_irecv(sent->comm, buffer, room_for(sent, how), FERRY_BYTE,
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
        OK(ferry_probe(sent->comm, from, FERRY_ANY_TAG, &got));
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
                OK((each->synchronous ? ferry_issend : ferry_isend)(
                    each->comm, memset(inputs[peer][i], each->value + rank, each->length),
                    each->length, FERRY_BYTE, peer, tag_of(each, rank), &sends[n]));
        }
    OK(ferry_waitall((size_t)size * (size_t)count, sends, NULL));
}

/* All ranks draw the same letters, and each its own ways to receive them. */
static void streaks_with(const char *settings, int steps)
{
    static const size_t lengths[] = {0, 8, 8, 1000, 1000, 4000, 4001, 8192, RUN_BYTES, ROOM - 16};
    ferry_comm *comms[2] = {start(settings)};
    OK(ferry_comm_split(comms[0], 0, ferry_rank(comms[0]), &comms[1]));
    uint64_t shared = 1;
    uint64_t own = 2 + (uint64_t)ferry_rank(comms[0]);
    letter next = {.comm = comms[0]};
    for (int step = 0; step < steps; step++) {
        letter burst[BURST_MAX];
        const int count = below(&shared, 4) ? 1 : 1 + (int)below(&shared, BURST_MAX);
        for (int i = 0; i < count; i++) {
            const unsigned change = below(&shared, 50);
            next.comm = change == 0 ? comms[below(&shared, 2)] : next.comm;
            next.tag = change == 1 ? (int)below(&shared, 2) : next.tag;
            next.length = change == 2 || change == 3 ? lengths[below(&shared, 10)] : next.length;
            next.synchronous = change == 4;
            next.value = next.value % 250 + 1;
            burst[i] = next;
        }
        exchange(burst, count, (way)below(&own, below(&own, 2) ? ANY_SOURCE : WAYS),
                 below(&own, 2));
        if (below(&shared, 8) == 0)
            check_sum(comms[0], step);
    }
    OK(ferry_finalize(comms[0]));
}

static void streaks(void)
{
    streaks_with(NULL, 4000);
    CHECK(repeats_sent > 1000 && guesses_cancelled > 100);
    /* MPI never gets the program's buffers where there is a timeout. */
    repeats_sent = 0;
    streaks_with("timeout = 60s", 200);
    CHECK(repeats_sent == 0);
}

int main(int argc, char **argv)
{
    static const scenario list[] = {{"streaks", streaks}, {0}};
    map_buffers();
    return run_scenario(list, argc, argv);
}
