/* Long messages that go in pieces behave as any other. It needs 2 ranks: 0 sends, and 1 receives.
 */
#include "harness.h"

#include <mpi.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#define WORLD MPI_COMM_WORLD

/* The library's own limits, in bytes. */
enum { FIRST_PIECE = 65543, LONGEST_WHOLE = 16 << 20, LONG = 300000, HOLE = 0xee };

static int rank;
static MPI_Datatype spaced; /* a byte, and a hole after it */

typedef struct {
    unsigned char *data;
    int length, step;
    MPI_Datatype type;
} buffer;

static unsigned char byte_of(int message, int i)
{
    return (unsigned char)(message + i + i / 251);
}

static buffer empty(int length, bool has_holes)
{
    const int step = has_holes ? 2 : 1;
    return (buffer){filled((size_t)length * step + 1, HOLE), length, step,
                    has_holes ? spaced : MPI_BYTE};
}

static buffer message_of(int message, int length, bool has_holes)
{
    const buffer made = empty(length, has_holes);
    for (int i = 0; i < length; i++)
        made.data[i * made.step] = byte_of(message, i);
    return made;
}

static int length_in(const MPI_Status *status)
{
    int length = -1;
    MPI_Get_count(status, MPI_BYTE, &length);
    return length;
}

/* Also frees the buffer. */
static void check_message(buffer got, int message, int length)
{
    for (int i = 0; i <= got.length * got.step; i++)
        if (got.data[i] !=
            (i % got.step || i / got.step >= length ? HOLE : byte_of(message, i / got.step)))
            FAIL_TEST("byte %d of message %d, of %d bytes, is wrong", i, message, length);
    free(got.data);
}

static void send_message(int message, int length, bool has_holes, int tag, MPI_Comm comm)
{
    const buffer sent = message_of(message, length, has_holes);
    CHECK_EQUAL(MPI_Send(sent.data, length, sent.type, 1, tag, comm), MPI_SUCCESS);
    free(sent.data);
}

typedef enum { RECV, IRECV, PROBE, MPROBE, WAYS } way;

static void receive_message(way by, int message, int length, bool has_holes, int tag, MPI_Comm comm)
{
    const buffer got = empty(length + 7, has_holes);
    MPI_Status status;
    MPI_Request request;
    MPI_Message matched;
    if (by == PROBE)
        MPI_Probe(MPI_ANY_SOURCE, tag, comm, &status);
    if (by == MPROBE)
        MPI_Mprobe(0, tag, comm, &matched, &status);
    if (by == PROBE || by == MPROBE)
        CHECK_EQUAL(length_in(&status), length);
    if (by == MPROBE) {
        MPI_Mrecv(got.data, got.length, got.type, &matched, &status);
    } else if (by == IRECV) {
        MPI_Irecv(got.data, got.length, got.type, MPI_ANY_SOURCE, tag, comm, &request);
        MPI_Wait(&request, &status);
    } else {
        MPI_Recv(got.data, got.length, got.type, 0, tag, comm, &status);
    }
    CHECK(status.MPI_SOURCE == 0 && status.MPI_TAG == tag && length_in(&status) == length);
    check_message(got, message, length);
}

static void lengths_round_the_limits(void)
{
    static const int lengths[] = {0,       100,    FIRST_PIECE - 1, FIRST_PIECE, FIRST_PIECE + 1,
                                  1 << 17, 1000001};
    for (int i = 0; i < (int)LENGTH(lengths) * 4 * WAYS; i++) {
        const int length = lengths[i / (4 * WAYS)];
        if (rank == 0)
            send_message(i, length, i & 1, 3, WORLD);
        else
            receive_message(i / 4 % WAYS, i, length, i & 2, 3, WORLD);
    }
    for (int i = 0; i < 2; i++) {
        if (rank == 0)
            send_message(i, LONGEST_WHOLE + 9, false, 3, WORLD);
        else
            receive_message(i ? MPROBE : RECV, i, LONGEST_WHOLE + 9, i, 3, WORLD);
    }
}

/* Whole messages and pieces share two tags. Half are taken by tag, the second tag first. */
static void many_at_once_keep_their_order(void)
{
    enum { MESSAGES = 24 };
    buffer buffers[MESSAGES];
    MPI_Request requests[MESSAGES];
    int lengths[MESSAGES];
    for (int i = 0; i < MESSAGES; i++)
        lengths[i] = i % 5 == 4 ? 10 : LONG + 1000 * i;
    for (int i = 0; rank == 0 && i < MESSAGES; i++) {
        buffers[i] = message_of(i, lengths[i], i % 3 != 2);
        MPI_Isend(buffers[i].data, lengths[i], buffers[i].type, 1, i % 2, WORLD, &requests[i]);
    }
    for (int turn = 0; rank == 1 && turn < MESSAGES; turn++) {
        const int quarter = MESSAGES / 4, is_wild = turn >= 2 * quarter;
        const int i = is_wild ? turn : 2 * (turn % quarter) + (turn < quarter);
        MPI_Status status;
        if (turn % 4 == 1) {
            MPI_Probe(0, is_wild ? MPI_ANY_TAG : i % 2, WORLD, &status);
            CHECK_EQUAL(length_in(&status), lengths[i]);
        }
        buffers[i] = empty(lengths[i], i % 4 == 1);
        MPI_Irecv(buffers[i].data, lengths[i], buffers[i].type, i % 3 ? 0 : MPI_ANY_SOURCE,
                  is_wild ? MPI_ANY_TAG : i % 2, WORLD, &requests[i]);
    }
    for (int i = MESSAGES; i-- > 0;) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        check_message(buffers[i], i, lengths[i]);
    }
}

static void pieces_move_during_another_call(void)
{
    for (int blocked = 0; blocked < 2; blocked++) {
        const buffer own = rank == 0 ? message_of(1, 10 * LONG, true) : empty(10 * LONG, true);
        MPI_Request request;
        if (rank == 0)
            MPI_Isend(own.data, own.length, own.type, 1, 0, WORLD, &request);
        else
            MPI_Irecv(own.data, own.length, own.type, 0, 0, WORLD, &request);
        if (rank == blocked)
            MPI_Barrier(WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (rank != blocked)
            MPI_Barrier(WORLD);
        check_message(own, 1, own.length);
    }
}

/* The sender goes on, nothing past the buffer is written, and the next message is whole. */
static void truncation(void)
{
    static const int capacities[] = {0, 8, FIRST_PIECE, LONG - 1};
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int i = 0; i < (int)LENGTH(capacities) * 4; i++) {
        if (rank == 0) {
            send_message(0, LONG, true, 0, WORLD);
            send_message(i, LONG + i, true, 0, WORLD);
            continue;
        }
        const buffer got = empty(capacities[i / 4], i & 1);
        MPI_Request request = MPI_REQUEST_NULL;
        if (i & 2)
            MPI_Irecv(got.data, got.length, got.type, 0, 0, WORLD, &request);
        const int code =
            i & 2 ? MPI_Wait(&request, MPI_STATUS_IGNORE)
                  : MPI_Recv(got.data, got.length, got.type, 0, 0, WORLD, MPI_STATUS_IGNORE);
        char text[MPI_MAX_ERROR_STRING];
        CHECK_EQUAL(code, MPI_ERR_TRUNCATE);
        MPI_Error_string(code, text, &(int){0});
        CHECK_CONTAINS(text, "has 300000 bytes");
        CHECK_EQUAL(got.data[got.length * got.step], HOLE);
        free(got.data);
        receive_message(RECV, i, LONG + i, false, 0, WORLD);
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

/* The next message is received before the wait for the truncated one. Until that wait a plain probe
 * tells the truncated one's length, so there both have the same. */
static void truncation_that_is_noticed_late(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (way by = RECV; by < WAYS; by++) {
        MPI_Request request;
        if (rank == 0) {
            const buffer sent = message_of(0, LONG, true);
            MPI_Isend(sent.data, LONG, spaced, 1, 0, WORLD, &request);
            send_message(9, LONG + (by == PROBE ? 0 : 5), true, 0, WORLD);
            CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
            free(sent.data);
        } else {
            char little[8];
            MPI_Irecv(little, sizeof little, MPI_BYTE, 0, 0, WORLD, &request);
            receive_message(by, 9, LONG + (by == PROBE ? 0 : 5), by % 2, 0, WORLD);
            CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
        }
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

/* The sender cannot send to the later receive until the truncated one has ended. */
static void truncation_between_other_receives(void)
{
    for (int message = 0; rank == 0 && message < 3; message++)
        send_message(message, LONG + message, true, 0, WORLD);
    if (rank == 0)
        return;
    const buffer before = empty(LONG, false), after = empty(LONG + 2, false);
    char little[8];
    MPI_Request requests[3];
    MPI_Status statuses[3];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Recv_init(little, sizeof little, MPI_BYTE, 0, 0, WORLD, &requests[0]);
    MPI_Irecv(before.data, before.length, MPI_BYTE, 0, 0, WORLD, &requests[1]);
    MPI_Start(&requests[0]);
    MPI_Irecv(after.data, after.length, MPI_BYTE, 0, 0, WORLD, &requests[2]);
    CHECK_EQUAL(MPI_Waitall(3, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK_EQUAL(statuses[0].MPI_ERROR, MPI_ERR_TRUNCATE);
    check_message(before, 0, LONG);
    check_message(after, 2, LONG + 2);
    MPI_Request_free(&requests[0]);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static void cancelled_persistent_and_freed(void)
{
    const buffer own = rank == 0 ? message_of(5, LONG, true) : empty(LONG, true);
    MPI_Request request;
    MPI_Status status;
    MPI_Datatype type;
    int cancelled = 0;
    MPI_Type_dup(spaced, &type);
    if (rank == 0)
        MPI_Ssend_init(own.data, LONG, type, 1, 0, WORLD, &request);
    else
        MPI_Recv_init(own.data, LONG, type, 0, 0, WORLD, &request);
    MPI_Type_free(&type);
    if (rank == 1) {
        MPI_Start(&request);
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled);
    }
    MPI_Barrier(WORLD);
    MPI_Start(&request);
    MPI_Wait(&request, &status);
    if (rank == 1)
        memset(own.data, HOLE, 2 * LONG);
    MPI_Start(&request);
    MPI_Request_free(&request);
    if (rank == 1)
        EVENTUALLY((MPI_Iprobe(0, 9, WORLD, &(int){0}, &status),
                    own.data[2 * LONG - 2] == byte_of(5, LONG - 1)));
    MPI_Barrier(WORLD);
    /* The pieces may end in any order, but a later message in pieces ends after them all. */
    if (rank == 0)
        send_message(6, 10 * LONG, true, 0, WORLD);
    else
        receive_message(RECV, 6, 10 * LONG, true, 0, WORLD);
    check_message(own, 5, LONG);
}

/* More bytes than an int counts, out of one short buffer and into another. */
static void memory_is_bounded(void)
{
    enum { BLOCK = 1 << 16, BLOCKS = (1 << 15) + 1 };
    const buffer own = rank == 0 ? message_of(2, BLOCK, false) : empty(BLOCK, false);
    struct rusage before, after;
    MPI_Datatype again;
    MPI_Status status;
    MPI_Count bytes = 0;
    MPI_Type_create_hvector(BLOCKS, BLOCK, 0, MPI_BYTE, &again);
    MPI_Type_commit(&again);
    getrusage(RUSAGE_SELF, &before);
    if (rank == 0) {
        MPI_Send(own.data, 1, again, 1, 0, WORLD);
    } else {
        MPI_Recv(own.data, 1, again, 0, 0, WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &bytes);
        CHECK(bytes == (MPI_Count)BLOCK * BLOCKS && length_in(&status) == MPI_UNDEFINED);
    }
    getrusage(RUSAGE_SELF, &after);
    CHECK(after.ru_maxrss - before.ru_maxrss < 512 << 10); /* in KiB, with room for a sanitizer */
    MPI_Type_free(&again);
    check_message(own, 2, BLOCK);
}

enum { THREADS = 3, ROUNDS = 12 };

/* The threads share a tag, so each learns from a message's length which it has. */
static void *work(void *number)
{
    for (int round = 0; round < ROUNDS; round++) {
        int message = *(int *)number * ROUNDS + round;
        if (rank == 0) {
            send_message(message, LONG + message, round % 4, 0, WORLD);
            continue;
        }
        const buffer got = empty(LONG + THREADS * ROUNDS, round % 2);
        MPI_Status status;
        MPI_Message matched;
        if (round % 3) {
            MPI_Recv(got.data, got.length, got.type, 0, 0, WORLD, &status);
        } else {
            MPI_Mprobe(0, 0, WORLD, &matched, &status);
            MPI_Mrecv(got.data, length_in(&status), got.type, &matched, &status);
        }
        message = length_in(&status) - LONG;
        check_message(got, message, LONG + message);
    }
    return NULL;
}

static void threads_share_a_tag(void)
{
    pthread_t threads[THREADS];
    int numbers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        CHECK_EQUAL(pthread_create(&threads[i], NULL, work, &numbers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* Nobody receives it, and MPI_Finalize still ends. The freed receive keeps each rank there until
 * the other has sent its last. */
static void leave_one_unreceived(void)
{
    static unsigned char unread[2 * LONG];
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_INT, 1 - rank, 1, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Isend(unread, LONG, spaced, 1 - rank, 0, WORLD, &request);
    MPI_Request_free(&request);
}

/* With an argument, threads may call at once. */
int main(int argc, char **argv)
{
    int provided = 0;
    MPI_Init_thread(&argc, &argv, argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Type_create_resized(MPI_BYTE, 0, 2, &spaced);
    MPI_Type_commit(&spaced);
    if (argc > 1)
        threads_share_a_tag();
    else
        memory_is_bounded();
    lengths_round_the_limits();
    many_at_once_keep_their_order();
    pieces_move_during_another_call();
    truncation();
    truncation_that_is_noticed_late();
    truncation_between_other_receives();
    cancelled_persistent_and_freed();
    leave_one_unreceived();
    return MPI_Finalize();
}
