/* Active targets: fences, and post-start-complete-wait. A post and a completion are each an empty
 * message, whatever the program asserts. */
#include "rma/window.h"

#include <stdlib.h>

ENTRY(Win_fence, int assertion, MPI_Win win)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    NEED_WIN(win, check_assertion(assertion, MPI_MODE_NOSTORE | MPI_MODE_NOPUT |
                                                 MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED));
    NEED_WIN(win, window_check_no_epoch(window));
    atomic_store_explicit(&window->is_fenced, !(assertion & MPI_MODE_NOSUCCEED),
                          memory_order_relaxed);
    return END_WIN(win, from_ferry(ferry_fence(window->ferry)));
}

/* It never waits: the rank may be this one, or busy with its own epoch. */
static int notify(const rma_window *window, int rank, int tag)
{
    ferry_request *sent = NULL;
    TRY(from_ferry(ferry_isend(window->comm->ferry, NULL, 0, FERRY_BYTE, rank, tag, &sent)));
    ferry_detach(sent, NULL, NULL);
    return MPI_SUCCESS;
}

/* Calls `open` with the group's ranks in the window. */
static int open_epoch(rma_window *window, MPI_Group group,
                      int (*open)(rma_window *window, const int *ranks, size_t count))
{
    members found = {0};
    int *ranks = NULL;
    int code = communicator_find_subgroup(window->comm, group, &found, &ranks);
    if (code == MPI_SUCCESS)
        code = open(window, ranks, (size_t)found.size);
    free(ranks);
    return code;
}

/* ---- The origin ----------------------------------------------------------------------------- */

static int start(rma_window *window, const int *targets, size_t count)
{
    for (size_t i = 0; i < count; i++)
        TRY(from_ferry(
            ferry_recv(window->comm->ferry, NULL, 0, FERRY_BYTE, targets[i], TAG_POSTED, NULL)));
    for (size_t i = 0; i < count; i++)
        window->targets[targets[i]].epoch = STARTED;
    window->is_started = true;
    atomic_store_explicit(&window->is_fenced, false, memory_order_relaxed);
    return MPI_SUCCESS;
}

ENTRY(Win_start, MPI_Group group, int assertion, MPI_Win win)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    NEED_WIN(win, check_assertion(assertion, MPI_MODE_NOCHECK));
    NEED_WIN(win, window_check_no_access_epoch(window));
    return END_WIN(win, open_epoch(window, group, start));
}

ENTRY(Win_complete, MPI_Win win)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    NEED_WIN(win, REQUIRE(window->is_started, MPI_ERR_RMA_SYNC,
                          "this rank has not called MPI_Win_start"));
    window->is_started = false;
    int code = from_ferry(ferry_flush(window->ferry, FERRY_ALL_RANKS));
    for (int rank = 0; rank < window->comm->size; rank++) {
        if (window->targets[rank].epoch == STARTED && code == MPI_SUCCESS)
            code = notify(window, rank, TAG_COMPLETED);
        window->targets[rank].epoch = NO_EPOCH;
    }
    return END_WIN(win, code);
}

/* ---- The target ----------------------------------------------------------------------------- */

static int end_exposure(rma_window *window)
{
    const ferry_status status = ferry_waitall(window->origins, window->completions, NULL);
    free((void *)window->completions);
    window->is_posted = false;
    return from_ferry(status);
}

static int post(rma_window *window, const int *origins, size_t count)
{
    window->completions = (ferry_request **)calloc(count + 1, sizeof(ferry_request *));
    TRY(check_memory((void *)window->completions));
    window->origins = count;
    window->is_posted = true;
    for (size_t i = 0; i < count; i++) {
        TRY(from_ferry(ferry_irecv(window->comm->ferry, NULL, 0, FERRY_BYTE, origins[i],
                                   TAG_COMPLETED, &window->completions[i])));
        TRY(notify(window, origins[i], TAG_POSTED));
    }
    return MPI_SUCCESS;
}

ENTRY(Win_post, MPI_Group group, int assertion, MPI_Win win)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    NEED_WIN(win, check_assertion(assertion, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT));
    NEED_WIN(win, REQUIRE(!window->is_posted, MPI_ERR_RMA_SYNC,
                          "this rank has posted already: call MPI_Win_wait first"));
    return END_WIN(win, open_epoch(window, group, post));
}

static int find_posted(MPI_Win win, rma_window **found)
{
    TRY(window_find(win, found));
    return REQUIRE((*found)->is_posted, MPI_ERR_RMA_SYNC, "this rank has not called MPI_Win_post");
}

ENTRY(Win_wait, MPI_Win win)
{
    rma_window *window = NULL;
    NEED_WIN(win, find_posted(win, &window));
    return END_WIN(win, end_exposure(window));
}

ENTRY(Win_test, MPI_Win win, int *flag)
{
    rma_window *window = NULL;
    NEED_WIN(win, find_posted(win, &window));
    NEED_WIN(win, GIVE(flag, false));
    for (size_t i = 0; i < window->origins; i++)
        if (window->completions[i] && !ferry_has_ended(window->completions[i], NULL))
            return MPI_SUCCESS;
    *flag = true;
    return END_WIN(win, end_exposure(window));
}
