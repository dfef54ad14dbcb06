/* Collectives in general: with any datatypes, on any communicator, and in all three forms. */
#ifndef MPI_COLLECTIVES_COLLECTIVE_H
#define MPI_COLLECTIVES_COLLECTIVE_H

#include "collectives/op.h"
#include "messages/request.h"

/* The arguments for one of a collective's two buffers. It has those that its kind calls for. */
typedef struct {
    const void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    numbers counts, displacements;
    const MPI_Datatype *types;
} side;

typedef struct {
    ferry_collective kind;
    side send, receive; /* a bcast and a reduction give their one count and type to both */
    MPI_Op op;
    int root;
    bool is_among_neighbors;
    bool has_types; /* for each block, whose displacements are then in bytes */
} collective_call;

typedef enum { BLOCKING, NONBLOCKING, PERSISTENT } collective_form;

int collective_make(const collective_call *call, MPI_Comm comm, collective_form form,
                    MPI_Request *request);
int collective_reduce_local(const collective_call *call);

/* For a request whose state is an op_binding, or NULL. */
extern const request_methods direct_collective_methods;

/* ---- Inside, for blocks.c and exchange.c ---------------------------------------------------- */

/* One of the two buffers, as blocks of bytes. */
typedef struct {
    size_t count;            /* none where this rank lacks the buffer, one, or one for each peer */
    span *spans;             /* the program's */
    size_t *bytes, *offsets; /* as Ferry is given them */
    uintptr_t base;
    void *staged; /* the base, where the blocks do not serve as they lie */
} blocks;

typedef struct {
    ferry_collective kind;
    int root;
    bool is_among_neighbors;
    communicator *comm;
    blocks send, receive;
    bool keeps_result_staged; /* since the program's buffer is not to be written */

    /* Of a reduction. */
    reduction how;
    op_binding *binding;
    const type_info *padded_pair;
    size_t elements; /* Ferry's, in the result */
    size_t *shares;  /* the same for each rank of a reduce_scatter */
    size_t skipped;  /* the bytes before this rank's share, where it receives them all */

    /* Of an exchange. */
    ferry_request *whole;
    int tag;
    void *partial; /* the local group's result */
    size_t received;
} collective;

static inline bool is_reduction(ferry_collective kind)
{
    return kind == FERRY_ALLREDUCE || kind == FERRY_REDUCE || kind == FERRY_REDUCE_SCATTER ||
           kind == FERRY_REDUCE_SCATTERV || kind == FERRY_SCAN || kind == FERRY_EXSCAN;
}

static inline bool root_sends(ferry_collective kind)
{
    return kind == FERRY_BCAST || kind == FERRY_SCATTER || kind == FERRY_SCATTERV;
}

static inline bool root_receives(ferry_collective kind)
{
    return kind == FERRY_REDUCE || kind == FERRY_GATHER || kind == FERRY_GATHERV;
}

/* Checks the call, and finds its blocks. Whatever it returns, the caller destroys what it made. */
int collective_prepare(const collective_call *call, communicator *comm, collective **made);
/* NULL is ignored. */
void collective_destroy(collective *c);
/* Stages both buffers, where Ferry would not take them as they lie. */
int collective_stage_all(collective *c);
void blocks_copy(direction way, const collective *c, const blocks *buffer);

/* Starts a collective among neighbors, or between two groups, as messages. */
int exchange_start(collective *c, ferry_request **running);
int exchange_check(const collective *c);

#endif
