/* Messages that repeat, which travel without packets and may go straight to a receive's buffer. It
 * watches MPI's calls, so as to know that they do. */
#include "job.h"

#include <mpi.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>

enum { ROOM = 140000, BURST_MAX = 3, RANKS_MAX = 3, RUN_BYTES = 100000 };

static unsigned char (*inputs)[BURST_MAX][ROOM], (*outputs)[BURST_MAX][ROOM];
static long repeats_sent, guesses_cancelled;

/* A short message reaches MPI in the program's own buffer only as a repeat, or if synchronous. */
__attribute__((visibility("default"))) int MPI_Isend(const void *buf, int count,
                                                     MPI_Datatype datatype, int dest, int tag,
                                                     MPI_Comm comm, MPI_Request *request)
{
    repeats_sent +=
        count <= 1000 && (uintptr_t)buf - (uintptr_t)inputs < RANKS_MAX * sizeof *inputs;
    return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

__attribute__((visibility("default"))) int MPI_Cancel(MPI_Request *request)
{
    guesses_cancelled++;
    return PMPI_Cancel(request);
}

static unsigned below(uint64_t *state, unsigned limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(*state >> 33) % limit;
}

/* ---- Every way to receive, against streaks of every kind ------------------------------------- */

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
    streaks_with(NULL, 6000);
    CHECK(repeats_sent > 1000 && guesses_cancelled > 100);
    /* MPI never gets the program's buffers where there is a timeout. */
    repeats_sent = 0;
    streaks_with("timeout = 60s", 200);
    CHECK(repeats_sent == 0);
}

/* ---- Runs that end badly, on two ranks ------------------------------------------------------- */

static void open_runs(ferry_comm *comm, size_t bytes)
{
    const int rank = ferry_rank(comm);
    for (int turn = 0; turn < 10; turn++)
        OK(turn % 2 == rank ? ferry_send(comm, inputs, bytes, FERRY_BYTE, 1 - rank, 0)
                            : ferry_recv(comm, outputs, bytes, FERRY_BYTE, 1 - rank, 0, NULL));
    CHECK(bytes > 1000 || repeats_sent > 0);
    repeats_sent = 0;
}

static void protect(int protection)
{
    CHECK(mprotect(inputs, 2 * sizeof *inputs * RANKS_MAX, protection) == 0);
}

/* Rank 0 aborts with a guess out, whose repeat comes before, during or after that. */
static void abort_with_guess(size_t bytes, unsigned delay)
{
    ferry_comm *world = start(NULL);
    const int other = 1 - ferry_rank(world);
    open_runs(world, bytes);
    OK(ferry_barrier(world));
    ferry_request *requests[3] = {0};
    if (bytes <= 1000)
        ferry_irecv(world, outputs, bytes, FERRY_BYTE, other, 0, &requests[0]);
    usleep(other == 1 ? delay : 1000);
    ferry_isend(world, inputs, bytes, FERRY_BYTE, other, 0, &requests[1]);
    if (other == 1) {
        OK(ferry_abort(world, "enough"));
    } else {
        ferry_recv(world, outputs[1], bytes, FERRY_BYTE, other, 0, NULL);
        CHECK(ferry_recv(world, outputs[1], bytes, FERRY_BYTE, other, 0, NULL) ==
              FERRY_ERR_ABORTED);
    }
    protect(PROT_NONE);
    OK(ferry_finalize(world));
    world = start(NULL);
    check_sum(world, 3);
    OK(ferry_finalize(world));
    protect(PROT_READ | PROT_WRITE);
}

/* The next communicator must not inherit them. */
static void left_on_a_freed_communicator(void)
{
    ferry_comm *world = start(NULL);
    const int other = 1 - ferry_rank(world);
    for (int round = 0; round < 2; round++) {
        ferry_comm *part = NULL;
        OK(ferry_comm_split(world, 0, 1 - other, &part));
        CHECK(ferry_iprobe(part, FERRY_ANY_SOURCE, FERRY_ANY_TAG, NULL) == FERRY_AGAIN);
        OK(ferry_barrier(world));
        open_runs(part, 8);
        OK(ferry_send(part, inputs, 8, FERRY_BYTE, other, 0));
        CHECK(repeats_sent == 1);
        OK(ferry_comm_free(part));
    }
    OK(ferry_finalize(world));
}

/* Rank 0 finalizes without receiving a repeat, and then stays away from MPI. A short one is sent
 * all the same, and holds up neither rank; a long one fails. Rank 1 says when it is done. */
static void never_received(size_t bytes)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    ferry_comm *world = start(NULL);
    const int rank = ferry_rank(world);
    int pids[2] = {(int)getpid(), (int)getpid()};
    OK(ferry_allgather(world, &pids[rank], pids, 1, FERRY_INT32));
    open_runs(world, bytes);
    ferry_request *request = NULL;
    if (rank == 1)
        OK(ferry_isend(world, inputs, bytes, FERRY_BYTE, 0, 0, &request));
    OK(ferry_barrier(world));
    if (rank == 0) {
        OK(ferry_finalize(world));
        if (bytes == 8)
            kill(pids[1], SIGUSR1);
        CHECK(sigwaitinfo(&signals, NULL) == SIGUSR1);
        return;
    }
    CHECK(ferry_wait(&request, NULL) == (bytes == 8 ? FERRY_OK : FERRY_ERR_PEER_LOST));
    if (bytes == 8)
        CHECK(sigwaitinfo(&signals, NULL) == SIGUSR1);
    OK(ferry_finalize(world));
    kill(pids[0], SIGUSR1);
}

static void broken_runs(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    for (unsigned delay = 0; delay <= 2000; delay += 1000) {
        abort_with_guess(1000, delay);
        abort_with_guess(RUN_BYTES, delay);
    }
    left_on_a_freed_communicator();
    never_received(8);
    never_received(RUN_BYTES);
}

int main(int argc, char **argv)
{
    static const scenario list[] = {{"streaks", streaks}, {"broken-runs", broken_runs}, {0}};
    inputs = mmap(NULL, 2 * sizeof *inputs * RANKS_MAX, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(inputs != MAP_FAILED);
    outputs = inputs + RANKS_MAX;
    return run_scenario(list, argc, argv);
}
