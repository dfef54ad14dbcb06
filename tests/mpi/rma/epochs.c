/* Locks, and post-start-complete-wait. */
#include "rma.h"

#include <pthread.h>
#include <sched.h>

enum { ROUNDS = 60, TARGETS = 2 };

typedef struct {
    const fixture *f;
    int target;
} contender;

/* A writer adds 1 to two numbers, one after the other, so a reader must find them equal. */
static void *contend(void *argument)
{
    const int target = ((const contender *)argument)->target;
    const fixture *const f = ((const contender *)argument)->f;
    for (int round = 0; round < ROUNDS; round++) {
        const bool writes = (round + rank) % 3 != 0;
        int seen[2] = {0};
        CHECK_OK(MPI_Win_lock(writes ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, target, 0, f->win));
        for (int i = 0; i < 2; i++) {
            const MPI_Aint at = f->at[target] + 4L * i;
            CHECK_OK(MPI_Get(&seen[i], 1, MPI_INT, target, at, 1, MPI_INT, f->win));
            CHECK_OK(MPI_Win_flush(target, f->win));
            sched_yield();
            seen[i] += writes;
            CHECK_OK(MPI_Put(&seen[i], writes, MPI_INT, target, at, writes, MPI_INT, f->win));
        }
        CHECK_OK(MPI_Win_unlock(target, f->win));
        CHECK_EQUAL(seen[0], seen[1]);
    }
    return NULL;
}

static void locks_exclude(int flavor)
{
    fixture f = fixture_open(flavor);
    pthread_t other;
    CHECK_EQUAL(pthread_create(&other, NULL, contend, &(contender){&f, 1}), 0);
    contend(&(contender){&f, 0});
    pthread_join(other, NULL);
    MPI_Barrier(WORLD);
    CHECK_EQUAL(*(int *)f.own, rank < TARGETS ? ranks * ROUNDS * 2 / 3 : 0);
    fixture_close(&f);
}

/* Rank 0 looks at its own memory in a loop, under a lock that all the others need. */
static void a_polling_rank_starves_nobody(int flavor)
{
    fixture f = fixture_open(flavor);
    const int one = 1;
    for (int arrived = 0; arrived < ranks - 1;) {
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, f.win));
        arrived = rank == 0 ? *(int *)f.own : ranks;
        CHECK_OK(MPI_Accumulate(&one, rank > 0, MPI_INT, 0, f.at[0], 1, MPI_INT, MPI_SUM, f.win));
        CHECK_OK(MPI_Win_unlock(0, f.win));
    }
    fixture_close(&f);
}

/* Rank 0 reads until rank 2 has got in too, while rank 1 waits to write. */
static void readers_pass_a_waiting_writer(int flavor)
{
    fixture f = fixture_open(flavor);
    if (rank == 0)
        CHECK_OK(MPI_Win_lock_all(0, f.win));
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_OK(MPI_Win_unlock_all(f.win));
    } else {
        pause_for(rank == 1 ? 0 : 0.02);
        CHECK_OK(MPI_Win_lock(rank == 1 ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, f.win));
        MPI_Send(NULL, 0, MPI_INT, rank == 2 ? 0 : MPI_PROC_NULL, 0, WORLD);
        CHECK_OK(MPI_Win_unlock(0, f.win));
    }
    fixture_close(&f);
}

/* Ranks 0 and 2 look for rank 1's flag. Each gives the other time to lock before it unlocks. */
static void overlapping_readers_let_a_writer_in(int flavor)
{
    fixture f = fixture_open(flavor);
    MPI_Request turn = MPI_REQUEST_NULL;
    int flag = false;
    if (rank == 2)
        MPI_Recv(&flag, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) {
        pause_for(0.01);
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, f.win));
        CHECK_OK(MPI_Put(&rank, 1, MPI_INT, 0, f.at[0], 1, MPI_INT, f.win));
        CHECK_OK(MPI_Win_unlock(0, f.win));
    }
    while ((rank == 0 || rank == 2) && !flag) {
        CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, f.win));
        CHECK_OK(MPI_Get(&flag, 1, MPI_INT, 0, f.at[0], 1, MPI_INT, f.win));
        CHECK_OK(MPI_Win_flush(0, f.win));
        MPI_Send(&flag, 1, MPI_INT, 2 - rank, 0, WORLD);
        if (!flag)
            MPI_Irecv(&flag, 1, MPI_INT, 2 - rank, 0, WORLD, &turn);
        const double until = MPI_Wtime() + 0.05;
        for (int has_locked = false; !has_locked && MPI_Wtime() < until;)
            MPI_Test(&turn, &has_locked, MPI_STATUS_IGNORE);
        CHECK_OK(MPI_Win_unlock(0, f.win));
        MPI_Wait(&turn, MPI_STATUS_IGNORE);
    }
    fixture_close(&f);
}

/* Each rank puts to the next and to itself. Its post follows the stores that would undo a put. */
static void puts_lie_between_post_and_wait(int flavor)
{
    fixture f = fixture_open(flavor);
    int *const own = f.own;
    MPI_Group all, origins, targets;
    MPI_Win_get_group(f.win, &all);
    MPI_Group_incl(all, 2, (int[]){previous, rank}, &origins);
    MPI_Group_incl(all, 2, (int[]){next, rank}, &targets);
    for (int round = 1; round <= ROUNDS; round++) {
        int has_ended = true;
        own[0] = own[1] = 0;
        CHECK_OK(MPI_Win_post(origins, 0, f.win));
        CHECK_OK(MPI_Win_start(targets, 0, f.win));
        CHECK_OK(MPI_Put(&round, 1, MPI_INT, next, f.at[next], 1, MPI_INT, f.win));
        CHECK_OK(MPI_Put(&round, 1, MPI_INT, rank, f.at[rank] + 4, 1, MPI_INT, f.win));
        CHECK_EQUAL(MPI_Put(&round, 1, MPI_INT, previous, 0, 1, MPI_INT, f.win), MPI_ERR_RMA_SYNC);
        CHECK(MPI_Win_test(f.win, &has_ended) == MPI_SUCCESS && !has_ended);
        CHECK_OK(MPI_Win_complete(f.win));
        while (round % 2 && !has_ended)
            CHECK_OK(MPI_Win_test(f.win, &has_ended));
        CHECK_EQUAL(MPI_Win_wait(f.win), has_ended ? MPI_ERR_RMA_SYNC : MPI_SUCCESS);
        CHECK(own[0] == round && own[1] == round);
    }
    MPI_Group_free(&all);
    MPI_Group_free(&origins);
    MPI_Group_free(&targets);
    fixture_close(&f);
}

void test_epochs(int flavor)
{
    locks_exclude(flavor);
    a_polling_rank_starves_nobody(flavor);
    puts_lie_between_post_and_wait(flavor);
    if (flavor == MPI_WIN_FLAVOR_CREATE) { /* they are slow, and all kinds have the same locks */
        readers_pass_a_waiting_writer(flavor);
        overlapping_readers_let_a_writer_in(flavor);
    }
}
