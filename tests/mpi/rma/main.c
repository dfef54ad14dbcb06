/* Runs the tests on each kind of window. With the argument "holder-dies", rank 1 does. */
#include "rma.h"

#include <stdlib.h>
#include <unistd.h>

int rank, ranks, next, previous;

static char programs_memory[WINDOW_BYTES] __attribute__((aligned(16)));

fixture fixture_open(int flavor)
{
    fixture f = {.own = programs_memory};
    if (flavor == MPI_WIN_FLAVOR_CREATE) {
        MPI_Win_create(f.own, WINDOW_BYTES, 1, MPI_INFO_NULL, WORLD, &f.win);
    } else if (flavor == MPI_WIN_FLAVOR_ALLOCATE) {
        MPI_Win_allocate_c(WINDOW_BYTES, 1, MPI_INFO_NULL, WORLD, (void *)&f.own, &f.win);
    } else if (flavor == MPI_WIN_FLAVOR_SHARED) {
        MPI_Win_allocate_shared(WINDOW_BYTES, 1, MPI_INFO_NULL, WORLD, (void *)&f.own, &f.win);
    } else {
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &f.win);
        MPI_Win_attach(f.win, f.own, WINDOW_BYTES);
        MPI_Allgather(&(MPI_Aint){(MPI_Aint)f.own}, 1, MPI_AINT, f.at, 1, MPI_AINT, WORLD);
    }
    memset(f.own, 0, WINDOW_BYTES);
    MPI_Win_set_errhandler(f.win, MPI_ERRORS_RETURN);
    MPI_Barrier(WORLD);
    return f;
}

void fixture_close(fixture *f)
{
    CHECK_OK(MPI_Win_free(&f->win));
    CHECK_EQUAL(f->win, MPI_WIN_NULL);
}

/* Rank r has r ints, so rank 0 has none. Returns whether the ranks can share memory. */
static bool shared_memory_is_one_array(void)
{
    int *own = NULL, *first = NULL, unit = 0;
    MPI_Aint bytes = 0;
    MPI_Win win = MPI_WIN_NULL;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    const int code =
        MPI_Win_allocate_shared(rank * 4L, 4, MPI_INFO_NULL, WORLD, (void *)&own, &win);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    if (code != MPI_SUCCESS) {
        CHECK(code == MPI_ERR_RMA_SHARED && win == MPI_WIN_NULL);
        return false;
    }
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, (void *)&first);
    CHECK(bytes == 4 && unit == 4 && own == first + rank * (rank - 1) / 2);
    MPI_Win_fence(0, win);
    if (rank == 0)
        MPI_Put(&(int){42}, 1, MPI_INT, 2, 1, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    CHECK_EQUAL(first[2], 42);
    MPI_Win_free(&win);
    return true;
}

/* Each of the others waits in another way. */
static int outlive_the_holder(void)
{
    fixture f = fixture_open(MPI_WIN_FLAVOR_ALLOCATE);
    if (rank == 1)
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, f.win));
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(WORLD);
    if (rank == 1) {
        pause_for(0.1);
        _exit(EXIT_SUCCESS);
    }
    CHECK_EQUAL(rank == 0 ? MPI_Win_lock_all(0, f.win)
                          : MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, f.win),
                MPI_ERR_OTHER);
    CHECK_CONTAINS(ferry_last_error(), "rank 1");
    CHECK_EQUAL(MPI_Win_free(&f.win), MPI_ERR_OTHER);
    CHECK_EQUAL(MPI_Finalize(), MPI_ERR_OTHER);
    return EXIT_SUCCESS;
}

/* Rank 0 goes on to MPI_Finalize, with a lock that the others want and memory that they read. */
static void leave_a_window_open(void)
{
    const fixture f = fixture_open(MPI_WIN_FLAVOR_CREATE);
    if (rank == 0) {
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, f.win));
        *(int *)f.own = 7;
    }
    MPI_Barrier(WORLD);
    int value = 7;
    if (rank > 0) {
        value = 0;
        pause_for(0.05);
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, f.win));
        CHECK_OK(MPI_Get(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, f.win));
        CHECK_OK(MPI_Win_unlock(0, f.win));
    }
    CHECK_EQUAL(value, 7);
}

int main(int argc, char **argv)
{
    const char *const mode = argc > 1 ? argv[1] : "";
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    CHECK(ranks >= 3 && ranks <= MOST_RANKS);
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;
    if (strcmp(mode, "holder-dies") == 0)
        return outlive_the_holder();

    const bool shares = shared_memory_is_one_array();
    CHECK_EQUAL(shares, strcmp(mode, "shares") == 0);
    for (int flavor = MPI_WIN_FLAVOR_CREATE; flavor < MPI_WIN_FLAVOR_SHARED + shares; flavor++) {
        test_accesses(flavor);
        test_epochs(flavor);
        test_progress(flavor);
    }
    test_errors();
    leave_a_window_open();
    return MPI_Finalize();
}
