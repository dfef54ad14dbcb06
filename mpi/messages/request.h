/* Requests. An MPI_Request is the number of a record, which has one of Ferry's requests while it is
 * active. */
#ifndef MPI_MESSAGES_REQUEST_H
#define MPI_MESSAGES_REQUEST_H

#include "messages/transfer.h"

typedef struct request_record request_record;

/* What differs among the kinds of request. Any may be NULL. */
typedef struct {
    bool is_collective;  /* and so it is never cancelled, or freed while it runs */
    bool finishes_again; /* in each call that gives its status */
    int (*start)(request_record *inactive); /* a persistent one */
    int (*cancel)(request_record *active);
    /* Once for each run, given how Ferry's request ended. It finds the status empty. */
    int (*finish)(request_record *ended, ferry_message got, MPI_Status *status);
    /* In place of MPI_Request_free's own work, while it is active. */
    int (*abandon)(request_record *active);
    int (*release)(request_record *inactive);
} request_methods;

struct request_record {
    _Alignas(64) ferry_request *running; /* with all that a plain wait needs in one cache line */
    const request_methods *methods;      /* NULL while the record is free */
    MPI_Request handle;
    bool is_persistent;
    bool is_plain;   /* if it succeeds, it needs no method */
    bool is_settled; /* it has finished, with `outcome`, but is still active */
    union {
        request_record *next; /* in the list of free records, or of freed messages */
        void *state;          /* of any other kind */
    };
    transfer transfer; /* every kind holds its `comm`; the rest is a message's */
    MPI_Status outcome;
};

enum { REQUESTS_IN_BLOCK = 256, REQUEST_BLOCKS = HANDLE_KIND_STEP / REQUESTS_IN_BLOCK };

/* Written under requests_lock(). A record never moves. */
extern HIDDEN request_record *request_blocks[REQUEST_BLOCKS], *first_free_request;

/* NULL if it is none. */
INLINE request_record *request_of(MPI_Request handle)
{
    const unsigned number = (unsigned)handle - handle_first(HANDLE_REQUEST);
    request_record *const block =
        number < HANDLE_KIND_STEP ? request_blocks[number / REQUESTS_IN_BLOCK] : NULL;
    return block && block[number % REQUESTS_IN_BLOCK].methods ? &block[number % REQUESTS_IN_BLOCK]
                                                              : NULL;
}

INLINE int request_find(const MPI_Request *handle, request_record **found)
{
    TRY(process_check_running());
    TRY(REQUIRE(handle, MPI_ERR_REQUEST, "the request's address is NULL"));
    *found = request_of(*handle);
    return handle_check(*found, HANDLE_REQUEST, *handle, MPI_ERR_REQUEST);
}

__attribute__((cold)) int requests_grow(void);

/* These two need requests_lock(). The record is plain, and inactive. */
INLINE int request_create(communicator *comm, const request_methods *methods, request_record **made)
{
    if (!first_free_request)
        TRY(requests_grow());
    request_record *const taken = *made = first_free_request;
    first_free_request = taken->next;
    taken->methods = methods;
    taken->is_persistent = taken->is_settled = false;
    taken->is_plain = true;
    taken->transfer.comm = comm;
    comm->holders++;
    return MPI_SUCCESS;
}

INLINE void request_recycle(request_record *inactive)
{
    inactive->methods = NULL;
    inactive->next = first_free_request;
    first_free_request = inactive;
    communicator_drop(inactive->transfer.comm);
}

/* One that is not plain. */
int request_create_with(communicator *comm, const request_methods *methods, void *state,
                        request_record **made);
/* Releases and recycles it. */
int request_destroy(request_record *inactive);
/* Gives the program the request if `code` is a success. Otherwise it waits for it and destroys it.
 */
int request_hand_over(request_record *made, int code, MPI_Request *handle);

/* Gives the code and the status of a request, once Ferry's has ended as `got` says. */
int request_finish(request_record *ended, const ferry_message *got, MPI_Status *status);

#endif
