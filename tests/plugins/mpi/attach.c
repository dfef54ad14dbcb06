/* Windows over the core's memory, on three ranks of which the first two share a simulated host. */
#include "worlds.h"

#include <mpi.h>
#include <sys/mman.h>

enum { SHARE = 100001, BYTES = 3 * SHARE };

static int rank;
static int windows_created, puts_given_to_mpi;
static bool puts_are_late;

EXPORTED int MPI_Win_create(void *base, MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm,
                            MPI_Win *win)
{
    windows_created++;
    return PMPI_Win_create(base, size, disp_unit, info, comm, win);
}

static void tell(int to)
{
    MPI_Send(NULL, 0, MPI_BYTE, to, 0, MPI_COMM_WORLD);
}

static void hear(int from)
{
    MPI_Recv(NULL, 0, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

EXPORTED int MPI_Rput(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
                      int target_rank, MPI_Aint target_disp, int target_count,
                      MPI_Datatype target_datatype, MPI_Win win, MPI_Request *request)
{
    puts_given_to_mpi++;
    if (puts_are_late) {
        tell(target_rank);
        hear(target_rank);
    }
    const int code = PMPI_Rput(origin_addr, origin_count, origin_datatype, target_rank, target_disp,
                               target_count, target_datatype, win, request);
    if (puts_are_late) {
        CHECK_EQUAL(MPI_Win_flush(target_rank, win), MPI_SUCCESS);
        tell(target_rank);
    }
    return code;
}

static ferry_comm *start_with_window(ferry_window **window)
{
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    ferry_comm *world = start(rank < 2 ? "backend = inmem,mpi\nlog = error\nhost = a"
                                       : "backend = inmem,mpi\nlog = error\nhost = b");
    CHECK_OK(ferry_window_create(world, BYTES, window));
    CHECK_EQUAL(windows_created, 1);
    return world;
}

static void attached_window(void)
{
    ferry_window *window = NULL;
    ferry_comm *world = start_with_window(&window);
    unsigned char *buffer = filled(BYTES, 1 + rank);
    CHECK(holds_only(ferry_window_base(window), BYTES, 0));
    CHECK_OK(ferry_fence(window));
    for (int to = 0; to < 3; to++)
        CHECK_OK(ferry_put(window, buffer, SHARE, to, (size_t)rank * SHARE));
    CHECK_OK(ferry_fence(window));
    CHECK(rank < 2 ? puts_given_to_mpi == 1 : puts_given_to_mpi >= 2);
    CHECK_OK(ferry_get(window, buffer, BYTES, (rank + 1) % 3, 0));
    CHECK_OK(ferry_fence(window));
    for (int from = 0; from < 3; from++) {
        const size_t at = (size_t)from * SHARE;
        CHECK(holds_only((char *)ferry_window_base(window) + at, SHARE, 1 + from));
        CHECK(holds_only(buffer + at, SHARE, 1 + from));
    }
    free(buffer);
    CHECK_OK(ferry_window_free(window));
    CHECK_OK(ferry_finalize(world));
    MPI_Finalize();
}

/* Rank 2's put lands only after rank 0 has failed, and has other memory where its window was. */
static void late_put_after_a_failure(void)
{
    ferry_window *window = NULL;
    ferry_comm *world = start_with_window(&window);
    unsigned char *buffer = filled(BYTES, 9);
    if (rank == 0) {
        char *base = ferry_window_base(window);
        char *page = base - (uintptr_t)base % (uintptr_t)getpagesize();
        hear(1); /* or the abort could overtake the end of its window_create */
        hear(2);
        CHECK_OK(ferry_abort(world, "stop"));
        CHECK_OK(ferry_finalize(world));
        CHECK(mmap(page, BYTES, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == page);
        tell(2);
        hear(2);
        CHECK(holds_only(page, BYTES, 0));
    } else {
        puts_are_late = true;
        if (rank == 2)
            ferry_put(window, buffer, SHARE, 0, 0);
        else
            tell(0);
        CHECK_ERROR(ferry_fence(window), FERRY_ERR_ABORTED, "stop");
        CHECK_OK(ferry_finalize(world));
    }
    free(buffer);
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(attached_window), TEST(late_put_after_a_failure)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
