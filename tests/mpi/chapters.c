/* MPI 4's calls, and the corners of the later chapters that no real MPI can be compared on. It
 * needs 2 ranks or more. */
#include "harness.h"

#include <mpi.h>

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD

enum { MOST_RANKS = 8, MINE = 1000 };

static int rank, size;

static void check_refused(int code, int class, const char *words)
{
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    CHECK_CONTAINS(text, words);
    CHECK_EQUAL(code, class);
}

static void padding_of_pairs_is_not_written(void)
{
    enum { MANY = 100 };
    struct {
        double value;
        int index, mine;
    } in[MANY], out[MANY];
    for (int way = 0; way < 5; way++) {
        for (int i = 0; i < MANY; i++) {
            in[i].value = in[i].index = rank;
            in[i].mine = -1;
            out[i].mine = MINE;
        }
        MPI_Request request = MPI_REQUEST_NULL;
        const int count = way == 0 ? 1 : way == 4 ? 2 : MANY;
        if (way < 2)
            MPI_Allreduce(in, out, count, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
        else if (way == 2)
            MPI_Iallreduce(in, out, count, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD, &request);
        else if (way == 3)
            MPI_Sendrecv(in, count, MPI_DOUBLE_INT, rank, 0, out, count, MPI_DOUBLE_INT, rank, 0,
                         WORLD, MPI_STATUS_IGNORE);
        else
            MPI_Reduce_scatter_block(in, out, count, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++)
            CHECK(out[i].index == (way == 3 ? rank : size - 1) && out[i].mine == MINE);
    }
}

/* The standard forbids it, but other MPIs let it pass. */
static void shares_that_overlap(void)
{
    int twos[MOST_RANKS], places[MOST_RANKS], all[MOST_RANKS + 1];
    for (int r = 0; r < size; r++) {
        twos[r] = 2;
        places[r] = r;
    }
    CHECK_EQUAL(
        MPI_Allgatherv((int[]){rank, rank + 1}, 2, MPI_INT, all, twos, places, MPI_INT, WORLD),
        MPI_SUCCESS);
    for (int r = 0; r <= size; r++)
        CHECK_EQUAL(all[r], r);
}

/* What goes upwards arrives from below, also where one rank is both neighbors. */
static void a_ring_of_one_or_two(void)
{
    MPI_Comm ring;
    for (int ranks = 1; ranks <= 2; ranks++) {
        MPI_Cart_create(WORLD, 1, &ranks, (int[]){1}, 1, &ring);
        CHECK((ring == MPI_COMM_NULL) == (rank >= ranks));
        if (rank >= ranks)
            continue;
        const int other = ranks - 1 - rank;
        int got[4];
        MPI_Neighbor_alltoall((int[]){rank, 10 + rank}, 1, MPI_INT, got, 1, MPI_INT, ring);
        CHECK(got[0] == 10 + other && got[1] == other);
        check_refused(MPI_Neighbor_allgather(&rank, 1, MPI_INT, got, 2, MPI_INT, ring),
                      MPI_ERR_COUNT, "was sent 8");
        MPI_Comm_free(&ring);
    }
}

static void a_graph_with_null_neighbors(void)
{
    MPI_Comm line;
    const int ends[2] = {rank > 0 ? rank - 1 : MPI_PROC_NULL,
                         rank < size - 1 ? rank + 1 : MPI_PROC_NULL};
    int got[2] = {MPI_PROC_NULL, MPI_PROC_NULL};
    CHECK_EQUAL(MPI_Dist_graph_create_adjacent(WORLD, 2, ends, MPI_UNWEIGHTED, 2, ends,
                                               MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &line),
                MPI_SUCCESS);
    CHECK_EQUAL(MPI_Neighbor_allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, line), MPI_SUCCESS);
    CHECK(got[0] == ends[0] && got[1] == ends[1]);
    MPI_Comm_free(&line);
}

/* The leaders' tag concerns that call alone. */
static void leaders_meet_aside_from_messages(void)
{
    MPI_Comm half, inter;
    MPI_Request request;
    int got[MOST_RANKS + 2] = {0};
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Irecv(got, LENGTH(got), MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    CHECK_EQUAL(MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 7, &inter), MPI_SUCCESS);
    MPI_Send(&(int){MINE}, 1, MPI_INT, rank, 7, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(got[0], MINE);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

/* Handing out the prime factors in turn would give 12 by 6. */
static void dimensions_are_as_close_as_can_be(void)
{
    int dims[2] = {0, 0};
    MPI_Dims_create(72, 2, dims);
    CHECK(dims[0] == 9 && dims[1] == 8);
}

static void persistent_collectives_start_in_any_order(void)
{
    MPI_Request both[2];
    MPI_Datatype spaced;
    int own = 0, sum = 0, all[2 * MOST_RANKS] = {0};
    MPI_Type_create_resized_c(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_Allreduce_init(&own, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &both[0]);
    MPI_Allgather_init_c(&own, 1, MPI_INT, all, 1, spaced, WORLD, MPI_INFO_NULL, &both[1]);
    MPI_Type_free(&spaced);
    for (own = 1; own < 4; own++) {
        MPI_Start(&both[rank % 2]);
        MPI_Start(&both[1 - rank % 2]);
        check_refused(MPI_Start(both), MPI_ERR_REQUEST, "active already");
        CHECK_EQUAL(MPI_Waitall(2, both, MPI_STATUSES_IGNORE), MPI_SUCCESS);
        CHECK(sum == own * size && all[2 * size - 2] == own && all[1] == 0);
    }
    MPI_Request_free(&both[0]);
    MPI_Request_free(&both[1]);
}

static void wide_counts(void)
{
    const MPI_Count many = 3L * INT_MAX;
    MPI_Datatype type, part;
    MPI_Count bytes = 0, counts[MOST_RANKS], told[4];
    MPI_Aint places[MOST_RANKS];
    int all[MOST_RANKS], combiner = 0;
    MPI_Type_vector_c(many, 1, 2, MPI_SHORT, &type);
    MPI_Type_size_c(type, &bytes);
    CHECK_EQUAL(bytes, 2 * many);
    MPI_Type_get_envelope_c(type, &told[0], &told[1], &told[2], &told[3], &combiner);
    CHECK(told[0] == 0 && told[2] == 3 && combiner == MPI_COMBINER_VECTOR);
    MPI_Type_get_contents_c(type, 0, 0, 3, 1, NULL, NULL, told, &part);
    CHECK(told[0] == many && told[2] == 2 && part == MPI_SHORT);
    check_refused(MPI_Type_get_envelope(type, all, all, all, all), MPI_ERR_TYPE, "large counts");
    check_refused(MPI_Type_contiguous_c(many, type, &part), MPI_ERR_COUNT, "larger than memory");
    MPI_Type_free(&type);

    for (int r = 0; r < size; r++) {
        counts[r] = 1;
        places[r] = size - 1 - r;
    }
    MPI_Allgatherv_c(&rank, 1, MPI_INT, all, counts, places, MPI_INT, WORLD);
    CHECK(all[0] == size - 1 && all[size - 1] == 0);

    for (int r = 0; r < size; r++) {
        counts[r] = sizeof(int);
        MPI_Get_address(&all[r], &places[r]);
    }
    CHECK_EQUAL(
        MPI_Allgatherv_c(&rank, sizeof rank, MPI_BYTE, MPI_BOTTOM, counts, places, MPI_BYTE, WORLD),
        MPI_SUCCESS);
    CHECK(all[0] == 0 && all[size - 1] == size - 1);
}

static void external32_of_other_sizes(void)
{
    unsigned char packed[20];
    long number = -2;
    long double real = 1.5L;
    MPI_Aint position = 0;
    MPI_Pack_external("external32", &number, 1, MPI_LONG, packed, sizeof packed, &position);
    MPI_Pack_external("external32", &real, 1, MPI_LONG_DOUBLE, packed, sizeof packed, &position);
    CHECK(position == 20 && packed[3] == 0xfe && packed[4] == 0x3f && packed[5] == 0xff &&
          packed[6] == 0x80);
    real = number = position = 0;
    MPI_Unpack_external("external32", packed, sizeof packed, &position, &number, 1, MPI_LONG);
    MPI_Unpack_external("external32", packed, sizeof packed, &position, &real, 1, MPI_LONG_DOUBLE);
    CHECK(number == -2 && real == 1.5L);
}

static void *complete_later(void *request)
{
    pause_for(0.01);
    MPI_Grequest_complete(*(MPI_Request *)request);
    return NULL;
}

static int count_release(void *releases)
{
    ++*(int *)releases;
    return MPI_SUCCESS;
}

static void generalized_requests_end_from_elsewhere(void)
{
    MPI_Request request, same;
    pthread_t thread;
    int releases = 0, index = -1;
    MPI_Grequest_start(NULL, count_release, NULL, &releases, &request);
    same = request;
    CHECK_EQUAL(pthread_create(&thread, NULL, complete_later, &same), 0);
    CHECK_EQUAL(MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE), MPI_SUCCESS);
    pthread_join(thread, NULL);
    MPI_Grequest_start(NULL, count_release, NULL, &releases, &request);
    same = request;
    MPI_Request_free(&request);
    CHECK_EQUAL(releases, 1);
    MPI_Grequest_complete(same);
    CHECK_EQUAL(releases, 2);
}

static int tell_tag(void *tag, MPI_Status *status)
{
    status->MPI_TAG = *(int *)tag;
    return MPI_SUCCESS;
}

static void each_call_queries_a_generalized_request(void)
{
    MPI_Request request;
    MPI_Status status;
    int tag = 1, has_ended = 0;
    MPI_Grequest_start(tell_tag, NULL, NULL, &tag, &request);
    MPI_Grequest_complete(request);
    MPI_Request_get_status(request, &has_ended, &status);
    CHECK(has_ended && status.MPI_TAG == 1);
    tag = 2;
    MPI_Wait(&request, &status);
    CHECK_EQUAL(status.MPI_TAG, 2);
}

/* Prebuilt programs find it, although mpi.h does not declare it. */
int MPI_Close_port(const char *port_name);

static void refusals(void)
{
    int numbers[4] = {0}, position = 0;
    char room[MPI_BSEND_OVERHEAD + 4];
    MPI_Group group, made;
    MPI_Datatype type;
    MPI_Comm comm;
    MPI_Comm_group(WORLD, &group);
    check_refused(MPI_Group_incl(group, 2, numbers, &made), MPI_ERR_RANK, "named twice");
    check_refused(MPI_Comm_create(MPI_COMM_SELF, group, &comm), MPI_ERR_GROUP,
                  "not in the communicator");
    MPI_Group_free(&group);
    check_refused(MPI_Cart_create(WORLD, 2, (int[]){size, 2}, numbers, 0, &comm), MPI_ERR_ARG,
                  "more ranks");
    check_refused(MPI_Cart_shift(WORLD, 0, 1, numbers, numbers), MPI_ERR_TOPOLOGY, "no Cartesian");
    check_refused(MPI_Dims_create(7, 2, (int[]){2, 0}), MPI_ERR_DIMS, "7 ranks");
    check_refused(MPI_Type_create_subarray(1, (int[]){4}, (int[]){2}, (int[]){3}, MPI_ORDER_C,
                                           MPI_INT, &type),
                  MPI_ERR_ARG, "not 2 from 3 on");
    check_refused(MPI_Pack(numbers, 2, MPI_INT, room, 7, &position, WORLD), MPI_ERR_TRUNCATE,
                  "has 8 bytes");
    check_refused(MPI_Bsend(numbers, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "no buffer");
    MPI_Buffer_attach(room, sizeof room);
    check_refused(MPI_Bsend(numbers, 2, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "needs 104 bytes");
    for (int i = 0; i < 100; i++) { /* the room of a send that has ended is free again */
        CHECK_EQUAL(MPI_Bsend(&i, 1, MPI_INT, rank, 0, WORLD), MPI_SUCCESS);
        MPI_Recv(numbers, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
    }
    check_refused(MPI_Close_port(""), MPI_ERR_UNSUPPORTED_OPERATION, "dynamic processes");
    CHECK_EQUAL(MPI_Error_class(MPI_ERR_LASTCODE, numbers), MPI_SUCCESS);
    for (int code = 80; code <= 81; code++) /* which a newer MPICH has */
        CHECK(MPI_Error_class(code, numbers) == MPI_SUCCESS && numbers[0] == code);
}

static int ended_with = -1;

static int end_library(MPI_Comm comm, int keyval, void *value, void *extra)
{
    (void)comm, (void)keyval, (void)value, (void)extra;
    return MPI_Allreduce(&(int){1}, &ended_with, 1, MPI_INT, MPI_SUM, WORLD);
}

/* A profiler's function stands in for the library's, and reaches that by its second name. */
static int barriers;

int MPI_Barrier(MPI_Comm comm)
{
    barriers++;
    return PMPI_Barrier(comm);
}

int main(void)
{
    int provided = 0, keyval = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(size >= 2 && size <= MOST_RANKS);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    padding_of_pairs_is_not_written();
    shares_that_overlap();
    a_ring_of_one_or_two();
    a_graph_with_null_neighbors();
    leaders_meet_aside_from_messages();
    dimensions_are_as_close_as_can_be();
    persistent_collectives_start_in_any_order();
    wide_counts();
    external32_of_other_sizes();
    generalized_requests_end_from_elsewhere();
    each_call_queries_a_generalized_request();
    refusals();
    CHECK(MPI_Barrier(WORLD) == MPI_SUCCESS && barriers == 1);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, end_library, &keyval, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, keyval, NULL);
    CHECK_EQUAL(MPI_Finalize(), MPI_SUCCESS);
    CHECK_EQUAL(ended_with, size);
    return 0;
}
