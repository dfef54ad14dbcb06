/* Passive targets: the calls that lock, unlock and flush. */
#include "rma/lock.h"

INLINE int find_locked(const rma_window *window, int rank, const rma_target **found)
{
    TRY(check_rank(window->comm, rank, "target", MPI_ERR_RANK));
    *found = &window->targets[rank];
    return REQUIRE((*found)->epoch >= LOCKED_SHARED, MPI_ERR_RMA_SYNC,
                   "this rank has not locked rank %d's window", rank);
}

/* ---- Locks ---------------------------------------------------------------------------------- */

static int lock_one(rma_window *window, int type, int rank, int assertion)
{
    TRY(REQUIRE(type == MPI_LOCK_SHARED || type == MPI_LOCK_EXCLUSIVE, MPI_ERR_LOCKTYPE,
                "the type is %d: give MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE", type));
    TRY(check_assertion(assertion, MPI_MODE_NOCHECK));
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    TRY(check_rank(window->comm, rank, "target", MPI_ERR_RANK));
    if (window->is_started)
        return window_check_no_access_epoch(window);
    TRY(REQUIRE(window->targets[rank].epoch == NO_EPOCH, MPI_ERR_RMA_SYNC,
                "this rank has locked rank %d's window already", rank));
    const epoch_kind kind = type == MPI_LOCK_SHARED ? LOCKED_SHARED : LOCKED_EXCLUSIVE;
    return lock_acquire(window, rank, assertion ? LOCKED_UNCHECKED : kind);
}

ENTRY(Win_lock, int lock_type, int rank, int assertion, MPI_Win win)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    return END_WIN(win, lock_one(window, lock_type, rank, assertion));
}

ENTRY(Win_unlock, int rank, MPI_Win win)
{
    rma_window *window = NULL;
    const rma_target *target = NULL;
    NEED(window_find(win, &window));
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    NEED_WIN(win, find_locked(window, rank, &target));
    NEED_WIN(win, REQUIRE(!window->is_all_locked, MPI_ERR_RMA_SYNC,
                          "the lock is from MPI_Win_lock_all: call MPI_Win_unlock_all"));
    const int flushed = from_ferry(ferry_flush(window->ferry, target->holder));
    return END_WIN(win, first_error(flushed, lock_release(window, rank)));
}

/* In the ranks' order, which is also the one in which programs take several locks. */
ENTRY(Win_lock_all, int assertion, MPI_Win win)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    NEED_WIN(win, check_assertion(assertion, MPI_MODE_NOCHECK));
    NEED_WIN(win, window_check_no_access_epoch(window));
    int code = MPI_SUCCESS;
    for (int rank = 0; rank < window->comm->size && code == MPI_SUCCESS; rank++)
        code = lock_acquire(window, rank, assertion ? LOCKED_UNCHECKED : LOCKED_SHARED);
    window->is_all_locked = code == MPI_SUCCESS;
    if (code != MPI_SUCCESS)
        (void)locks_release(window);
    return END_WIN(win, code);
}

ENTRY(Win_unlock_all, MPI_Win win)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    NEED_WIN(win, REQUIRE(window->is_all_locked, MPI_ERR_RMA_SYNC,
                          "this rank has not called MPI_Win_lock_all"));
    window->is_all_locked = false;
    const int flushed = from_ferry(ferry_flush(window->ferry, FERRY_ALL_RANKS));
    return END_WIN(win, first_error(flushed, locks_release(window)));
}

/* ---- Flushes -------------------------------------------------------------------------------- */

typedef ferry_status flush_function(ferry_window *window, int rank);

INLINE int flush_one(MPI_Win win, int rank, flush_function *flush)
{
    rma_window *window = NULL;
    const rma_target *target = NULL;
    TRY(window_find(win, &window));
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    TRY(find_locked(window, rank, &target));
    return from_ferry(flush(window->ferry, target->holder));
}

INLINE int flush_all(MPI_Win win, flush_function *flush)
{
    rma_window *window = NULL;
    TRY(window_find(win, &window));
    TRY(REQUIRE(window->locked > 0, MPI_ERR_RMA_SYNC, "this rank holds no lock on the window"));
    return from_ferry(flush(window->ferry, FERRY_ALL_RANKS));
}

ENTRY(Win_flush, int rank, MPI_Win win)
{
    return END_WIN(win, flush_one(win, rank, ferry_flush));
}

ENTRY(Win_flush_local, int rank, MPI_Win win)
{
    return END_WIN(win, flush_one(win, rank, ferry_flush_local));
}

ENTRY(Win_flush_all, MPI_Win win)
{
    return END_WIN(win, flush_all(win, ferry_flush));
}

ENTRY(Win_flush_local_all, MPI_Win win)
{
    return END_WIN(win, flush_all(win, ferry_flush_local));
}

/* A flush orders loads and stores, and a loop of them serves the other ranks' accesses. */
ENTRY(Win_sync, MPI_Win win)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    return END_WIN(win, from_ferry(ferry_flush(window->ferry, window->comm->rank)));
}
