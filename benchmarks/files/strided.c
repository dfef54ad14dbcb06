/* strided FOLDER: times strided writes and reads of a file there, which stays in the page cache. It
 * is built for MPICH, and prints a line for each case: a name, and the median's seconds. */
#include <mpi.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONG_TIMES = 5, SHORT_TIMES = 101, SHORT_BYTES = 1 << 16 };

typedef enum { COLLECTIVE, NON_BLOCKING, INDEPENDENT } form;

/* Each rank has one run of every row, and `gap` bytes of a row are nobody's. */
typedef struct {
    int run, gap, rows;
    form form;
} pattern;

static const pattern patterns[] = {
    {8, 0, 512, COLLECTIVE},       {8, 0, 1 << 19, COLLECTIVE},  {200, 0, 50000, COLLECTIVE},
    {4096, 0, 4000, COLLECTIVE},   {50000, 0, 300, COLLECTIVE},  {1 << 20, 0, 16, COLLECTIVE},
    {200, 0, 50000, NON_BLOCKING}, {8, 8, 1 << 18, COLLECTIVE},  {1000, 500, 8000, COLLECTIVE},
    {8, 0, 1 << 18, INDEPENDENT},  {4096, 0, 4000, INDEPENDENT},
};

static int rank, ranks;

static double time_access(MPI_File file, form how, bool writes, char *data, int bytes)
{
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    if (how == NON_BLOCKING && writes)
        MPI_File_iwrite_at_all(file, 0, data, bytes, MPI_BYTE, &request);
    else if (how == NON_BLOCKING)
        MPI_File_iread_at_all(file, 0, data, bytes, MPI_BYTE, &request);
    else if (writes)
        (how == COLLECTIVE ? MPI_File_write_at_all
                           : MPI_File_write_at)(file, 0, data, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    else
        (how == COLLECTIVE ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, data, bytes,
                                                                      MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Wtime() - start;
}

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void report(const char *verb, pattern p, double *seconds, int times)
{
    static const char *const forms[] = {"collective", "non-blocking", "independent"};
    qsort(seconds, (size_t)times, sizeof *seconds, ascending);
    if (rank == 0)
        printf("%s %s, %d x %d bytes%s\t%.9f\n", forms[p.form], verb, p.rows, p.run,
               p.gap ? ", with gaps" : "", seconds[times / 2]);
}

static void time_pattern(MPI_File file, pattern p)
{
    const int bytes = p.rows * p.run;
    char *const data = malloc(2 * (size_t)bytes);
    if (!data)
        abort();
    for (int i = 0; i < bytes; i++)
        data[i] = (char)(i % 251 + rank);
    MPI_Datatype rows;
    MPI_Type_vector(p.rows, p.run, ranks * p.run + p.gap, MPI_BYTE, &rows);
    MPI_Type_commit(&rows);
    MPI_File_set_view(file, (MPI_Offset)rank * p.run, MPI_BYTE, rows, "native", MPI_INFO_NULL);
    const int times = bytes <= SHORT_BYTES ? SHORT_TIMES : LONG_TIMES;
    double writes[SHORT_TIMES], reads[SHORT_TIMES];
    for (int i = 0; i < times; i++) {
        memset(data + bytes, 0, (size_t)bytes);
        MPI_File_set_size(file, 0);
        writes[i] = time_access(file, p.form, true, data, bytes);
        reads[i] = time_access(file, p.form, false, data + bytes, bytes);
        if (memcmp(data, data + bytes, (size_t)bytes) != 0) {
            (void)fprintf(stderr, "rank %d has read other data than it wrote\n", rank);
            MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        }
    }
    report("write", p, writes, times);
    report("read", p, reads, times);
    MPI_Type_free(&rows);
    free(data);
}

int main(int argc, char **argv)
{
    char path[4096], library[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_File file = MPI_FILE_NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Get_library_version(library, &(int){0});
    if (rank == 0)
        printf("%d ranks on %.5s\n", ranks, library);
    (void)snprintf(path, sizeof path, "%s/strided", argc > 1 ? argv[1] : ".");
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, path,
                  MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        time_pattern(file, patterns[i]);
    MPI_File_close(&file);
    return MPI_Finalize();
}
