/* A generalized request is a compound request with no steps, which the program closes. */
#include "messages/generalized.h"

#include "messages/request.h"

#include <stdlib.h>

typedef struct {
    MPI_Grequest_query_function *query;
    MPI_Grequest_free_function *free;
    MPI_Grequest_cancel_function *cancel;
    void *extra_state;
    bool is_fortran;
    bool is_complete, is_abandoned; /* under requests_lock() */
} generalized;

/* Calls a function of the program's as Fortran's subroutine. `second` may be NULL. */
static int call_fortran(void (*subroutine)(void), void *extra_state, void *second)
{
    MPI_Fint code = MPI_SUCCESS;
    if (second)
        ((void (*)(void *, void *, MPI_Fint *))subroutine)(extra_state, second, &code);
    else
        ((void (*)(void *, MPI_Fint *))subroutine)(extra_state, &code);
    return code;
}

static int query(request_record *ended, ferry_message got, MPI_Status *status)
{
    const generalized *const own = ended->state;
    TRY(from_ferry(got.status));
    status->MPI_ERROR = MPI_SUCCESS;
    if (!own->query)
        return MPI_SUCCESS;
    return check_callback(own->is_fortran
                              ? call_fortran((void (*)(void))own->query, own->extra_state, status)
                              : own->query(own->extra_state, status),
                          "query");
}

static int cancel(request_record *active)
{
    requests_lock();
    const generalized own = *(const generalized *)active->state;
    requests_unlock();
    if (!own.cancel)
        return MPI_SUCCESS;
    return check_callback(own.is_fortran ? call_fortran((void (*)(void))own.cancel, own.extra_state,
                                                        &(MPI_Fint){own.is_complete})
                                         : own.cancel(own.extra_state, own.is_complete),
                          "cancel");
}

static int release(request_record *inactive)
{
    const generalized own = *(const generalized *)inactive->state;
    free(inactive->state);
    if (!own.free)
        return MPI_SUCCESS;
    return check_callback(own.is_fortran
                              ? call_fortran((void (*)(void))own.free, own.extra_state, NULL)
                              : own.free(own.extra_state),
                          "free");
}

/* A request that is both complete and freed ends with whichever comes second. */
static int mark(request_record *active, bool *flag)
{
    const generalized *const own = active->state;
    requests_lock();
    const bool was_complete = own->is_complete;
    *flag = true;
    const bool ends = own->is_complete && own->is_abandoned;
    if (own->is_complete && !was_complete && active->running)
        ferry_compound_close(active->running);
    requests_unlock();
    if (!ends)
        return MPI_SUCCESS;
    (void)ferry_wait(&active->running, NULL);
    return request_destroy(active);
}

static int abandon(request_record *active)
{
    return mark(active, &((generalized *)active->state)->is_abandoned);
}

static const request_methods methods = {.finishes_again = true,
                                        .cancel = cancel,
                                        .finish = query,
                                        .abandon = abandon,
                                        .release = release};

ENTRY(Grequest_start, MPI_Grequest_query_function *query_fn, MPI_Grequest_free_function *free_fn,
      MPI_Grequest_cancel_function *cancel_fn, void *extra_state, MPI_Request *request)
{
    communicator *world = NULL;
    NEED(communicator_find(MPI_COMM_WORLD, &world));
    NEED(GIVE(request, MPI_REQUEST_NULL));
    generalized *const own = calloc(1, sizeof *own);
    NEED(check_memory(own));
    request_record *made = NULL;
    const int code = request_create_with(world, &methods, own, &made);
    if (code != MPI_SUCCESS)
        free(own);
    NEED(code);
    NEED(request_hand_over(made, from_ferry(ferry_compound_begin(world->ferry, &made->running)),
                           request));
    *own = (generalized){query_fn, free_fn, cancel_fn, .extra_state = extra_state};
    return MPI_SUCCESS;
}

ENTRY(Grequest_complete, MPI_Request request)
{
    request_record *found = NULL;
    NEED(request_find(&request, &found));
    NEED(REQUIRE(found->methods == &methods, MPI_ERR_REQUEST,
                 "the request is not a generalized one"));
    return END(mark(found, &((generalized *)found->state)->is_complete));
}

void generalized_use_fortran(MPI_Request request)
{
    const request_record *const found = request_of(request);
    if (found && found->methods == &methods)
        ((generalized *)found->state)->is_fortran = true;
}
