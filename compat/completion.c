/* The forms of wait and test. */
#include "request.h"

enum { REQUESTS_ON_STACK = 64 };

/* ---- One status ----------------------------------------------------------------------------- */

/* Tells how a request, which may be null, has ended. */
INLINE int report(const char *call, MPI_Request request, MPI_Status *status)
{
    if (!request) {
        if (status)
            *status = status_empty;
        return MPI_SUCCESS;
    }
    status_fill(status, request->outcome);
    const int class = request->outcome.MPI_ERROR;
    return class == MPI_SUCCESS ? class : error_raise(request_recall_failure(request), call, class);
}

INLINE int retire(const char *call, MPI_Request *request, MPI_Status *status)
{
    const int class = report(call, *request, status);
    if (*request)
        request_destroy(request);
    return class;
}

INLINE int check_requests(const char *call, int count, const MPI_Request *requests)
{
    TRY(finish(MPI_COMM_WORLD, call, process_check_running()));
    if (count < 0)
        return finish(MPI_COMM_WORLD, call, FAIL(MPI_ERR_ARG, "the count is %d, below 0", count));
    if (count > 0 && !requests)
        return finish(MPI_COMM_WORLD, call, FAIL(MPI_ERR_REQUEST, "the requests' address is NULL"));
    return MPI_SUCCESS;
}

INLINE int check_place(const char *call, const int *place, const char *name)
{
    return finish(MPI_COMM_WORLD, call, check_given(place, name));
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    TRY(check_requests(__func__, 1, request));
    if (*request)
        request_wait(*request);
    return retire(__func__, request, status);
}

int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status)
{
    TRY(check_requests(__func__, 1, request));
    TRY(check_place(__func__, flag, "flag"));
    *flag = !*request || request_test(*request);
    return *flag ? retire(__func__, request, status) : MPI_SUCCESS;
}

int MPI_Request_get_status(MPI_Request request, int *flag, MPI_Status *status)
{
    TRY(check_requests(__func__, 1, &request));
    TRY(check_place(__func__, flag, "flag"));
    *flag = !request || request_test(request);
    return *flag ? report(__func__, request, status) : MPI_SUCCESS;
}

static int test_until_any_ends(int count, MPI_Request *requests)
{
    for (;; request_nap())
        for (int i = 0; i < count; i++)
            if (requests[i] && request_test(requests[i]))
                return i;
}

/* `running` has room for an entry a request. */
static int await_any_with(int count, MPI_Request *requests, ferry_request **running, int *index)
{
    bool is_watched = false;
    for (int i = 0; i < count; i++) {
        running[i] = NULL;
        if (!requests[i])
            continue;
        running[i] = requests[i]->running;
        is_watched |= atomic_load_explicit(&requests[i]->watched, memory_order_relaxed);
        if (!running[i]) {
            *index = i;
            return MPI_SUCCESS;
        }
    }
    if (is_watched) {
        *index = test_until_any_ends(count, requests);
        return MPI_SUCCESS;
    }
    size_t ended = SIZE_MAX;
    ferry_message got;
    const ferry_status status = ferry_waitany((size_t)count, running, &ended, &got);
    if (ended == SIZE_MAX)
        return from_ferry(status);
    *index = (int)ended;
    requests[ended]->running = NULL;
    request_note_end(requests[ended], &got);
    return MPI_SUCCESS;
}

/* Sets *index to a request that has ended, or to MPI_UNDEFINED if all are null. */
static int await_any(int count, MPI_Request *requests, int *index)
{
    *index = MPI_UNDEFINED;
    ferry_request *room[REQUESTS_ON_STACK];
    if (count <= REQUESTS_ON_STACK)
        return await_any_with(count, requests, room, index);
    ferry_request **const running = (ferry_request **)calloc((size_t)count, sizeof *room);
    TRY(check_memory((void *)running));
    const int class = await_any_with(count, requests, running, index);
    free((void *)running);
    return class;
}

int MPI_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status)
{
    TRY(check_requests(__func__, count, requests));
    TRY(check_place(__func__, index, "index"));
    TRY(finish(MPI_COMM_WORLD, __func__, await_any(count, requests, index)));
    return *index == MPI_UNDEFINED ? report(__func__, MPI_REQUEST_NULL, status)
                                   : retire(__func__, &requests[*index], status);
}

int MPI_Testany(int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status)
{
    TRY(check_requests(__func__, count, requests));
    TRY(check_place(__func__, index, "index"));
    TRY(check_place(__func__, flag, "flag"));
    *index = MPI_UNDEFINED;
    *flag = true;
    for (int i = 0; i < count; i++) {
        if (!requests[i])
            continue;
        *flag = request_test(requests[i]);
        if (*flag) {
            *index = i;
            return retire(__func__, &requests[i], status);
        }
    }
    return *flag ? report(__func__, MPI_REQUEST_NULL, status) : MPI_SUCCESS;
}

/* ---- Many statuses -------------------------------------------------------------------------- */

/* Frees a request that has ended or is null, and notes a failure in *class. */
INLINE void retire_among(const char *call, MPI_Request *request, MPI_Status *statuses, int place,
                         int *class)
{
    if (statuses)
        statuses[place] = *request ? (*request)->outcome : status_empty;
    if (!*request)
        return;
    const int own = (*request)->outcome.MPI_ERROR;
    if (own != MPI_SUCCESS) {
        /* A fatal end names the request's own class, since nobody will read the statuses. */
        const MPI_Errhandler handler = request_recall_failure(*request);
        *class = error_raise(handler, call, handler == MPI_ERRORS_RETURN ? MPI_ERR_IN_STATUS : own);
    }
    request_destroy(request);
}

static int complete_all(const char *call, int count, MPI_Request *requests, MPI_Status *statuses)
{
    int class = MPI_SUCCESS;
    for (int i = 0; i < count; i++) {
        if (requests[i])
            request_wait(requests[i]);
        retire_among(call, &requests[i], statuses, i, &class);
    }
    return class;
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status *statuses)
{
    TRY(check_requests(__func__, count, requests));
    return complete_all(__func__, count, requests, statuses);
}

int MPI_Testall(int count, MPI_Request requests[], int *flag, MPI_Status *statuses)
{
    TRY(check_requests(__func__, count, requests));
    TRY(check_place(__func__, flag, "flag"));
    *flag = true;
    for (int i = 0; i < count && *flag; i++)
        *flag = !requests[i] || request_test(requests[i]);
    return *flag ? complete_all(__func__, count, requests, statuses) : MPI_SUCCESS;
}

static int complete_some(const char *call, bool waits, int count, MPI_Request *requests,
                         int *outcount, int *indices, MPI_Status *statuses)
{
    TRY(check_requests(call, count, requests));
    TRY(check_place(call, outcount, "outcount"));
    if (count > 0)
        TRY(check_place(call, indices, "indices"));
    int first = 0;
    if (waits)
        TRY(finish(MPI_COMM_WORLD, call, await_any(count, requests, &first)));

    int class = MPI_SUCCESS;
    int ended = 0;
    bool all_null = true;
    for (int i = 0; i < count; i++) {
        all_null &= !requests[i];
        if (requests[i] && request_test(requests[i])) {
            indices[ended] = i;
            retire_among(call, &requests[i], statuses, ended++, &class);
        }
    }
    *outcount = all_null ? MPI_UNDEFINED : ended;
    return class;
}

int MPI_Waitsome(int incount, MPI_Request requests[], int *outcount, int indices[],
                 MPI_Status *statuses)
{
    return complete_some(__func__, true, incount, requests, outcount, indices, statuses);
}

int MPI_Testsome(int incount, MPI_Request requests[], int *outcount, int indices[],
                 MPI_Status *statuses)
{
    return complete_some(__func__, false, incount, requests, outcount, indices, statuses);
}
