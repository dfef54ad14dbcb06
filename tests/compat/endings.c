/* Ends the job in the way that its argument names: rank 1 does so, while the others wait for it. */
#include <mpi.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void give_up(void *in, void *inout, int *length, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)length, (void)type;
    MPI_Abort(MPI_COMM_WORLD, 9);
}

static atomic_int hurried, seconds;

/* Ferry's clock, on which a second passes at every look once it is hurried. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
    const int result = (int)syscall(SYS_clock_gettime, clock, time);
    time->tv_sec += hurried && clock == CLOCK_MONOTONIC ? ++seconds : 0;
    return result;
}

static void *receive_late(void *value)
{
    while (seconds <= 500)
        usleep(1000);
    usleep(20000);
    MPI_Recv(value, 1, MPI_INT, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    return NULL;
}

static void await_cancelled_send(const char *by)
{
    MPI_Request request;
    MPI_Status status;
    pthread_t receiver;
    int ended = 0, cancelled = 1, received = 0;
    MPI_Issend(&(int){42}, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &request);
    MPI_Cancel(&request);
    hurried = 1;
    pthread_create(&receiver, NULL, receive_late, &received);
    if (strcmp(by, "wait") == 0)
        MPI_Wait(&request, &status);
    else if (strcmp(by, "waitany") == 0)
        MPI_Waitany(1, &request, &ended, &status);
    for (; request != MPI_REQUEST_NULL; seconds++)
        MPI_Test(&request, &ended, &status);
    pthread_join(receiver, NULL);
    MPI_Test_cancelled(&status, &cancelled);
    printf("received %d, cancelled %d\n", received, cancelled);
}

static void end(const char *how)
{
    static int values[3];
    static MPI_Request request;
    printf("last words");
    if (strncmp(how, "abort=", strlen("abort=")) == 0) {
        MPI_Abort(MPI_COMM_WORLD, (int)strtol(how + strlen("abort="), NULL, 10));
    } else if (strcmp(how, "bad-rank") == 0) {
        MPI_Send(values, 1, MPI_INT, 99, 0, MPI_COMM_SELF);
    } else if (strcmp(how, "truncated") == 0) {
        MPI_Request both[2]; /* the error does not wait for the second, which never ends */
        MPI_Irecv(&values[2], 1, MPI_INT, 0, 0, MPI_COMM_SELF, &both[0]);
        MPI_Irecv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, &both[1]);
        MPI_Send(values, 2, MPI_INT, 0, 0, MPI_COMM_SELF);
        MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
    } else if (strcmp(how, "never-received") == 0) {
        MPI_Issend(values, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (strcmp(how, "unfinished") == 0) {
        MPI_Issend(values, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &request);
    }
}

int main(int argc, char **argv)
{
    const char *const how = argc > 1 ? argv[1] : "";
    int rank = 0, value = 0, provided = 0;
    if (strcmp(how, "too-early") == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(how, "too-late") == 0) {
        MPI_Finalize();
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    } else if (strcmp(how, "in-operation") == 0) {
        MPI_Op op;
        MPI_Op_create(give_up, 1, &op);
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, op, MPI_COMM_WORLD);
    } else if (strncmp(how, "cancel=", strlen("cancel=")) == 0) {
        await_cancelled_send(how + strlen("cancel="));
        return MPI_Finalize();
    } else if (rank == 1 || strcmp(how, "never-received") == 0) {
        end(how);
        return MPI_Finalize();
    } else {
        if (strcmp(how, "leaves") != 0) /* an abort ends even those who would handle errors */
            MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    puts("survived");
    return 0;
}
