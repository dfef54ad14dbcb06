/* How the library's entry points are written. Inside the library a function returns an error code
 * and leaves a sentence. An entry point hands both to a communicator's error handler. */
#ifndef MPI_BASE_ENTRY_H
#define MPI_BASE_ENTRY_H

#include "base/error.h"

/* Begins the definition of PMPI_name. MPI_name is the same function, until a profiler has one. */
#define ENTRY_OF(result, name, ...)                                             \
    result MPI_##name(__VA_ARGS__) __attribute__((weak, alias("PMPI_" #name))); \
    result PMPI_##name(__VA_ARGS__)
#define ENTRY(name, ...) ENTRY_OF(int, name, __VA_ARGS__)

/* The files called counted.c are compiled twice: for MPI_Send and so on, and for MPI_Send_c. */
#ifdef WIDE_COUNTS
#define COUNTED(name, ...) ENTRY(name##_c, __VA_ARGS__)
typedef MPI_Count count_type;
typedef MPI_Aint displacement_type;
#else
#define COUNTED(name, ...) ENTRY(name, __VA_ARGS__)
typedef int count_type, displacement_type;
#endif

/* The entry point's name, without its P. */
#define CALL (&__func__[1])

/* Returns `code`, unless the handler of `comm`, or else of the world, ends the job. */
__attribute__((cold)) int errhandler_raise(MPI_Comm comm, const char *call, int code);

INLINE int finish(MPI_Comm comm, const char *call, int code)
{
    if (code != MPI_SUCCESS)
        (void)errhandler_raise(comm, call, code);
    return code;
}

/* END is the result of an entry point, and NEED a step of one, which returns if that fails. An
 * error that concerns no communicator goes to the world's handler. */
#define END_ON(comm, attempt) finish(comm, CALL, attempt)
#define NEED_ON(comm, attempt) TRY(END_ON(comm, attempt))
#define END(attempt) END_ON(MPI_COMM_WORLD, attempt)
#define NEED(attempt) TRY(END(attempt))

/* An array of the program's, of int or else of 64 bits. */
typedef struct {
    const void *at;
    bool is_wide;
} numbers;

#define NUMBERS(array) ((numbers){array, sizeof *(array) == sizeof(MPI_Count)})

INLINE MPI_Count number_at(numbers array, size_t i)
{
    return array.is_wide ? ((const MPI_Count *)array.at)[i] : ((const int *)array.at)[i];
}

/* As the standard says, a count that its type cannot hold is MPI_UNDEFINED. */
INLINE count_type count_or_undefined(MPI_Count count)
{
    return (count_type)count == count ? (count_type)count : MPI_UNDEFINED;
}

#endif
