/* Threads that call at once: each on a communicator of its own, and all with one operation; and
 * one that cancels what another waits for. */
#include "transcript.h"

#include <pthread.h>
#include <unistd.h>

enum { THREADS = 3, ROUNDS = 20 };

typedef struct {
    pthread_t thread;
    MPI_Comm comm;
    int number, wrong, is_main;
    int sent[ROUNDS];
} worker;

static MPI_Op addition;

static void add(void *in, void *inout, int *length, MPI_Datatype *type)
{
    int bytes = 0;
    MPI_Type_size(*type, &bytes);
    for (int i = 0; i < *length * bytes / (int)sizeof(int); i++)
        ((int *)inout)[i] += ((const int *)in)[i];
}

static void *work(void *argument)
{
    worker *const self = argument;
    MPI_Is_thread_main(&self->is_main);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Datatype type = contiguous(self->number + 1, MPI_INT);
        int sums[THREADS] = {0}, got = 0;
        MPI_Request requests[2];
        sums[self->number] = self->sent[round] = round + self->number;
        MPI_Iallreduce(MPI_IN_PLACE, sums, 1, type, addition, self->comm, &requests[0]);
        MPI_Isend(&self->sent[round], 1, MPI_INT, right, self->number, MPI_COMM_WORLD,
                  &requests[1]);
        MPI_Request_free(&requests[1]);
        MPI_Irecv(&got, 1, MPI_INT, left, self->number, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        self->wrong += got != round + self->number || sums[self->number] != size * got;
        MPI_Type_free(&type);
    }
    return NULL;
}

enum { BY_WAIT, BY_WAITANY, BY_TEST, NEVER_SENT = 99 };

typedef struct {
    MPI_Request request;
    int how, cancelled;
} listener;

static void *listen_in_vain(void *argument)
{
    listener *const self = argument;
    MPI_Status status;
    int ended = 0;
    if (self->how == BY_WAIT)
        MPI_Wait(&self->request, &status);
    else if (self->how == BY_WAITANY)
        MPI_Waitany(1, &self->request, &ended, &status);
    while (self->how == BY_TEST && !ended)
        MPI_Test(&self->request, &ended, &status);
    MPI_Test_cancelled(&status, &self->cancelled);
    return NULL;
}

/* The delays catch the other thread before its wait, while it spins, and asleep. */
static void cancel_under_another_thread(int how)
{
    static const useconds_t delays[] = {0, 1, 50, 20000};
    int cancelled = 0;
    for (size_t i = 0; i < sizeof delays / sizeof *delays; i++) {
        listener other = {.how = how};
        pthread_t thread;
        MPI_Irecv(NULL, 0, MPI_INT, left, NEVER_SENT, MPI_COMM_WORLD, &other.request);
        MPI_Request same = other.request;
        EXPECT(pthread_create(&thread, NULL, listen_in_vain, &other), 0);
        if (delays[i] > 0)
            usleep(delays[i]);
        MPI_Cancel(&same);
        pthread_join(thread, NULL);
        cancelled += other.cancelled;
    }
    EXPECT(cancelled, 4);
}

static void *look_until_ended(void *request)
{
    for (int ended = 0; !ended;)
        MPI_Request_get_status(*(MPI_Request *)request, &ended, MPI_STATUS_IGNORE);
    return NULL;
}

/* Nothing orders the other thread's look and the cancel, which ThreadSanitizer must not mind. */
static void cancel_what_another_thread_sees_end(void)
{
    MPI_Request request;
    MPI_Status status;
    pthread_t thread;
    int cancelled = UNTOUCHED;
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Ssend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
    EXPECT(pthread_create(&thread, NULL, look_until_ended, &request), 0);
    usleep(2000);
    MPI_Cancel(&request);
    pthread_join(thread, NULL);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    EXPECT(cancelled, 0);
}

void test_threads(void)
{
    static worker workers[THREADS];
    MPI_Op_create(add, 1, &addition);
    for (int i = 0; i < THREADS; i++) {
        workers[i].number = i;
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].comm);
        EXPECT(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        EXPECT(workers[i].wrong, 0);
        EXPECT(workers[i].is_main, 0);
        MPI_Comm_free(&workers[i].comm);
    }
    MPI_Op_free(&addition);
    for (int how = BY_WAIT; how <= BY_TEST; how++)
        cancel_under_another_thread(how);
    cancel_what_another_thread_sees_end();
}
