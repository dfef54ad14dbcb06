/* Sends, receives and probes. */
#include "transcript.h"

static int sent[LONG_COUNT], received[LONG_COUNT];

static void ring(int count)
{
    MPI_Status status;
    for (int i = 0; i < count; i++)
        sent[i] = rank + i;
    MPI_Sendrecv(sent, count, MPI_INT, right, 1, received, LONG_COUNT, MPI_INT, MPI_ANY_SOURCE,
                 MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    EXPECT(status.MPI_SOURCE, left);
    EXPECT(status.MPI_TAG, 1);
    EXPECT(count_in(&status, MPI_INT), count);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Sendrecv_replace(sent, count, MPI_INT, left, 2, right, 2, MPI_COMM_WORLD, &status);
    EXPECT(status.MPI_SOURCE, right);
    int wrong = 0;
    for (int i = 0; i < count; i++)
        wrong += received[i] != left + i || sent[i] != right + i;
    EXPECT(wrong, 0);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void order_and_highest_tag(void)
{
    int *highest = NULL, found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, (void *)&highest, &found);
    EXPECT(found && *highest >= 32767, 1);
    int values[2] = {0};
    MPI_Request requests[2];
    MPI_Status statuses[2];
    for (int i = 0; i < 2; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, left, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[i]);
    MPI_Ssend(&(int){10}, 1, MPI_INT, right, *highest, MPI_COMM_WORLD);
    MPI_Send(&(int){20}, 1, MPI_INT, right, 0, MPI_COMM_WORLD);
    MPI_Waitall(2, requests, statuses);
    EXPECT(values[0] * 100 + values[1], 1020);
    EXPECT(statuses[0].MPI_TAG, *highest);
}

static void probes_and_matching_signatures(void)
{
    MPI_Datatype triple = contiguous(3, MPI_INT), four = contiguous(2, MPI_2INT),
                 empty = contiguous(0, MPI_INT);
    const int six[6] = {1, 2, 3, 4, 5, rank};
    int flag = 1;
    MPI_Request request;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, 4, MPI_COMM_WORLD, &flag, &status);
    EXPECT(flag, 0);
    MPI_Issend(six, 2, triple, right, 3, MPI_COMM_WORLD, &request);
    MPI_Type_free(&triple);
    EXPECT(triple == MPI_DATATYPE_NULL, 1);
    MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    EXPECT(flag, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    while (!flag)
        MPI_Iprobe(left, MPI_ANY_TAG, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    MPI_Probe(MPI_ANY_SOURCE, 3, MPI_COMM_WORLD, &status);
    EXPECT(status.MPI_SOURCE, left);
    EXPECT(count_in(&status, MPI_INT), 6);
    EXPECT(count_in(&status, MPI_2INT), 3);
    EXPECT(count_in(&status, four), MPI_UNDEFINED);
    EXPECT(count_in(&status, empty), 0);
    received[6] = UNTOUCHED;
    MPI_Recv(received, 2, four, left, 3, MPI_COMM_WORLD, &status);
    EXPECT(count_in(&status, MPI_INT), 6);
    EXPECT(received[5], left);
    EXPECT(received[6], UNTOUCHED);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&four);
    MPI_Type_free(&empty);
}

/* It also spoils the status for the next call. */
static int is_from_nobody(MPI_Status *status)
{
    const int is = status->MPI_SOURCE == MPI_PROC_NULL && status->MPI_TAG == MPI_ANY_TAG &&
                   count_in(status, MPI_INT) == 0;
    status->MPI_SOURCE = status->MPI_TAG = 5;
    return is;
}

static void nobody(void)
{
    int value = UNTOUCHED, flag = 0;
    MPI_Status status;
    MPI_Request request;
    MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    MPI_Ssend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    MPI_Issend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 7, MPI_COMM_WORLD, &status);
    EXPECT(is_from_nobody(&status), 1);
    MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 7, MPI_COMM_WORLD, &request);
    EXPECT(request != MPI_REQUEST_NULL, 1);
    MPI_Test(&request, &flag, &status);
    EXPECT(flag && is_from_nobody(&status), 1);
    MPI_Probe(MPI_PROC_NULL, 7, MPI_COMM_WORLD, &status);
    EXPECT(is_from_nobody(&status), 1);
    MPI_Iprobe(MPI_PROC_NULL, 7, MPI_COMM_WORLD, &flag, &status);
    EXPECT(flag && is_from_nobody(&status), 1);
    EXPECT(value, UNTOUCHED);

    value = rank;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, rank + 1 < size ? right : MPI_PROC_NULL, 8,
                         rank > 0 ? left : MPI_PROC_NULL, 8, MPI_COMM_WORLD, &status);
    EXPECT(value, rank > 0 ? left : 0);
    EXPECT(is_from_nobody(&status), rank == 0);
}

void test_messages(void)
{
    ring(0);
    ring(3);
    ring(LONG_COUNT);
    order_and_highest_tag();
    probes_and_matching_signatures();
    nobody();
    MPI_Barrier(MPI_COMM_WORLD);
}
