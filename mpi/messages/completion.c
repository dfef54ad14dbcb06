/* The forms of wait and test. No test uses ferry_test(), which would give up on a sender that has
 * finalized, since the program may yet cancel the receive. */
#include "environment/errhandler.h"
#include "messages/request.h"

#include <stdlib.h>

enum { REQUESTS_ON_STACK = 256 };

/* One such call, with the first error among its requests. It has requests_lock() from before it
 * waits until it reports. */
typedef struct {
    const char *call;
    int code;
    communicator *failed; /* which it holds */
} completion;

/* A fatal error ends the job at once, so that a wait for many requests need not outlast the rest.
 */
static __attribute__((cold)) void note_failure(completion *all, communicator *comm, int code)
{
    if (errhandler_is_fatal(comm))
        error_is_fatal(all->call, code);
    if (all->failed)
        return;
    all->code = code;
    all->failed = comm;
    comm->holders++;
}

static __attribute__((cold)) int raise_failure(completion *all, bool has_many_statuses)
{
    const int code = errhandler_raise_on(all->failed, all->call,
                                         has_many_statuses ? MPI_ERR_IN_STATUS : all->code);
    requests_lock();
    communicator_drop(all->failed);
    requests_unlock();
    return code;
}

INLINE completion begin(const char *call)
{
    requests_lock();
    return (completion){.call = call};
}

/* `code` is that of the call as a whole. */
INLINE int report(completion *all, int code, bool has_many_statuses)
{
    requests_unlock();
    return UNLIKELY(all->failed) ? raise_failure(all, has_many_statuses)
                                 : finish(MPI_COMM_WORLD, all->call, code);
}

static __attribute__((noinline)) int retire_with_methods(completion *all, request_record *ended,
                                                         const ferry_message *got,
                                                         MPI_Status *status)
{
    requests_unlock();
    int code = request_finish(ended, got, status);
    if (!ended->is_persistent && ended->methods->release) {
        const int released = ended->methods->release(ended);
        code = code != MPI_SUCCESS ? code : released;
    }
    requests_lock();
    if (code != MPI_SUCCESS)
        note_failure(all, ended->transfer.comm, code);
    return code;
}

/* Ends a request once Ferry's has ended, and returns its own code. */
INLINE int retire(completion *all, request_record *ended, MPI_Request *handle,
                  const ferry_message *got, MPI_Status *status)
{
    int code = MPI_SUCCESS;
    if (LIKELY(ended->is_plain && !ended->is_settled && got->status == FERRY_OK))
        status_fill(status, ended->transfer.comm, got);
    else
        code = retire_with_methods(all, ended, got, status);
    if (!ended->is_persistent) {
        *handle = MPI_REQUEST_NULL;
        request_recycle(ended);
    }
    return code;
}

INLINE int check_requests(int count, const MPI_Request *requests)
{
    TRY(process_check_running());
    TRY(REQUIRE(count >= 0, MPI_ERR_COUNT, "the count is %d, below 0", count));
    return REQUIRE(requests || count == 0, MPI_ERR_REQUEST, "the requests' address is NULL");
}

/* Sets *active to NULL for a request that is null or inactive. */
INLINE int find_active(MPI_Request handle, request_record **active)
{
    request_record *const found = request_of(handle);
    *active = found && found->running ? found : NULL;
    return handle == MPI_REQUEST_NULL
               ? MPI_SUCCESS
               : handle_check(found, HANDLE_REQUEST, handle, MPI_ERR_REQUEST);
}

INLINE void set_empty(MPI_Status *status)
{
    status_fill_empty(status);
    if (!status_is_ignored(status))
        status->MPI_ERROR = MPI_SUCCESS;
}

/* ---- One request, or all -------------------------------------------------------------------- */

/* It returns only an error of the call as a whole. */
INLINE int wait_for(completion *all, MPI_Request *handle, MPI_Status *status, bool sets_error)
{
    request_record *active = NULL;
    TRY(find_active(*handle, &active));
    if (UNLIKELY(!active)) {
        set_empty(status);
        return MPI_SUCCESS;
    }
    ferry_message got;
    (void)ferry_wait(&active->running, &got);
    if (active->running) /* Ferry has refused the call, as in a child made by fork() */
        return from_ferry(got.status);
    const int code = retire(all, active, handle, &got, status);
    if (sets_error && !status_is_ignored(status))
        status->MPI_ERROR = code;
    return MPI_SUCCESS;
}

ENTRY(Wait, MPI_Request *request, MPI_Status *status)
{
    NEED(check_requests(1, request));
    completion all = begin(CALL);
    return report(&all, wait_for(&all, request, status, false), false);
}

/* Sets *flag, and frees Ferry's request if that has ended. */
INLINE int test_one(MPI_Request handle, int *flag, request_record **active, ferry_message *got,
                    MPI_Status *status)
{
    TRY(find_active(handle, active));
    TRY(GIVE(flag, true));
    if (!*active) {
        set_empty(status);
        return MPI_SUCCESS;
    }
    const ferry_status outcome = ferry_reap(1, &(*active)->running, &(size_t){1}, NULL, got);
    *flag = !(*active)->running;
    return *flag || outcome == FERRY_AGAIN ? MPI_SUCCESS : from_ferry(outcome);
}

ENTRY(Test, MPI_Request *request, int *flag, MPI_Status *status)
{
    request_record *active = NULL;
    ferry_message got;
    NEED(check_requests(1, request));
    NEED(test_one(*request, flag, &active, &got, status));
    if (!active || !*flag)
        return MPI_SUCCESS;
    completion all = begin(CALL);
    (void)retire(&all, active, request, &got, status);
    return report(&all, MPI_SUCCESS, false);
}

ENTRY(Request_get_status, MPI_Request request, int *flag, MPI_Status *status)
{
    request_record *active = NULL;
    ferry_message got;
    NEED(process_check_running());
    NEED(test_one(request, flag, &active, &got, status));
    if (!active || !*flag)
        return MPI_SUCCESS;
    /* It stays active, with a request that has ended already. */
    const int code = request_finish(active, &got, status);
    active->is_settled = ferry_irecv(process.world, NULL, 0, FERRY_BYTE, FERRY_NO_RANK, 0,
                                     &active->running) == FERRY_OK;
    return code == MPI_SUCCESS ? code : errhandler_raise_on(active->transfer.comm, CALL, code);
}

INLINE MPI_Status *status_at(MPI_Status *statuses, size_t i)
{
    return status_is_ignored(statuses) ? MPI_STATUS_IGNORE : &statuses[i];
}

static int wait_for_all(const char *call, int count, MPI_Request *requests, MPI_Status *statuses)
{
    completion all = begin(call);
    int code = MPI_SUCCESS;
    for (size_t i = 0; i < (size_t)count && code == MPI_SUCCESS; i++)
        code = wait_for(&all, &requests[i], status_at(statuses, i), true);
    return report(&all, code, true);
}

ENTRY(Waitall, int count, MPI_Request requests[], MPI_Status *statuses)
{
    NEED(check_requests(count, requests));
    return wait_for_all(CALL, count, requests, statuses);
}

ENTRY(Testall, int count, MPI_Request requests[], int *flag, MPI_Status *statuses)
{
    NEED(check_requests(count, requests));
    NEED(GIVE(flag, false));
    for (int i = 0; i < count; i++) {
        request_record *active = NULL;
        NEED(find_active(requests[i], &active));
        if (active && !ferry_has_ended(active->running, NULL))
            return MPI_SUCCESS;
    }
    *flag = true;
    return wait_for_all(CALL, count, requests, statuses);
}

/* ---- Any, or some --------------------------------------------------------------------------- */

/* Has Ferry end up to *ended of the requests, and sets that to how many, or to MPI_UNDEFINED if
 * none is active. `running` and `got` are its scratch space. */
INLINE int reap(bool waits, size_t count, const MPI_Request *requests, ferry_request **running,
                int *ended, int *indices, ferry_message *got)
{
    for (size_t i = 0; i < count; i++) {
        request_record *active = NULL;
        TRY(find_active(requests[i], &active));
        running[i] = active ? active->running : NULL;
    }
    size_t most = (size_t)*ended;

    const ferry_status outcome =
        (waits ? ferry_waitsome : ferry_reap)(count, running, &most, indices, got);
    for (size_t i = 0; i < most; i++)
        request_of(requests[indices[i]])->running = NULL;
    *ended = most == 0 && outcome == FERRY_OK ? MPI_UNDEFINED : (int)most;
    return most > 0 || outcome == FERRY_AGAIN ? MPI_SUCCESS : from_ferry(outcome);
}

INLINE int complete_some(const char *call, bool waits, bool wants_one, int count,
                         MPI_Request *requests, int *ended, int *indices, MPI_Status *statuses)
{
    ferry_request *running_on_stack[REQUESTS_ON_STACK];
    ferry_message got_on_stack[REQUESTS_ON_STACK];
    ferry_request **running = running_on_stack;
    ferry_message *got = got_on_stack;
    *ended = wants_one ? 1 : count;
    if (count > REQUESTS_ON_STACK) {
        got = malloc((size_t)*ended * sizeof *got + (size_t)count * sizeof(ferry_request *));
        TRY(finish(MPI_COMM_WORLD, call, check_memory(got)));
        running = (ferry_request **)(got + *ended);
    }
    completion all = begin(call);
    const int code = reap(waits, (size_t)count, requests, running, ended, indices, got);
    for (int i = 0; code == MPI_SUCCESS && i < *ended; i++) {
        MPI_Request *const handle = &requests[indices[i]];
        MPI_Status *const status = status_at(statuses, (size_t)i);
        const int own = retire(&all, request_of(*handle), handle, &got[i], status);
        if (!wants_one && !status_is_ignored(status))
            status->MPI_ERROR = own;
    }
    if (got != got_on_stack)
        free(got);
    return report(&all, code, !wants_one);
}

INLINE int complete_any(const char *call, bool waits, int count, MPI_Request *requests, int *index,
                        int *flag, MPI_Status *status)
{
    TRY(finish(MPI_COMM_WORLD, call, check_requests(count, requests)));
    TRY(finish(MPI_COMM_WORLD, call, GIVE(index, MPI_UNDEFINED)));
    TRY(finish(MPI_COMM_WORLD, call, GIVEN(flag)));
    int ended = 0;
    const int code = complete_some(call, waits, true, count, requests, &ended, index, status);
    *flag = ended != 0;
    if (ended == MPI_UNDEFINED)
        set_empty(status);
    return code;
}

ENTRY(Waitany, int count, MPI_Request requests[], int *index, MPI_Status *status)
{
    return complete_any(CALL, true, count, requests, index, &(int){0}, status);
}

ENTRY(Testany, int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status)
{
    return complete_any(CALL, false, count, requests, index, flag, status);
}

INLINE int check_some(int count, const MPI_Request *requests, const int *outcount,
                      const int *indices)
{
    TRY(check_requests(count, requests));
    TRY(GIVEN(outcount));
    return check_array(indices, count, "indices");
}

ENTRY(Waitsome, int incount, MPI_Request requests[], int *outcount, int indices[],
      MPI_Status *statuses)
{
    NEED(check_some(incount, requests, outcount, indices));
    return complete_some(CALL, true, false, incount, requests, outcount, indices, statuses);
}

ENTRY(Testsome, int incount, MPI_Request requests[], int *outcount, int indices[],
      MPI_Status *statuses)
{
    NEED(check_some(incount, requests, outcount, indices));
    return complete_some(CALL, false, false, incount, requests, outcount, indices, statuses);
}
