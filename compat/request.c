/* Ends, cancels and frees single requests. */
#include "request.h"

void request_note_end(MPI_Request request, const ferry_message *got)
{
    request->running = NULL;
    if (request->kind == REQUEST_RECEIVE)
        request->outcome = status_of(got, request->outcome.ferry_bytes);
    else if (request->kind == REQUEST_COLLECTIVE)
        holdings_release(&request->held, got->status == FERRY_OK);
    if (got->status != FERRY_OK) {
        request->outcome.MPI_ERROR = error_adopt(got->status);
        request->sentence = strdup(error_sentence());
    }
}

void request_wait(MPI_Request request)
{
    if (!request->running)
        return;
    ferry_message got;
    request_set_awaited(request, true);
    (void)ferry_wait(&request->running, &got);
    request_note_end(request, &got);
}

bool request_test(MPI_Request request)
{
    if (!request->running)
        return true;
    ferry_message got;
    if (ferry_test(&request->running, &got) == FERRY_AGAIN)
        return false;
    request_note_end(request, &got);
    return true;
}

MPI_Errhandler request_recall_failure(MPI_Request request)
{
    error_explain("%s", request->sentence ? request->sentence : "no memory was left for the cause");
    const communicator *const comm = communicator_of(request->comm);
    return comm ? comm->handler : request->handler;
}

/* ---- Cancelling ----------------------------------------------------------------------------- */

static int check_message(const MPI_Request *request)
{
    TRY(process_check_running());
    if (!request || !*request)
        return FAIL(MPI_ERR_REQUEST, "the request is null");
    if ((*request)->kind == REQUEST_COLLECTIVE)
        return FAIL(MPI_ERR_REQUEST, "a collective's request ends by a wait or a test alone");
    return MPI_SUCCESS;
}

int MPI_Cancel(MPI_Request *request)
{
    TRY(finish(MPI_COMM_WORLD, __func__, check_message(request)));
    request_state *const state = *request;
    if (state->kind != REQUEST_RECEIVE)
        return MPI_SUCCESS;
    if (state->awaited) /* Ferry would free the request under that thread */
        return finish(state->comm, __func__,
                      FAIL(MPI_ERR_REQUEST, "another thread is waiting for this receive; send it a "
                                            "message instead"));
    if (!state->running)
        return MPI_SUCCESS;
    const ferry_status status = ferry_cancel(&state->running);
    if (status != FERRY_AGAIN) {
        request_note_end(state, &(ferry_message){status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0});
        state->outcome.ferry_cancelled = status == FERRY_OK;
    }
    return MPI_SUCCESS;
}

int MPI_Test_cancelled(const MPI_Status *status, int *flag)
{
    TRY(finish(MPI_COMM_WORLD, __func__, check_given(status, "status")));
    return finish(MPI_COMM_WORLD, __func__, give(flag, "flag", status->ferry_cancelled));
}

/* ---- Freed while running -------------------------------------------------------------------- */

enum { FEWEST_TO_SWEEP = 32 };

static struct {
    pthread_mutex_t lock;
    MPI_Request first;
    size_t count, sweep_at;
} freed = {.lock = PTHREAD_MUTEX_INITIALIZER, .sweep_at = FEWEST_TO_SWEEP};

/* Nobody can be told that a freed request has failed, so the standard makes that fatal. */
static void bury(MPI_Request request)
{
    if (request->outcome.MPI_ERROR != MPI_SUCCESS) {
        (void)request_recall_failure(request);
        (void)error_raise(MPI_ERRORS_ARE_FATAL, "MPI_Request_free", request->outcome.MPI_ERROR);
    }
    request_destroy(&request);
}

/* Runs each time the list has doubled, so a request is tested a constant number of times. */
static void sweep(void)
{
    for (MPI_Request *link = &freed.first; *link;) {
        request_state *const request = *link;
        if (request_test(request)) {
            *link = request->next_freed;
            freed.count--;
            bury(request);
        } else {
            link = &request->next_freed;
        }
    }
    freed.sweep_at = 2 * freed.count + FEWEST_TO_SWEEP;
}

int MPI_Request_free(MPI_Request *request)
{
    TRY(finish(MPI_COMM_WORLD, __func__, check_message(request)));
    process_lock(&freed.lock);
    (*request)->next_freed = freed.first;
    freed.first = *request;
    if (++freed.count >= freed.sweep_at)
        sweep();
    process_unlock(&freed.lock);
    *request = MPI_REQUEST_NULL;
    return MPI_SUCCESS;
}

void requests_close(void)
{
    while (freed.first) {
        request_state *const request = freed.first;
        freed.first = request->next_freed;
        request_wait(request);
        bury(request);
    }
}
