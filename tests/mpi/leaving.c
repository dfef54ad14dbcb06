/* Requests that outlast the other side's MPI_Finalize, or their own rank's. It needs 3 ranks or
 * more: rank 0 is the last to finalize. */
#include <mpi.h>

#include <stdio.h>
#include <unistd.h>

enum {
    NEVER_SENT,
    SENT_LATE,
    NEVER_RECEIVED,
    LATE_VALUE = 42,
    POLLS = 60,
    POLL_MICROSECONDS = 10000
};

static void receive_and_forget(int *value, int source, int tag)
{
    MPI_Request request;
    MPI_Irecv(value, 1, MPI_INT, source, tag, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
}

/* A program in error, which must not hang: each send waits for a rank that waits for its own. */
static void send_in_vain(int dest, MPI_Comm comm)
{
    static char unread[1 << 20];
    MPI_Request request;
    MPI_Issend(unread, 1, MPI_CHAR, dest, NEVER_RECEIVED, comm, &request);
    MPI_Cancel(&request);
    MPI_Request_free(&request);
    MPI_Isend(unread, sizeof unread, MPI_CHAR, dest, NEVER_RECEIVED, comm, &request);
    MPI_Request_free(&request);
}

/* As a master does with a receive for each worker. Returns whether it stayed until its cancel. */
static int poll_a_rank_that_leaves(int source)
{
    MPI_Request request;
    MPI_Status status;
    int ended = 0, cancelled = 0;
    MPI_Irecv(NULL, 0, MPI_INT, source, NEVER_SENT, MPI_COMM_WORLD, &request);
    for (int i = 0; i < POLLS && !ended; i++) {
        usleep(POLL_MICROSECONDS);
        MPI_Test(&request, &ended, MPI_STATUS_IGNORE);
    }
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    return cancelled;
}

int main(void)
{
    int rank = 0, late = 0, untouched[3] = {0};
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    if (rank < 2) {
        send_in_vain(1 - rank, MPI_COMM_WORLD);
        send_in_vain(1 - rank, copy);
        send_in_vain(0, MPI_COMM_SELF);
        receive_and_forget(&untouched[0], 1 - rank, NEVER_SENT);
        receive_and_forget(&untouched[1], MPI_ANY_SOURCE, NEVER_SENT);
        receive_and_forget(&untouched[2], 2, NEVER_SENT);
    }
    if (rank == 1) {
        receive_and_forget(&late, 0, SENT_LATE);
    } else if (rank == 0) {
        if (!poll_a_rank_that_leaves(2))
            MPI_Abort(MPI_COMM_WORLD, 1);
        MPI_Ssend(&(int){LATE_VALUE}, 1, MPI_INT, 1, SENT_LATE, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    if (late == (rank == 1 ? LATE_VALUE : 0) && !untouched[0] && !untouched[1] && !untouched[2])
        return 0;
    fprintf(stderr, "rank %d: a freed receive got %d, or one that nothing matched wrote\n", rank,
            late);
    return 1;
}
