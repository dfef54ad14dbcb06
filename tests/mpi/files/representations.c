/* Files in external32, and in a representation of the program's. */
#include "files.h"

#include <stdlib.h>

/* A long has 4 bytes there, so the filetype shrinks with it. */
static void external32_is_big_endian(void)
{
    MPI_File file = open_new();
    MPI_Datatype own, pair;
    MPI_Aint extent = 0;
    MPI_Status status;
    MPI_Type_create_subarray(1, &ranks, (int[]){1}, &rank, MPI_ORDER_C, MPI_LONG, &own);
    MPI_Type_vector(2, 1, 2, MPI_LONG, &pair);
    MPI_Type_commit(&own);
    MPI_Type_commit(&pair);
    CHECK_OK(MPI_File_set_view(file, 0, MPI_LONG, own, "external32", MPI_INFO_NULL));
    CHECK_OK(MPI_File_get_type_extent(file, pair, &extent));
    CHECK_EQUAL(extent, 12);
    CHECK_OK(MPI_File_write_all(file, (long[]){0x01020300 + rank, -2, 9}, 3, MPI_LONG, &status));
    CHECK_EQUAL(count_in(&status, MPI_LONG), 3);
    unsigned char *const all = contents(12 * (size_t)ranks);
    CHECK(memcmp(all + 4, "\1\2\3\1", 4) == 0);
    CHECK(memcmp(all + 4 * ranks, "\xff\xff\xff\xfe", 4) == 0);

    /* The file ends within the second pair. */
    long back[6] = {0};
    int elements = 0;
    MPI_Request request;
    CHECK_OK(MPI_File_iread_at_all(file, 0, back, 2, pair, &request));
    MPI_Datatype kept;
    MPI_Type_dup(pair, &kept);
    MPI_Type_free(&pair);
    CHECK_OK(MPI_Wait(&request, &status));
    MPI_Get_elements(&status, kept, &elements);
    CHECK_EQUAL(elements, 3);
    CHECK(memcmp(back, (long[]){0x01020300 + rank, 0, -2, 9, 0, 0}, sizeof back) == 0);
    MPI_Type_free(&kept);
    MPI_Type_free(&own);
    CHECK_OK(MPI_File_close(&file));
    free(all);
}

static int one_byte(MPI_Datatype type, MPI_Aint *extent, void *extra_state)
{
    (void)extra_state;
    *extent = type == MPI_INT ? 1 : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

static int to_digits(void *ints, MPI_Datatype type, int count, void *digits, MPI_Offset position,
                     void *zero)
{
    for (int i = 0; i < count; i++) {
        const int value = ((int *)ints)[position + i];
        if (type != MPI_INT || value > 9)
            return MPI_ERR_ARG;
        ((char *)digits)[i] = (char)(*(char *)zero + value);
    }
    return MPI_SUCCESS;
}

static int from_digits(void *ints, MPI_Datatype type, int count, void *digits, MPI_Offset position,
                       void *zero)
{
    for (int i = 0; i < count; i++)
        ((int *)ints)[position + i] = ((char *)digits)[i] - *(char *)zero;
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static void the_program_converts(void)
{
    static char zero = '0';
    MPI_File file = open_new();
    int back[3] = {-1, -1, -1};
    CHECK_OK(MPI_Register_datarep("digits", from_digits, to_digits, one_byte, &zero));
    CHECK_FAILS(MPI_Register_datarep_c("digits", NULL, NULL, one_byte, NULL), MPI_ERR_DUP_DATAREP,
                "digits");
    CHECK_FAILS(MPI_File_set_view(file, 0, MPI_FLOAT, MPI_FLOAT, "digits", MPI_INFO_NULL),
                MPI_ERR_CONVERSION, "MPI_FLOAT");
    CHECK_OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "digits", MPI_INFO_NULL));
    CHECK_OK(MPI_File_write_ordered(file, (int[]){7, rank}, 2, MPI_INT, IGNORE));
    CHECK_FAILS(MPI_File_write(file, &(int){10}, 1, MPI_INT, IGNORE), MPI_ERR_CONVERSION,
                "returned");
    char *const all = contents(2 * (size_t)ranks);
    CHECK(memcmp(all, "7071", 4) == 0);
    CHECK_OK(MPI_File_read_at(file, 2 * ranks - 2, back, 3, MPI_INT, IGNORE));
    CHECK(back[0] == 7 && back[1] == ranks - 1 && back[2] == -1);
    CHECK_OK(MPI_File_close(&file));
    free(all);
}

void test_representations(void)
{
    external32_is_big_endian();
    the_program_converts();
}
