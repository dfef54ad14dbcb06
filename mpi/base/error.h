/* Errors: their sentences, the checks that many calls share, and the end of the job. */
#ifndef MPI_BASE_ERROR_H
#define MPI_BASE_ERROR_H

#include "base/abi.h"

#include <ferry/ferry.h>

/* Which way a short call usually goes. That way then has no jump. */
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* On a variable's declaration: it is the library's own, and so is read in one instruction. */
#define HIDDEN __attribute__((visibility("hidden")))

#define TRY(attempt)                          \
    do {                                      \
        const int failure = (attempt);        \
        if (UNLIKELY(failure != MPI_SUCCESS)) \
            return failure;                   \
    } while (0)

/* Sets this thread's sentence, and is `class`. */
#define FAIL(class, ...) (error_explain(__VA_ARGS__), (class))
#define REQUIRE(condition, class, ...) ((condition) ? MPI_SUCCESS : FAIL(class, __VA_ARGS__))
#define GIVEN(pointer) REQUIRE((pointer) != NULL, MPI_ERR_ARG, "`%s` is NULL", #pointer)
/* Sets a result that the caller asked for. */
#define GIVE(place, value) \
    ((place) ? (*(place) = (value), MPI_SUCCESS) : FAIL(MPI_ERR_ARG, "`%s` is NULL", #place))

__attribute__((cold, format(printf, 1, 2))) void error_explain(const char *format, ...);
const char *error_sentence(void);

/* Takes over Ferry's sentence. It does not return if a rank has aborted, whatever the handler. */
__attribute__((cold)) int error_adopt(ferry_status status);

/* Such as "MPI_ERR_RANK: invalid rank", or NULL for what is no predefined class. */
const char *error_class_text(int class);

/* Prints `what`, and ends all ranks with an exit status that stands for `code`. */
_Noreturn void error_end_job(const char *call, const char *what, int code);
/* The same, for a code and this thread's sentence. */
_Noreturn void error_is_fatal(const char *call, int code);

INLINE int from_ferry(ferry_status status)
{
    if (status == FERRY_OK)
        return MPI_SUCCESS;
    const int class = error_adopt(status);
    if (class == MPI_SUCCESS)
        __builtin_unreachable();
    return class;
}

INLINE int check_count(MPI_Count count)
{
    return REQUIRE(count >= 0, MPI_ERR_COUNT, "a count is %ld, below 0", count);
}

/* An array may be NULL if it is empty. */
INLINE int check_array(const void *array, MPI_Count length, const char *name)
{
    TRY(REQUIRE(length >= 0, MPI_ERR_ARG, "the length of `%s` is %ld, below 0", name, length));
    return REQUIRE(array || length == 0, MPI_ERR_ARG, "`%s` is NULL", name);
}

INLINE int check_status(const MPI_Status *status)
{
    return REQUIRE(!status_is_ignored(status), MPI_ERR_ARG, "the status is NULL or ignored");
}

INLINE int out_of_memory(void)
{
    return FAIL(MPI_ERR_NO_MEM, "out of memory");
}

INLINE int check_memory(void *allocated)
{
    return allocated ? MPI_SUCCESS : out_of_memory();
}

/* For what a function of the program's has returned. */
INLINE int check_callback(int code, const char *role)
{
    return REQUIRE(code == MPI_SUCCESS, code, "the program's %s function returned %d", role, code);
}

/* Copies text to a place of `room` bytes, cut short if need be, and gives its length. */
int give_text(const char *text, char *place, size_t room, int *resultlen);

#endif
