/* Runs the tests of MPI's files, and checks that they leave nothing behind. Given a small disk, it
 * runs those of file systems. */
#include "files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int rank, ranks;

MPI_File open_new(void)
{
    MPI_File file = MPI_FILE_NULL;
    CHECK_OK(MPI_File_open(
        WORLD, "file", MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE,
        MPI_INFO_NULL, &file));
    return file;
}

void view_every(MPI_File file, int place, int period)
{
    MPI_Datatype type;
    MPI_Type_create_resized(MPI_INT, 0, period * 4L, &type);
    MPI_Type_commit(&type);
    CHECK_OK(MPI_File_set_view(file, place * 4L, MPI_INT, type, "native", MPI_INFO_NULL));
    MPI_Type_free(&type);
}

void *contents(size_t bytes)
{
    void *const all = malloc(bytes + 1);
    MPI_Barrier(WORLD);
    const int descriptor = open("file", O_RDONLY);
    CHECK_EQUAL(read(descriptor, all, bytes + 1), bytes);
    close(descriptor);
    MPI_Barrier(WORLD);
    return all;
}

int count_in(const MPI_Status *status, MPI_Datatype type)
{
    int count = -1;
    MPI_Get_count(status, type, &count);
    return count;
}

int *numbers(int count, int first, int step)
{
    int *const made = malloc((size_t)count * sizeof *made);
    for (int i = 0; i < count; i++)
        made[i] = first + i * step;
    return made;
}

long writes_so_far(void)
{
    char text[256] = "";
    const int descriptor = open("/proc/self/io", O_RDONLY);
    CHECK(read(descriptor, text, sizeof text - 1) > 0);
    close(descriptor);
    return strtol(strstr(text, "syscw: ") + 7, NULL, 10);
}

int main(int argc, char **argv)
{
    char folder[] = "/tmp/ferry-files-XXXXXX";
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    CHECK(rank > 0 || mkdtemp(folder));
    MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, WORLD);
    CHECK_EQUAL(chdir(folder), 0);
    if (argc > 1) {
        test_file_systems(argv[1]);
    } else {
        test_access();
        test_errors();
        test_representations();
    }
    MPI_Barrier(WORLD);
    CHECK(rank > 0 || rmdir(folder) == 0);
    return MPI_Finalize();
}
