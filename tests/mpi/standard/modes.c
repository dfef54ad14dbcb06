/* Buffered, ready and persistent sends, matched probes, and generalized requests. */
#include "transcript.h"

/* Every rank sends before any receives, which only a buffer allows. */
static void buffered(void)
{
    static int room[LONG_COUNT + 2 * MPI_BSEND_OVERHEAD], data[LONG_COUNT];
    MPI_Request request;
    void *detached = NULL;
    int bytes = 0, value = rank;
    MPI_Buffer_attach(room, sizeof room);
    data[LONG_COUNT - 1] = rank;
    MPI_Bsend(data, LONG_COUNT, MPI_INT, right, 0, MPI_COMM_WORLD);
    MPI_Ibsend(&value, 1, MPI_INT, right, 1, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    data[LONG_COUNT - 1] = value = UNTOUCHED;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Recv(&value, 1, MPI_INT, left, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(data, LONG_COUNT, MPI_INT, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    EXPECT(value == left && data[LONG_COUNT - 1] == left, 1);
    MPI_Buffer_detach((void *)&detached, &bytes);
    EXPECT(detached == room && bytes == sizeof room, 1);
}

static void persistent(void)
{
    MPI_Request both[2];
    MPI_Status statuses[2];
    int sent = 0, got = 0, index = 0;
    MPI_Recv_init(&got, 1, MPI_INT, left, 2, MPI_COMM_WORLD, &both[0]);
    MPI_Rsend_init(&sent, 1, MPI_INT, right, 2, MPI_COMM_WORLD, &both[1]);
    for (int round = 0; round < 3; round++) {
        sent = 10 * round + rank;
        MPI_Start(&both[0]);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Startall(1, &both[1]);
        MPI_Waitall(2, both, statuses);
        EXPECT(got == 10 * round + left && statuses[0].MPI_SOURCE == left, 1);
    }
    MPI_Waitany(2, both, &index, statuses); /* both are inactive, and stay */
    EXPECT(index == MPI_UNDEFINED && both[0] != MPI_REQUEST_NULL, 1);
    MPI_Request_free(&both[0]);
    MPI_Request_free(&both[1]);
}

static void matched(void)
{
    const int sent[2] = {rank, rank + 50};
    int got[2] = {0}, found = 0;
    MPI_Request requests[3];
    MPI_Message message;
    MPI_Status status;
    MPI_Isend(&sent[0], 1, MPI_INT, right, 3, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&sent[1], 1, MPI_INT, right, 3, MPI_COMM_WORLD, &requests[1]);
    while (!found)
        MPI_Improbe(MPI_ANY_SOURCE, 3, MPI_COMM_WORLD, &found, &message, &status);
    EXPECT(status.MPI_SOURCE == left && count_in(&status, MPI_INT) == 1, 1);
    MPI_Recv(&got[1], 1, MPI_INT, left, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Imrecv(&got[0], 1, MPI_INT, &message, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    EXPECT(got[0] == left && got[1] == left + 50 && message == MPI_MESSAGE_NULL, 1);

    MPI_Mprobe(MPI_PROC_NULL, 3, MPI_COMM_WORLD, &message, &status);
    EXPECT(message == MPI_MESSAGE_NO_PROC, 1);
    MPI_Mrecv(got, 1, MPI_INT, &message, &status);
    EXPECT(status.MPI_SOURCE, MPI_PROC_NULL);
}

/* Each adds a digit to the log. */
static int query(void *log, MPI_Status *status)
{
    *(int *)log = 10 * *(int *)log + 1;
    status->MPI_TAG = 8;
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_SHORT, 3);
}

static int release(void *log)
{
    *(int *)log = 10 * *(int *)log + 2;
    return MPI_SUCCESS;
}

static int cancel(void *log, int is_complete)
{
    *(int *)log = 10 * *(int *)log + 3 + is_complete;
    return MPI_SUCCESS;
}

static void generalized(void)
{
    MPI_Request request;
    MPI_Status status;
    int log = 0, ended = 1;
    MPI_Grequest_start(query, release, cancel, &log, &request);
    MPI_Test(&request, &ended, &status);
    MPI_Cancel(&request);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &status);
    EXPECT(!ended && status.MPI_TAG == 8 && count_in(&status, MPI_SHORT) == 3, 1);
    EXPECT(log, 312);
}

void test_modes(void)
{
    buffered();
    persistent();
    matched();
    generalized();
}
