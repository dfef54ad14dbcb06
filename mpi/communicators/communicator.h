/* Communicators. An intercommunicator is one of Ferry's over both groups, one after the other. */
#ifndef MPI_COMMUNICATORS_COMMUNICATOR_H
#define MPI_COMMUNICATORS_COMMUNICATOR_H

#include "base/process.h"
#include "communicators/attributes.h"
#include "communicators/group.h"
#include "topologies/topology.h"

#include <stdatomic.h>

/* The tags of the library's own messages, which go aside from the program's. */
enum {
    TAG_ANNOUNCEMENT,
    TAG_RANGE = 1 << 16,
    TAG_FIRST_PIECES = TAG_RANGE,
    TAG_FIRST_EXCHANGE = 2 * TAG_RANGE,
    TAG_FIRST_INTRODUCTION = 3 * TAG_RANGE
};

/* What the sender of a message in pieces says of it; see messages/pipeline.h. */
typedef struct announcement {
    struct announcement *next;
    int source;
    struct {
        size_t length, piece_bytes;
        int tag, pieces_tag;
        uint64_t stamp, displaced; /* the first piece begins with the one, in place of the other */
    } says;
} announcement;

typedef struct {
    ferry_comm *ferry;
    int rank, size;        /* in the local group */
    int peers, first_peer; /* the group that messages go to, and Ferry's rank of its first */
    int holders;           /* the program and its requests, under requests_lock() */
    ferry_comm *local;     /* an intercommunicator's local group, or NULL */
    MPI_Comm handle;
    _Atomic MPI_Errhandler handler;
    int *world_ranks; /* for each of Ferry's ranks */
    topology *topology;
    attribute *attributes;
    unsigned exchanges; /* the collectives that it has begun as messages */

    /* The pipelines', under ferry_lock(). */
    struct pipeline *oldest_receive, *newest_receive;
    _Atomic uint64_t turns; /* the receives that have joined that list; read under no lock */
    size_t unannounced;
    announcement *announcements;

    char name[MPI_MAX_OBJECT_NAME];
} communicator;

/* MPI_COMM_WORLD and MPI_COMM_SELF. */
extern HIDDEN communicator communicators_predefined[2];

int communicators_open(void);

/* NULL if it is none. */
INLINE communicator *communicator_of(MPI_Comm handle)
{
    if (LIKELY(handle == MPI_COMM_WORLD))
        return &communicators_predefined[0];
    if (handle == MPI_COMM_SELF)
        return &communicators_predefined[1];
    return handle_find(HANDLE_COMM, handle);
}

INLINE int communicator_find(MPI_Comm handle, communicator **found)
{
    TRY(process_check_running());
    *found = communicator_of(handle);
    return handle_check(*found, HANDLE_COMM, handle, MPI_ERR_COMM);
}

INLINE int intracommunicator_find(MPI_Comm handle, communicator **found)
{
    TRY(communicator_find(handle, found));
    return REQUIRE(!(*found)->local, MPI_ERR_COMM, "this call is not for an intercommunicator");
}

INLINE int intercommunicator_find(MPI_Comm handle, communicator **found)
{
    TRY(communicator_find(handle, found));
    return REQUIRE((*found)->local, MPI_ERR_COMM, "this call is only for an intercommunicator");
}

/* Of a peer. `class` is MPI_ERR_RANK or MPI_ERR_ROOT. */
INLINE int check_rank(const communicator *comm, int rank, const char *role, int class)
{
    return REQUIRE(rank >= 0 && rank < comm->peers, class,
                   "the %s is %d, but ranks run from 0 to %d", role, rank, comm->peers - 1);
}

INLINE int check_tag(int tag)
{
    return REQUIRE(tag >= 0 && tag <= FERRY_TAG_MAX, MPI_ERR_TAG,
                   "the tag is %d, but tags run from 0 to %d", tag, FERRY_TAG_MAX);
}

/* Ferry's rank of the local group's first. */
INLINE int communicator_first_local(const communicator *comm)
{
    return comm->local && comm->first_peer == 0 ? comm->peers : 0;
}

INLINE members communicator_local_group(const communicator *comm)
{
    return (members){comm->size, comm->world_ranks + communicator_first_local(comm)};
}

INLINE members communicator_remote_group(const communicator *comm)
{
    return (members){comm->peers, comm->world_ranks + comm->first_peer};
}

void communicator_destroy(communicator *comm);

/* The caller has requests_lock(). */
INLINE void communicator_drop(communicator *comm)
{
    if (UNLIKELY(--comm->holders == 0))
        communicator_destroy(comm);
}

/* Deletes its attributes, frees its handle and drops it. It stays if a delete function fails. */
int communicator_free(communicator *comm);

int communicator_set_attribute(MPI_Comm comm, int keyval, void *value, value_form form);
int communicator_get_attribute(MPI_Comm comm, int keyval, void *place, int *flag, value_form form);

/* ---- Making communicators, in create.c. Each takes its parent's error handler. --------------- */

/* Gives the group's ranks in the parent's local group, in an array that the caller frees. */
int communicator_find_subgroup(const communicator *parent, MPI_Group group, members *found,
                               int **ranks);

/* Collective. A color of MPI_UNDEFINED gives MPI_COMM_NULL. */
int communicator_split(communicator *parent, int color, int key, MPI_Comm *newcomm);
/* Collective: a copy with the topology, but with no attributes and no handle of its own. */
int communicator_clone(const communicator *parent, communicator **clone);

#endif
