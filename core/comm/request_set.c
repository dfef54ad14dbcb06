/* Requests that are waited for together. */
#include "comm/request_set.h"

#include "base/error.h"
#include "runtime/failure.h"
#include "runtime/wait.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 64 };

static void drop_ended(request_set *self)
{
    size_t kept = 0;
    for (size_t i = 0; i < self->count; i++) {
        if (self->requests[i]->status == FERRY_AGAIN)
            self->requests[kept++] = self->requests[i];
        else
            request_destroy(self->requests[i]);
    }
    self->count = kept;
}

/* It leaves half the places free, so that a request costs constant time on average. */
static ferry_status make_room(request_set *self, world *w)
{
    (void)progress(w);
    drop_ended(self);
    if (self->count < self->capacity / 2)
        return FERRY_OK;
    const size_t capacity = self->capacity > 0 ? 2 * self->capacity : FIRST_CAPACITY;
    ferry_request **const requests = reallocarray(self->requests, capacity, sizeof *requests);
    if (!requests)
        return error_memory("the accesses to a window");
    self->requests = requests;
    self->capacity = capacity;
    return FERRY_OK;
}

ferry_status request_set_add(request_set *self, ferry_comm *comm, ferry_request **added)
{
    if (self->count == self->capacity)
        TRY(make_room(self, comm->world));
    if (has_failed(comm->world))
        return failure_report(comm->world);
    *added = request_create(comm);
    if (!*added)
        return FERRY_ERR_RESOURCE;
    self->requests[self->count++] = *added;
    return FERRY_OK;
}

/* Each is taken out before its wait, during which another thread may add more. */
void request_set_waitall(request_set *self)
{
    while (self->count > 0) {
        ferry_request *const last = self->requests[--self->count];
        (void)wait_for(last);
        request_destroy(last);
    }
}

void request_set_free(request_set *self)
{
    while (self->count > 0)
        request_destroy(self->requests[--self->count]);
    free(self->requests);
}
