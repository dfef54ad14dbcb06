/* Wrong calls get their classes and change nothing; and what a window keeps for the program. */
#include "rma.h"

#include <limits.h>

static void wrong_epochs(MPI_Win win)
{
    CHECK_EQUAL(MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_unlock(next, win), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_flush_all(win), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_lock(0, next, 0, win), MPI_ERR_LOCKTYPE);
    CHECK_EQUAL(MPI_Win_lock(MPI_LOCK_SHARED, ranks, 0, win), MPI_ERR_RANK);
    CHECK_EQUAL(MPI_Win_fence(MPI_MODE_NOCHECK, win), MPI_ERR_ASSERT);
    CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, next, MPI_MODE_NOCHECK, win));
    CHECK_EQUAL(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_flush(rank, win), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    CHECK_OK(MPI_Win_unlock(next, win));
}

static void wrong_accesses(MPI_Win win)
{
    int two[2] = {1, 1};
    MPI_Datatype apart, backwards, mixed;
    MPI_Type_create_resized(MPI_INT, 0, WINDOW_BYTES, &apart);
    MPI_Type_create_resized(MPI_INT, 0, -8, &backwards);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4},
                           (MPI_Datatype[]){MPI_INT, MPI_FLOAT}, &mixed);
    MPI_Type_commit(&apart);
    MPI_Type_commit(&backwards);
    CHECK_OK(MPI_Win_fence(0, win));
#define PUT(at, count, type) MPI_Put(two, 2, MPI_INT, next, at, count, type, win)
#define ADD(from, count, type, op) MPI_Accumulate(two, count, from, next, 0, count, type, op, win)
    CHECK_EQUAL(PUT(WINDOW_BYTES - 7, 2, MPI_INT), MPI_ERR_RMA_RANGE);
    CHECK_EQUAL(PUT(LONG_MAX, 2, MPI_INT), MPI_ERR_RMA_RANGE);
    CHECK_EQUAL(PUT(0, 2, apart), MPI_ERR_RMA_RANGE);
    CHECK_EQUAL(PUT(7, 2, backwards), MPI_ERR_RMA_RANGE);
    CHECK_EQUAL(PUT(-1, 2, MPI_INT), MPI_ERR_DISP);
    CHECK_EQUAL(PUT(0, 1, MPI_INT), MPI_ERR_TRUNCATE);
    CHECK_EQUAL(PUT(0, 1, mixed), MPI_ERR_TYPE);
    MPI_Type_commit(&mixed);
    CHECK_EQUAL(ADD(mixed, 1, mixed, MPI_SUM), MPI_ERR_TYPE);
    CHECK_EQUAL(ADD(MPI_INT, 2, MPI_FLOAT, MPI_SUM), MPI_ERR_TYPE);
    CHECK_EQUAL(ADD(MPI_FLOAT, 2, MPI_FLOAT, MPI_BOR), MPI_ERR_OP);
    CHECK_EQUAL(ADD(MPI_INT, 2, MPI_INT, MPI_NO_OP), MPI_ERR_OP);
    CHECK_EQUAL(MPI_Compare_and_swap(two, two, two, MPI_FLOAT, next, 0, win), MPI_ERR_TYPE);
    CHECK_EQUAL(MPI_Fetch_and_op(two, NULL, MPI_INT, next, 0, MPI_SUM, win), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Win_attach(win, two, sizeof two), MPI_ERR_RMA_FLAVOR);
    CHECK_OK(MPI_Win_fence(0, win));
    MPI_Type_free(&apart);
    MPI_Type_free(&backwards);
    MPI_Type_free(&mixed);
}

static void detached_memory(void)
{
    fixture f = fixture_open(MPI_WIN_FLAVOR_DYNAMIC);
    CHECK_OK(MPI_Win_detach(f.win, f.own));
    CHECK_EQUAL(MPI_Win_detach(f.win, f.own), MPI_ERR_BASE);
    CHECK_OK(MPI_Win_fence(0, f.win));
    CHECK_EQUAL(MPI_Put(&rank, 1, MPI_INT, rank, f.at[rank], 1, MPI_INT, f.win), MPI_ERR_RMA_RANGE);
    fixture_close(&f);
}

static MPI_Win handled, deleted_from;

static void note_error(MPI_Win *win, int *code, ...) /* NOLINT(readability-non-const-parameter) */
{
    handled = *code == MPI_ERR_RMA_SYNC ? *win : MPI_WIN_NULL;
}

static int note_deletion(MPI_Win win, int keyval, void *value, void *extra_state)
{
    (void)keyval;
    deleted_from = value == extra_state ? win : MPI_WIN_NULL;
    return MPI_SUCCESS;
}

/* It does not take its communicator's handler. */
static void handlers_and_attributes(void)
{
    MPI_Win win = MPI_WIN_NULL;
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    int keyval = 0, flag = false, *unit = NULL;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_EQUAL(MPI_Win_sync(win), MPI_ERR_WIN);
    CHECK_EQUAL(MPI_Win_create(NULL, -1, 1, MPI_INFO_NULL, WORLD, &win), MPI_ERR_SIZE);
    CHECK_EQUAL(MPI_Win_create(NULL, 0, 0, MPI_INFO_NULL, WORLD, &win), MPI_ERR_DISP);
    CHECK_OK(MPI_Win_create(NULL, 0, rank + 1, MPI_INFO_NULL, WORLD, &win));
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Win_get_errhandler(win, &handler);
    CHECK_EQUAL(handler, MPI_ERRORS_ARE_FATAL);
    MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, (void *)&unit, &flag);
    CHECK(flag && *unit == rank + 1);

    MPI_Win_create_errhandler(note_error, &handler);
    MPI_Win_set_errhandler(win, handler);
    MPI_Errhandler_free(&handler);
    CHECK(MPI_Win_wait(win) == MPI_ERR_RMA_SYNC && handled == win);
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, note_deletion, &keyval, &flag);
    CHECK_OK(MPI_Win_set_attr(win, keyval, &flag));
    MPI_Win_free_keyval(&keyval);
    CHECK_OK(MPI_Win_free(&win));
    CHECK_EQUAL(deleted_from, handled);
}

void test_errors(void)
{
    fixture f = fixture_open(MPI_WIN_FLAVOR_ALLOCATE);
    wrong_epochs(f.win);
    wrong_accesses(f.win);
    CHECK(holds_only(f.own, WINDOW_BYTES, 0));
    fixture_close(&f);
    detached_memory();
    handlers_and_attributes();
}
