/* A passive target serves the others from inside any call that waits or polls. */
#include "rma.h"

typedef enum {
    BARRIER,
    BCAST,
    LONG_ALLREDUCE,
    SPLIT,
    NEW_WINDOW,
    FREED_WINDOW,
    SSEND,
    PROBE,
    POLLED_SYNC,
    POLLED_FLUSH,
    POLLED_REQUEST,
    OCCUPATIONS
} occupation;

static void poll_for(const fixture *f, occupation how, int wanted)
{
    CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, f->win));
    for (int seen = 0; seen < wanted;) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (how == POLLED_REQUEST) {
            CHECK_OK(MPI_Rget(&seen, 1, MPI_INT, 0, f->at[0], 1, MPI_INT, f->win, &request));
            CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        } else {
            CHECK_OK(how == POLLED_SYNC ? MPI_Win_sync(f->win) : MPI_Win_flush_local(0, f->win));
            seen = *(volatile int *)f->own;
        }
    }
    CHECK_OK(MPI_Win_unlock(0, f->win));
}

/* Rank 0 cannot leave this before rank 1 has come. */
static void occupy(const fixture *f, occupation how, MPI_Win *other, int wanted)
{
    static char data[WINDOW_BYTES];
    MPI_Comm part = MPI_COMM_NULL;
    if (how == BARRIER) {
        MPI_Barrier(WORLD);
    } else if (how == BCAST) {
        MPI_Bcast(data, 1, MPI_BYTE, 1, WORLD);
    } else if (how == LONG_ALLREDUCE) {
        MPI_Allreduce(MPI_IN_PLACE, data, sizeof data, MPI_BYTE, MPI_BOR, WORLD);
    } else if (how == SPLIT) {
        MPI_Comm_split(WORLD, 0, 0, &part);
        MPI_Comm_free(&part);
    } else if (how == NEW_WINDOW) {
        MPI_Win_allocate(1, 1, MPI_INFO_NULL, WORLD, (void *)&(void *){NULL}, other);
    } else if (how == FREED_WINDOW) {
        MPI_Win_free(other);
    } else if (how > PROBE) {
        if (rank == 0)
            poll_for(f, how, wanted);
    } else if (rank == (how == SSEND ? 0 : 1)) {
        MPI_Ssend(NULL, 0, MPI_INT, 1 - rank, 0, WORLD);
    } else if (rank <= 1) {
        MPI_Probe(1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

static void count_at_rank_0(const fixture *f, int before)
{
    int old = -1;
    CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, f->win));
    CHECK_OK(MPI_Fetch_and_op(&(int){1}, &old, MPI_INT, 0, f->at[0], MPI_SUM, f->win));
    CHECK_OK(MPI_Win_unlock(0, f->win));
    CHECK_EQUAL(old, before);
}

static void an_occupied_target_serves(int flavor)
{
    fixture f = fixture_open(flavor);
    MPI_Win other = MPI_WIN_NULL;
    for (occupation how = 0; how < OCCUPATIONS; how++) {
        if (rank == 1) {
            pause_for(0.003);
            count_at_rank_0(&f, (int)how);
        }
        occupy(&f, how, &other, (int)how + 1);
    }
    fixture_close(&f);
}

/* Under a low `early_limit` rank 1 is held back, since rank 0 has so many of its messages. */
static void accesses_pass_unexpected_messages(int flavor)
{
    enum { MESSAGES = 1000, MESSAGE_BYTES = 2000 };
    static char data[MESSAGE_BYTES];
    static MPI_Request sends[MESSAGES];
    fixture f = fixture_open(flavor);
    for (int i = 0; rank == 1 && i < MESSAGES; i++)
        MPI_Isend(data, MESSAGE_BYTES, MPI_BYTE, 0, 0, WORLD, &sends[i]);
    if (rank == 1) {
        count_at_rank_0(&f, 0);
        MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
    } else if (rank == 0) {
        poll_for(&f, POLLED_SYNC, 1);
    }
    for (int i = 0; rank == 0 && i < MESSAGES; i++)
        MPI_Recv(data, MESSAGE_BYTES, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
    fixture_close(&f);
}

void test_progress(int flavor)
{
    an_occupied_target_serves(flavor);
    if (flavor == MPI_WIN_FLAVOR_CREATE)
        accesses_pass_unexpected_messages(flavor);
}
