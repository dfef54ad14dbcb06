/* Runs every part, and prints the ranks' notes in order. With an argument, threads call at once. */
#include "transcript.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int rank, size, left, right, blocks;

static FILE *notes;
static int failures;

void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(notes, "%d: ", rank);
    vfprintf(notes, format, arguments);
    fputc('\n', notes);
    va_end(arguments);
}

/* The values of constants differ between libraries, so the note does not give the number. */
void expect(const char *function, int line, const char *what, long long seen, long long wanted)
{
    note("%s:%d: %s is %s", function, line, what, seen == wanted ? "right" : "wrong");
    if (seen != wanted && failures++ < 20)
        fprintf(stderr, "rank %d, %s:%d: %s is %lld, not %lld\n", rank, function, line, what, seen,
                wanted);
}

int count_in(const MPI_Status *status, MPI_Datatype type)
{
    int count = UNTOUCHED;
    MPI_Get_count(status, type, &count);
    return count;
}

MPI_Datatype contiguous(int count, MPI_Datatype part)
{
    MPI_Datatype whole;
    MPI_Type_contiguous(count, part, &whole);
    MPI_Type_commit(&whole);
    return whole;
}

static int answer(int (*question)(int *))
{
    int flag = UNTOUCHED;
    question(&flag);
    return flag;
}

static void test_environment(void)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING + MPI_MAX_PROCESSOR_NAME];
    int length = 0, version = 0, subversion = 0;
    MPI_Get_library_version(text, &length);
    EXPECT(length > 0 && text[length] == '\0', 1);
    MPI_Get_processor_name(text, &length);
    EXPECT(length > 0 && length == (int)strlen(text), 1);
    MPI_Get_version(&version, &subversion);
    EXPECT(version * 10 + subversion, MPI_VERSION * 10 + MPI_SUBVERSION);
    EXPECT(answer(MPI_Is_thread_main), 1);
    EXPECT(MPI_Wtick() > 0 && MPI_Wtick() < 0.1, 1);
    const double before = MPI_Wtime();
    while (MPI_Wtime() == before)
        continue;
    EXPECT(MPI_Wtime() > before, 1);
}

static void print_notes(const char *own, int length)
{
    MPI_Request sending;
    MPI_Isend(own, length, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &sending);
    for (int from = 0; rank == 0 && from < size; from++) {
        MPI_Status status;
        char *text = NULL;
        MPI_Probe(from, 0, MPI_COMM_WORLD, &status);
        const int bytes = count_in(&status, MPI_CHAR);
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, (void *)&text);
        MPI_Recv(text, bytes, MPI_CHAR, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        fwrite(text, 1, (size_t)bytes, stdout);
        MPI_Free_mem(text);
    }
    MPI_Wait(&sending, MPI_STATUS_IGNORE);
}

/* Rank 0 may be in MPI_Finalize before anyone asks for its message. */
static int send_and_forget(void)
{
    static int message[LONG_COUNT];
    MPI_Request request;
    if (rank == 0 && size > 1) {
        message[LONG_COUNT - 1] = 42;
        MPI_Issend(message, LONG_COUNT, MPI_INT, 1, 1, MPI_COMM_WORLD, &request);
        MPI_Request_free(&request);
    } else if (rank == 1) {
        for (const double start = MPI_Wtime(); MPI_Wtime() < start + 0.05;)
            continue;
        MPI_Recv(message, LONG_COUNT, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return message[LONG_COUNT - 1] != 42;
    }
    return 0;
}

int main(int argc, char **argv)
{
    char *text = NULL;
    size_t length = 0;
    notes = open_memstream(&text, &length);
    EXPECT(answer(MPI_Initialized), 0);
    const int required = argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int provided = MPI_THREAD_SINGLE;
    if (argc > 1)
        MPI_Init_thread(NULL, NULL, required, &provided);
    else
        MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size > MOST_RANKS)
        MPI_Abort(MPI_COMM_WORLD, 2);
    left = (rank + size - 1) % size;
    right = (rank + 1) % size;
    EXPECT(provided, required);
    EXPECT(answer(MPI_Query_thread), required);
    EXPECT(answer(MPI_Initialized), 1);
    EXPECT(answer(MPI_Finalized), 0);

    test_environment();
    test_messages();
    test_requests();
    for (blocks = 0; blocks < 2; blocks++) {
        test_movement();
        test_reductions();
        test_derived();
        test_groups();
        test_topologies();
    }
    test_types();
    test_communicators();
    test_caching();
    test_modes();
    if (provided == MPI_THREAD_MULTIPLE)
        test_threads();
    else /* at that level, Open MPI 4.1 can hang in MPI_Waitall on a request that has failed */
        test_errors();

    fclose(notes);
    MPI_Barrier(MPI_COMM_WORLD);
    print_notes(text, (int)length);
    free(text);
    failures += send_and_forget();
    MPI_Finalize();
    return failures > 0 || !answer(MPI_Initialized) || !answer(MPI_Finalized);
}
