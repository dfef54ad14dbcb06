/* What the layer adds to the calls that take arrays of requests. Both sides get MPI's. */
#include "timing.h"

#include <ferry/ferry.h>

enum { WINDOW = 32, MANY = 256 };

/* An array for each round of a batch, with sends that have ended. */
static MPI_Request arrays[PREPARED_ROUNDS][MANY];
static int next_array;
static MPI_Status statuses[MANY];
static ferry_message messages[MANY];

static void prepare_sends(int first, int end)
{
    next_array = 0;
    for (int round = 0; round < PREPARED_ROUNDS; round++)
        for (int i = first; i < end; i++) {
            MPI_Isend(NULL, 0, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &arrays[round][i]);
            MPI_Recv(NULL, 0, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
}

static void prepare_window(void)
{
    prepare_sends(0, WINDOW);
}

static void prepare_last(void)
{
    prepare_sends(MANY - 1, MANY);
}

static void waitall(bool mpi)
{
    if (mpi)
        MPI_Waitall(WINDOW, arrays[next_array++], statuses);
    else
        ferry_waitall(WINDOW, arrays[next_array++], messages);
}

static void waitany(bool mpi)
{
    int mpi_index;
    size_t index;
    if (mpi)
        MPI_Waitany(MANY, arrays[next_array++], &mpi_index, statuses);
    else
        ferry_waitany(MANY, arrays[next_array++], &index, messages);
}

/* Ferry has no call for the rest, so they are timed against the loop that a program would write. */
static void testall(bool mpi)
{
    MPI_Request *const requests = arrays[next_array++];
    int ended = 0;
    if (mpi) {
        MPI_Testall(WINDOW, requests, &ended, statuses);
        return;
    }
    while (ended < WINDOW && ferry_has_ended(requests[ended], NULL))
        ended++;
    if (ended == WINDOW)
        ferry_waitall(WINDOW, requests, messages);
}

static void testany(bool mpi)
{
    MPI_Request *const requests = arrays[next_array++];
    int index, ended;
    if (mpi) {
        MPI_Testany(MANY, requests, &index, &ended, statuses);
        return;
    }
    for (int i = 0; i < MANY; i++)
        if (requests[i] && ferry_test(&requests[i], messages) != FERRY_AGAIN)
            return;
}

static void testsome(bool mpi)
{
    MPI_Request *const requests = arrays[next_array++];
    int ended = 0;
    static int indices[WINDOW];
    if (mpi) {
        MPI_Testsome(WINDOW, requests, &ended, indices, statuses);
        return;
    }
    for (int i = 0; i < WINDOW; i++)
        if (requests[i] && ferry_test(&requests[i], &messages[ended]) != FERRY_AGAIN)
            indices[ended++] = i;
}

void time_arrays_of_requests(void)
{
    static timed cases[] = {
        {.name = "Waitall of 32", waitall, 1, prepare_window},
        {.name = "Waitany of 256", waitany, 1, prepare_last},
        {.name = "Testall of 32", testall, 1, prepare_window},
        {.name = "Testany of 256", testany, 1, prepare_last},
        {.name = "Testsome of 32", testsome, 1, prepare_window},
    };
    time_and_print(cases, sizeof cases / sizeof *cases, 0.5);
}
