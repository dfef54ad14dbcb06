/* The corners of runs of like messages, on two ranks but for one on three. */
#include "repeats.h"

#include <pthread.h>
#include <signal.h>

static void ping_pong(ferry_comm *comm, size_t bytes)
{
    const int rank = ferry_rank(comm);
    for (int turn = 0; turn < 10; turn++)
        OK(turn % 2 == rank ? ferry_send(comm, inputs, bytes, FERRY_BYTE, 1 - rank, 0)
                            : ferry_recv(comm, outputs, bytes, FERRY_BYTE, 1 - rank, 0, NULL));
}

/* The barrier carries the invitations, which repeats do not. */
static void open_runs(ferry_comm *comm, size_t bytes)
{
    OK(ferry_barrier(comm));
    repeats_sent = 0;
    ping_pong(comm, bytes);
    CHECK(bytes > 1000 || repeats_sent > 0);
    repeats_sent = 0;
}

/* Signals, of a kind that queues, let the ranks take turns while they stay away from MPI. */
static pid_t other_process;
static sigset_t nudges;

static ferry_comm *start_pair(const char *settings)
{
    ferry_comm *world = start(settings);
    int pids[2] = {(int)getpid(), (int)getpid()};
    OK(ferry_allgather(world, &pids[ferry_rank(world)], pids, 1, FERRY_INT32));
    other_process = pids[1 - ferry_rank(world)];
    return world;
}

static void nudge(void)
{
    CHECK(kill(other_process, SIGRTMIN) == 0);
}

static void await_nudge(void)
{
    CHECK(sigwaitinfo(&nudges, NULL) == SIGRTMIN);
}

/* ---- Runs that end badly -------------------------------------------------------------------- */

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
    ferry_comm *world = start_pair(NULL);
    const int rank = ferry_rank(world);
    open_runs(world, bytes);
    ferry_request *request = NULL;
    if (rank == 1)
        OK(ferry_isend(world, inputs, bytes, FERRY_BYTE, 0, 0, &request));
    OK(ferry_barrier(world));
    if (rank == 0) {
        OK(ferry_finalize(world));
        if (bytes == 8)
            nudge();
        await_nudge();
        return;
    }
    CHECK(ferry_wait(&request, NULL) == (bytes == 8 ? FERRY_OK : FERRY_ERR_PEER_LOST));
    if (bytes == 8)
        await_nudge();
    OK(ferry_finalize(world));
    nudge();
}

/* Rank 0 has finalized and stays away from MPI, which would so keep a buffer for ever. */
static void sent_to_the_departed(void)
{
    ferry_comm *world = start_pair(NULL);
    open_runs(world, RUN_BYTES);
    if (ferry_rank(world) == 1) {
        await_nudge();
        CHECK(ferry_send(world, inputs, RUN_BYTES, FERRY_BYTE, 0, 0) == FERRY_ERR_PEER_LOST);
        OK(ferry_finalize(world));
        nudge();
    } else {
        OK(ferry_finalize(world));
        nudge();
        await_nudge();
    }
}

/* Each has sent a repeat when rank 0 aborts, and rank 1 is away for longer than that lingers. The
 * abort must wait for its buffer, and a repeat that it has discarded must not count as sent. */
static void abort_with_repeats(void)
{
    ferry_comm *world = start_pair(NULL);
    const int other = 1 - ferry_rank(world);
    open_runs(world, RUN_BYTES);
    ferry_request *request = NULL;
    OK(ferry_isend(world, inputs, RUN_BYTES, FERRY_BYTE, other, 0, &request));
    if (other == 1) {
        await_nudge();
        OK(ferry_abort(world, "enough"));
        CHECK(sigtimedwait(&nudges, NULL, &(struct timespec){0}) == SIGRTMIN);
    } else {
        nudge();
        /* MPI learns that the send has ended, and Ferry nothing. */
        for (int i = 0, found = 0; i < 300; i++, usleep(1000))
            MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        nudge();
        CHECK(ferry_wait(&request, NULL) == FERRY_ERR_ABORTED);
    }
    OK(ferry_finalize(world));
}

/* Rank 0 aborts without having looked at rank 1's repeat, and then stays away from MPI. Rank 1
 * hears of that only afterwards, and could not return if MPI still had its buffer. */
static void abort_before_a_repeat_is_seen(void)
{
    ferry_comm *world = start_pair(NULL);
    open_runs(world, RUN_BYTES);
    if (ferry_rank(world) == 0) {
        nudge();
        await_nudge();
        OK(ferry_abort(world, "enough"));
        OK(ferry_finalize(world));
        nudge();
        await_nudge();
        return;
    }
    ferry_request *request = NULL;
    await_nudge();
    OK(ferry_isend(world, inputs, RUN_BYTES, FERRY_BYTE, 0, 0, &request));
    nudge();
    for (int found = 0; sigtimedwait(&nudges, NULL, &(struct timespec){.tv_nsec = 100000}) < 0;)
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(ferry_wait(&request, NULL) == FERRY_ERR_ABORTED);
    OK(ferry_finalize(world));
    nudge();
}

static void broken_runs(void)
{
    for (unsigned delay = 0; delay <= 2000; delay += 1000) {
        abort_with_guess(1000, delay);
        abort_with_guess(RUN_BYTES, delay);
    }
    left_on_a_freed_communicator();
    never_received(8);
    never_received(RUN_BYTES);
    sent_to_the_departed();
    abort_with_repeats();
    abort_before_a_repeat_is_seen();
}

/* ---- What a run must leave as it was -------------------------------------------------------- */

/* Each of rank 0's receives ends at its first poll, and they move the broadcast all the same. */
static void other_work_moves(void)
{
    ferry_comm *world = start_pair(NULL);
    const int rank = ferry_rank(world);
    open_runs(world, 8);
    int news = rank;
    ferry_request *broadcast = NULL;
    if (rank == 1)
        await_nudge();
    OK(ferry_ibcast(world, &news, 1, FERRY_INT32, 1, &broadcast));
    if (rank == 0) {
        nudge();
        await_nudge();
    }
    for (int i = 0; i < 20; i++)
        OK(rank == 1 ? ferry_send(world, inputs, 8, FERRY_BYTE, 0, 0)
                     : ferry_recv(world, outputs, 8, FERRY_BYTE, 1, 0, NULL));
    if (rank == 1)
        nudge();
    CHECK(news == 1);
    OK(ferry_wait(&broadcast, NULL));
    OK(ferry_finalize(world));
}

/* Up to mpi.eager_limit a send needs no receive, though MPI's own limit is lower. */
static void sends_before_receives(const char *settings, size_t bytes, bool to_self)
{
    char with_host[96];
    snprintf(with_host, sizeof with_host, "%s\nhost = host%d", settings, (int)getpid());
    ferry_comm *world = start(with_host);
    const int peer = to_self ? ferry_rank(world) : 1 - ferry_rank(world);
    for (int i = 0; i < 10; i++) {
        OK(ferry_send(world, inputs, bytes, FERRY_BYTE, peer, 0));
        OK(ferry_recv(world, outputs, bytes, FERRY_BYTE, peer, 0, NULL));
    }
    OK(ferry_finalize(world));
}

static void send_value(ferry_comm *world, int64_t value, int tag)
{
    OK(ferry_send(world, &value, 1, FERRY_INT64, 0, tag));
}

static void expect_value(ferry_comm *world, int64_t expected, int tag)
{
    int64_t value = -1;
    OK(ferry_recv(world, &value, 1, FERRY_INT64, 1, tag, NULL));
    CHECK(value == expected);
}

/* Rank 0 has sent nothing since the first run opened, so its invitation is used up. */
static void a_guess_gets_no_other_run(void)
{
    ferry_comm *world = start_pair(NULL);
    const bool sends = ferry_rank(world) == 1;
    int64_t guessed = -1;
    ferry_request *request = NULL;
    for (int i = 0; i < 10; i++) {
        if (i == 1)
            OK(ferry_barrier(world));
        if (i == 5 && sends)
            await_nudge();
        if (i == 5 && !sends) {
            OK(ferry_irecv(world, &guessed, 1, FERRY_INT64, 1, 0, &request));
            nudge();
            await_nudge();
        }
        (sends ? send_value : expect_value)(world, i, i / 5);
    }
    if (sends) {
        nudge();
        send_value(world, 10, 0);
    } else {
        OK(ferry_wait(&request, NULL));
        CHECK(guessed == 10);
    }
    OK(ferry_finalize(world));
}

/* The cancelled receive leaves the older one in the core's queue, with none ahead of it. */
static void the_older_receive_goes_first(ferry_comm *world, int source)
{
    open_runs(world, 8);
    int64_t values[3] = {0};
    ferry_request *requests[3] = {0};
    for (int i = 0; i < 3 && ferry_rank(world) == 0; i++) {
        OK(ferry_irecv(world, &values[i], 1, FERRY_INT64, i == 1 ? source : 1, 0, &requests[i]));
        if (i == 1)
            OK(ferry_cancel(&requests[0]));
    }
    OK(ferry_barrier(world));
    for (int i = 1; i < 3 && ferry_rank(world) == 1; i++)
        send_value(world, i, 0);
    OK(ferry_waitall(3, requests, NULL));
    CHECK(ferry_rank(world) == 1 || (values[0] == 0 && values[1] == 1 && values[2] == 2));
}

static void a_receive_with_another_tag_gets_no_repeat(ferry_comm *world)
{
    open_runs(world, 8);
    for (int i = 0; i < 2; i++)
        if (ferry_rank(world) == 1)
            send_value(world, i, i);
        else
            expect_value(world, 1 - i, 1 - i);
}

/* MPI would get the buffer with the repeat's length. */
static void a_short_receive_is_no_guess(ferry_comm *world)
{
    open_runs(world, 8);
    const int other = 1 - ferry_rank(world);
    unsigned char room[8] = {0};
    ferry_request *request = NULL;
    OK(ferry_irecv(world, room, 4, FERRY_BYTE, other, 0, &request));
    OK(ferry_barrier(world));
    OK(ferry_send(world, memset(inputs, 7, 8), 8, FERRY_BYTE, other, 0));
    CHECK(ferry_wait(&request, NULL) == FERRY_ERR_TRUNCATED);
    CHECK(repeats_sent == 1 && holds_only(room + 4, 4, 0));
}

static void a_synchronous_send_is_no_repeat(ferry_comm *world)
{
    open_runs(world, 8);
    const int other = 1 - ferry_rank(world);
    ferry_request *request = NULL;
    OK(ferry_issend(world, inputs, 8, FERRY_BYTE, other, 0, &request));
    CHECK(ferry_test(&request, NULL) == FERRY_AGAIN);
    OK(ferry_barrier(world));
    OK(ferry_recv(world, outputs, 8, FERRY_BYTE, other, 0, NULL));
    OK(ferry_wait(&request, NULL));
}

/* Taking it back from MPI could wait for the sender. */
static void a_long_irecv_is_no_guess(ferry_comm *world)
{
    open_runs(world, RUN_BYTES);
    guesses_cancelled = 0;
    ferry_request *request = NULL;
    OK(ferry_irecv(world, outputs, RUN_BYTES, FERRY_BYTE, 1 - ferry_rank(world), 0, &request));
    OK(ferry_cancel(&request));
    CHECK(guesses_cancelled == 0);
}

static int most_tested;

__attribute__((visibility("default"))) int MPI_Testsome(int incount,
                                                        MPI_Request array_of_requests[],
                                                        int *outcount, int array_of_indices[],
                                                        MPI_Status array_of_statuses[])
{
    most_tested = incount > most_tested ? incount : most_tested;
    return PMPI_Testsome(incount, array_of_requests, outcount, array_of_indices, array_of_statuses);
}

/* The synchronous send stays with MPI meanwhile, so no request ends but by being cancelled. */
static void cancelled_guesses_do_not_pile_up(ferry_comm *world)
{
    enum { GUESSES = 200 };
    const bool cancels = ferry_rank(world) == 0;
    ferry_request *send = NULL;
    open_runs(world, 8);
    if (cancels)
        OK(ferry_issend(world, inputs, 8, FERRY_BYTE, 1, 1, &send));
    guesses_cancelled = most_tested = 0;
    for (int i = 0; cancels && i < GUESSES; i++) {
        ferry_request *receive = NULL;
        OK(ferry_irecv(world, outputs, 8, FERRY_BYTE, 1, 0, &receive));
        CHECK(ferry_test(&receive, NULL) == FERRY_AGAIN);
        OK(ferry_cancel(&receive));
    }
    CHECK(!cancels || (guesses_cancelled == GUESSES && most_tested >= 2 && most_tested < 10));
    OK(ferry_barrier(world));
    OK(cancels ? ferry_wait(&send, NULL) : ferry_recv(world, outputs, 8, FERRY_BYTE, 0, 1, NULL));
}

static void *reduce_and_probe(void *comm)
{
    for (int i = 0; i < 100; i++) {
        check_sum(comm, i);
        CHECK(ferry_iprobe(comm, FERRY_ANY_SOURCE, FERRY_ANY_TAG, NULL) == FERRY_AGAIN);
    }
    return NULL;
}

static void beside_another_thread(void)
{
    ferry_comm *world = start_with((ferry_options){.thread_level = FERRY_THREAD_MULTIPLE});
    ferry_comm *part = NULL;
    OK(ferry_comm_split(world, 0, 0, &part));
    pthread_t thread = 0;
    CHECK(pthread_create(&thread, NULL, reduce_and_probe, part) == 0);
    for (int i = 0; i < 20; i++)
        ping_pong(world, i % 2 ? RUN_BYTES : 8);
    CHECK(pthread_join(thread, NULL) == 0);
    OK(ferry_finalize(world));
}

static void unchanged_by_runs(void)
{
    ferry_comm *world = start(NULL);
    const int rank = ferry_rank(world);
    the_older_receive_goes_first(world, 1);
    the_older_receive_goes_first(world, FERRY_ANY_SOURCE);
    a_receive_with_another_tag_gets_no_repeat(world);
    a_short_receive_is_no_guess(world);
    a_synchronous_send_is_no_repeat(world);
    a_long_irecv_is_no_guess(world);
    cancelled_guesses_do_not_pile_up(world);
    OK(ferry_finalize(world));

    /* A timeout on either side keeps the program's buffers from MPI. */
    world = start(rank == 0 ? "timeout = 60s" : NULL);
    repeats_sent = 0;
    ping_pong(world, 8);
    CHECK(repeats_sent == 0);
    OK(ferry_finalize(world));

    a_guess_gets_no_other_run();
    beside_another_thread();
    other_work_moves();
    sends_before_receives("", 4000, true);
    sends_before_receives("mpi.eager_limit = 128K", RUN_BYTES, false);
}

/* Rank 1's run has rank 0 probe for repeats, and so it finds rank 2's body long before the offer.
 * With a timeout, a rank sends them in that order over every MPI. */
static void a_body_is_no_repeat(void)
{
    ferry_comm *world = start(NULL);
    const int rank = ferry_rank(world);
    OK(ferry_finalize(world));
    world = start(rank == 2 ? "timeout = 60s" : NULL);
    if (rank < 2)
        ping_pong(world, 8);
    CHECK(rank == 2 || repeats_sent > 0);
    OK(ferry_barrier(world));
    int64_t value = rank;
    microseconds_before_a_send = rank == 2 ? 100000 : 0;
    if (rank == 2)
        OK(ferry_ssend(world, &value, 1, FERRY_INT64, 0, 0));
    microseconds_before_a_send = 0;
    if (rank == 0)
        OK(ferry_recv(world, &value, 1, FERRY_INT64, 2, 0, NULL));
    CHECK(rank == 1 || value == 2);
    OK(ferry_barrier(world));
    OK(ferry_finalize(world));
}

int main(int argc, char **argv)
{
    static const scenario list[] = {{"broken-runs", broken_runs},
                                    {"unchanged-by-runs", unchanged_by_runs},
                                    {"body-is-no-repeat", a_body_is_no_repeat},
                                    {0}};
    sigemptyset(&nudges);
    sigaddset(&nudges, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &nudges, NULL);
    map_buffers();
    return run_scenario(list, argc, argv);
}
