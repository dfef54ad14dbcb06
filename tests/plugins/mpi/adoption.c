/* Ferry inside a program that uses MPI itself. */
#include "worlds.h"

#include <mpi.h>

static int start_mpi(int level)
{
    int provided = 0;
    int rank = 0;
    MPI_Init_thread(NULL, NULL, level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

static void end_mpi(void)
{
    int finalized = 1;
    MPI_Finalized(&finalized);
    CHECK(!finalized);
    MPI_Finalize();
}

static ferry_status try_start(const MPI_Comm *adopt)
{
    ferry_comm *world = NULL;
    return ferry_init(&(ferry_options){sizeof(ferry_options), .adopt = adopt}, &world);
}

/* A message of the program's is in flight throughout, and so is a receive that takes anything. */
static void adopt_world(void)
{
    const int rank = start_mpi(MPI_THREAD_FUNNELED);
    const int early = 41;
    const int late = 42;
    int got = 0;
    int done = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    if (rank == 0)
        MPI_Send(&early, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);

    ferry_comm *world = NULL;
    const ferry_options threaded = {sizeof threaded, .settings = "progress = thread"};
    CHECK_ERROR(ferry_init(&threaded, &world), FERRY_ERR_CONFIG, "progress = thread");

    world = start("mpi.blocking = on");
    CHECK(ferry_rank(world) == rank && ferry_size(world) == 2);
    CHECK(ferry_thread_level_provided(world) == FERRY_THREAD_FUNNELED);
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(world, 64, &window));
    CHECK_OK(ferry_window_free(window));
    exercise(world);
    CHECK(ferry_iprobe(world, FERRY_ANY_SOURCE, FERRY_ANY_TAG, NULL) == FERRY_AGAIN);
    CHECK_OK(ferry_finalize(world));

    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
    CHECK(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    CHECK(done == (rank == 1));
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        MPI_Recv(&got, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&late, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(got == (rank == 0 ? late : early));
    end_mpi();
}

/* Of three ranks, the last two form a world in reverse, and the first never calls Ferry. */
static void adopt_part(void)
{
    const int rank = start_mpi(MPI_THREAD_MULTIPLE);
    MPI_Comm part = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? MPI_UNDEFINED : 0, -rank, &part);
    if (rank != 0) {
        ferry_comm *world =
            start_with((ferry_options){.adopt = &part, .thread_level = FERRY_THREAD_MULTIPLE});
        MPI_Comm_free(&part);
        CHECK(ferry_rank(world) == 2 - rank && ferry_size(world) == 2);
        CHECK(ferry_thread_level_provided(world) == FERRY_THREAD_MULTIPLE);
        ferry_comm *copy = NULL;
        CHECK_OK(ferry_comm_dup(world, &copy));
        exercise(copy);
        CHECK_OK(ferry_finalize(world));
    }
    end_mpi();
}

static int windows_allocated;

EXPORTED int MPI_Win_allocate(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm,
                              void *baseptr, MPI_Win *win)
{
    windows_allocated++;
    return PMPI_Win_allocate(size, disp_unit, info, comm, baseptr, win);
}

/* Two parts that made Open MPI's windows at once could be given the same memory. */
static void window_of_a_part(void)
{
    const int rank = start_mpi(MPI_THREAD_SINGLE);
    ferry_comm *world = start_with(
        (ferry_options){.settings = on_own_host(""), .thread_level = FERRY_THREAD_SINGLE});
    ferry_comm *part = NULL;
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(world, sizeof rank, &window));
    CHECK(windows_allocated == 1);
    CHECK_OK(ferry_comm_split(world, rank % 2, 0, &part));
    CHECK_OK(ferry_window_create(part, sizeof rank, &window));
    CHECK_OK(ferry_put(window, &rank, sizeof rank, 1 - ferry_rank(part), 0));
    CHECK_OK(ferry_fence(window));
    CHECK(*(const int *)ferry_window_base(window) == (rank ^ 2) && windows_allocated == 1);
    CHECK_OK(ferry_finalize(world));
    end_mpi();
}

/* MPI only finds the ranks here, and the default list then picks what carries their data. */
static void adopt_for_start_up(void)
{
    const int rank = start_mpi(MPI_THREAD_SINGLE);
    unsetenv("FERRY_BACKEND");
    ferry_comm *world = NULL;
    CHECK_OK(ferry_init(NULL, &world));
    CHECK(ferry_rank(world) == rank && strcmp(ferry_backend(world), "inmem") == 0);
    exercise(world);
    CHECK_OK(ferry_finalize(world));
    end_mpi();
}

static void misuse(void)
{
    MPI_Comm comm = MPI_COMM_WORLD;
    CHECK_ERROR(try_start(&comm), FERRY_ERR_ARGUMENT, "call MPI_Init first");
    start_mpi(MPI_THREAD_SINGLE);
    comm = MPI_COMM_NULL;
    CHECK_ERROR(try_start(&comm), FERRY_ERR_ARGUMENT, "MPI_COMM_NULL");

    ferry_comm *world = start(NULL);
    ferry_comm *other = start(NULL);
    ferry_window *window = NULL;
    CHECK_OK(ferry_barrier(world));
    CHECK_OK(ferry_window_create(other, 1, &window));
    end_mpi();
    CHECK_ERROR(ferry_barrier(world), FERRY_ERR_TRANSPORT, "after ferry_finalize");
    CHECK_ERROR(ferry_put(window, "", 1, 1 - ferry_rank(other), 0), FERRY_ERR_TRANSPORT,
                "after ferry_finalize");
    CHECK_OK(ferry_finalize(other));
    CHECK_OK(ferry_finalize(world));
    comm = MPI_COMM_WORLD;
    CHECK_ERROR(try_start(&comm), FERRY_ERR_CONFIG, "cannot start again");
    /* Where the ranks can still meet, as through PMIx, the choice of a transport fails. */
    const ferry_status status = try_start(NULL);
    CHECK_EQUAL(status, error_says("no transport accepts") ? FERRY_ERR_PLUGIN : FERRY_ERR_CONFIG);
    CHECK(error_says("cannot start again"));
}

/* Under the launcher of another MPI, the plugin must follow the library that is linked. */
static void foreign_launcher(void)
{
    CHECK_ERROR(try_start(NULL), FERRY_ERR_PLUGIN, "does not match the launcher");
}

/* There MPI itself makes a world of each rank, and says nothing. */
static void worlds_of_one(void)
{
    start_mpi(MPI_THREAD_SINGLE);
    CHECK_ERROR(try_start(NULL), FERRY_ERR_CONFIG, "it sees one rank");
    end_mpi();
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(adopt_world),      TEST(adopt_part), TEST(adopt_for_start_up),
                               TEST(window_of_a_part), TEST(misuse),     TEST(foreign_launcher),
                               TEST(worlds_of_one)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
