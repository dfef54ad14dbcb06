/* Threads that call at once: each on a communicator of its own, and all with one operation. */
#include "transcript.h"

#include <pthread.h>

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
}
