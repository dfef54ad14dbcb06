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

static _Thread_local int hurried;
static atomic_int seconds;

/* Ferry's clock, on which a second passes whenever a hurried thread looks. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
    const int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_MONOTONIC)
        time->tv_sec += atomic_fetch_add(&seconds, hurried);
    return result;
}

static void let_minutes_pass(void)
{
    for (const int end = seconds + 500; seconds < end;)
        usleep(1000);
}

static void *cancel_and_release(void *request)
{
    let_minutes_pass();
    MPI_Cancel(request);
    let_minutes_pass();
    MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    return NULL;
}

/* The cancel comes when the send has long been awaited, and its receive long after that. */
static void await_cancelled_send(int rank, const char *by)
{
    MPI_Request request;
    MPI_Status status;
    pthread_t other;
    int ended = 0, cancelled = 1, value = 42;
    if (rank == 1) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&ended, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        printf("received %d\n", ended);
        return;
    }
    MPI_Issend(&value, 1, MPI_INT, 1, 1, MPI_COMM_WORLD, &request);
    MPI_Request same = request;
    pthread_create(&other, NULL, cancel_and_release, (void *)&same);
    hurried = 1;
    if (strcmp(by, "wait") == 0)
        MPI_Wait(&request, &status);
    else if (strcmp(by, "waitany") == 0)
        MPI_Waitany(1, &request, &ended, &status);
    for (; request != MPI_REQUEST_NULL; seconds++) {
        MPI_Test(&request, &ended, &status);
        usleep(1);
    }
    hurried = 0;
    pthread_join(other, NULL);
    MPI_Test_cancelled(&status, &cancelled);
    printf("cancelled %d\n", cancelled);
}

/* Only MPI_Finalize waits for a freed send. The first is received late, the second never. */
static void free_sends(int rank)
{
    static int value = 42, received;
    MPI_Request request;
    for (int found = rank != 0; !found; usleep(1000)) /* awaits nobody, until the world fails */
        MPI_Iprobe(1, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Issend(&value, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &request);
    for (int i = 0; i < 1000; i++, usleep(500)) {
        MPI_Request_free(&request);
        MPI_Isend(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_SELF, &request);
    }
    MPI_Request_free(&request);
    MPI_Recv(&received, 1, MPI_INT, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    printf("received %d\n", received);
    MPI_Issend(&value, 1, MPI_INT, 0, 2, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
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
    } else if (strcmp(how, "grid") == 0) {
        MPI_Comm grid;
        MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){2}, (int[]){0}, 0, &grid);
        MPI_Allreduce(MPI_IN_PLACE, (int[2]){0}, 1 + rank, MPI_INT, MPI_SUM, grid);
    } else if (strncmp(how, "cancel=", strlen("cancel=")) == 0) {
        await_cancelled_send(rank, how + strlen("cancel="));
        return MPI_Finalize();
    } else if (strcmp(how, "freed") == 0) {
        free_sends(rank);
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
