/* A link is an open instance: two private MPI communicators over its peers, and what is under way
 * on them. It outlives its instance, as ending.h explains. */
#ifndef MPI_LINK_H
#define MPI_LINK_H

#include "clock.h"
#include "inbox.h"
#include "matching.h"
#include "requests.h"
#include "runs.h"

/* How long a rank that has stopped waits for its peers to. One that has yet to hear of it may still
 * hand MPI a buffer, and gets that back only while this rank drains the link. */
enum { LINGER = 250 * MILLISECOND };

struct mpi_link {
    const ferry_services *core;
    ferry_instance *instance; /* NULL once the link has stopped serving tasks */
    int peer_count;
    MPI_Comm packets; /* all that the inbox receives */
    MPI_Comm bodies;  /* long messages and repeats */
    inbox inbox;
    void *outgoing; /* where the next packet is written */
    size_t outgoing_bytes;
    operation_table operations;
    unsigned polls; /* since the inbox was last read */
    receive_lines lines;
    run_table runs;

    size_t eager_limit, slices;
    bool staged; /* MPI gets only copies of the program's buffers, so a timeout need not wait */
    struct early_message *claiming; /* whose body has yet to turn up */
    struct body *refused;           /* the first of those that no receive will take */
    int64_t busy_until; /* how long the transfers under way may take if both sides keep at it */

    struct arrivals *arrivals; /* NULL unless MPI's blocking collectives are in use */

    bool *has_stopped; /* an entry a peer: its last packet has come */
    int stopped_count;
    int64_t looked_at; /* when a send last made sure that those two are current */
    bool failed, peer_failed;
    int64_t stopped_at, exit_timeout;
    mpi_link *next_retired;
};

static inline mpi_link *link_of(const ferry_view *view)
{
    return view->instance->state;
}

/* The slots open, close, abort, progress and wait. */
ferry_status link_open(ferry_view *view);
ferry_status link_close(ferry_instance *instance, bool failed);
void link_abort(ferry_instance *instance);
bool link_progress(ferry_instance *instance);
bool link_wait(ferry_instance *instance, ferry_wakeup *wakeup);

/* Drains a closed link once, and says whether it may be freed. */
bool link_is_finished(mpi_link *link);
void link_free(mpi_link *link);

/* Makes a communicator of the view's ranks. It blocks in MPI, so call it right after the core's
 * allgather, when all of them are bound to come. */
ferry_status link_make_comm(const ferry_view *view, MPI_Comm *comm);

/* These fail the world: the first two always, the others where they return NULL or false. No task
 * is completed after that; the one at hand simply stays pending until the core calls abort. */
void link_out_of_memory(mpi_link *link);
void link_fail(mpi_link *link, const char *call, int code);
void *link_allocate(mpi_link *link, size_t bytes);
bool link_is_usable(mpi_link *link);

static inline bool link_check(mpi_link *link, const char *call, int code)
{
    if (code != MPI_SUCCESS)
        link_fail(link, call, code);
    return code == MPI_SUCCESS;
}

#endif
