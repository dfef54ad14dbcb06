/* A world of three ranks fails at each point of its set-up calls in turn, and nothing crashes or
 * hangs. The points are the messages that rank 1 gives to MPI. It stalls before one of them while
 * the world is aborted, so that rank 2 leaves an exchange which rank 1 then passes. */
#include "worlds.h"

#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>

static int rank;
static int aborting_rank;
static atomic_int sends_to_go;

static void ask_for_abort(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    PMPI_Isend(NULL, 0, MPI_BYTE, aborting_rank, 0, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
}

EXPORTED int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
                       MPI_Comm comm, MPI_Request *request)
{
    if (rank == 1 && atomic_fetch_sub(&sends_to_go, 1) == 1) {
        ask_for_abort();
        pause_for(0.01);
    }
    return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

static void *abort_when_asked(void *world)
{
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    for (int asked = 0; !asked; pause_for(0.0002))
        MPI_Test(&request, &asked, MPI_STATUS_IGNORE);
    CHECK_OK(ferry_abort(world, "stop"));
    return NULL;
}

static bool goes_on(ferry_status status)
{
    if (status != FERRY_OK)
        CHECK_ERROR(status, FERRY_ERR_ABORTED, "stop");
    return status == FERRY_OK;
}

static bool set_up(ferry_comm *world)
{
    ferry_comm *part = NULL;
    ferry_comm *copy = NULL;
    ferry_window *window = NULL;
    ferry_plan *plan = NULL;
    if (!goes_on(ferry_comm_split(world, rank == 0, 0, &part)))
        return false;
    return rank == 0 || (goes_on(ferry_window_create(part, 4096, &window)) &&
                         goes_on(ferry_put(window, &rank, sizeof rank, 1 - ferry_rank(part), 0)) &&
                         goes_on(ferry_window_free(window)) &&
                         goes_on(ferry_plan_allreduce(part, 64, FERRY_INT32, FERRY_SUM, &plan)) &&
                         goes_on(ferry_plan_free(plan)) && goes_on(ferry_comm_dup(part, &copy)) &&
                         goes_on(ferry_comm_free(copy)));
}

/* Returns, on rank 1, whether the calls had as many points. */
static bool fail_at(int point, const ferry_options *options)
{
    sends_to_go = point;
    ferry_comm *world = NULL;
    if (!goes_on(ferry_init(options, &world)))
        return true;
    pthread_t thread;
    const bool by_thread = aborting_rank == 1 && rank == 1;
    if (by_thread)
        CHECK_EQUAL(pthread_create(&thread, NULL, abort_when_asked, world), 0);
    set_up(world);
    const bool reached = atomic_exchange(&sends_to_go, 0) <= 0;
    if (rank == 1 && !reached)
        ask_for_abort();
    if (by_thread)
        CHECK_EQUAL(pthread_join(thread, NULL), 0);
    else if (rank == aborting_rank)
        abort_when_asked(world);
    CHECK_ERROR(ferry_barrier(world), FERRY_ERR_ABORTED, "stop");
    CHECK_OK(ferry_finalize(world));
    return reached;
}

static int ranks_a_host = 2;

/* Ranks 0 and 1 share a simulated host, which matters where inmem is listed too. */
static void fail_at_each_point(ferry_thread_level level, const char *more)
{
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    aborting_rank = level == FERRY_THREAD_MULTIPLE ? 1 : 0;
    char settings[128];
    snprintf(settings, sizeof settings, "log = error\nhost = host%d\n%s", rank / ranks_a_host,
             more);
    const ferry_options options = {sizeof options, .settings = settings, .thread_level = level};
    int points = 0;
    for (int reached = 1; reached;) {
        reached = fail_at(++points, &options);
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Ibcast(&reached, 1, MPI_INT, 1, MPI_COMM_WORLD, &request);
        for (int done = 0; !done; pause_for(0.0002))
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    CHECK(points > 10);
    MPI_Finalize();
}

static void abort_in_setup(void)
{
    fail_at_each_point(FERRY_THREAD_SINGLE, "");
}

static void abort_in_setup_on_one_host(void)
{
    ranks_a_host = 3;
    fail_at_each_point(FERRY_THREAD_SINGLE, "");
}

static void abort_in_setup_with_progress_thread(void)
{
    fail_at_each_point(FERRY_THREAD_SERIALIZED, "progress = thread\nbackend = inmem,mpi");
}

static void abort_in_setup_by_a_thread(void)
{
    fail_at_each_point(FERRY_THREAD_MULTIPLE, "");
}

static void *make_windows(void *comm)
{
    ferry_window *window = NULL;
    while (goes_on(ferry_window_create(comm, 4096, &window)) &&
           goes_on(ferry_window_free(window))) {
    }
    return NULL;
}

/* A thread's exchange may end well while another thread aborts, which no message can time. */
static void abort_while_threads_make_windows(void)
{
    for (int round = 0; round < 150; round++) {
        ferry_comm *world = start_with(
            (ferry_options){.settings = "log = error", .thread_level = FERRY_THREAD_MULTIPLE});
        ferry_comm *copy = NULL;
        pthread_t thread;
        if (goes_on(ferry_comm_dup(world, &copy))) {
            CHECK_EQUAL(pthread_create(&thread, NULL, make_windows, copy), 0);
            if (ferry_rank(world) == 0) {
                pause_for(0.001 + round * 0.00002);
                CHECK_OK(ferry_abort(world, "stop"));
            }
            CHECK_ERROR(ferry_barrier(world), FERRY_ERR_ABORTED, "stop");
            CHECK_EQUAL(pthread_join(thread, NULL), 0);
        }
        CHECK_OK(ferry_finalize(world));
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(abort_in_setup), TEST(abort_in_setup_on_one_host),
                               TEST(abort_in_setup_with_progress_thread),
                               TEST(abort_in_setup_by_a_thread),
                               TEST(abort_while_threads_make_windows)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
