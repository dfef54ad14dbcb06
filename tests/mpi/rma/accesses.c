/* Puts, gets and atomic accesses, with derived datatypes on every side. */
#include "rma.h"

#include <complex.h>

enum { INTS = 1200, ROOM = 4 * INTS, TYPES = 5, TYPE_BYTES = INTS * sizeof(int) };

/* So many of a type, which hold INTS ints and lie within ROOM. */
typedef struct {
    MPI_Datatype type;
    int count;
} ints;

static void make_types(ints *all)
{
    all[0] = (ints){.count = 1};
    MPI_Type_create_hindexed_block(1, INTS, &(MPI_Aint){12}, MPI_INT, &all[0].type);
    all[1] = (ints){.count = 2};
    MPI_Type_vector(INTS / 6, 3, 5, MPI_INT, &all[1].type);
    all[2] = (ints){.count = INTS};
    MPI_Type_create_resized(MPI_INT, 0, 12, &all[2].type);
    all[3] = (ints){.count = INTS / 8};
    MPI_Type_indexed(3, (int[]){4, 1, 3}, (int[]){9, 0, 2}, MPI_INT, &all[3].type);
    all[4] = (ints){.count = 1};
    MPI_Type_create_subarray(3, (int[]){12, 13, 14}, (int[]){10, 10, 12}, (int[]){1, 2, 0},
                             MPI_ORDER_C, MPI_INT, &all[4].type);
    for (int i = 0; i < TYPES; i++)
        MPI_Type_commit(&all[i].type);
}

/* Lays out `times` times 1, 2, 3 and so on, with -1 in the holes. */
static int *spread(int *room, ints as, int times)
{
    int packed[INTS];
    for (int i = 0; i < INTS; i++)
        packed[i] = times * (i + 1);
    memset(room, 0xff, ROOM * sizeof *room);
    MPI_Unpack(packed, TYPE_BYTES, &(int){0}, room, as.count, as.type, WORLD);
    return room;
}

static bool holds(const int *room, ints as, int times)
{
    int wanted[ROOM];
    return memcmp(room, spread(wanted, as, times), sizeof wanted) == 0;
}

static void move_as(const fixture *f, ints origin, ints target, ints result)
{
    int out[ROOM], in[ROOM];
    const MPI_Aint at = f->at[next];
    spread(f->own, target, 0);
    CHECK_OK(MPI_Win_fence(MPI_MODE_NOPRECEDE, f->win));
    CHECK_OK(MPI_Put(spread(out, origin, rank + 1), origin.count, origin.type, next, at,
                     target.count, target.type, f->win));
    CHECK_OK(MPI_Win_fence(0, f->win));
    CHECK(holds(f->own, target, previous + 1));
    CHECK_OK(MPI_Win_fence(0, f->win));
    CHECK_OK(MPI_Accumulate(out, origin.count, origin.type, next, at, target.count, target.type,
                            MPI_SUM, f->win));
    CHECK_OK(MPI_Get_accumulate_c(out, origin.count, origin.type, spread(in, result, 0),
                                  result.count, result.type, next, at, target.count, target.type,
                                  MPI_SUM, f->win));
    CHECK_OK(MPI_Win_fence(0, f->win));
    CHECK(holds(in, result, 2 * (rank + 1)) && holds(f->own, target, 3 * (previous + 1)));
    CHECK_OK(MPI_Get(spread(in, origin, 0), origin.count, origin.type, next, at, target.count,
                     target.type, f->win));
    CHECK_OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, f->win));
    CHECK(holds(in, origin, 3 * (rank + 1)));
}

static void derived_types(int flavor)
{
    fixture f = fixture_open(flavor);
    ints all[TYPES];
    make_types(all);
    for (int i = 0; i < TYPES * TYPES; i++)
        move_as(&f, all[i / TYPES], all[i % TYPES], all[(i + i / TYPES) % TYPES]);
    for (int i = 0; i < TYPES; i++)
        MPI_Type_free(&all[i].type);
    fixture_close(&f);
}

static void requests_give_buffers_back(int flavor)
{
    static char buffer[WINDOW_BYTES];
    fixture f = fixture_open(flavor);
    MPI_Request request = MPI_REQUEST_NULL;
    CHECK_OK(MPI_Win_lock_all(0, f.win));
    CHECK_OK(MPI_Rput(memset(buffer, rank + 1, sizeof buffer), WINDOW_BYTES, MPI_BYTE, next,
                      f.at[next], WINDOW_BYTES, MPI_BYTE, f.win, &request));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    memset(buffer, 0, sizeof buffer);
    CHECK_OK(MPI_Win_flush(next, f.win));
    CHECK_OK(MPI_Rget(buffer, WINDOW_BYTES, MPI_BYTE, next, f.at[next], WINDOW_BYTES, MPI_BYTE,
                      f.win, &request));
    for (int flag = false; !flag;)
        CHECK_OK(MPI_Test(&request, &flag, MPI_STATUS_IGNORE));
    CHECK(holds_only(buffer, sizeof buffer, rank + 1));

    /* The origin is shorter than the target, and the request is freed. */
    char old[2] = {0};
    CHECK_OK(MPI_Rget_accumulate("x", 1, MPI_CHAR, old, 2, MPI_CHAR, next, f.at[next], 2, MPI_CHAR,
                                 MPI_REPLACE, f.win, &request));
    CHECK_OK(MPI_Request_free(&request));
    CHECK_OK(MPI_Win_unlock_all(f.win));
    MPI_Barrier(WORLD);
    CHECK(holds_only(old, 2, rank + 1) && *(char *)f.own == 'x');
    CHECK(holds_only((char *)f.own + 1, WINDOW_BYTES - 1, previous + 1));
    fixture_close(&f);
}

static void a_put_within_one_rank_may_overlap(int flavor)
{
    enum { PUT = 3001, SHIFT = 8 };
    fixture f = fixture_open(flavor);
    unsigned char *const own = f.own;
    CHECK_OK(MPI_Win_lock_all(0, f.win));
    for (int from = 0; from <= SHIFT; from += SHIFT) {
        const int to = SHIFT - from;
        for (int i = 0; i < PUT; i++)
            own[from + i] = (unsigned char)(i % 251);
        CHECK_OK(MPI_Put(own + from, PUT, MPI_BYTE, rank, f.at[rank] + to, PUT, MPI_BYTE, f.win));
        CHECK_OK(MPI_Win_flush(rank, f.win));
        for (int i = 0; i < PUT; i++)
            CHECK_EQUAL(own[to + i], i % 251);
    }
    CHECK_OK(MPI_Win_unlock_all(f.win));
    fixture_close(&f);
}

enum { ROUNDS = 40, LONG_DOUBLES = 70, PADDING = 0x5a };

typedef struct {
    long double sums[LONG_DOUBLES];
    double complex product;
    long tickets;
    int swapped;
    struct {
        short value;
        unsigned char padding[2];
        int index;
    } best;
} counters;

/* All ranks meet on rank 0's, with operations that the core has and some that it lacks. */
static void no_update_is_lost(int flavor)
{
    fixture f = fixture_open(flavor);
    counters *const own = f.own, mine = {.product = I, .tickets = 1, .best.index = rank}, old = {0};
    long ticket_sum = 0;
    own->product = 1;
    own->best.padding[0] = PADDING;
    for (int i = 0; i < LONG_DOUBLES; i++)
        mine.sums[i] = i;
#define AT(field) (f.at[0] + (MPI_Aint)offsetof(counters, field))
    MPI_Barrier(WORLD);
    CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, f.win));
    for (int round = 0; round < ROUNDS; round++) {
        mine.best.value = (short)(round + (rank == 1));
        CHECK_OK(MPI_Accumulate(mine.sums, LONG_DOUBLES, MPI_LONG_DOUBLE, 0, AT(sums), LONG_DOUBLES,
                                MPI_LONG_DOUBLE, MPI_SUM, f.win));
        CHECK_OK(MPI_Accumulate(&mine.product, 1, MPI_C_DOUBLE_COMPLEX, 0, AT(product), 1,
                                MPI_C_DOUBLE_COMPLEX, MPI_PROD, f.win));
        CHECK_OK(
            MPI_Fetch_and_op(&mine.best, &old.best, MPI_SHORT_INT, 0, AT(best), MPI_MAXLOC, f.win));
        CHECK_OK(MPI_Fetch_and_op(&mine.tickets, &old.tickets, MPI_LONG, 0, AT(tickets), MPI_SUM,
                                  f.win));
        for (int guess = -1; guess != old.swapped;) {
            guess = old.swapped;
            mine.swapped = guess + 1;
            CHECK_OK(MPI_Compare_and_swap(&mine.swapped, &guess, &old.swapped, MPI_INT, 0,
                                          AT(swapped), f.win));
            CHECK_OK(MPI_Win_flush_local(0, f.win));
        }
        CHECK(old.best.value >= round - 1 && old.best.padding[0] == 0);
        ticket_sum += old.tickets;
    }
    CHECK_OK(MPI_Win_unlock(0, f.win));
    MPI_Allreduce(MPI_IN_PLACE, &ticket_sum, 1, MPI_LONG, MPI_SUM, WORLD);
    const int all = ROUNDS * ranks;
    CHECK_EQUAL(ticket_sum, all * (all - 1) / 2);
    for (int i = 0; rank == 0 && i < LONG_DOUBLES; i++)
        CHECK_EQUAL(own->sums[i], all * i);
    CHECK(rank > 0 || (own->product == 1 && own->swapped == all && own->best.value == ROUNDS &&
                       own->best.index == 1 && own->best.padding[0] == PADDING));
    fixture_close(&f);
}

void test_accesses(int flavor)
{
    derived_types(flavor);
    requests_give_buffers_back(flavor);
    a_put_within_one_rank_may_overlap(flavor);
    no_update_is_lost(flavor);
}
