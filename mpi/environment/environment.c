/* The clock, names, versions and memory. */
#include "base/entry.h"
#include "base/process.h"
#include "environment/info.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

const char ferry_mpi_library[] = FERRY_RELEASE;

static double seconds(int (*read_clock)(clockid_t, struct timespec *))
{
    struct timespec value = {0};
    (void)read_clock(CLOCK_MONOTONIC, &value);
    return (double)value.tv_sec + (double)value.tv_nsec * 1e-9;
}

ENTRY_OF(double, Wtime, void)
{
    return seconds(clock_gettime);
}

ENTRY_OF(double, Wtick, void)
{
    return seconds(clock_getres);
}

ENTRY(Get_processor_name, char *name, int *resultlen)
{
    NEED(process_check_running());
    const char *const host = ferry_host_name(process.world, ferry_rank(process.world));
    return END(give_text(host, name, MPI_MAX_PROCESSOR_NAME, resultlen));
}

ENTRY(Get_version, int *version, int *subversion)
{
    NEED(GIVE(version, MPI_VERSION));
    return END(GIVE(subversion, MPI_SUBVERSION));
}

ENTRY(Get_library_version, char *version, int *resultlen)
{
    return END(
        give_text("Ferry " FERRY_RELEASE, version, MPI_MAX_LIBRARY_VERSION_STRING, resultlen));
}

ENTRY(Alloc_mem, MPI_Aint size, MPI_Info info, void *baseptr)
{
    NEED(process_check_running());
    NEED(REQUIRE(size >= 0, MPI_ERR_ARG, "the size is %ld, below 0", size));
    NEED(info_check(info));
    NEED(GIVEN(baseptr));
    void *memory = NULL;
    NEED(REQUIRE(ferry_alloc(process.world, (size_t)size, &memory) == FERRY_OK, MPI_ERR_NO_MEM,
                 "cannot allocate %ld bytes", size));
    memcpy(baseptr, (const void *)&memory, sizeof memory);
    return MPI_SUCCESS;
}

ENTRY(Free_mem, void *base)
{
    if (process.stage == FINALIZED) /* which has freed it */
        return MPI_SUCCESS;
    NEED(process_check_running());
    return END(REQUIRE(ferry_free(process.world, base) == FERRY_OK, MPI_ERR_BASE, "%s",
                       ferry_last_error()));
}

ENTRY(Pcontrol, int level, ...)
{
    (void)level;
    return MPI_SUCCESS;
}

ENTRY(Abort, MPI_Comm comm, int errorcode)
{
    (void)comm; /* Ferry fails a world as a whole */
    char what[64];
    (void)snprintf(what, sizeof what, "the program aborted with error code %d", errorcode);
    error_end_job(CALL, what, errorcode);
}
