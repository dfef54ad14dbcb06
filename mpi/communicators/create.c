/* Makes communicators and intercommunicators. */
#include "communicators/communicator.h"
#include "environment/errhandler.h"
#include "environment/info.h"
#include "messages/request.h"

#include <stdlib.h>
#include <string.h>

/* For the calls that all of a parent's ranks make, and so never at once. */
enum { TAG_OF_COLLECTIVE = 0 };

static int all_ranks(const communicator *comm)
{
    return comm->local ? comm->size + comm->peers : comm->size;
}

/* Like `model`, with its own copy of the world's ranks, and as yet with nothing of Ferry's. */
static int allocate(const communicator *parent, const communicator *model, int ranks,
                    communicator **made)
{
    int *const world_ranks = calloc((size_t)ranks, sizeof(int));
    *made = world_ranks ? malloc(sizeof **made) : NULL;
    if (!*made) {
        free(world_ranks);
        return FAIL(MPI_ERR_NO_MEM, "out of memory");
    }
    objects_lock();
    **made = (communicator){.rank = model->rank,
                            .size = model->size,
                            .peers = model->peers,
                            .first_peer = model->first_peer,
                            .holders = 1,
                            .handle = parent->handle,
                            .handler = parent->handler,
                            .world_ranks = world_ranks};
    errhandler_hold((*made)->handler);
    objects_unlock();
    return MPI_SUCCESS;
}

/* Gives the program the communicator if `code` says that it was made, and else destroys it. */
static int publish(communicator *made, int code, MPI_Comm *newcomm)
{
    if (code == MPI_SUCCESS)
        code = handle_create_for(HANDLE_COMM, made, &made->handle);
    if (code == MPI_SUCCESS)
        *newcomm = made->handle;
    else
        communicator_destroy(made);
    return code;
}

/* ---- From lists of ranks -------------------------------------------------------------------- */

/* Collective over `count` of Ferry's ranks in `carrier`. With `first_group` below that count, it
 * makes an intercommunicator between so many and the rest. */
static int derive(const communicator *parent, const communicator *carrier, const int *ranks,
                  int count, int first_group, int tag, MPI_Comm *newcomm)
{
    int own = 0;
    while (ranks[own] != ferry_rank(carrier->ferry))
        own++;
    const bool is_inter = first_group < count;
    const int first = own < first_group ? 0 : first_group;
    communicator model = {.rank = own - first, .size = first == 0 ? first_group : count - first};
    model.peers = is_inter ? count - model.size : count;
    model.first_peer = is_inter && first == 0 ? first_group : 0;

    communicator *made = NULL;
    TRY(allocate(parent, &model, count, &made));
    for (int rank = 0; rank < count; rank++)
        made->world_ranks[rank] = carrier->world_ranks[ranks[rank]];
    ferry_status status = ferry_comm_create(carrier->ferry, ranks, count, tag, &made->ferry);
    if (status == FERRY_OK && is_inter)
        status = ferry_comm_split(made->ferry, first, 0, &made->local);
    return publish(made, from_ferry(status), newcomm);
}

typedef struct {
    int color, is_second, key, rank;
} split_entry;

static int by_group_and_key(const void *left, const void *right)
{
    const split_entry *const a = left;
    const split_entry *const b = right;
    if (a->is_second != b->is_second)
        return a->is_second - b->is_second;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

static int split_with(communicator *parent, split_entry own, split_entry *all, int *ranks,
                      MPI_Comm *newcomm)
{
    TRY(from_ferry(ferry_allgather(parent->ferry, &own, all, sizeof own, FERRY_BYTE)));
    int count = 0;
    int first_group = 0;
    for (int rank = 0; rank < all_ranks(parent); rank++) {
        if (all[rank].color == own.color) {
            first_group += !all[rank].is_second;
            all[count++] = all[rank];
        }
    }
    if (own.color == MPI_UNDEFINED || (parent->local && (first_group == 0 || first_group == count)))
        return MPI_SUCCESS;
    qsort(all, (size_t)count, sizeof *all, by_group_and_key);
    for (int rank = 0; rank < count; rank++)
        ranks[rank] = all[rank].rank;
    return derive(parent, parent, ranks, count, first_group, TAG_OF_COLLECTIVE, newcomm);
}

int communicator_split(communicator *parent, int color, int key, MPI_Comm *newcomm)
{
    TRY(GIVE(newcomm, MPI_COMM_NULL));
    TRY(REQUIRE(color >= 0 || color == MPI_UNDEFINED, MPI_ERR_ARG,
                "the color is %d: give 0 or more, or MPI_UNDEFINED", color));
    const size_t count = (size_t)all_ranks(parent);
    split_entry *const all = calloc(count, sizeof *all + sizeof(int));
    TRY(check_memory(all));
    const split_entry own = {color, communicator_first_local(parent) > 0, key,
                             ferry_rank(parent->ferry)};
    const int code = split_with(parent, own, all, (int *)(all + count), newcomm);
    free(all);
    return code;
}

ENTRY(Comm_split, MPI_Comm comm, int color, int key, MPI_Comm *newcomm)
{
    communicator *parent = NULL;
    NEED(communicator_find(comm, &parent));
    return END_ON(comm, communicator_split(parent, color, key, newcomm));
}

ENTRY(Comm_split_type, MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm *newcomm)
{
    communicator *parent = NULL;
    NEED(communicator_find(comm, &parent));
    NEED_ON(comm, info_check(info));
    NEED_ON(comm,
            REQUIRE(split_type == MPI_COMM_TYPE_SHARED || split_type == MPI_UNDEFINED, MPI_ERR_ARG,
                    "the type is %d: give MPI_COMM_TYPE_SHARED or MPI_UNDEFINED", split_type));
    const int host = ferry_host_index(parent->ferry, ferry_rank(parent->ferry));
    return END_ON(comm, communicator_split(parent, split_type == MPI_UNDEFINED ? split_type : host,
                                           key, newcomm));
}

int communicator_find_subgroup(const communicator *parent, MPI_Group group, members *found,
                               int **ranks)
{
    int *in_parent = NULL;
    TRY(group_find(group, found));
    TRY(members_invert(communicator_local_group(parent), &in_parent));
    *ranks = calloc((size_t)found->size + 1, sizeof(int));
    int code = check_memory(*ranks);
    for (int rank = 0; rank < found->size && code == MPI_SUCCESS; rank++) {
        (*ranks)[rank] = in_parent[found->world_ranks[rank]];
        code = REQUIRE((*ranks)[rank] != MPI_UNDEFINED, MPI_ERR_GROUP,
                       "rank %d of the group is not in the communicator", rank);
    }
    free(in_parent);
    return code;
}

/* Only an intercommunicator's ranks need all meet, to learn the other group. */
static int create_of_group(communicator *parent, MPI_Group group, int tag, MPI_Comm *newcomm)
{
    members found = {0};
    int *ranks = NULL;
    TRY(GIVE(newcomm, MPI_COMM_NULL));
    int code = communicator_find_subgroup(parent, group, &found, &ranks);
    const int own = members_own_rank(found);
    if (code == MPI_SUCCESS && parent->local)
        code = communicator_split(parent, own == MPI_UNDEFINED ? own : 0, own, newcomm);
    else if (code == MPI_SUCCESS && own != MPI_UNDEFINED)
        code = derive(parent, parent, ranks, found.size, found.size, tag, newcomm);
    free(ranks);
    return code;
}

ENTRY(Comm_create, MPI_Comm comm, MPI_Group group, MPI_Comm *newcomm)
{
    communicator *parent = NULL;
    NEED(communicator_find(comm, &parent));
    return END_ON(comm, create_of_group(parent, group, TAG_OF_COLLECTIVE, newcomm));
}

ENTRY(Comm_create_group, MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *newcomm)
{
    communicator *parent = NULL;
    NEED_ON(comm, intracommunicator_find(comm, &parent));
    NEED_ON(comm, check_tag(tag));
    /* Another thread may be splitting the parent, so the commonest tag and the rarest swap. */
    const int apart = tag == TAG_OF_COLLECTIVE || tag == FERRY_TAG_MAX ? FERRY_TAG_MAX - tag : tag;
    return END_ON(comm, create_of_group(parent, group, apart, newcomm));
}

/* ---- Intercommunicators --------------------------------------------------------------------- */

/* What a leader tells the other leader, and then its own group. */
typedef struct {
    int size; /* of its group; 0 for the own group says that the leader has failed */
    int tag;  /* for making the communicator: the one that the first group's leader chose */
    int world_ranks[];
} introduction;

static int introduce_leaders(members own, MPI_Comm peer_comm, int remote_leader, int tag,
                             introduction *theirs, size_t room)
{
    static atomic_uint introductions;
    communicator *bridge = NULL;
    TRY(communicator_find(peer_comm, &bridge));
    TRY(check_rank(bridge, remote_leader, "remote leader", MPI_ERR_RANK));
    TRY(check_tag(tag));
    const size_t bytes = sizeof(introduction) + (size_t)own.size * sizeof(int);
    introduction *const ours = malloc(bytes);
    TRY(check_memory(ours));
    /* Threads may make several at once, so each gets a tag that others are unlikely to have. */
    const unsigned number =
        introductions++ * (unsigned)ferry_size(process.world) + (unsigned)ferry_rank(process.world);
    *ours = (introduction){own.size, FERRY_TAG_MAX - 1 - (int)(number % (FERRY_TAG_MAX / 2))};
    memcpy(ours->world_ranks, own.world_ranks, bytes - sizeof *ours);

    const int peer = bridge->first_peer + remote_leader;
    ferry_request *both[2] = {NULL, NULL};
    const int aside = TAG_FIRST_INTRODUCTION + tag % (FERRY_TAG_MAX - TAG_FIRST_INTRODUCTION);
    ferry_status status =
        ferry_isend_aside(bridge->ferry, ours, bytes, peer, aside, false, &both[0]);
    if (status == FERRY_OK)
        status = ferry_irecv_aside(bridge->ferry, theirs, room, peer, aside, &both[1]);
    const ferry_status waited = ferry_waitall(2, both, NULL);
    if (own.world_ranks[0] < theirs->world_ranks[0])
        theirs->tag = ours->tag;
    free(ours);
    return from_ferry(status == FERRY_OK ? waited : status);
}

/* `theirs` has room for all of the world's ranks. */
static int join_groups(communicator *local, introduction *theirs, MPI_Comm *newintercomm)
{
    const members own = communicator_local_group(local);
    int *in_own = NULL;
    TRY(members_invert(own, &in_own));
    bool overlap = false;
    for (int rank = 0; rank < theirs->size; rank++)
        overlap |= in_own[theirs->world_ranks[rank]] != MPI_UNDEFINED;
    free(in_own);
    TRY(REQUIRE(!overlap, MPI_ERR_COMM, "the two groups have a rank in common"));

    int *const ranks = theirs->world_ranks;
    const bool own_is_first = own.world_ranks[0] < ranks[0];
    if (own_is_first)
        memmove(ranks + own.size, ranks, (size_t)theirs->size * sizeof(int));
    memcpy(own_is_first ? ranks : ranks + theirs->size, own.world_ranks,
           (size_t)own.size * sizeof(int));
    return derive(local, communicator_of(MPI_COMM_WORLD), ranks, own.size + theirs->size,
                  own_is_first ? own.size : theirs->size, theirs->tag, newintercomm);
}

ENTRY(Intercomm_create, MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm,
      int remote_leader, int tag, MPI_Comm *newintercomm)
{
    communicator *local = NULL;
    NEED_ON(local_comm, intracommunicator_find(local_comm, &local));
    NEED_ON(local_comm, check_rank(local, local_leader, "local leader", MPI_ERR_RANK));
    NEED_ON(local_comm, GIVE(newintercomm, MPI_COMM_NULL));
    const size_t room = sizeof(introduction) + (size_t)ferry_size(process.world) * sizeof(int);
    introduction *const theirs = calloc(1, room);
    NEED_ON(local_comm, check_memory(theirs));
    int code = MPI_SUCCESS;
    if (local->rank == local_leader)
        code = introduce_leaders(communicator_local_group(local), peer_comm, remote_leader, tag,
                                 theirs, room);
    if (code != MPI_SUCCESS)
        theirs->size = 0;
    const ferry_status told = ferry_bcast(local->ferry, theirs, room, FERRY_BYTE, local_leader);
    if (code == MPI_SUCCESS)
        code = from_ferry(told);
    if (code == MPI_SUCCESS)
        code = theirs->size > 0 ? join_groups(local, theirs, newintercomm)
                                : FAIL(MPI_ERR_OTHER, "the call failed on the local leader");
    free(theirs);
    return END_ON(local_comm, code);
}

ENTRY(Intercomm_merge, MPI_Comm intercomm, int high, MPI_Comm *newintracomm)
{
    communicator *inter = NULL;
    NEED_ON(intercomm, intercommunicator_find(intercomm, &inter));
    /* It is a split of both groups, seen as one. */
    const int count = all_ranks(inter);
    communicator both = {.ferry = inter->ferry,
                         .size = count,
                         .peers = count,
                         .handle = intercomm,
                         .handler = inter->handler,
                         .world_ranks = inter->world_ranks};
    return END_ON(intercomm, communicator_split(&both, 0, high != 0, newintracomm));
}

/* ---- Copies --------------------------------------------------------------------------------- */

static int allocate_copy(const communicator *parent, communicator **copy)
{
    TRY(allocate(parent, parent, all_ranks(parent), copy));
    memcpy((*copy)->world_ranks, parent->world_ranks, (size_t)all_ranks(parent) * sizeof(int));
    (*copy)->topology = topology_hold(parent->topology);
    return MPI_SUCCESS;
}

int communicator_clone(const communicator *parent, communicator **clone)
{
    TRY(allocate_copy(parent, clone));
    ferry_status status = ferry_comm_dup(parent->ferry, &(*clone)->ferry);
    if (status == FERRY_OK && parent->local)
        status = ferry_comm_dup(parent->local, &(*clone)->local);
    const int code = from_ferry(status);
    if (code != MPI_SUCCESS)
        communicator_destroy(*clone);
    return code;
}

static int drop_copy(request_record *ended)
{
    requests_lock();
    communicator_drop(ended->state);
    requests_unlock();
    return MPI_SUCCESS;
}

/* Whatever it returns, the request must be waited for if it runs. */
static int start_copying(const communicator *parent, communicator *copy, ferry_request **whole)
{
    TRY(from_ferry(ferry_compound_begin(parent->ferry, whole)));
    ferry_request *step = NULL;
    ferry_status status = ferry_comm_idup(parent->ferry, &copy->ferry, &step);
    if (status == FERRY_OK)
        ferry_compound_add(*whole, step, NULL, NULL);
    if (status == FERRY_OK && parent->local &&
        (status = ferry_comm_idup(parent->local, &copy->local, &step)) == FERRY_OK)
        ferry_compound_add(*whole, step, NULL, NULL);
    const int code = from_ferry(status);
    ferry_compound_close(*whole);
    return code;
}

/* It blocks unless it is given a place for a request. */
static int duplicate(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm, MPI_Request *handle)
{
    static const request_methods copying = {.is_collective = true, .release = drop_copy};
    communicator *parent = NULL;
    communicator *copy = NULL;
    TRY(communicator_find(comm, &parent));
    TRY(info_check(info));
    TRY(GIVE(newcomm, MPI_COMM_NULL));
    TRY(handle ? allocate_copy(parent, &copy) : communicator_clone(parent, &copy));
    TRY(publish(copy, MPI_SUCCESS, newcomm));

    request_record *started = NULL;
    int code = handle ? request_create_with(parent, &copying, copy, &started) : MPI_SUCCESS;
    if (started) {
        copy->holders++;
        code = start_copying(parent, copy, &started->running);
    }
    if (code == MPI_SUCCESS)
        code = attributes_copy(&parent->attributes, comm, &copy->attributes);
    if (started)
        code = request_hand_over(started, code, handle);
    if (code != MPI_SUCCESS) {
        (void)communicator_free(copy);
        *newcomm = MPI_COMM_NULL;
    }
    return code;
}

ENTRY(Comm_dup, MPI_Comm comm, MPI_Comm *newcomm)
{
    return END_ON(comm, duplicate(comm, MPI_INFO_NULL, newcomm, NULL));
}

ENTRY(Comm_dup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm)
{
    return END_ON(comm, duplicate(comm, info, newcomm, NULL));
}

ENTRY(Comm_idup, MPI_Comm comm, MPI_Comm *newcomm, MPI_Request *request)
{
    NEED_ON(comm, GIVE(request, MPI_REQUEST_NULL));
    return END_ON(comm, duplicate(comm, MPI_INFO_NULL, newcomm, request));
}

ENTRY(Comm_idup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm, MPI_Request *request)
{
    NEED_ON(comm, GIVE(request, MPI_REQUEST_NULL));
    return END_ON(comm, duplicate(comm, info, newcomm, request));
}
