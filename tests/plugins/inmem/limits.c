/* Whom inmem admits, and what it holds back or refuses. */
#include "harness.h"

#include <pthread.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MESSAGES = 5000, WORDS = 256, NOBODY = 65534, MIXED_RANKS = 6 };

static int data[MESSAGES][WORDS];
static ferry_request *sends[MESSAGES];

static void early_messages_hold_the_sender_back(int rank)
{
    ferry_comm *const world = job_join("inmem.early_limit = 64K");
    for (int i = 0; rank == 0 && i < MESSAGES; i++) {
        data[i][WORDS - 1] = i;
        CHECK_OK(ferry_isend(world, data[i], WORDS, FERRY_INT32, 1, 0, &sends[i]));
        /* Rank 1 is waiting below, and so reads its inbox. */
        if (i % 100 == 0)
            CHECK_OK(ferry_ssend(world, NULL, 0, FERRY_BYTE, 1, 1));
    }
    for (int i = 0; rank == 1 && i < MESSAGES; i += 100)
        CHECK_OK(ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 1, NULL));

    int sent = 0;
    for (int i = 0; rank == 0 && i < MESSAGES; i++)
        sent += ferry_test(&sends[i], NULL) == FERRY_OK;
    CHECK(rank == 1 || (sent >= 32 && sent <= 200));
    job_meet();
    for (int i = 0; rank == 1 && i < MESSAGES; i++) {
        CHECK_OK(ferry_recv(world, data[i], WORDS, FERRY_INT32, 0, 0, NULL));
        CHECK(data[i][WORDS - 1] == i);
    }
    CHECK_OK(ferry_waitall(MESSAGES, sends, NULL));

    /* With those received, a short send needs no receive again. */
    CHECK_OK(ferry_barrier(world));
    CHECK_OK(ferry_send(world, data[0], WORDS, FERRY_INT32, 1 - rank, 0));
    CHECK_OK(ferry_recv(world, data[1], WORDS, FERRY_INT32, 1 - rank, 0, NULL));
    CHECK_OK(ferry_finalize(world));
}

/* All are started before rank 1 holds any. It gets its limit, and what its inbox has by then. */
static void so_do_those_that_have_waited_for_room(int rank)
{
    ferry_comm *const world = job_join("inmem.early_limit = 64K");
    job_meet();
    for (int i = 0; rank == 0 && i < MESSAGES; i++) {
        data[i][0] = i;
        CHECK_OK(ferry_isend(world, data[i], WORDS, FERRY_INT32, 1, 0, &sends[i]));
    }
    job_meet();
    CHECK_OK(rank == 0 ? ferry_ssend(world, NULL, 0, FERRY_BYTE, 1, 1)
                       : ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 1, NULL));
    int sent = 0;
    for (int i = 0; rank == 0 && i < MESSAGES; i++)
        sent += ferry_test(&sends[i], NULL) == FERRY_OK;
    CHECK(sent <= MESSAGES / 5);
    job_meet();
    for (int i = 0; rank == 1 && i < MESSAGES; i++) {
        CHECK_OK(ferry_recv(world, data[i], WORDS, FERRY_INT32, 0, 0, NULL));
        CHECK(data[i][0] == i);
    }
    CHECK_OK(ferry_waitall(MESSAGES, sends, NULL));
    CHECK_OK(ferry_finalize(world));
}

static void so_do_those_of_a_portable_collective(int rank)
{
    ferry_comm *const world = job_join("inmem.early_limit = 64K\nalgorithm.bcast = binomial");
    int ended = 0;
    for (int i = 0; rank == 0 && i < MESSAGES / 10; i++) {
        data[i][0] = i;
        CHECK_OK(ferry_ibcast(world, data[i], WORDS, FERRY_INT32, 0, &sends[i]));
        CHECK_OK(ferry_ssend(world, NULL, 0, FERRY_BYTE, 1, 1));
        ended += ferry_test(&sends[i], NULL) == FERRY_OK;
    }
    CHECK(rank == 1 || (ended >= 32 && ended <= 64));
    for (int i = 0; rank == 1 && i < MESSAGES / 10; i++)
        CHECK_OK(ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 1, NULL));
    job_meet();
    for (int i = 0; rank == 1 && i < MESSAGES / 10; i++) {
        CHECK_OK(ferry_ibcast(world, data[i], WORDS, FERRY_INT32, 0, &sends[i]));
        CHECK_OK(ferry_wait(&sends[i], NULL));
        CHECK(data[i][0] == i);
    }
    CHECK_OK(ferry_waitall(MESSAGES, sends, NULL));
    CHECK_OK(ferry_finalize(world));
}

static struct {
    pthread_barrier_t barrier;
    char data[1 << 16];
} * meeting;

static int exchange(const void *mine, void *all, size_t bytes, void *rank)
{
    CHECK(MIXED_RANKS * bytes <= sizeof meeting->data);
    memcpy(meeting->data + (size_t) * (int *)rank * bytes, mine, bytes);
    pthread_barrier_wait(&meeting->barrier);
    memcpy(all, meeting->data, MIXED_RANKS * bytes);
    pthread_barrier_wait(&meeting->barrier);
    return 0;
}

static void *run_mixed_rank(void *rank)
{
    const ferry_options options = {
        .rank = *(int *)rank, .ranks = MIXED_RANKS, .exchange = exchange, .exchange_context = rank};
    ferry_comm *world = NULL;
    CHECK_OK(ferry_init(&options, &world));
    /* The first ranks to go must not take their process's other rank for lost with them. */
    ferry_comm *stayers = NULL;
    exercise(world);
    CHECK_OK(ferry_comm_subset(world, MIXED_RANKS / 2, &stayers));
    if (stayers) {
        usleep(options.rank == 0 ? 400000 : 0);
        exercise(stayers);
    }
    CHECK_OK(ferry_finalize(world));
    return NULL;
}

static void run_two_ranks(int process)
{
    int ranks[] = {process, process + MIXED_RANKS / 2};
    pthread_t other;
    CHECK(pthread_create(&other, NULL, run_mixed_rank, &ranks[1]) == 0);
    run_mixed_rank(&ranks[0]);
    pthread_join(other, NULL);
}

static void threads_and_processes_share_a_world(void)
{
    meeting = shared_zeros(sizeof *meeting);
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&meeting->barrier, &shared, MIXED_RANKS);
    job_run((job){.ranks = MIXED_RANKS / 2, .program = run_two_ranks});
}

static ferry_status try_init(const char *settings)
{
    const ferry_options options = job_options(settings);
    ferry_comm *world = NULL;
    return ferry_init(&options, &world);
}

static void a_low_file_limit_is_an_error_and_no_signal(int rank)
{
    (void)rank;
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, 100000}) == 0);
    CHECK(try_init(NULL) == FERRY_ERR_RESOURCE && error_says("ulimit -f"));
}

static void a_window_larger_than_the_host_is_refused(int rank)
{
    (void)rank;
    ferry_comm *const world = job_join(NULL);
    ferry_window *window = NULL;
    CHECK(ferry_window_create(world, (size_t)1 << 46, &window) == FERRY_ERR_RESOURCE);
    CHECK(error_says("more memory than this host has"));
    CHECK_OK(ferry_finalize(world));
}

static void an_eager_limit_beyond_the_inbox_is_refused(int rank)
{
    CHECK(try_init(rank == 1 ? "inmem.eager_limit = 33K" : NULL) == FERRY_ERR_CONFIG);
    CHECK(error_says("32K at most"));
}

static void join_as_two_users(int rank)
{
    CHECK(rank == 0 || seteuid(NOBODY) == 0);
    setfsuid(0); /* so that it can still read the build folder */
    CHECK(try_init(NULL) == FERRY_ERR_PLUGIN && error_says("different users"));
}

static void another_user_cannot_join(void)
{
    if (geteuid() != 0)
        skip_test("only root can change its user");
    job_run((job){.ranks = 2, .program = join_as_two_users});
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_PROGRAM(early_messages_hold_the_sender_back, .ranks = 2),
        TEST_PROGRAM(so_do_those_that_have_waited_for_room, .ranks = 2),
        TEST_PROGRAM(so_do_those_of_a_portable_collective, .ranks = 2),
        TEST_PROGRAM(a_low_file_limit_is_an_error_and_no_signal, .ranks = 2),
        TEST_PROGRAM(a_window_larger_than_the_host_is_refused, .ranks = 2),
        TEST_PROGRAM(an_eager_limit_beyond_the_inbox_is_refused, .ranks = 2),
        TEST(threads_and_processes_share_a_world),
        TEST(another_user_cannot_join),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
