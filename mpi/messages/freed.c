/* Requests that the program has freed while they ran, buffered sends, and the end of both at
 * MPI_Finalize. */
#include "messages/freed.h"

#include "messages/request.h"

#include <time.h>

enum { FEWEST_TO_SWEEP = 32, NAP_NANOSECONDS = 200000 };

/* Both under requests_lock(). */
static struct {
    request_record *first;
    size_t count, sweep_at;
} freed = {.sweep_at = FEWEST_TO_SWEEP};

/* The attached buffer is only a budget. The copies lie in staging buffers. */
static struct {
    bool exists;
    void *buffer;
    size_t size, used;
} attached;

/* Takes the request that `link` leads to off the list, and waits for it. Nobody can be told that it
 * has failed, so the standard makes that fatal. */
static void bury(request_record **link)
{
    request_record *const request = *link;
    *link = request->next;
    freed.count--;
    ferry_message got;
    (void)ferry_wait(&request->running, &got);
    if (request->is_plain && got.status == FERRY_OK) {
        request_recycle(request);
        return;
    }
    const int code = request_finish(request, &got, MPI_STATUS_IGNORE);
    if (code != MPI_SUCCESS)
        error_is_fatal(request->transfer.mode == BUFFERED_MODE ? "MPI_Bsend" : "MPI_Request_free",
                       code);
    (void)request_destroy(request);
}

/* Runs each time the list has doubled, so its cost for each request is constant. Only MPI_Finalize
 * `waits`: before that, no send may time out. */
static void sweep(bool waits)
{
    for (request_record **link = &freed.first; *link;)
        if (waits ? ferry_has_ended((*link)->running, NULL) : ferry_peek((*link)->running))
            bury(link);
        else
            link = &(*link)->next;
    freed.sweep_at = 2 * freed.count + FEWEST_TO_SWEEP;
}

static void adopt(request_record *active)
{
    requests_lock();
    active->next = freed.first;
    freed.first = active;
    if (++freed.count >= freed.sweep_at)
        sweep(false);
    requests_unlock();
}

ENTRY(Request_free, MPI_Request *request)
{
    request_record *found = NULL;
    NEED(request_find(request, &found));
    NEED(REQUIRE(!found->running || !found->methods->is_collective, MPI_ERR_REQUEST,
                 "a collective's request ends by a wait or a test alone"));
    *request = MPI_REQUEST_NULL;
    if (!found->running)
        return END(request_destroy(found));
    if (found->methods->abandon)
        return END(found->methods->abandon(found));
    adopt(found);
    return MPI_SUCCESS;
}

/* ---- Buffered sends ------------------------------------------------------------------------- */

static size_t cost_of(const transfer *t)
{
    return t->data.bytes + MPI_BSEND_OVERHEAD;
}

static int finish_buffered(request_record *ended, ferry_message got, MPI_Status *status)
{
    attached.used -= cost_of(&ended->transfer);
    return transfer_end(&ended->transfer, got, status);
}

static const request_methods buffered = {.finish = finish_buffered};

static int start_buffered(transfer t)
{
    TRY(REQUIRE(attached.exists, MPI_ERR_BUFFER,
                "no buffer is attached: call MPI_Buffer_attach first"));
    if (cost_of(&t) > attached.size - attached.used)
        sweep(false);
    TRY(REQUIRE(
        cost_of(&t) <= attached.size - attached.used, MPI_ERR_BUFFER,
        "the message needs %zu bytes of the attached buffer, but only %zu of its %zu are free",
        cost_of(&t), attached.size - attached.used, attached.size));
    request_record *made = NULL;
    TRY(request_create_with(t.comm, &buffered, NULL, &made));
    made->transfer = t;
    TRY(request_hand_over(made, transfer_start(&made->transfer, &made->running),
                          &(MPI_Request){0}));
    attached.used += cost_of(&t);
    adopt(made);
    return MPI_SUCCESS;
}

int buffered_send(transfer t)
{
    requests_lock();
    const int code = t.peer == FERRY_NO_RANK ? MPI_SUCCESS : start_buffered(t);
    requests_unlock();
    return code;
}

int buffer_attach(void *buffer, MPI_Count size)
{
    TRY(process_check_running());
    TRY(REQUIRE(size >= 0, MPI_ERR_ARG, "the size is %ld, below 0", size));
    TRY(span_check(span_of_bytes(buffer, (size_t)size)));
    requests_lock();
    const bool was_attached = attached.exists;
    if (!was_attached) {
        attached.exists = true;
        attached.buffer = buffer;
        attached.size = (size_t)size;
    }
    requests_unlock();
    return REQUIRE(!was_attached, MPI_ERR_BUFFER, "a buffer is attached already");
}

int buffer_detach(void **buffer, MPI_Count *size)
{
    TRY(process_check_running());
    requests_lock();
    /* A wait lets other threads at the list, so these leave it first. */
    request_record *own = NULL;
    for (request_record **link = &freed.first; *link;) {
        request_record *const each = *link;
        if (each->methods == &buffered) {
            *link = each->next;
            each->next = own;
            own = each;
        } else {
            link = &each->next;
        }
    }
    *buffer = attached.exists ? attached.buffer : NULL;
    *size = attached.exists ? (MPI_Count)attached.size : 0;
    attached.exists = false;
    while (own)
        bury(&own);
    requests_unlock();
    return MPI_SUCCESS;
}

/* ---- At the end ----------------------------------------------------------------------------- */

static bool a_freed_one_runs(bool receives)
{
    const request_record *request = freed.first;
    while (request && (request->transfer.mode == RECEIVE_MODE) != receives)
        request = request->next;
    return request != NULL;
}

/* This rank posts no more receives, so a message that has none never will. Its sender may be
 * waiting for this rank while this rank waits for it. */
static void discard_unmatched(void *object)
{
    communicator *const comm = object;
    ferry_message got;
    while (ferry_iprobe(comm->ferry, FERRY_ANY_SOURCE, FERRY_ANY_TAG, &got) == FERRY_OK)
        (void)transfer_receive(
            (transfer){RECEIVE_MODE, got.source, got.tag, .comm = comm, .turn = comm->turns},
            MPI_STATUS_IGNORE);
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
    while (missing > 0 && a_freed_one_runs(true)) {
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
    while (a_freed_one_runs(false))
        be_patient();
    for (int rank = 0; rank < ferry_size(process.world); rank++)
        if (ferry_micro_send(process.world, NULL, 0, rank) == FERRY_ERR_RESOURCE)
            error_is_fatal("MPI_Finalize", error_adopt(FERRY_ERR_RESOURCE));
    await_last_sends();
    while (freed.first) {
        (void)freed.first->methods->cancel(freed.first);
        bury(&freed.first);
    }
}
