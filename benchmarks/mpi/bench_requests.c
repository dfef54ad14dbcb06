/* What the layer adds to the calls that take arrays of requests. */
#include "timing.h"

enum { WINDOW = 32, MANY = 256 };

/* An array for each round of a batch, with sends that have ended. */
static MPI_Request arrays[PREPARED_ROUNDS][MANY];
static ferry_request *running[PREPARED_ROUNDS][MANY];
static ferry_comm *world;
static int next_array;
static MPI_Status statuses[MANY];
static ferry_message messages[MANY];

static void prepare_sends(bool mpi, int first, int end)
{
    next_array = 0;
    for (int round = 0; round < PREPARED_ROUNDS; round++)
        for (int i = 0; i < end; i++) {
            arrays[round][i] = MPI_REQUEST_NULL;
            if (i >= first && mpi) {
                MPI_Isend(NULL, 0, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &arrays[round][i]);
                MPI_Recv(NULL, 0, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            } else if (i >= first) {
                ferry_isend(world, NULL, 0, FERRY_FLOAT64, 0, 0, &running[round][i]);
                ferry_recv(world, NULL, 0, FERRY_FLOAT64, 0, 0, NULL);
            }
        }
}

static void prepare_window(bool mpi)
{
    prepare_sends(mpi, 0, WINDOW);
}

static void prepare_many(bool mpi)
{
    prepare_sends(mpi, 0, MANY);
}

static void prepare_last(bool mpi)
{
    prepare_sends(mpi, MANY - 1, MANY);
}

static void waitall(bool mpi)
{
    if (mpi)
        MPI_Waitall(WINDOW, arrays[next_array++], statuses);
    else
        ferry_waitall(WINDOW, running[next_array++], messages);
}

static void waitany(bool mpi)
{
    int mpi_index;
    size_t index;
    if (mpi)
        MPI_Waitany(MANY, arrays[next_array++], &mpi_index, statuses);
    else
        ferry_waitany(MANY, running[next_array++], &index, messages);
}

static void waitsome(bool mpi)
{
    int ended, indices[WINDOW];
    if (mpi)
        MPI_Waitsome(WINDOW, arrays[next_array++], &ended, indices, statuses);
    else
        ferry_waitsome(WINDOW, running[next_array++], &(size_t){WINDOW}, indices, messages);
}

/* Ferry has no such call, so it is timed against the loop that a program would write. */
static void testall(bool mpi)
{
    ferry_request **const requests = running[next_array];
    int ended = 0;
    if (mpi) {
        MPI_Testall(WINDOW, arrays[next_array++], &ended, statuses);
        return;
    }
    next_array++;
    while (ended < WINDOW && ferry_has_ended(requests[ended], NULL))
        ended++;
    if (ended == WINDOW)
        ferry_waitall(WINDOW, requests, messages);
}

static void testany(bool mpi)
{
    int index, ended;
    if (mpi)
        MPI_Testany(MANY, arrays[next_array++], &index, &ended, statuses);
    else
        ferry_reap(MANY, running[next_array++], &(size_t){1}, &index, messages);
}

static void testsome(bool mpi, int count)
{
    static int indices[MANY];
    int ended;
    if (mpi)
        MPI_Testsome(count, arrays[next_array++], &ended, indices, statuses);
    else
        ferry_reap(count, running[next_array++], &(size_t){count}, indices, messages);
}

static void testsome_of_window(bool mpi)
{
    testsome(mpi, WINDOW);
}

static void testsome_of_many(bool mpi)
{
    testsome(mpi, MANY);
}

void time_arrays_of_requests(ferry_comm *ferrys_world)
{
    world = ferrys_world;
    static timed cases[] = {
        {.name = "Waitall of 32", waitall, 1, prepare_window},
        {.name = "Waitany of 256", waitany, 1, prepare_last},
        {.name = "Waitsome of 32", waitsome, 1, prepare_window},
        {.name = "Testall of 32", testall, 1, prepare_window},
        {.name = "Testany of 256", testany, 1, prepare_last},
        {.name = "Testsome of 32", testsome_of_window, 1, prepare_window},
        {.name = "Testsome of 256", testsome_of_many, 1, prepare_many},
    };
    time_and_print(cases, sizeof cases / sizeof *cases, 0.5);
}
