/* Every form of wait and test, and cancelled and freed requests. */
#include "transcript.h"

#include <string.h>

enum { MANY = 150 };

static int cancelled(const MPI_Status *status)
{
    int flag = UNTOUCHED;
    MPI_Test_cancelled(status, &flag);
    return flag;
}

/* It also spoils the status for the next call. */
static int is_empty(MPI_Status *status)
{
    const int is = status->MPI_SOURCE == MPI_ANY_SOURCE && status->MPI_TAG == MPI_ANY_TAG &&
                   count_in(status, MPI_INT) == 0 && !cancelled(status);
    memset(status, 1, sizeof *status);
    return is;
}

static int is_spoilt(const MPI_Status *status)
{
    MPI_Status spoilt;
    memset(&spoilt, 1, sizeof spoilt);
    return status->MPI_ERROR == spoilt.MPI_ERROR && status->MPI_SOURCE == spoilt.MPI_SOURCE;
}

static void null_requests(void)
{
    static MPI_Request none[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    int flag = 0, index = 0, indices[2];
    memset(statuses, 1, sizeof statuses);
    MPI_Wait(none, statuses);
    EXPECT(is_empty(statuses), 1);
    MPI_Test(none, &flag, statuses);
    EXPECT(flag && is_empty(statuses), 1);
    MPI_Waitany(2, none, &index, statuses);
    EXPECT(index == MPI_UNDEFINED && is_empty(statuses), 1);
    MPI_Testany(2, none, &index, &flag, statuses);
    EXPECT(flag && index == MPI_UNDEFINED && is_empty(statuses), 1);
    MPI_Waitall(2, none, statuses);
    EXPECT(statuses[1].MPI_ERROR == MPI_SUCCESS && is_empty(&statuses[1]), 1);
    MPI_Testall(2, none, &flag, statuses);
    EXPECT(flag && is_empty(&statuses[1]), 1);
    for (int count = 0; count <= 2; count += 2) {
        index = flag = 0;
        MPI_Waitsome(count, none, &index, indices, &statuses[1]);
        MPI_Testsome(count, none, &flag, indices, &statuses[1]);
        EXPECT(index == MPI_UNDEFINED && flag == MPI_UNDEFINED && is_spoilt(&statuses[1]), 1);
    }
}

/* The array may have no room for more. */
static void only_ended_ones_get_a_status(int waits)
{
    int ended = 0, indices[3];
    MPI_Request requests[3] = {MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    memset(statuses, 1, sizeof statuses);
    for (int i = 1; i < 3; i++)
        MPI_Irecv(NULL, 0, MPI_INT, 0, i, MPI_COMM_SELF, &requests[i]);
    for (int i = 1; i < 3; i++) {
        MPI_Send(NULL, 0, MPI_INT, 0, i, MPI_COMM_SELF);
        do
            (waits ? MPI_Waitsome : MPI_Testsome)(3, requests, &ended, indices, statuses);
        while (ended == 0);
        EXPECT(ended == 1 && indices[0] == i && statuses[0].MPI_TAG == i, 1);
        EXPECT(is_spoilt(&statuses[1]), 1);
    }
}

static void testall_frees_all_or_none(void)
{
    int values[2], flag = 0, index = 0, indices[2];
    MPI_Request requests[2];
    MPI_Status statuses[2];
    for (int i = 0; i < 2; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, left, i, MPI_COMM_WORLD, &requests[i]);
    MPI_Testany(2, requests, &index, &flag, statuses);
    EXPECT(!flag && index == MPI_UNDEFINED, 1);
    MPI_Testsome(2, requests, &index, indices, statuses);
    EXPECT(index, 0);
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Send(&rank, 1, MPI_INT, right, 0, MPI_COMM_WORLD);
    while (!flag)
        MPI_Request_get_status(requests[0], &flag, statuses);
    EXPECT(statuses[0].MPI_SOURCE, left);
    MPI_Testall(2, requests, &flag, statuses);
    EXPECT(flag, 0);
    EXPECT(requests[0] != MPI_REQUEST_NULL && requests[1] != MPI_REQUEST_NULL, 1);
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Send(NULL, 0, MPI_INT, right, 1, MPI_COMM_WORLD);
    memset(statuses, 1, sizeof statuses);
    while (!flag)
        MPI_Testall(2, requests, &flag, statuses);
    EXPECT(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL, 1);
    EXPECT(values[0], left);
    EXPECT(statuses[0].MPI_TAG == 0 && count_in(&statuses[0], MPI_INT) == 1, 1);
    EXPECT(statuses[1].MPI_TAG == 1 && count_in(&statuses[1], MPI_INT) == 0, 1);
}

typedef enum { WAITANY, TESTANY, WAITSOME, TESTSOME } form;

/* Returns how many have ended, or MPI_UNDEFINED. */
static int end_some(form how, MPI_Request *requests, int *indices, MPI_Status *statuses)
{
    int ended = 1;
    if (how == WAITANY)
        MPI_Waitany(MANY, requests, indices, statuses);
    else if (how == TESTANY)
        MPI_Testany(MANY, requests, indices, &ended, statuses);
    else
        (how == WAITSOME ? MPI_Waitsome : MPI_Testsome)(MANY, requests, &ended, indices, statuses);
    return how <= TESTANY && ended && indices[0] == MPI_UNDEFINED ? MPI_UNDEFINED : ended;
}

/* The senders free their requests at once. Every third receive is null. */
static void each_ends_once(form how)
{
    static int sent[MANY];
    int values[MANY], indices[MANY], right_ones = 0;
    MPI_Request requests[MANY];
    MPI_Status statuses[MANY];
    for (int i = MANY - 1; i >= 0; i--) {
        requests[i] = MPI_REQUEST_NULL;
        if (i % 3 == 0)
            continue;
        sent[i] = 1000 * rank + i;
        MPI_Issend(&sent[i], 1, MPI_INT, right, i, MPI_COMM_WORLD, &requests[i]);
        MPI_Request_free(&requests[i]);
        MPI_Irecv(&values[i], 1, MPI_INT, left, i, MPI_COMM_WORLD, &requests[i]);
    }
    for (int ended; (ended = end_some(how, requests, indices, statuses)) != MPI_UNDEFINED;)
        for (int k = 0; k < ended; k++)
            right_ones += statuses[k].MPI_TAG == indices[k] &&
                          requests[indices[k]] == MPI_REQUEST_NULL &&
                          values[indices[k]] == 1000 * left + indices[k];
    EXPECT(right_ones, MANY / 3 * 2);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void cancelling(void)
{
    int value = UNTOUCHED, flag = 0, index = 0;
    MPI_Request requests[2];
    MPI_Status status;
    for (int i = 0; i < 2; i++)
        MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, &requests[i]);
    MPI_Cancel(&requests[1]);
    MPI_Waitany(2, requests, &index, &status);
    EXPECT(index == 1 && cancelled(&status), 1);
    MPI_Cancel(&requests[0]);
    MPI_Request_free(&requests[0]);
    EXPECT(value, UNTOUCHED);
    MPI_Barrier(MPI_COMM_WORLD);

    /* It is too late for a receive that has its message, and for a send that has its receive. */
    MPI_Irecv(&value, 1, MPI_INT, left, 9, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&rank, 1, MPI_INT, right, 9, MPI_COMM_WORLD, &requests[1]);
    while (!flag)
        MPI_Request_get_status(requests[0], &flag, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 2; i++) {
        MPI_Cancel(&requests[i]);
        MPI_Wait(&requests[i], &status);
        EXPECT(cancelled(&status), 0);
    }
    EXPECT(value, left);
}

void test_requests(void)
{
    null_requests();
    only_ended_ones_get_a_status(0);
    only_ended_ones_get_a_status(1);
    testall_frees_all_or_none();
    for (form how = WAITANY; how <= TESTSOME; how++)
        each_ends_once(how);
    cancelling();
    MPI_Barrier(MPI_COMM_WORLD);
}
