/* What the layer adds to a call, on one rank, where no transport hides the difference. */
#include "timing.h"

enum { WINDOW = 32 };

static ferry_comm *world;
static double in[WINDOW], out[WINDOW];
static MPI_Datatype mpi_pair;
static MPI_Op mpi_addition;
static ferry_op ferry_addition;

#define WORLD MPI_COMM_WORLD

static void mpi_add(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)count, (void)type;
    *(double *)right += *(const double *)left;
}

static void ferry_add(const void *left, void *right, size_t count, ferry_type type, void *context)
{
    (void)count, (void)type, (void)context;
    *(double *)right += *(const double *)left;
}

static void barrier(bool mpi)
{
    if (mpi)
        MPI_Barrier(WORLD);
    else
        ferry_barrier(world);
}

static void bcast(bool mpi)
{
    if (mpi)
        MPI_Bcast(out, 1, MPI_DOUBLE, 0, WORLD);
    else
        ferry_bcast(world, out, 1, FERRY_FLOAT64, 0);
}

static void allreduce(bool mpi)
{
    if (mpi)
        MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    else
        ferry_allreduce(world, in, out, 1, FERRY_FLOAT64, FERRY_SUM);
}

static void own_operation(bool mpi)
{
    if (mpi)
        MPI_Allreduce(in, out, 1, MPI_DOUBLE, mpi_addition, WORLD);
    else
        ferry_allreduce(world, in, out, 1, FERRY_FLOAT64, ferry_addition);
}

static void two_types(bool mpi)
{
    own_operation(mpi);
    if (mpi)
        MPI_Allreduce(in, out, 1, mpi_pair, mpi_addition, WORLD);
    else
        ferry_allreduce(world, in, out, 1, FERRY_OPAQUE(2 * sizeof(double)), ferry_addition);
}

static void reduce_local(bool mpi)
{
    if (mpi)
        MPI_Reduce_local(in, out, 1, MPI_DOUBLE, mpi_addition);
    else
        ferry_reduce_local(in, out, 1, FERRY_FLOAT64, ferry_addition);
}

static void allgather(bool mpi)
{
    if (mpi)
        MPI_Allgather(in, 1, MPI_DOUBLE, out, 1, MPI_DOUBLE, WORLD);
    else
        ferry_allgather(world, in, out, 1, FERRY_FLOAT64);
}

static void alltoallv(bool mpi)
{
    static const int count = 1, displacement = 0;
    static const size_t share = 1, offset = 0;
    if (mpi)
        MPI_Alltoallv(in, &count, &displacement, MPI_DOUBLE, out, &count, &displacement, MPI_DOUBLE,
                      WORLD);
    else
        ferry_alltoallv(world, in, &share, &offset, out, &share, &offset, FERRY_FLOAT64);
}

static void iallreduce(bool mpi)
{
    MPI_Request request;
    ferry_request *running;
    if (mpi) {
        MPI_Iallreduce(in, out, 1, MPI_DOUBLE, MPI_SUM, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        ferry_iallreduce(world, in, out, 1, FERRY_FLOAT64, FERRY_SUM, &running);
        ferry_wait(&running, NULL);
    }
}

static void message(bool mpi)
{
    MPI_Request request;
    MPI_Status status;
    ferry_request *running;
    ferry_message got;
    if (mpi) {
        MPI_Irecv(out, 1, MPI_DOUBLE, 0, 0, WORLD, &request);
        MPI_Send(in, 1, MPI_DOUBLE, 0, 0, WORLD);
        MPI_Wait(&request, &status);
    } else {
        ferry_irecv(world, out, 1, FERRY_FLOAT64, 0, 0, &running);
        ferry_send(world, in, 1, FERRY_FLOAT64, 0, 0);
        ferry_wait(&running, &got);
    }
}

static void tested(bool mpi)
{
    MPI_Request request;
    ferry_request *running;
    int ended = 0;
    if (mpi) {
        MPI_Irecv(out, 1, MPI_DOUBLE, 0, 0, WORLD, &request);
        MPI_Send(in, 1, MPI_DOUBLE, 0, 0, WORLD);
        MPI_Test(&request, &ended, MPI_STATUS_IGNORE);
    } else {
        ferry_irecv(world, out, 1, FERRY_FLOAT64, 0, 0, &running);
        ferry_send(world, in, 1, FERRY_FLOAT64, 0, 0);
        ferry_test(&running, NULL);
    }
}

static void window(bool mpi)
{
    MPI_Request requests[WINDOW];
    ferry_request *running[WINDOW];
    for (int i = 0; i < WINDOW; i++)
        if (mpi) {
            MPI_Isend(&in[i], 1, MPI_DOUBLE, 0, 0, WORLD, &requests[i]);
            MPI_Recv(&out[i], 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        } else {
            ferry_isend(world, &in[i], 1, FERRY_FLOAT64, 0, 0, &running[i]);
            ferry_recv(world, &out[i], 1, FERRY_FLOAT64, 0, 0, NULL);
        }
    for (int i = 0; i < WINDOW; i++)
        if (mpi)
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        else
            ferry_wait(&running[i], NULL);
}

static void sendrecv(bool mpi)
{
    if (mpi)
        MPI_Sendrecv(in, 1, MPI_DOUBLE, 0, 0, out, 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    else
        message(false);
}

static void replace(bool mpi)
{
    if (mpi) {
        MPI_Sendrecv_replace(out, 1, MPI_DOUBLE, 0, 0, 0, 0, WORLD, MPI_STATUS_IGNORE);
    } else {
        in[0] = out[0];
        message(false);
    }
}

static void probe(bool mpi)
{
    int found;
    if (mpi)
        MPI_Iprobe(0, 0, WORLD, &found, MPI_STATUS_IGNORE);
    else
        ferry_iprobe(world, 0, 0, NULL);
}

static void cancelled(bool mpi)
{
    MPI_Request request;
    ferry_request *running;
    if (mpi) {
        MPI_Irecv(out, 1, MPI_DOUBLE, 0, 0, WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        ferry_irecv(world, out, 1, FERRY_FLOAT64, 0, 0, &running);
        ferry_cancel(&running);
    }
}

static void freed(bool mpi)
{
    MPI_Request request;
    ferry_request *running;
    if (mpi) {
        MPI_Isend(in, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, WORLD, &request);
        MPI_Request_free(&request);
    } else {
        ferry_isend(world, in, 1, FERRY_FLOAT64, FERRY_NO_RANK, 0, &running);
        ferry_wait(&running, NULL);
    }
}

static void duplicate(bool mpi)
{
    MPI_Comm handle;
    ferry_comm *copy;
    if (mpi) {
        MPI_Comm_dup(WORLD, &handle);
        MPI_Comm_free(&handle);
    } else {
        ferry_comm_dup(world, &copy);
        ferry_comm_free(copy);
    }
}

static timed cases[] = {
    {.name = "Barrier", barrier, 1},
    {.name = "Bcast", bcast, 1},
    {.name = "Allreduce", allreduce, 1},
    {.name = "Allreduce, own operation", own_operation, 1},
    {.name = "The same, two types in turn", two_types, 2},
    {.name = "Reduce_local, own operation", reduce_local, 1},
    {.name = "Allgather", allgather, 1},
    {.name = "Alltoallv", alltoallv, 1},
    {.name = "Iallreduce, Wait", iallreduce, 2},
    {.name = "Irecv, Send, Wait", message, 3},
    {.name = "Irecv, Send, Test", tested, 3},
    {.name = "32 of Isend, Recv; 32 Wait", window, 3 * WINDOW},
    {.name = "Sendrecv", sendrecv, 1},
    {.name = "Sendrecv_replace", replace, 1},
    {.name = "Iprobe", probe, 1},
    {.name = "Irecv, Cancel, Wait", cancelled, 3},
    {.name = "Isend, Request_free", freed, 2},
    {.name = "Comm_dup, Comm_free", duplicate, 2},
};

int main(int argc, char **argv)
{
    if (start_both_sides(argc, argv, &world) != FERRY_OK ||
        ferry_op_create("add", ferry_add, NULL, &ferry_addition) != FERRY_OK ||
        ferry_size(world) != 1) {
        fprintf(stderr, "run it on one rank. %s\n", ferry_last_error());
        return 1;
    }
    MPI_Type_contiguous(2, MPI_DOUBLE, &mpi_pair);
    MPI_Type_commit(&mpi_pair);
    MPI_Op_create(mpi_add, 1, &mpi_addition);
    time_and_print(cases, sizeof cases / sizeof *cases, 2);
    time_arrays_of_requests(world);
    ferry_finalize(world);
    return MPI_Finalize();
}
