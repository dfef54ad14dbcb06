/* Requests that the program has freed while they ran, and their end at MPI_Finalize. */
#include "freed.h"

#include "request.h"

#include <time.h>

enum { FEWEST_TO_SWEEP = 32, NAP_NANOSECONDS = 200000 };

static struct {
    pthread_mutex_t lock;
    MPI_Request first;
    size_t count, sweep_at;
} freed = {.lock = PTHREAD_MUTEX_INITIALIZER, .sweep_at = FEWEST_TO_SWEEP};

/* Waits for the request that `link` leads to, and takes it off the list. */
static void bury(MPI_Request *link)
{
    MPI_Request request = *link;
    *link = notes_of(request)->next_freed;
    freed.count--;
    requests_attend("MPI_Request_free");
    (void)ferry_wait(&request, NULL);
}

/* Runs each time the list has doubled, so its cost for each request is constant. Only MPI_Finalize
 * `waits`: before that, no send may time out. */
static void sweep(bool waits)
{
    for (MPI_Request *link = &freed.first; *link;)
        if (waits ? ferry_has_ended(*link, NULL) : ferry_peek(*link))
            bury(link);
        else
            link = &notes_of(*link)->next_freed;
    freed.sweep_at = 2 * freed.count + FEWEST_TO_SWEEP;
}

int MPI_Request_free(MPI_Request *request)
{
    TRY(finish(MPI_COMM_WORLD, __func__, request_check_message(request)));
    request_notes *const notes = notes_of(*request);
    /* Nobody can be told that a freed request has failed, so the standard makes that fatal. */
    notes->comm = MPI_COMM_NULL;
    notes->handler = MPI_ERRORS_ARE_FATAL;
    process_lock(&freed.lock);
    notes->next_freed = freed.first;
    freed.first = *request;
    if (++freed.count >= freed.sweep_at)
        sweep(false);
    process_unlock(&freed.lock);
    *request = MPI_REQUEST_NULL;
    return MPI_SUCCESS;
}

/* ---- At the end ----------------------------------------------------------------------------- */

static bool a_freed_one_runs(request_kind kind)
{
    MPI_Request request = freed.first;
    while (request && notes_of(request)->kind != kind)
        request = notes_of(request)->next_freed;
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
    (void)nanosleep(&(const struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    sweep(true);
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
void freed_requests_close(void)
{
    sweep(true);
    while (a_freed_one_runs(REQUEST_SEND))
        be_patient();
    for (int rank = 0; rank < ferry_size(process.world); rank++)
        if (ferry_micro_send(process.world, NULL, 0, rank) == FERRY_ERR_RESOURCE)
            (void)error_raise(MPI_ERRORS_ARE_FATAL, "MPI_Finalize",
                              error_adopt(FERRY_ERR_RESOURCE));
    await_last_sends();
    while (freed.first) {
        (void)ferry_withdraw(freed.first);
        bury(&freed.first);
    }
}
