/* The clock, names, versions, memory and error codes. */
#include "communicator.h"
#include "process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { CACHE_LINE_BYTES = 64 };

static double seconds(int (*read_clock)(clockid_t, struct timespec *))
{
    struct timespec value = {0};
    (void)read_clock(CLOCK_MONOTONIC, &value);
    return (double)value.tv_sec + (double)value.tv_nsec * 1e-9;
}

double MPI_Wtime(void)
{
    return seconds(clock_gettime);
}

double MPI_Wtick(void)
{
    return seconds(clock_getres);
}

static int name_host(char *name, int *length)
{
    TRY(process_check_running());
    TRY(check_given(name, "name"));
    (void)snprintf(name, MPI_MAX_PROCESSOR_NAME, "%s",
                   ferry_host_name(process.world, ferry_rank(process.world)));
    return give(length, "resultlen", (int)strlen(name));
}

int MPI_Get_processor_name(char *name, int *resultlen)
{
    return finish(MPI_COMM_WORLD, __func__, name_host(name, resultlen));
}

int MPI_Get_version(int *version, int *subversion)
{
    TRY(finish(MPI_COMM_WORLD, __func__, give(version, "version", MPI_VERSION)));
    return finish(MPI_COMM_WORLD, __func__, give(subversion, "subversion", MPI_SUBVERSION));
}

static int name_library(char *version, int *length)
{
    TRY(check_given(version, "version"));
    (void)snprintf(version, MPI_MAX_LIBRARY_VERSION_STRING, "Ferry %s", ferry_version());
    return give(length, "resultlen", (int)strlen(version));
}

int MPI_Get_library_version(char *version, int *resultlen)
{
    return finish(MPI_COMM_WORLD, __func__, name_library(version, resultlen));
}

static int allocate(MPI_Aint size, MPI_Info info, void *place)
{
    if (size < 0)
        return FAIL(MPI_ERR_ARG, "the size is %td, below 0", size);
    TRY(check_info(info));
    TRY(check_given(place, "baseptr"));
    void *memory = NULL;
    if (posix_memalign(&memory, CACHE_LINE_BYTES, (size_t)size) != 0)
        return FAIL(MPI_ERR_NO_MEM, "cannot allocate %td bytes", size);
    memcpy(place, (const void *)&memory, sizeof memory);
    return MPI_SUCCESS;
}

int MPI_Alloc_mem(MPI_Aint size, MPI_Info info, void *baseptr)
{
    return finish(MPI_COMM_WORLD, __func__, allocate(size, info, baseptr));
}

int MPI_Free_mem(void *base)
{
    free(base);
    return MPI_SUCCESS;
}

int MPI_Error_class(int errorcode, int *errorclass)
{
    return finish(MPI_COMM_WORLD, __func__, error_classify(errorcode, errorclass));
}

int MPI_Error_string(int errorcode, char *string, int *resultlen)
{
    return finish(MPI_COMM_WORLD, __func__, error_describe(errorcode, string, resultlen));
}
