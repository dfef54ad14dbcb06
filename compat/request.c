/* Ends, cancels and frees single requests. */
#include "request.h"

#include <stdio.h>
#include <time.h>

enum { NAP_NANOSECONDS = 200000, PATIENCE_SECONDS = 10 };

/* Some tests leave a request alive, so another thread may still cancel it. This keeps that thread
 * from `running` while Ferry frees it, and perhaps gives its memory to another receive. */
static pthread_mutex_t ending = PTHREAD_MUTEX_INITIALIZER;

void request_nap(void)
{
    (void)nanosleep(&(const struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
}

void request_note_end(MPI_Request request, const ferry_message *got)
{
    if (request->kind == REQUEST_RECEIVE) {
        status_fill(&request->outcome, status_of(got, request->outcome.ferry_bytes));
        request->outcome.ferry_cancelled = got->status == FERRY_OK && got->source < 0;
    } else if (request->kind == REQUEST_COLLECTIVE) {
        holdings_release(&request->held, got->status == FERRY_OK);
    }
    if (got->status != FERRY_OK) {
        request->outcome.MPI_ERROR = error_adopt(got->status);
        request->sentence = strdup(error_sentence());
    }
}

void request_wait(MPI_Request request)
{
    while (request->watched && !request_test(request))
        request_nap();
    if (!request->running)
        return;
    ferry_message got;
    (void)ferry_wait(&request->running, &got);
    request_note_end(request, &got);
}

/* MPI promises that a cancelled send ends without its receiver, so the program may never receive
 * it. Or it may yet, and must not be ended. A long pause between two looks is the program's own
 * work, and counts as a second. */
static void warn_if_overdue(MPI_Request send)
{
    const double now = MPI_Wtime();
    send->overdue += now - send->looked_at < 1 ? now - send->looked_at : 1;
    send->looked_at = now;
    if (send->overdue <= PATIENCE_SECONDS)
        return;
    send->watched = false;
    (void)fprintf(
        stderr,
        "ferry: rank %d: warning: a cancelled send has been awaited for %d s, but a send "
        "cannot be taken back; the wait goes on until it is received, and `timeout` would "
        "end it\n",
        ferry_rank(process.world), PATIENCE_SECONDS);
}

static bool test_receive(MPI_Request receive)
{
    /* ferry_test() would give up on a sender that has finalized, but the program may yet cancel. */
    if (!ferry_has_ended(receive->running))
        return false;
    process_lock(&ending);
    ferry_request *ended = receive->running;
    receive->running = NULL;
    process_unlock(&ending);
    ferry_message got;
    (void)ferry_wait(&ended, &got);
    request_note_end(receive, &got);
    return true;
}

bool request_test(MPI_Request request)
{
    if (!request->running)
        return true;
    if (request->kind == REQUEST_RECEIVE)
        return test_receive(request);
    ferry_message got;
    if (ferry_test(&request->running, &got) != FERRY_AGAIN)
        request_note_end(request, &got);
    else if (request->watched)
        warn_if_overdue(request);
    return !request->running;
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

static int cancel_send(MPI_Request send)
{
    if (!send->watched) {
        send->looked_at = send->overdue = 0;
        send->watched = true;
    }
    return MPI_SUCCESS;
}

static int cancel_receive(MPI_Request receive)
{
    process_lock(&ending);
    const ferry_status status = ferry_withdraw(receive->running);
    process_unlock(&ending);
    return from_ferry(status);
}

int MPI_Cancel(MPI_Request *request)
{
    TRY(finish(MPI_COMM_WORLD, __func__, check_message(request)));
    /* A thread that waits for the request may free it as soon as it is withdrawn. */
    const MPI_Comm comm = (*request)->comm;
    return finish(comm, __func__,
                  (*request)->kind == REQUEST_SEND ? cancel_send(*request)
                                                   : cancel_receive(*request));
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
    if ((*request)->watched) /* nobody awaits it now */
        (*request)->watched = false;
    process_lock(&freed.lock);
    (*request)->next_freed = freed.first;
    freed.first = *request;
    if (++freed.count >= freed.sweep_at)
        sweep();
    process_unlock(&freed.lock);
    *request = MPI_REQUEST_NULL;
    return MPI_SUCCESS;
}

/* ---- At the end ----------------------------------------------------------------------------- */

static bool a_freed_one_runs(request_kind kind)
{
    const request_state *request = freed.first;
    while (request && request->kind != kind)
        request = request->next_freed;
    return request != NULL;
}

/* This rank posts no more receives, so a message that has none never will. Its sender may be
 * waiting for this rank while this rank waits for it. */
static void discard_unmatched(void *object)
{
    ferry_comm *const comm = ((const communicator *)object)->ferry;
    ferry_message got;
    while (ferry_iprobe(comm, FERRY_ANY_SOURCE, FERRY_ANY_TAG, &got) == FERRY_OK)
        (void)ferry_recv(comm, NULL, 0, FERRY_BYTE, got.source, got.tag, NULL);
}

static void be_patient(void)
{
    discard_unmatched(communicator_of(MPI_COMM_WORLD));
    discard_unmatched(communicator_of(MPI_COMM_SELF));
    handles_visit(HANDLE_COMM, discard_unmatched);
    request_nap();
    sweep();
}

/* Returns early if the world fails. */
static void await_last_sends(void)
{
    int missing = ferry_size(process.world);
    while (missing > 0 && a_freed_one_runs(REQUEST_RECEIVE)) {
        const ferry_status status = ferry_micro_recv(process.world, NULL, 0, NULL);
        if (status == FERRY_OK)
            missing--;
        else if (status == FERRY_AGAIN)
            be_patient();
        else
            return;
    }
}

/* A freed receive must stay until it ends or no rank can send to it. A barrier would tell when that
 * is, but a rank that waits for this one in vain would then hang. So each rank says that it has
 * sent its last in micro messages, which need not be read. */
void requests_close(void)
{
    sweep();
    while (a_freed_one_runs(REQUEST_SEND))
        be_patient();
    for (int rank = 0; rank < ferry_size(process.world); rank++)
        if (ferry_micro_send(process.world, NULL, 0, rank) == FERRY_ERR_RESOURCE)
            (void)error_raise(MPI_ERRORS_ARE_FATAL, "MPI_Finalize",
                              error_adopt(FERRY_ERR_RESOURCE));
    await_last_sends();
    while (freed.first) {
        request_state *const receive = freed.first;
        freed.first = receive->next_freed;
        (void)ferry_withdraw(receive->running);
        request_wait(receive);
        bury(receive);
    }
}
