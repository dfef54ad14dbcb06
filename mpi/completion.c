/* The forms of wait and test. No test uses ferry_test(), which would give up on a sender that has
 * finalized, since the program may yet cancel the receive. */
#include "request.h"

INLINE int begin(const char *call, int count, const MPI_Request *requests)
{
    TRY(finish(MPI_COMM_WORLD, call, process_check_running()));
    if (count < 0)
        return finish(MPI_COMM_WORLD, call, FAIL(MPI_ERR_ARG, "the count is %d, below 0", count));
    if (count > 0 && !requests)
        return finish(MPI_COMM_WORLD, call, FAIL(MPI_ERR_REQUEST, "the requests' address is NULL"));
    requests_attend(call);
    return MPI_SUCCESS;
}

INLINE int check_place(const char *call, const int *place, const char *name)
{
    return finish(MPI_COMM_WORLD, call, check_given(place, name));
}

/* ---- One status ----------------------------------------------------------------------------- */

INLINE int report(const ferry_message *got, MPI_Status *status)
{
    status_fill(status, got, SIZE_MAX);
    return got->status == FERRY_OK ? MPI_SUCCESS : requests_failure(got->status, false);
}

INLINE int test_any(int count, MPI_Request *requests, int *index, int *flag, MPI_Status *status)
{
    ferry_message got = {.source = MPI_ANY_SOURCE, .tag = MPI_ANY_TAG}; /* if none ends */
    const ferry_status outcome = ferry_reap((size_t)count, requests, &(size_t){1}, index, &got);
    got.status = got.status == FERRY_OK ? outcome : got.status;
    *flag = outcome != FERRY_AGAIN;
    return *flag ? report(&got, status) : MPI_SUCCESS;
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    TRY(begin(__func__, 1, request));
    ferry_message got;
    (void)ferry_wait(request, &got);
    return report(&got, status);
}

int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status)
{
    TRY(begin(__func__, 1, request));
    TRY(check_place(__func__, flag, "flag"));
    return test_any(1, request, NULL, flag, status);
}

int MPI_Request_get_status(MPI_Request request, int *flag, MPI_Status *status)
{
    TRY(begin(__func__, 1, &request));
    TRY(check_place(__func__, flag, "flag"));
    ferry_message got;
    *flag = ferry_has_ended(request, &got);
    return *flag ? report(&got, status) : MPI_SUCCESS;
}

int MPI_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status)
{
    TRY(begin(__func__, count, requests));
    TRY(check_place(__func__, index, "index"));
    size_t ended = SIZE_MAX;
    ferry_message got;
    (void)ferry_waitany((size_t)count, requests, &ended, &got);
    *index = ended == SIZE_MAX ? MPI_UNDEFINED : (int)ended;
    return report(&got, status);
}

int MPI_Testany(int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status)
{
    TRY(begin(__func__, count, requests));
    TRY(check_place(__func__, index, "index"));
    TRY(check_place(__func__, flag, "flag"));
    *index = MPI_UNDEFINED;
    return test_any(count, requests, index, flag, status);
}

/* ---- Many statuses -------------------------------------------------------------------------- */

INLINE ferry_message *as_messages(MPI_Status *statuses)
{
    return statuses == MPI_STATUSES_IGNORE ? NULL : (ferry_message *)statuses;
}

INLINE int report_many(ferry_status first)
{
    return first == FERRY_OK ? MPI_SUCCESS : requests_failure(first, true);
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status *statuses)
{
    TRY(begin(__func__, count, requests));
    return report_many(ferry_waitall((size_t)count, requests, as_messages(statuses)));
}

int MPI_Testall(int count, MPI_Request requests[], int *flag, MPI_Status *statuses)
{
    TRY(begin(__func__, count, requests));
    TRY(check_place(__func__, flag, "flag"));
    *flag = false;
    for (int i = 0; i < count; i++)
        if (requests[i] && !ferry_has_ended(requests[i], NULL))
            return MPI_SUCCESS;
    *flag = true;
    return report_many(ferry_waitall((size_t)count, requests, as_messages(statuses)));
}

INLINE int complete_some(const char *call, bool waits, int count, MPI_Request *requests,
                         int *outcount, int *indices, MPI_Status *statuses)
{
    TRY(begin(call, count, requests));
    TRY(check_place(call, outcount, "outcount"));
    if (count > 0)
        TRY(check_place(call, indices, "indices"));
    size_t ended = (size_t)count;
    const ferry_status outcome = (waits ? ferry_waitsome : ferry_reap)(
        (size_t)count, requests, &ended, indices, as_messages(statuses));
    *outcount = ended == 0 && outcome == FERRY_OK ? MPI_UNDEFINED : (int)ended;
    return outcome == FERRY_AGAIN ? MPI_SUCCESS : report_many(outcome);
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
