/* What depends on the file system. The kinds that a network has are simulated, in name alone. */
#include "files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { LUSTRE_MAGIC = 0x0bd00bd0, POPULATE_WRITE = 23, COUNT = 20000 };

static _Thread_local long pretended_kind;
static _Thread_local int last_descriptor;

/* It takes the place of libc's, for the MPI library too. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
FERRY_API int fstatfs(int descriptor, struct statfs *about)
{
    const int result = (int)syscall(SYS_fstatfs, descriptor, about);
    last_descriptor = descriptor;
    if (pretended_kind)
        about->f_type = pretended_kind;
    return result;
}

static MPI_File open_on(long kind, int access)
{
    MPI_File file = MPI_FILE_NULL;
    pretended_kind = kind;
    CHECK_OK(MPI_File_open(WORLD, "file", access | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE,
                           MPI_INFO_NULL, &file));
    pretended_kind = 0;
    return file;
}

static void only_nfs_goes_past_the_cache(void)
{
    const long kinds[] = {NFS_SUPER_MAGIC, EXT4_SUPER_MAGIC};
    const int probe = open(".", O_TMPFILE | O_RDWR | O_DIRECT, 0600);
    if (probe < 0)
        skip_test("the temporary folder has no O_DIRECT");
    close(probe);
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        MPI_File file = open_on(kinds[i], MPI_MODE_RDWR);
        CHECK_EQUAL(fcntl(last_descriptor, F_GETFL) & O_DIRECT, i == 0 ? O_DIRECT : 0);
        CHECK_OK(MPI_File_close(&file));
    }
}

/* Leaves a gap in each row, and returns the system calls of all ranks. */
static long write_rows(long kind, bool is_collective)
{
    MPI_File file = open_on(kind, MPI_MODE_WRONLY);
    int *const own = numbers(COUNT, rank + 1, ranks + 1);
    view_every(file, rank + 1, ranks + 1);
    long calls = -writes_so_far();
    CHECK_OK(
        (is_collective ? MPI_File_write_all : MPI_File_write)(file, own, COUNT, MPI_INT, IGNORE));
    calls += writes_so_far();
    MPI_Allreduce(MPI_IN_PLACE, &calls, 1, MPI_LONG, MPI_SUM, WORLD);
    int *const all = contents(COUNT * (size_t)(ranks + 1) * sizeof *all);
    for (int i = 0; i < COUNT * (ranks + 1); i++)
        CHECK_EQUAL(all[i], i % (ranks + 1) ? i : 0);
    CHECK_OK(MPI_File_close(&file));
    free(all);
    free(own);
    return calls;
}

static void only_local_files_are_mapped(void)
{
    if (madvise(NULL, 0, POPULATE_WRITE) != 0)
        skip_test("Linux is older than 5.14");
    for (int is_collective = 0; is_collective < 2; is_collective++) {
        CHECK(write_rows(0, is_collective) < COUNT / 10);
        CHECK(write_rows(LUSTRE_MAGIC, is_collective) >= COUNT);
    }
}

/* Rows of 8 ints go through a mapping, and rows of 8,000 do not. */
static void the_disk_fills_midway(void)
{
    enum { FILE_INTS = 1 << 20 };
    int *const own = numbers(FILE_INTS / 8, 1, 0);
    for (int form = 0; form < 4; form++) {
        MPI_File file = open_new();
        MPI_Status status;
        const int period = form / 2 ? 8000 : 8;
        const int count = form / 2 ? 1000 : FILE_INTS / period;
        view_every(file, rank, period);
        CHECK_FAILS(
            (form % 2 ? MPI_File_write_all : MPI_File_write)(file, own, count, MPI_INT, &status),
            MPI_ERR_NO_SPACE, "cannot write");
        CHECK_EQUAL(count_in(&status, MPI_INT), 0);
        CHECK_FAILS(MPI_File_preallocate(file, 4L * FILE_INTS), MPI_ERR_NO_SPACE, "cannot resize");

        int back = 0;
        CHECK_OK(MPI_File_set_size(file, 0));
        CHECK_OK(MPI_File_write_at_all(file, 0, own, 1, MPI_INT, IGNORE));
        CHECK_OK(MPI_File_read_at_all(file, 0, &back, 1, MPI_INT, IGNORE));
        CHECK_EQUAL(back, 1);
        CHECK_OK(MPI_File_close(&file));
    }
    free(own);
}

void test_file_systems(const char *small_disk)
{
    char *const folder = getcwd(NULL, 0);
    only_nfs_goes_past_the_cache();
    CHECK_EQUAL(chdir(small_disk), 0);
    only_local_files_are_mapped();
    the_disk_fills_midway();
    CHECK_EQUAL(chdir(folder), 0);
    free(folder);
}
