/* Error handlers, and the classes, codes and texts of errors. */
#include "environment/errhandler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    MPI_Comm_errhandler_function *function; /* or else the closure has one */
    errhandler_closure closure;
    handle_kind kind;
    int holders;
} own_handler;

/* The code that this thread's sentence explains. */
static _Thread_local int last_raised;

/* ---- Handlers ------------------------------------------------------------------------------- */

static int check_handler(MPI_Errhandler handle)
{
    if (handle == MPI_ERRORS_ARE_FATAL || handle == MPI_ERRORS_ABORT || handle == MPI_ERRORS_RETURN)
        return MPI_SUCCESS;
    return handle_check(handle_find(HANDLE_ERRHANDLER, handle), HANDLE_ERRHANDLER, handle,
                        MPI_ERR_ARG);
}

static void add_holders(MPI_Errhandler handle, int more)
{
    objects_lock();
    own_handler *const own = handle_find(HANDLE_ERRHANDLER, handle);
    if (own && (own->holders += more) == 0) {
        if (own->closure.destroy)
            own->closure.destroy(own->closure.state);
        free(handle_free(handle));
    }
    objects_unlock();
}

void errhandler_hold(MPI_Errhandler handle)
{
    add_holders(handle, 1);
}

void errhandler_drop(MPI_Errhandler handle)
{
    add_holders(handle, -1);
}

bool errhandler_is_fatal(const communicator *comm)
{
    const MPI_Errhandler handler = comm->handler;
    return handler == MPI_ERRORS_ARE_FATAL || handler == MPI_ERRORS_ABORT;
}

int errhandler_raise_on(const communicator *comm, const char *call, int code)
{
    if (errhandler_is_fatal(comm))
        error_is_fatal(call, code);
    last_raised = code;
    objects_lock();
    const own_handler *const found = handle_find(HANDLE_ERRHANDLER, comm->handler);
    const own_handler own = found ? *found : (own_handler){0};
    objects_unlock();
    MPI_Comm handle = comm->handle;
    MPI_File file = handle_to_file(handle);
    if (own.function)
        own.function(own.kind == HANDLE_FILE ? (void *)&file : &handle, &(int){code}, call);
    else if (own.closure.of_file)
        own.closure.of_file(file, code, own.closure.state);
    else if (own.closure.of_other)
        own.closure.of_other(handle, code, own.closure.state);
    return code;
}

int errhandler_raise(MPI_Comm comm, const char *call, int code)
{
    const communicator *const own = communicator_of(comm);
    return errhandler_raise_on(own ? own : communicator_of(MPI_COMM_WORLD), call, code);
}

int errhandler_create(handle_kind kind, MPI_Comm_errhandler_function *function,
                      MPI_Errhandler *errhandler)
{
    TRY(GIVEN(function));
    TRY(GIVEN(errhandler));
    const own_handler own = {function, .kind = kind, .holders = 1};
    return handle_create_copy(HANDLE_ERRHANDLER, &own, sizeof own, errhandler);
}

int errhandler_create_closure(handle_kind kind, errhandler_closure closure,
                              MPI_Errhandler *errhandler)
{
    TRY(REQUIRE(closure.of_file || closure.of_other, MPI_ERR_ARG, "`function` is NULL"));
    TRY(GIVEN(errhandler));
    const own_handler own = {.closure = closure, .kind = kind, .holders = 1};
    return handle_create_copy(HANDLE_ERRHANDLER, &own, sizeof own, errhandler);
}

int errhandler_set(communicator *comm, handle_kind kind, MPI_Errhandler errhandler)
{
    TRY(check_handler(errhandler));
    const own_handler *const own = handle_find(HANDLE_ERRHANDLER, errhandler);
    TRY(REQUIRE(!own || own->kind == kind, MPI_ERR_ARG,
                "the error handler was made for another kind of object"));
    objects_lock();
    errhandler_hold(errhandler);
    errhandler_drop(atomic_exchange(&comm->handler, errhandler));
    objects_unlock();
    return MPI_SUCCESS;
}

int errhandler_get(const communicator *comm, MPI_Errhandler *errhandler)
{
    TRY(GIVEN(errhandler));
    objects_lock();
    *errhandler = comm->handler;
    errhandler_hold(*errhandler);
    objects_unlock();
    return MPI_SUCCESS;
}

void errhandler_call(const communicator *comm, const char *call, int code)
{
    (void)errhandler_raise_on(comm, call, FAIL(code, "the program raised code %d", code));
}

ENTRY(Comm_create_errhandler, MPI_Comm_errhandler_function *function, MPI_Errhandler *errhandler)
{
    return END(errhandler_create(HANDLE_COMM, function, errhandler));
}

ENTRY(Comm_set_errhandler, MPI_Comm comm, MPI_Errhandler errhandler)
{
    communicator *found = NULL;
    NEED(communicator_find(comm, &found));
    return END_ON(comm, errhandler_set(found, HANDLE_COMM, errhandler));
}

ENTRY(Comm_get_errhandler, MPI_Comm comm, MPI_Errhandler *errhandler)
{
    communicator *found = NULL;
    NEED(communicator_find(comm, &found));
    return END_ON(comm, errhandler_get(found, errhandler));
}

ENTRY(Comm_call_errhandler, MPI_Comm comm, int errorcode)
{
    communicator *found = NULL;
    NEED(communicator_find(comm, &found));
    errhandler_call(found, CALL, errorcode);
    return MPI_SUCCESS;
}

ENTRY(Errhandler_free, MPI_Errhandler *errhandler)
{
    NEED(GIVEN(errhandler));
    NEED(check_handler(*errhandler));
    errhandler_drop(*errhandler);
    *errhandler = MPI_ERRHANDLER_NULL;
    return MPI_SUCCESS;
}

/* ---- Codes ---------------------------------------------------------------------------------- */

typedef struct {
    int class;
    char text[MPI_MAX_ERROR_STRING];
} error_code;

int error_last_used_code = MPI_ERR_LASTCODE;
static error_code *added; /* those above MPI_ERR_LASTCODE */

static int find_code(int code, error_code *found)
{
    objects_lock();
    const bool is_added = code > MPI_ERR_LASTCODE && code <= error_last_used_code;
    if (is_added)
        *found = added[code - MPI_ERR_LASTCODE - 1];
    objects_unlock();
    if (is_added)
        return MPI_SUCCESS;
    const char *const text = error_class_text(code);
    TRY(REQUIRE(text, MPI_ERR_ARG, "%d is not an error code", code));
    const bool is_explained = code != MPI_SUCCESS && code == last_raised;
    found->class = code;
    (void)snprintf(found->text, sizeof found->text, is_explained ? "%.68s: %.440s" : "%s%.0s", text,
                   error_sentence());
    return MPI_SUCCESS;
}

/* With no class, the code is its own. */
static int add_code(const int *class, int *code)
{
    objects_lock();
    const size_t count = (size_t)(error_last_used_code - MPI_ERR_LASTCODE);
    error_code *const grown = realloc(added, (count + 1) * sizeof *added);
    if (grown) {
        added = grown;
        *code = ++error_last_used_code;
        added[count] = (error_code){.class = class ? *class : *code};
    }
    objects_unlock();
    return check_memory(grown);
}

ENTRY(Add_error_class, int *errorclass)
{
    NEED(GIVEN(errorclass));
    return END(add_code(NULL, errorclass));
}

ENTRY(Add_error_code, int errorclass, int *errorcode)
{
    error_code found;
    NEED(find_code(errorclass, &found));
    NEED(GIVEN(errorcode));
    return END(add_code(&found.class, errorcode));
}

ENTRY(Add_error_string, int errorcode, const char *string)
{
    error_code found;
    NEED(find_code(errorcode, &found));
    NEED(REQUIRE(errorcode > MPI_ERR_LASTCODE, MPI_ERR_ARG, "code %d is predefined", errorcode));
    NEED(GIVEN(string));
    objects_lock();
    (void)snprintf(added[errorcode - MPI_ERR_LASTCODE - 1].text, sizeof found.text, "%s", string);
    objects_unlock();
    return MPI_SUCCESS;
}

ENTRY(Error_class, int errorcode, int *errorclass)
{
    error_code found;
    NEED(find_code(errorcode, &found));
    return END(GIVE(errorclass, found.class));
}

ENTRY(Error_string, int errorcode, char *string, int *resultlen)
{
    error_code found;
    NEED(find_code(errorcode, &found));
    return END(give_text(found.text, string, MPI_MAX_ERROR_STRING, resultlen));
}
