/* The classes and texts of errors, their handlers, and writes that do not fit. */
#include "files.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static int try_open(const char *path, int mode)
{
    MPI_File file = MPI_FILE_NULL;
    const int code = MPI_File_open(WORLD, path, mode, MPI_INFO_NULL, &file);
    CHECK(file == MPI_FILE_NULL);
    return code;
}

static void opening_fails_on_all_ranks(void)
{
    MPI_File file = open_new();
    CHECK_FAILS(try_open("none", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE, "cannot open none");
    CHECK_FAILS(try_open(rank == 1 ? "none" : "file", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE,
                rank == 1 ? "cannot open none" : "on rank 1");
    CHECK_FAILS(try_open("file", MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL),
                MPI_ERR_FILE_EXISTS, "File exists");
    CHECK_FAILS(try_open(".", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE, "Is a directory");
    CHECK_FAILS(try_open(NULL, MPI_MODE_RDONLY), MPI_ERR_BAD_FILE, "NULL");
    CHECK_FAILS(try_open("file", MPI_MODE_CREATE), MPI_ERR_AMODE, "just one of");
    CHECK_FAILS(try_open("file", MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE, "neither");
    CHECK_FAILS(try_open("file", rank ? MPI_MODE_RDONLY : MPI_MODE_RDWR), MPI_ERR_NOT_SAME, "mode");
    CHECK_FAILS(MPI_File_delete("none", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE, "cannot delete");

    /* It is deleted from wherever the program has gone. */
    char *const folder = getcwd(NULL, 0);
    MPI_File stale = file;
    CHECK_EQUAL(chdir("/"), 0);
    CHECK_OK(MPI_File_close(&file));
    CHECK_EQUAL(chdir(folder), 0);
    CHECK(file == MPI_FILE_NULL && access("file", F_OK) != 0);
    CHECK_FAILS(MPI_File_close(&stale), MPI_ERR_FILE, "no file");
    CHECK_FAILS(MPI_File_sync(file), MPI_ERR_FILE, "MPI_FILE_NULL");
    free(folder);
}

static void wrong_calls_change_nothing(void)
{
    MPI_File file = open_new(), other;
    MPI_Datatype before_start;
    int data[2] = {7, 7};
    MPI_Type_create_indexed_block(1, 1, (int[]){-1}, MPI_INT, &before_start);
    view_every(file, rank, ranks);
    CHECK_FAILS(MPI_File_set_view(file, 0, MPI_INT, before_start, "native", MPI_INFO_NULL),
                MPI_ERR_TYPE, "not committed");
    MPI_Type_commit(&before_start);
    CHECK_FAILS(MPI_File_set_view(file, 0, MPI_INT, before_start, "native", MPI_INFO_NULL),
                MPI_ERR_TYPE, "begins at -4");
    CHECK_FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL),
                MPI_ERR_TYPE, "whole number of etypes");
    CHECK_FAILS(MPI_File_set_view(file, -rank, MPI_INT, MPI_INT, "native", MPI_INFO_NULL),
                MPI_ERR_ARG, "displacement is -1");
    CHECK_FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "ebcdic", MPI_INFO_NULL),
                MPI_ERR_UNSUPPORTED_DATAREP, "ebcdic");
    CHECK_FAILS(MPI_File_write(file, data, 3, MPI_BYTE, IGNORE), MPI_ERR_TYPE, "whole number");
    CHECK_FAILS(MPI_File_write(file, NULL, 1, MPI_INT, IGNORE), MPI_ERR_BUFFER, "NULL");
    CHECK_FAILS(MPI_File_write_at(file, -1, data, 1, MPI_INT, IGNORE), MPI_ERR_ARG, "below 0");
    CHECK_FAILS(MPI_File_write_at(file, INT64_MAX / 9, data, 1, MPI_INT, IGNORE), MPI_ERR_ARG,
                "beyond");
    CHECK_FAILS(MPI_File_seek(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG, "below 0");
    CHECK_FAILS(MPI_File_seek_shared(file, rank, MPI_SEEK_SET), MPI_ERR_NOT_SAME, "offset");
    CHECK_FAILS(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME, "size");
    CHECK_FAILS(MPI_File_read_all_end(file, data, IGNORE), MPI_ERR_IO, "no split collective");

    /* A rank's wrong argument holds up no other. */
    CHECK_EQUAL(MPI_File_write_all(file, data, rank == 0 ? -1 : 1, MPI_INT, IGNORE),
                rank == 0 ? MPI_ERR_COUNT : MPI_SUCCESS);
    int *const all = contents((size_t)ranks * sizeof *all);
    CHECK(all[0] == 0 && all[1] == 7);

    /* A rank that reads while the others write has nothing written for it. */
    CHECK_FAILS(rank == 0 ? MPI_File_read_at_all(file, 0, data, 1, MPI_INT, IGNORE)
                          : MPI_File_write_at_all(file, 0, &(int){8}, 1, MPI_INT, IGNORE),
                MPI_ERR_NOT_SAME, "some ranks read");
    CHECK_FAILS(rank == 1 ? MPI_File_read_at_all(file, 0, data, 1, MPI_INT, IGNORE)
                          : MPI_File_write_at_all(file, 0, &(int){8}, 1, MPI_INT, IGNORE),
                MPI_ERR_NOT_SAME, "some ranks read");
    int *const later = contents((size_t)ranks * sizeof *later);
    CHECK(memcmp(later, all, (size_t)ranks * sizeof *all) == 0);
    free(later);

    CHECK_OK(MPI_File_open(WORLD, "file", MPI_MODE_RDONLY, MPI_INFO_NULL, &other));
    CHECK_FAILS(MPI_File_write(other, data, 1, MPI_INT, IGNORE), MPI_ERR_READ_ONLY, "RDONLY");
    CHECK_FAILS(MPI_File_preallocate(other, 99), MPI_ERR_READ_ONLY, "RDONLY");
    CHECK_OK(MPI_File_close(&other));
    CHECK_OK(MPI_File_close(&file));
    MPI_Type_free(&before_start);
    free(all);
}

static MPI_File handled_file;
static int handled_code;

static void note_error(MPI_File *file, int *code, ...) /* NOLINT(readability-non-const-parameter) */
{
    handled_file = *file;
    handled_code = *code;
}

static void a_full_disk_is_an_error(void)
{
    MPI_File file;
    MPI_Errhandler handler;
    MPI_Request request;
    MPI_Status status;
    MPI_File_create_errhandler(note_error, &handler);
    CHECK_OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
    CHECK_OK(MPI_File_open(WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    CHECK_OK(MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN));
    MPI_Errhandler_free(&handler);

    CHECK_FAILS(MPI_File_write(file, &rank, 1, MPI_INT, &status), MPI_ERR_NO_SPACE, "/dev/full");
    CHECK_EQUAL(count_in(&status, MPI_INT), 0);
    CHECK_FAILS(MPI_File_iwrite_shared(file, &rank, 1, MPI_INT, &request), MPI_ERR_NO_SPACE, "");
    CHECK(request == MPI_REQUEST_NULL);
    view_every(file, rank, ranks);
    CHECK_FAILS(MPI_File_write_all(file, &rank, 1, MPI_INT, IGNORE), MPI_ERR_NO_SPACE, "No space");
    CHECK_OK(MPI_File_iwrite_all(file, &rank, 1, MPI_INT, &request));
    handled_file = MPI_FILE_NULL;
    CHECK_FAILS(MPI_Wait(&request, IGNORE), MPI_ERR_NO_SPACE, "No space");
    CHECK(handled_file == file && handled_code == MPI_ERR_NO_SPACE);
    CHECK(MPI_File_f2c(MPI_File_c2f(file)) == file);
    CHECK_FAILS(MPI_File_read(file, &(int){0}, 1, MPI_INT, IGNORE), MPI_ERR_ACCESS, "WRONLY");
    CHECK_OK(MPI_File_close(&file));
}

/* The kernel writes as much as the limit on a file's size allows. */
static void a_short_write_is_an_error(void)
{
    enum { LIMIT = 64 << 20, COUNT = 3000 };
    static const int data[COUNT];
    MPI_File file = open_new();
    struct rlimit old;
    CHECK_EQUAL(getrlimit(RLIMIT_FSIZE, &old), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    CHECK_EQUAL(setrlimit(RLIMIT_FSIZE, &(struct rlimit){LIMIT, old.rlim_max}), 0);
    CHECK_FAILS(MPI_File_write_at(file, LIMIT - 100, data, COUNT, MPI_INT, IGNORE), MPI_ERR_IO,
                "File too large");
    for (int period = ranks; period <= ranks + 1; period++) {
        view_every(file, LIMIT / 4 - COUNT + rank, period);
        CHECK_FAILS(MPI_File_write_at(file, 0, data, COUNT, MPI_INT, IGNORE), MPI_ERR_IO, "large");
        CHECK_FAILS(MPI_File_write_all(file, data, COUNT, MPI_INT, IGNORE), MPI_ERR_IO, "large");
    }
    CHECK_FAILS(MPI_File_set_size(file, LIMIT + 1), MPI_ERR_IO, "File too large");
    CHECK_EQUAL(setrlimit(RLIMIT_FSIZE, &old), 0);
    CHECK_OK(MPI_File_close(&file));
}

void test_errors(void)
{
    opening_fails_on_all_ranks();
    wrong_calls_change_nothing();
    a_full_disk_is_an_error();
    a_short_write_is_an_error();
}
