/* Describes errors, and ends the job for those that are fatal. */
#include "base/error.h"

#include "base/process.h"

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
    CLASS(MPI_ERR_ACCESS, "permission denied"),
    CLASS(MPI_ERR_AMODE, "invalid access mode"),
    CLASS(MPI_ERR_BAD_FILE, "invalid file name"),
    CLASS(MPI_ERR_CONVERSION, "a conversion failed"),
    CLASS(MPI_ERR_DUP_DATAREP, "the data representation exists"),
    CLASS(MPI_ERR_FILE_EXISTS, "the file exists"),
    CLASS(MPI_ERR_FILE_IN_USE, "the file is in use"),
    CLASS(MPI_ERR_FILE, "invalid file"),
    CLASS(MPI_ERR_INFO_KEY, "invalid info key"),
    CLASS(MPI_ERR_INFO_VALUE, "invalid info value"),
    CLASS(MPI_ERR_INFO_NOKEY, "no such info key"),
    CLASS(MPI_ERR_IO, "input or output failed"),
    CLASS(MPI_ERR_NAME, "no such service name"),
    CLASS(MPI_ERR_NOT_SAME, "the ranks differ"),
    CLASS(MPI_ERR_NO_SPACE, "no space left"),
    CLASS(MPI_ERR_NO_SUCH_FILE, "no such file"),
    CLASS(MPI_ERR_PORT, "invalid port"),
    CLASS(MPI_ERR_QUOTA, "quota exceeded"),
    CLASS(MPI_ERR_READ_ONLY, "the file is read-only"),
    CLASS(MPI_ERR_SERVICE, "invalid service"),
    CLASS(MPI_ERR_SPAWN, "cannot start processes"),
    CLASS(MPI_ERR_UNSUPPORTED_DATAREP, "unsupported data representation"),
    CLASS(MPI_ERR_UNSUPPORTED_OPERATION, "unsupported operation"),
    CLASS(MPI_ERR_WIN, "invalid window"),
    CLASS(MPI_ERR_BASE, "invalid base address"),
    CLASS(MPI_ERR_LOCKTYPE, "invalid lock type"),
    CLASS(MPI_ERR_RMA_CONFLICT, "conflicting accesses"),
    CLASS(MPI_ERR_RMA_SYNC, "wrong synchronization"),
    CLASS(MPI_ERR_SIZE, "invalid size"),
    CLASS(MPI_ERR_DISP, "invalid displacement"),
    CLASS(MPI_ERR_ASSERT, "invalid assertion"),
    CLASS(MPI_ERR_RMA_RANGE, "access outside the window"),
    CLASS(MPI_ERR_RMA_ATTACH, "cannot attach the memory"),
    CLASS(MPI_ERR_RMA_SHARED, "cannot share the memory"),
    CLASS(MPI_ERR_RMA_FLAVOR, "wrong kind of window"),
    CLASS(MPI_ERR_SESSION, "invalid session"),
    CLASS(MPI_ERR_PROC_ABORTED, "a process aborted"),
    CLASS(MPI_ERR_VALUE_TOO_LARGE, "value too large"),
    [ABI_ERR_ERRHANDLER] = "MPI_ERR_ERRHANDLER: invalid error handler",
    [ABI_ERR_ABI] = "MPI_ERR_ABI: the Fortran ABI is set already",
};

static _Thread_local char sentence[1024];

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

void error_end_job(const char *call, const char *what, int code)
{
    const int status = code != 0 && (code & 0xff) == 0 ? EXIT_FAILURE : code & 0xff;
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
        error_end_job("aborted", sentence, EXIT_FAILURE);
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

const char *error_class_text(int class)
{
    if (class == MPI_ERR_LASTCODE)
        return "MPI_ERR_LASTCODE: the last predefined code";
    return (size_t) class < sizeof classes / sizeof *classes ? classes[class] : NULL;
}

void error_is_fatal(const char *call, int code)
{
    char what[sizeof sentence + 128];
    const char *const class = error_class_text(code);
    (void)snprintf(what, sizeof what, "%s: %s", class ? class : "an error of the program's",
                   sentence);
    error_end_job(call, what, code);
}

int give_text(const char *text, char *place, size_t room, int *resultlen)
{
    TRY(REQUIRE(place, MPI_ERR_ARG, "the place for the text is NULL"));
    (void)snprintf(place, room, "%s", text);
    return GIVE(resultlen, (int)strlen(place));
}
