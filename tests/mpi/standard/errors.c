/* Errors that are returned, with their classes, on a communicator whose handler says so. */
#include "transcript.h"

#include <string.h>

static MPI_Comm lenient;

static int class_of(int code)
{
    int class = UNTOUCHED;
    MPI_Error_class(code, &class);
    return class;
}

static int returns_errors(MPI_Comm comm)
{
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(comm, &handler);
    const int returns = handler == MPI_ERRORS_RETURN;
    MPI_Errhandler_free(&handler);
    EXPECT(handler == MPI_ERRHANDLER_NULL, 1);
    return returns;
}

static void arguments(void)
{
    int in[2] = {0}, out[2];
    MPI_Datatype uncommitted;
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);
    EXPECT(class_of(MPI_Send(in, 1, MPI_INT, size, 0, lenient)), MPI_ERR_RANK);
    EXPECT(class_of(MPI_Send(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, lenient)), MPI_ERR_RANK);
    EXPECT(class_of(MPI_Send(in, 1, MPI_INT, 0, MPI_ANY_TAG, lenient)), MPI_ERR_TAG);
    EXPECT(class_of(MPI_Send(in, -1, MPI_INT, 0, 0, lenient)), MPI_ERR_COUNT);
    EXPECT(class_of(MPI_Send(in, 1, MPI_DATATYPE_NULL, 0, 0, lenient)), MPI_ERR_TYPE);
    EXPECT(class_of(MPI_Send(in, 1, uncommitted, 0, 0, lenient)), MPI_ERR_TYPE);
    EXPECT(class_of(MPI_Send(NULL, 1, MPI_INT, 0, 0, lenient)), MPI_ERR_BUFFER);
    EXPECT(class_of(MPI_Recv(out, 1, MPI_INT, size, 0, lenient, MPI_STATUS_IGNORE)), MPI_ERR_RANK);
    EXPECT(class_of(MPI_Probe(0, -9, lenient, MPI_STATUS_IGNORE)), MPI_ERR_TAG);
    EXPECT(class_of(MPI_Bcast(in, 1, MPI_INT, size, lenient)), MPI_ERR_ROOT);
    EXPECT(class_of(MPI_Reduce(in, out, 1, MPI_INT, MPI_SUM, -1, lenient)), MPI_ERR_ROOT);
    EXPECT(class_of(MPI_Allreduce(in, out, -1, MPI_INT, MPI_SUM, lenient)), MPI_ERR_COUNT);
    EXPECT(class_of(MPI_Allreduce(in, out, 1, MPI_INT, MPI_OP_NULL, lenient)), MPI_ERR_OP);
    EXPECT(class_of(MPI_Allreduce(in, out, 1, MPI_FLOAT, MPI_BAND, lenient)), MPI_ERR_OP);
    EXPECT(class_of(MPI_Allreduce(in, out, 1, MPI_INT, MPI_MINLOC, lenient)), MPI_ERR_OP);
    EXPECT(class_of(MPI_Allreduce(in, out, 1, MPI_C_COMPLEX, MPI_MAX, lenient)), MPI_ERR_OP);
    MPI_Type_free(&uncommitted);
}

/* An error that concerns no communicator goes to the world's handler. */
static void of_no_communicator(void)
{
    MPI_Datatype predefined = MPI_INT;
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Op sum = MPI_SUM;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    EXPECT(class_of(MPI_Barrier(MPI_COMM_NULL)), MPI_ERR_COMM);
    EXPECT(class_of(MPI_Comm_free(&world)), MPI_ERR_COMM);
    EXPECT(class_of(MPI_Type_free(&predefined)), MPI_ERR_TYPE);
    EXPECT(class_of(MPI_Type_contiguous(-1, MPI_INT, &predefined)), MPI_ERR_COUNT);
    EXPECT(class_of(MPI_Op_free(&sum)), MPI_ERR_OP);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

static void truncation(void)
{
    const int in[2] = {1, 2};
    int out[2] = {0, UNTOUCHED}, whole[2], length = 0;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Isend(in, 2, MPI_INT, right, 1, lenient, requests);
    const int code = MPI_Recv(out, 1, MPI_INT, left, 1, lenient, statuses);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    EXPECT(class_of(code), MPI_ERR_TRUNCATE);
    EXPECT(statuses[0].MPI_SOURCE == left && statuses[0].MPI_TAG == 1, 1);
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &length);
    EXPECT(strstr(text, "truncated") && length == (int)strlen(text), 1);

    MPI_Irecv(whole, 2, MPI_INT, left, 2, lenient, &requests[0]);
    MPI_Irecv(out, 1, MPI_INT, left, 3, lenient, &requests[1]);
    MPI_Send(in, 2, MPI_INT, right, 2, lenient);
    MPI_Send(in, 2, MPI_INT, right, 3, lenient);
    EXPECT(class_of(MPI_Waitall(2, requests, statuses)), MPI_ERR_IN_STATUS);
    EXPECT(statuses[0].MPI_ERROR, MPI_SUCCESS);
    EXPECT(class_of(statuses[1].MPI_ERROR), MPI_ERR_TRUNCATE);

    MPI_Irecv(out, 1, MPI_INT, left, 4, lenient, requests);
    MPI_Send(in, 2, MPI_INT, right, 4, lenient);
    EXPECT(class_of(MPI_Wait(requests, statuses)), MPI_ERR_TRUNCATE);
    EXPECT(out[1], UNTOUCHED);
    EXPECT(MPI_Barrier(lenient), MPI_SUCCESS);
}

void test_errors(void)
{
    MPI_Comm parent;
    MPI_Comm_dup(MPI_COMM_WORLD, &parent);
    EXPECT(returns_errors(parent), 0);
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    MPI_Comm_split(parent, 0, 0, &lenient);
    EXPECT(returns_errors(lenient), 1);
    EXPECT(returns_errors(MPI_COMM_WORLD), 0);
    MPI_Comm_free(&parent);
    arguments();
    of_no_communicator();
    if (size > 1) /* Open MPI 4.1 misses the truncation of a rank's message to itself */
        truncation();
    MPI_Comm_free(&lenient);
}
