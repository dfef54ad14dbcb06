/* Pointers, the file's end, gathering, and writers that work at the same time. */
#include "files.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static MPI_Offset position_of(MPI_File file, int (*get)(MPI_File, MPI_Offset *))
{
    MPI_Offset position = -1;
    CHECK_OK(get(file, &position));
    return position;
}

/* "file" holds the ints from 0 on. */
static void check_counting(int count)
{
    int *const all = contents((size_t)count * sizeof *all);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(all[i], i);
    free(all);
}

static void a_read_stops_at_the_end(void)
{
    MPI_File file = open_new();
    MPI_Status status;
    MPI_Offset offset = 0;
    int *const all = numbers(10 * ranks + 1, 0, 1);
    CHECK_OK(MPI_File_write_at_all(file, 0, all, rank == 0 ? 10 * ranks + 1 : 0, MPI_INT, IGNORE));
    view_every(file, rank, ranks);
    const int shown = 10 + (rank == 0);
    for (int is_collective = 0; is_collective < 2; is_collective++) {
        memset(all, 0xff, 12 * sizeof *all);
        CHECK_OK(MPI_File_seek(file, -3, MPI_SEEK_END));
        CHECK_OK(
            (is_collective ? MPI_File_read_all : MPI_File_read)(file, all, 9, MPI_INT, &status));
        CHECK_EQUAL(count_in(&status, MPI_INT), 3);
        CHECK(all[2] == (shown - 1) * ranks + rank && all[3] == -1);
        CHECK_EQUAL(position_of(file, MPI_File_get_position), shown);
    }
    CHECK_OK(MPI_File_seek(file, -4, MPI_SEEK_CUR));
    CHECK_OK(MPI_File_get_byte_offset(file, position_of(file, MPI_File_get_position), &offset));
    CHECK_EQUAL(offset, 4 * ((shown - 4) * ranks + rank));
    CHECK_OK(MPI_File_close(&file));
    free(all);
}

static void the_shared_pointer_gives_each_place_once(void)
{
    enum { TURNS = 50 };
    MPI_File file = open_new();
    view_every(file, 0, 1);
    for (int turn = 0; turn < TURNS; turn++) {
        MPI_Request request;
        CHECK_OK(MPI_File_iwrite_shared(file, &(int){rank * TURNS + turn}, 1, MPI_INT, &request));
        CHECK_OK(turn % 2 ? MPI_Wait(&request, IGNORE) : MPI_Request_free(&request));
    }
    int *const all = contents((size_t)ranks * TURNS * sizeof *all);
    int next = rank * TURNS;
    for (int i = 0; i < ranks * TURNS; i++)
        if (all[i] / TURNS == rank)
            CHECK_EQUAL(all[i], next++);
    CHECK_EQUAL(next, (rank + 1) * TURNS);
    CHECK_EQUAL(position_of(file, MPI_File_get_position_shared), ranks * TURNS);
    free(all);

    /* Rank r has r ints. */
    int *const own = numbers(ranks, rank * (rank - 1) / 2, 1);
    const int total = ranks * (ranks - 1) / 2;
    CHECK_OK(MPI_File_set_size(file, 0));
    CHECK_OK(MPI_File_seek_shared(file, 0, MPI_SEEK_END));
    CHECK_OK(MPI_File_write_ordered(file, own, rank, MPI_INT, IGNORE));
    check_counting(total);
    CHECK_OK(MPI_File_seek_shared(file, -total, MPI_SEEK_CUR));
    memset(own, 0xff, (size_t)ranks * sizeof *own);
    CHECK_OK(MPI_File_read_ordered_begin(file, own, rank, MPI_INT));
    CHECK_OK(MPI_File_read_ordered_end(file, own, IGNORE));
    CHECK(rank == 0 || own[rank - 1] == rank * (rank + 1) / 2 - 1);

    MPI_File log;
    CHECK_OK(MPI_File_open(WORLD, "ufs:file",
                           MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL, MPI_INFO_NULL,
                           &log));
    CHECK_OK(MPI_File_set_view(log, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native",
                               MPI_INFO_NULL));
    CHECK_OK(MPI_File_write_ordered(log, &(int){total + rank}, 1, MPI_INT, IGNORE));
    CHECK_FAILS(MPI_File_write(log, own, 1, MPI_INT, IGNORE), MPI_ERR_UNSUPPORTED_OPERATION,
                "MPI_MODE_SEQUENTIAL");
    CHECK_OK(MPI_File_close(&log));
    check_counting(total + ranks);
    CHECK_OK(MPI_File_close(&file));
    free(own);
}

/* The requests run at once, and end in any order. */
static void short_runs_are_gathered(void)
{
    enum { PARTS = 3, PART = 200000 };
    MPI_File file = open_new();
    MPI_Request requests[PARTS];
    int *const own = numbers(PARTS * PART, rank, ranks);
    view_every(file, rank, ranks);
    const long before = writes_so_far();
    for (int i = 0; i < PARTS; i++)
        CHECK_OK(MPI_File_iwrite_all_c(file, own + i * PART, PART, MPI_INT, &requests[i]));
    CHECK_FAILS(MPI_File_close(&file), MPI_ERR_PENDING, "wait for its request");
    for (int i = 0; i < PARTS; i++)
        CHECK_OK(MPI_Wait(&requests[(i + rank) % PARTS], IGNORE));
    CHECK(writes_so_far() - before < PART / 100); /* a transport's wake-ups count too */
    check_counting(PARTS * PART * ranks);
    CHECK_OK(MPI_File_sync(file));
    CHECK_OK(MPI_File_close(&file));
    free(own);
}

static void a_start_waits_for_nobody(void)
{
    MPI_File file = open_new();
    MPI_Request request;
    view_every(file, rank, ranks);
    if (rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, IGNORE);
    CHECK_OK(MPI_File_iwrite_at_all(file, 0, &rank, 1, MPI_INT, &request));
    if (rank == 0)
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    CHECK_OK(MPI_Wait(&request, IGNORE));
    check_counting(ranks);
    CHECK_OK(MPI_File_close(&file));
}

static void far_pieces_cost_nothing_between(void)
{
    MPI_File file = open_new();
    MPI_Offset size = 0;
    int back[4] = {0};
    view_every(file, rank, INT32_MAX);
    CHECK_OK(MPI_File_write_all(file, (int[]){1, 2, 3, 4 + rank}, 4, MPI_INT, IGNORE));
    CHECK_OK(MPI_File_read_at_all(file, 0, back, 4, MPI_INT, IGNORE));
    CHECK(back[0] == 1 && back[3] == 4 + rank);
    CHECK_OK(MPI_File_get_size(file, &size));
    CHECK_EQUAL(size, 4 * (3L * INT32_MAX + ranks));
    CHECK_OK(MPI_File_close(&file));
}

/* The standard forbids such a view, but its meaning is plain. */
static void a_view_may_go_backwards(void)
{
    MPI_File file = open_new();
    MPI_Datatype backwards;
    MPI_Type_create_indexed_block(2, 1, (int[]){ranks + rank, rank}, MPI_INT, &backwards);
    MPI_Type_commit(&backwards);
    CHECK_OK(MPI_File_set_view(file, 0, MPI_INT, backwards, "native", MPI_INFO_NULL));
    CHECK_OK(MPI_File_write_all(file, (int[]){ranks + rank, rank}, 2, MPI_INT, IGNORE));
    check_counting(2 * ranks);
    MPI_Type_free(&backwards);
    CHECK_OK(MPI_File_close(&file));
}

enum { ROWS = 4000 };
static _Atomic bool must_stop;

/* Counts up in the last int of each row, without MPI, and finds each as it has left it. */
static void *count_in_gaps(void *unused)
{
    const int descriptor = open("file", O_RDWR);
    for (int pass = 0; pass < 2 || !must_stop; pass++) {
        for (long row = 0; row < ROWS; row += 37) {
            const off_t gap = 4 * (row * (ranks + 1) + ranks);
            int found = 0;
            CHECK(pread(descriptor, &found, 4, gap) >= 0);
            CHECK_EQUAL(found, pass);
            CHECK_EQUAL(pwrite(descriptor, &(int){pass + 1}, 4, gap), 4);
        }
    }
    close(descriptor);
    return unused;
}

static void another_writer_keeps_the_gaps(void)
{
    MPI_File file = open_new();
    pthread_t other;
    int *const own = numbers(ROWS, rank, ranks + 1);
    view_every(file, rank, ranks + 1);
    CHECK(rank > 0 || pthread_create(&other, NULL, count_in_gaps, NULL) == 0);
    for (int turn = 0; turn < 10; turn++)
        CHECK_OK((turn % 2 ? MPI_File_write_at : MPI_File_write_at_all)(file, 0, own, ROWS, MPI_INT,
                                                                        IGNORE));
    MPI_Barrier(WORLD);
    must_stop = true;
    CHECK(rank > 0 || pthread_join(other, NULL) == 0);
    int *const all = contents(4 * (size_t)(ROWS * (ranks + 1) - (ROWS % 37 != 1)));
    for (int row = 0; row < ROWS; row++)
        CHECK_EQUAL(all[own[row]], own[row]);
    CHECK_OK(MPI_File_close(&file));
    free(all);
    free(own);
}

static void atomic_accesses_never_mix(void)
{
    enum { COUNT = 200 };
    MPI_File file = open_new();
    int data[COUNT];
    view_every(file, 0, 2000);
    CHECK_OK(MPI_File_set_atomicity(file, 1));
    for (int turn = 0; turn < 40; turn++) {
        memset(data, rank + 1, sizeof data);
        CHECK_OK((turn % 2 ? MPI_File_write_at : MPI_File_write_at_all)(file, 0, data, COUNT,
                                                                        MPI_INT, IGNORE));
        CHECK_OK(MPI_File_read_at(file, 0, data, COUNT, MPI_INT, IGNORE));
        CHECK(holds_only(data, sizeof data, data[0] & 0xff));
    }
    CHECK_OK(MPI_File_close(&file));
}

void test_access(void)
{
    a_read_stops_at_the_end();
    the_shared_pointer_gives_each_place_once();
    short_runs_are_gathered();
    a_start_waits_for_nobody();
    far_pieces_cost_nothing_between();
    a_view_may_go_backwards();
    another_writer_keeps_the_gaps();
    atomic_accesses_never_mix();
}
