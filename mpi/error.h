/* Errors. Inside the layer a function returns an MPI error class and leaves a sentence; an entry
 * point then hands both to the communicator's error handler, with finish(). */
#ifndef COMPAT_ERROR_H
#define COMPAT_ERROR_H

#include "inline.h"

#include <ferry/ferry.h>
#include <mpi.h>

#define TRY(attempt)                   \
    do {                               \
        const int failure = (attempt); \
        if (failure != MPI_SUCCESS)    \
            return failure;            \
    } while (0)

/* Sets this thread's sentence, and is `class`. */
#define FAIL(class, ...) (error_explain(__VA_ARGS__), (class))

__attribute__((cold, format(printf, 1, 2))) void error_explain(const char *format, ...);
const char *error_sentence(void);

/* Takes over Ferry's sentence. It does not return if a rank has aborted, whatever the handler. */
__attribute__((cold)) int error_adopt(ferry_status status);

/* Returns `class`, or ends the job, as `handler` says. */
__attribute__((cold)) int error_raise(MPI_Errhandler handler, const char *call, int class);

int error_classify(int code, int *class);
int error_describe(int code, char *text, int *length);

INLINE int from_ferry(ferry_status status)
{
    return status == FERRY_OK ? MPI_SUCCESS : error_adopt(status);
}

INLINE int check_given(const void *pointer, const char *name)
{
    return pointer ? MPI_SUCCESS : FAIL(MPI_ERR_ARG, "`%s` is NULL", name);
}

INLINE int check_count(int count)
{
    return count >= 0 ? MPI_SUCCESS : FAIL(MPI_ERR_COUNT, "a count is %d, below 0", count);
}

INLINE int check_info(MPI_Info info)
{
    return info == MPI_INFO_NULL ? MPI_SUCCESS : FAIL(MPI_ERR_INFO, "`info` is not MPI_INFO_NULL");
}

INLINE int check_memory(void *allocated)
{
    return allocated ? MPI_SUCCESS : FAIL(MPI_ERR_NO_MEM, "out of memory");
}

/* Sets an `int` that the caller asked for. */
INLINE int give(int *place, const char *name, int value)
{
    TRY(check_given(place, name));
    *place = value;
    return MPI_SUCCESS;
}

#endif
