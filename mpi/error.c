/* Describes errors, and ends the job for those that are fatal. */
#include "error.h"

#include "process.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Closes the message of an abort, from which the other ranks read how to exit. A launcher reports
 * the status of whichever rank ends first, so they must all have the same. */
#define EXIT_MARK "; the job ends with status "

#define CLASS(name, meaning) [name] = #name ": " meaning

static const char *const classes[] = {
    CLASS(MPI_SUCCESS, "no error"),
    CLASS(MPI_ERR_BUFFER, "invalid buffer"),
    CLASS(MPI_ERR_COUNT, "invalid count"),
    CLASS(MPI_ERR_TYPE, "invalid datatype"),
    CLASS(MPI_ERR_TAG, "invalid tag"),
    CLASS(MPI_ERR_COMM, "invalid communicator"),
    CLASS(MPI_ERR_RANK, "invalid rank"),
    CLASS(MPI_ERR_REQUEST, "invalid request"),
    CLASS(MPI_ERR_ROOT, "invalid root"),
    CLASS(MPI_ERR_GROUP, "invalid group"),
    CLASS(MPI_ERR_OP, "invalid operation"),
    CLASS(MPI_ERR_TOPOLOGY, "invalid topology"),
    CLASS(MPI_ERR_DIMS, "invalid dimensions"),
    CLASS(MPI_ERR_ARG, "invalid argument"),
    CLASS(MPI_ERR_UNKNOWN, "unknown error"),
    CLASS(MPI_ERR_TRUNCATE, "message truncated"),
    CLASS(MPI_ERR_OTHER, "the call failed"),
    CLASS(MPI_ERR_INTERN, "internal error"),
    CLASS(MPI_ERR_IN_STATUS, "a request failed"),
    CLASS(MPI_ERR_PENDING, "request still pending"),
    CLASS(MPI_ERR_KEYVAL, "invalid attribute key"),
    CLASS(MPI_ERR_NO_MEM, "no memory"),
    CLASS(MPI_ERR_INFO, "invalid info"),
};

static _Thread_local char sentence[1024];
static _Thread_local int last_returned;

void error_explain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
}

const char *error_sentence(void)
{
    return sentence;
}

/* The program's exit handlers are skipped: they may call MPI, or wait for threads that do. */
static _Noreturn void leave(int status)
{
    (void)fflush(stdout);
    (void)fflush(stderr);
    _exit(status);
}

static _Noreturn void end_job(const char *call, const char *what, int status)
{
    (void)fflush(stdout);
    if (process.world)
        (void)fprintf(stderr, "ferry: rank %d: %s: %s\n", ferry_rank(process.world), call, what);
    else
        (void)fprintf(stderr, "ferry: %s: %s\n", call, what);
    (void)fflush(stderr);

    /* Where this thread may not call Ferry, the others learn of the end as of a lost rank. */
    if (process.world && operations_running == 0 &&
        (process.level == MPI_THREAD_MULTIPLE || process_is_main_thread())) {
        char message[128];
        (void)snprintf(message, sizeof message, "in %s" EXIT_MARK "%d", call, status);
        (void)ferry_abort(process.world, message);
    }
    leave(status);
}

int error_adopt(ferry_status status)
{
    error_explain("%s", ferry_last_error());
    if (status == FERRY_ERR_ABORTED) {
        const char *const mark = strstr(sentence, EXIT_MARK);
        if (mark) /* the rank that aborted has printed why */
            leave((int)strtol(mark + strlen(EXIT_MARK), NULL, 10));
        end_job("aborted", sentence, EXIT_FAILURE);
    }
    switch (status) {
    case FERRY_ERR_ARGUMENT: /* the layer has checked all but NULL and overlapping buffers */
        return MPI_ERR_BUFFER;
    case FERRY_ERR_TRUNCATED:
        return MPI_ERR_TRUNCATE;
    case FERRY_ERR_RESOURCE:
        return MPI_ERR_NO_MEM;
    default:
        return MPI_ERR_OTHER;
    }
}

int error_raise(MPI_Errhandler handler, const char *call, int class)
{
    if (handler != MPI_ERRORS_RETURN) {
        char what[sizeof sentence + 64];
        (void)snprintf(what, sizeof what, "%s: %s", classes[class], sentence);
        end_job(call, what, class);
    }
    last_returned = class;
    return class;
}

int MPI_Abort(MPI_Comm comm, int errorcode)
{
    (void)comm; /* Ferry fails a world as a whole */
    char what[64];
    (void)snprintf(what, sizeof what, "the program aborted with error code %d", errorcode);
    const int status = errorcode & 0xff;
    end_job(__func__, what, status == 0 && errorcode != 0 ? EXIT_FAILURE : status);
}

static int check_code(int code)
{
    if (code < 0 || (size_t)code >= sizeof classes / sizeof *classes)
        return FAIL(MPI_ERR_ARG, "%d is not an error code", code);
    return MPI_SUCCESS;
}

int error_classify(int code, int *class)
{
    TRY(check_code(code));
    return give(class, "errorclass", code);
}

int error_describe(int code, char *text, int *length)
{
    TRY(check_code(code));
    TRY(check_given(text, "string"));
    if (code != MPI_SUCCESS && code == last_returned)
        (void)snprintf(text, MPI_MAX_ERROR_STRING, "%.60s: %.440s", classes[code], sentence);
    else
        (void)snprintf(text, MPI_MAX_ERROR_STRING, "%s", classes[code]);
    return give(length, "resultlen", (int)strlen(text));
}
