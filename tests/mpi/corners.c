/* What the standard leaves open, or Open MPI cannot be compared on. It needs 2 ranks or more. */
#include "harness.h"

#include <mpi.h>

#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, size;

static int says(int code, int class, const char *words)
{
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(code, text, &length);
    return code == class && strstr(text, words);
}

static int label_of(int handle)
{
    switch (handle) {
    case MPI_DOUBLE:
        return 1;
    case MPI_SUM:
        return 2;
    case MPI_COMM_SELF:
        return 3;
    case MPI_ERRORS_RETURN:
        return 4;
    default:
        return 0;
    }
}

static void handles(void)
{
    CHECK(label_of(MPI_SUM) == 2 && label_of(MPI_INT) == 0);
    int value = 0;
    CHECK(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_SUM, MPI_INT, WORLD) == MPI_ERR_TYPE);

    MPI_Datatype type, huge;
    MPI_Type_contiguous(1 << 20, MPI_INT, &type);
    const MPI_Datatype stale = type;
    MPI_Type_free(&type);
    MPI_Type_contiguous(INT_MAX, MPI_INT, &type);
    CHECK(says(MPI_Type_size(stale, &value), MPI_ERR_TYPE, "was freed"));
    CHECK(MPI_Barrier(type) == MPI_ERR_COMM);
    CHECK(MPI_Type_size(type, &value) == MPI_SUCCESS && value == MPI_UNDEFINED);
    CHECK(MPI_Type_contiguous(INT_MAX, type, &huge) == MPI_ERR_COUNT);
    MPI_Type_commit(&type);
    CHECK(MPI_Send(&value, INT_MAX, type, 0, 0, WORLD) == MPI_ERR_COUNT);
    CHECK(says(MPI_Reduce_local(&value, &value, 0, type, MPI_SUM), MPI_ERR_OP, "derived type"));

    for (int i = 0; i < 1000; i++) { /* past the last generation of a slot */
        CHECK(MPI_Type_free(&type) == MPI_SUCCESS);
        CHECK(MPI_Type_contiguous(i, MPI_CHAR, &type) == MPI_SUCCESS);
        CHECK(MPI_Type_size(type, &value) == MPI_SUCCESS && value == i);
    }
}

static void arithmetic(void)
{
    unsigned long large = rank == 0 ? ULONG_MAX : 1;
    MPI_Offset negative = rank == 0 ? -1 : 1;
    MPI_Allreduce(MPI_IN_PLACE, &large, 1, MPI_UNSIGNED_LONG, MPI_MAX, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &negative, 1, MPI_OFFSET, MPI_MIN, WORLD);
    CHECK(large == ULONG_MAX && negative == -1);

    for (MPI_Op op = MPI_MAX; op <= MPI_MIN; op++) {
        const long double in[4] = {NAN, 1, 0.0L, -0.0L};
        long double out[4] = {1, NAN, -0.0L, 0.0L};
        MPI_Reduce_local(in, out, 4, MPI_LONG_DOUBLE, op);
        CHECK(isnan(out[0]) && isnan(out[1]));
        CHECK(!signbit(out[2]) == (op == MPI_MAX) && !signbit(out[3]) == (op == MPI_MAX));
    }
}

/* Counts the ranks in an element's first byte, and complains if elements are not aligned. */
static void count_aligned(void *in, void *inout, int *length, MPI_Datatype *type)
{
    MPI_Aint lower_bound = 0, extent = 0;
    CHECK(MPI_Type_get_extent(*type, &lower_bound, &extent) == MPI_SUCCESS);
    CHECK(((uintptr_t)in | (uintptr_t)inout) % _Alignof(long double) == 0);
    for (int i = 0; i < *length; i++)
        ((unsigned char *)inout)[i * extent] += ((unsigned char *)in)[i * extent];
}

static void elements_of_any_size(void)
{
    static const int lengths[] = {0, 1, 3, 20000};
    MPI_Op op;
    MPI_Op_create(count_aligned, 1, &op);
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
        for (int count = 1; count <= 3; count += 2) {
            MPI_Datatype type;
            MPI_Type_contiguous(lengths[i], MPI_LONG_DOUBLE, &type);
            MPI_Type_commit(&type);
            const size_t bytes = (size_t)lengths[i] * sizeof(long double);
            unsigned char *const data = malloc(count * bytes + 1);
            memset(data, 1, count * bytes + 1);
            CHECK(MPI_Allreduce(MPI_IN_PLACE, data, count, type, op, WORLD) == MPI_SUCCESS);
            CHECK(data[(count - 1) * bytes] == (bytes > 0 ? size : 1));
            free(data);
            MPI_Type_free(&type);
        }
}

static void type_freed_under_a_reduction(void)
{
    _Alignas(long double) unsigned char data[2 * sizeof(long double)] = {1};
    MPI_Op op;
    MPI_Datatype type;
    MPI_Request request;
    MPI_Op_create(count_aligned, 1, &op);
    MPI_Type_contiguous(2, MPI_LONG_DOUBLE, &type);
    MPI_Type_commit(&type);
    MPI_Datatype stale = type;
    /* Each rank starts only once the one before it has freed both. */
    MPI_Recv(NULL, 0, MPI_INT, rank > 0 ? rank - 1 : MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Iallreduce(MPI_IN_PLACE, data, 1, type, op, WORLD, &request);
    CHECK(MPI_Type_free(&type) == MPI_SUCCESS && type == MPI_DATATYPE_NULL);
    CHECK(MPI_Type_free(&stale) == MPI_ERR_TYPE);
    MPI_Op_free(&op);
    MPI_Send(NULL, 0, MPI_INT, rank + 1 < size ? rank + 1 : MPI_PROC_NULL, 0, WORLD);
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS && data[0] == size);
    CHECK(says(MPI_Type_commit(&stale), MPI_ERR_TYPE, "was freed"));
}

static void refusals(void)
{
    int in[64] = {0}, out[64], counts[64] = {-1};
    void *memory = NULL;
    MPI_Comm comm;
    MPI_Request request;
    CHECK(says(MPI_Send(in, 1, MPI_INT, 0, INT_MAX, WORLD), MPI_ERR_TAG, "run from 0 to 524287"));
    CHECK(MPI_Send(in, 1, MPI_INT, MPI_UNDEFINED, 0, WORLD) == MPI_ERR_RANK);
    CHECK(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, WORLD) == MPI_ERR_BUFFER);
    CHECK(MPI_Isend(in, 1, MPI_INT, 0, 0, WORLD, NULL) == MPI_ERR_ARG);
    CHECK(MPI_Ibarrier(WORLD, NULL) == MPI_ERR_ARG);
    CHECK(says(MPI_Allreduce(in, in + 1, 2, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER, "overlap"));
    CHECK(MPI_Allreduce(in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD) == MPI_ERR_BUFFER);
    CHECK(MPI_Allreduce(NULL, out, 1, MPI_INT, MPI_SUM, WORLD) == MPI_ERR_BUFFER);
    CHECK(MPI_Reduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, !rank, WORLD) == MPI_ERR_BUFFER);
    CHECK(MPI_Gather(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, !rank, WORLD) == MPI_ERR_BUFFER);
    CHECK(MPI_Allgather(in, 2, MPI_INT, out, 1, MPI_INT, WORLD) == MPI_ERR_TRUNCATE);
    CHECK(says(MPI_Alltoall(in, 1, MPI_INT, out, 2, MPI_INT, WORLD), MPI_ERR_COUNT, "as 8"));
    CHECK(MPI_Allgatherv(in, 0, MPI_INT, out, NULL, in, MPI_INT, WORLD) == MPI_ERR_ARG);
    CHECK(MPI_Iallgatherv(in, 0, MPI_INT, out, counts, in, MPI_INT, WORLD, &request) ==
          MPI_ERR_COUNT);
    CHECK(request == MPI_REQUEST_NULL && MPI_Cancel(&request) == MPI_ERR_REQUEST);
    CHECK(MPI_Reduce_scatter(in, out, counts, MPI_INT, MPI_SUM, WORLD) == MPI_ERR_COUNT);
    CHECK(MPI_Comm_split(WORLD, -5, 0, &comm) == MPI_ERR_ARG && comm == MPI_COMM_NULL);
    CHECK(MPI_Comm_get_attr(WORLD, 7, (void *)&memory, out) == MPI_ERR_KEYVAL);
    CHECK(MPI_Comm_set_errhandler(WORLD, MPI_ERRHANDLER_NULL) == MPI_ERR_ARG);
    CHECK(MPI_Alloc_mem(-1, MPI_INFO_NULL, (void *)&memory) == MPI_ERR_ARG);
    CHECK(MPI_Error_class(MPI_ERR_LASTCODE + 1, out) == MPI_ERR_ARG);
    CHECK(says(MPI_Init(NULL, NULL), MPI_ERR_OTHER, "started before"));

    /* A refused exchange leaves no receive behind to take the next message. */
    CHECK(MPI_Sendrecv(in, 1, MPI_INT, size, 0, out, 1, MPI_INT, rank, 0, WORLD, NULL) ==
          MPI_ERR_RANK);
    CHECK(MPI_Sendrecv(in, 2, MPI_INT, rank, 0, out, 1, MPI_INT, rank, 0, WORLD, NULL) ==
          MPI_ERR_TRUNCATE);

    MPI_Ibarrier(WORLD, &request);
    CHECK(MPI_Request_free(&request) == MPI_ERR_REQUEST && MPI_Cancel(&request) == MPI_ERR_REQUEST);
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
}

/* The standard forbids one buffer for both sides, but programs do it and MPIs allow it. The address
 * for sending is `shift` elements past the shares. */
static void one_buffer_with_shares_apart(int shift)
{
    int data[16], ones[8], sent[8], received[8];
    for (int r = 0; r < size; r++) {
        ones[r] = 1;
        sent[r] = r - shift;
        received[r] = size + r;
        data[r] = 10 * rank + r;
    }
    CHECK(MPI_Alltoallv(data + shift, ones, sent, MPI_INT, data, ones, received, MPI_INT, WORLD) ==
          MPI_SUCCESS);
    for (int r = 0; r < size; r++)
        CHECK(data[size + r] == 10 * r + rank);
}

static void keep_left(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    memcpy(right, left, *count * sizeof(int));
}

static void keep_left_too(void *left, void *right, int *count, MPI_Datatype *type)
{
    keep_left(left, right, count, type);
}

static void shares_of_odd_types(void)
{
    int data = 7, counts[8], places[8];
    MPI_Datatype empty, large, huge;
    MPI_Op op;
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_contiguous(INT_MAX, MPI_INT, &large);
    MPI_Type_contiguous(8, large, &huge);
    MPI_Type_commit(&empty);
    MPI_Type_commit(&huge);
    MPI_Op_create(keep_left, 0, &op);
    for (int r = 0; r < size; r++) {
        counts[r] = 5;
        places[r] = 5 * r;
    }
    CHECK(MPI_Allgatherv(NULL, 0, MPI_INT, &data, counts, places, empty, WORLD) == MPI_SUCCESS);
    int ints[5 * 8] = {0};
    CHECK(MPI_Alltoallv(ints, counts, places, MPI_INT, &data, counts, places, empty, WORLD) ==
          MPI_ERR_TRUNCATE);
    CHECK(says(MPI_Alltoallv(&data, counts, places, empty, ints, counts, places, MPI_INT, WORLD),
               MPI_ERR_COUNT, "sent as 0 bytes but received as 20"));
    CHECK(MPI_Alltoallv(NULL, counts, places, empty, &data, counts, places, empty, WORLD) ==
          MPI_SUCCESS);
    CHECK(MPI_Reduce_scatter(NULL, &data, counts, empty, op, WORLD) == MPI_SUCCESS && data == 7);
    counts[rank] = 0;
    counts[!rank] = -1;
    CHECK(MPI_Allgatherv(NULL, 0, MPI_INT, &data, counts, places, empty, WORLD) == MPI_ERR_COUNT);
    counts[!rank] = INT_MAX;
    CHECK(says(MPI_Allgatherv(NULL, 0, MPI_INT, &data, counts, places, huge, WORLD), MPI_ERR_COUNT,
               "further than memory"));
    MPI_Op_free(&op);
    MPI_Type_free(&empty);
    MPI_Type_free(&large);
    MPI_Type_free(&huge);
}

static void each_rank_has_its_own_function(void)
{
    int first = -1;
    MPI_Op op;
    MPI_Op_create(rank % 2 ? keep_left_too : keep_left, 0, &op);
    CHECK(MPI_Allreduce(&rank, &first, 1, MPI_INT, op, WORLD) == MPI_SUCCESS && first == 0);
    MPI_Op_free(&op);
}

static void note_length(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)left, (void)count;
    MPI_Type_size(*type, right);
}

/* More types than an operation keeps bindings for, all in use at once, and each for two rounds. */
static void one_operation_on_many_types(void)
{
    enum { TYPES = 20 };
    static int data[2 * TYPES][TYPES];
    MPI_Request requests[2 * TYPES];
    MPI_Datatype types[TYPES];
    MPI_Op op;
    MPI_Op_create(note_length, 1, &op);
    for (int i = 0; i < TYPES; i++) {
        MPI_Type_contiguous(i + 1, MPI_INT, &types[i]);
        MPI_Type_commit(&types[i]);
    }
    for (int i = 0; i < 2 * TYPES; i++) /* up, and down again */
        MPI_Iallreduce(MPI_IN_PLACE, data[i], 1, types[i < TYPES ? i : 2 * TYPES - 1 - i], op,
                       WORLD, &requests[i]);
    MPI_Op_free(&op);
    CHECK(MPI_Waitall(2 * TYPES, requests, MPI_STATUSES_IGNORE) == MPI_SUCCESS);
    for (int i = 0; i < TYPES; i++) {
        CHECK(data[i][0] == 4 * (i + 1) && data[2 * TYPES - 1 - i][0] == 4 * (i + 1));
        const MPI_Datatype stale = types[i];
        MPI_Type_free(&types[i]);
        CHECK(MPI_Type_size(stale, data[i]) == MPI_ERR_TYPE); /* nothing holds it any more */
    }
}

/* No request has failed, so the statuses have nothing to say. */
static void waits_in_a_child(void)
{
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    const pid_t child = fork();
    int ended = 0, index = 0;
    if (child == 0) {
        const int class = MPI_Wait(&request, &status);
        _exit(!says(class, class, "fork()") || MPI_Waitall(1, &request, &status) != class ||
              MPI_Waitany(1, &request, &index, &status) != class ||
              MPI_Testsome(1, &request, &ended, &index, &status) != class);
    }
    CHECK(waitpid(child, &ended, 0) == child && ended == 0);
    CHECK(MPI_Wait(&request, &status) == MPI_SUCCESS && status.MPI_SOURCE == MPI_PROC_NULL);
}

/* A request that failed long ago keeps its cause, and the handler of its freed communicator. */
static void late_failure(void)
{
    MPI_Comm comm;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int values[3] = {0}, flag = 1, count = 0, indices[2];
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Irecv(&values[2], 1, MPI_INT, 0, 5, comm, &requests[0]);
    MPI_Irecv(NULL, 0, MPI_INT, 0, 6, comm, &requests[1]);
    MPI_Send(values, 2, MPI_INT, 0, 5, comm);
    MPI_Comm_free(&comm);
    CHECK(MPI_Testall(2, requests, &flag, statuses) == MPI_SUCCESS && !flag);
    CHECK(MPI_Barrier(MPI_COMM_NULL) == MPI_ERR_COMM);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    CHECK(says(MPI_Waitsome(2, requests, &count, indices, statuses), MPI_ERR_IN_STATUS,
               "has 8 bytes"));
    CHECK(count == 1 && indices[0] == 0 && statuses[0].MPI_ERROR == MPI_ERR_TRUNCATE);
    statuses[0].MPI_ERROR = 99;
    MPI_Cancel(&requests[1]);
    CHECK(MPI_Wait(&requests[1], statuses) == MPI_SUCCESS && statuses[0].MPI_ERROR == 99);
}

static void *wait_late(void *request)
{
    usleep(2000);
    CHECK(MPI_Wait(request, MPI_STATUS_IGNORE) == MPI_ERR_TRUNCATE);
    return NULL;
}

/* Nothing orders the freeing and the search for the handler, which ThreadSanitizer must not mind.
 */
static void communicator_freed_under_a_failure(void)
{
    MPI_Comm comm;
    MPI_Request request;
    pthread_t thread;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, comm, &request);
    MPI_Send(&rank, 1, MPI_INT, 0, 0, comm);
    CHECK(pthread_create(&thread, NULL, wait_late, (void *)&request) == 0);
    MPI_Comm_free(&comm);
    pthread_join(thread, NULL);
}

/* The result is in place once the status says so, and a later wait leaves it alone. */
static void end_seen_twice(void)
{
    int data[8], ended = 0;
    MPI_Request request;
    MPI_Status status;
    for (int r = 0; r < size; r++)
        data[r] = r;
    MPI_Ireduce_scatter_block(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, WORLD, &request);
    while (!ended)
        MPI_Request_get_status(request, &ended, MPI_STATUS_IGNORE);
    CHECK(data[0] == rank * size);
    data[0] = -1;
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS && data[0] == -1);

    MPI_Irecv(data, 1, MPI_INT, rank, 0, WORLD, &request);
    MPI_Send(&data[1], 2, MPI_INT, rank, 0, WORLD);
    int class = MPI_SUCCESS, count = 0;
    for (ended = 0; !ended;)
        class = MPI_Request_get_status(request, &ended, MPI_STATUS_IGNORE);
    CHECK(class == MPI_ERR_TRUNCATE && MPI_Wait(&request, &status) == MPI_ERR_TRUNCATE);
    CHECK(MPI_Get_count(&status, MPI_INT, &count) == MPI_SUCCESS && count == 1);
}

static void cancelled_send_still_arrives(void)
{
    MPI_Request request;
    MPI_Status status;
    int value = 0, cancelled = 1;
    MPI_Issend(&size, 1, MPI_INT, rank, 0, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Recv(&value, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(value == size && !cancelled);

    /* One that is not received yet keeps no other request from ending. */
    MPI_Request both[2];
    int index = -1;
    MPI_Issend(&rank, 1, MPI_INT, rank, 0, WORLD, &both[0]);
    MPI_Cancel(&both[0]);
    MPI_Ibarrier(WORLD, &both[1]);
    CHECK(MPI_Waitany(2, both, &index, &status) == MPI_SUCCESS && index == 1);
    MPI_Recv(&value, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(MPI_Waitany(2, both, &index, &status) == MPI_SUCCESS && index == 0 && value == rank);
}

static void no_elements_of_no_type(void)
{
    MPI_Status status;
    int count = -1;
    const int before = (rank + size - 1) % size;
    CHECK(MPI_Sendrecv(NULL, 0, MPI_DATATYPE_NULL, (rank + 1) % size, 9, NULL, 0, MPI_DATATYPE_NULL,
                       before, 9, WORLD, &status) == MPI_SUCCESS);
    MPI_Get_count(&status, MPI_BYTE, &count);
    CHECK(status.MPI_SOURCE == before && count == 0);
    CHECK(MPI_Send(NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, WORLD) == MPI_SUCCESS);
    CHECK(MPI_Recv(NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, WORLD, &status) == MPI_SUCCESS);
}

int main(void)
{
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(size >= 2 && size <= 8);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    handles();
    arithmetic();
    elements_of_any_size();
    type_freed_under_a_reduction();
    refusals();
    one_buffer_with_shares_apart(0);
    one_buffer_with_shares_apart(1);
    shares_of_odd_types();
    each_rank_has_its_own_function();
    one_operation_on_many_types();
    waits_in_a_child();
    end_seen_twice();
    late_failure();
    communicator_freed_under_a_failure();
    cancelled_send_still_arrives();
    no_elements_of_no_type();
    return MPI_Finalize();
}
