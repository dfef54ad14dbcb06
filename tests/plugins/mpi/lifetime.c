/* MPI's start and end as a program sees them that is not linked to it. */
#include "worlds.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/wait.h>

/* Each round leaves messages unreceived, which must never reach a later world. MPICH has room for
 * 2048 communicators, so a leak of a world's two would show. */
static void restart(void)
{
    for (int round = 0; round < 1100; round++) {
        ferry_comm *world = start(NULL);
        const int other = 1 - ferry_rank(world);
        int got = -1;
        for (int i = 0; i < 12; i++)
            CHECK_OK(ferry_send(world, &round, 1, FERRY_INT32, other, 0));
        CHECK_OK(ferry_recv(world, &got, 1, FERRY_INT32, FERRY_ANY_SOURCE, FERRY_ANY_TAG, NULL));
        CHECK(got == round);
        CHECK_OK(ferry_barrier(world));
        CHECK_OK(ferry_finalize(world));
    }
}

static void two_worlds(void)
{
    ferry_comm *worlds[2] = {start(NULL), start(NULL)};
    const int other = 1 - ferry_rank(worlds[0]);
    CHECK_ERROR(ferry_shrink(worlds[0], &(ferry_comm *){NULL}), FERRY_ERR_UNSUPPORTED,
                "mpi cannot go on with other ranks");
    for (int i = 0; i < 2; i++)
        CHECK_OK(ferry_send(worlds[i], &i, 1, FERRY_INT32, other, 0));
    for (int i = 1; i >= 0; i--) {
        int got = -1;
        CHECK_OK(ferry_recv(worlds[i], &got, 1, FERRY_INT32, other, 0, NULL));
        CHECK(got == i);
    }
    CHECK_OK(ferry_finalize(worlds[0]));
    exercise(worlds[1]);
    CHECK_OK(ferry_finalize(worlds[1]));
}

/* The first world uses the launcher's connection without MPI, which the second then starts. */
static void after_another_backend(void)
{
    for (int round = 0; round < 2; round++) {
        ferry_comm *world = NULL;
        CHECK_OK(ferry_init(&(ferry_options){sizeof(ferry_options), .settings = "backend = inmem"},
                            &world));
        CHECK(ferry_size(world) == 2 && strcmp(ferry_backend(world), "inmem") == 0);
        exercise(world);
        CHECK_OK(ferry_finalize(world));

        world = start_on_separate_hosts();
        exercise(world);
        CHECK_OK(ferry_finalize(world));
    }
}

static void on_signal(int number)
{
    (void)number;
}

static void guest(void)
{
    CHECK(dlsym(RTLD_DEFAULT, "MPI_Init") == NULL);
    signal(SIGHUP, on_signal);
    struct sigaction before[32] = {0};
    for (int number = 1; number < 32; number++)
        sigaction(number, NULL, &before[number]);
    ferry_comm *world = start(NULL);
    for (int number = 1; number < 32; number++) {
        struct sigaction after = {0};
        sigaction(number, NULL, &after);
        CHECK(after.sa_handler == before[number].sa_handler);
    }
    CHECK_OK(ferry_finalize(world));

    /* A child that finalized MPI as it exits would hang, or end its parent's. */
    const pid_t child = fork();
    if (child == 0)
        exit(0);
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    world = start(NULL);
    exercise(world);
    CHECK_OK(ferry_finalize(world));
}

static ferry_comm *last_world;

static void finalize_last_world(void)
{
    exercise(last_world);
    CHECK_OK(ferry_finalize(last_world));
}

/* The launcher fails the job unless MPI is still finalized after that. */
static void finalize_at_exit(void)
{
    atexit(finalize_last_world);
    /* MPICH's ranks line up at exit as on several hosts, also one that has cleared its variables.
     */
    setenv("MPI_LOCALNRANKS", "1", true);
    last_world = start(NULL);
    if (ferry_rank(last_world) == 0)
        unsetenv("PMI_RANK");
}

/* The test's command says which words and status every rank must get. */
static void refused(void)
{
    const char *status = getenv("EXPECTED_STATUS");
    const char *words = getenv("EXPECTED_WORDS");
    CHECK(status && words);
    ferry_comm *world = NULL;
    CHECK(strcmp(ferry_status_name(ferry_init(NULL, &world)), status) == 0);
    CHECK(error_says(words));
}

/* Rank 1 never calls ferry_init, for which MPI_Init would wait for ever. Rank 0 gives its verdict
 * in print, since only a failure ends the job. */
static void late_rank(void)
{
    const char *rank = getenv("PMIX_RANK") ? getenv("PMIX_RANK") : getenv("PMI_RANK");
    CHECK(rank != NULL);
    while (strcmp(rank, "1") == 0)
        pause();
    ferry_comm *world = NULL;
    const ferry_options options = {sizeof options, .settings = "boot.timeout = 200ms"};
    CHECK(ferry_init(&options, &world) == FERRY_ERR_TIMEOUT);
    puts("rank 0 exits");
    exit(3);
}

static int do_nothing(ferry_comm *world, void *arg)
{
    (void)world, (void)arg;
    return 0;
}

static void threads_refused(void)
{
    CHECK(ferry_run_threads(2, NULL, do_nothing, NULL) == FERRY_ERR_PLUGIN);
    CHECK(error_says("ranks that are threads cannot use MPI"));
}

static void alone(void)
{
    ferry_comm *world = NULL;
    CHECK_OK(ferry_init(NULL, &world));
    CHECK(ferry_size(world) == 1);
    CHECK_OK(ferry_finalize(world));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(restart),   TEST(two_worlds),       TEST(after_another_backend),
                               TEST(guest),     TEST(finalize_at_exit), TEST(refused),
                               TEST(late_rank), TEST(threads_refused),  TEST(alone)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
