/* What is known of each collective, and what all ranks of a call must agree on. */
#ifndef COLLECTIVES_CALL_H
#define COLLECTIVES_CALL_H

#include "base/hash.h"
#include "base/inline.h"

#include <ferry/plugin.h>

/* Each collective with its name and its slot in a plugin. */
#define EACH_COLLECTIVE(X)                                       \
    X(FERRY_BARRIER, "barrier", barrier)                         \
    X(FERRY_BCAST, "bcast", bcast)                               \
    X(FERRY_ALLREDUCE, "allreduce", iallreduce)                  \
    X(FERRY_REDUCE, "reduce", reduce)                            \
    X(FERRY_REDUCE_SCATTER, "reduce_scatter", reduce_scatter)    \
    X(FERRY_REDUCE_SCATTERV, "reduce_scatterv", reduce_scatterv) \
    X(FERRY_SCAN, "scan", scan)                                  \
    X(FERRY_EXSCAN, "exscan", exscan)                            \
    X(FERRY_ALLGATHER, "allgather", allgather)                   \
    X(FERRY_ALLGATHERV, "allgatherv", allgatherv)                \
    X(FERRY_GATHER, "gather", gather)                            \
    X(FERRY_GATHERV, "gatherv", gatherv)                         \
    X(FERRY_SCATTER, "scatter", scatter)                         \
    X(FERRY_SCATTERV, "scatterv", scatterv)                      \
    X(FERRY_ALLTOALL, "alltoall", alltoall)                      \
    X(FERRY_ALLTOALLV, "alltoallv", alltoallv)

enum { COLLECTIVES = FERRY_ALLTOALLV + 1 };

/* A set of collectives is a bit for each. */
#define ONLY(collective) (1U << (unsigned)(collective))

static inline bool collective_reduces(ferry_collective collective)
{
    return collective >= FERRY_ALLREDUCE && collective <= FERRY_EXSCAN;
}

static inline bool collective_has_equal_blocks(ferry_collective collective)
{
    return !(ONLY(collective) &
             (ONLY(FERRY_REDUCE_SCATTERV) | ONLY(FERRY_ALLGATHERV) | ONLY(FERRY_GATHERV) |
              ONLY(FERRY_SCATTERV) | ONLY(FERRY_ALLTOALLV)));
}

/* Whether a rank can end such a call before it has heard from all the others. */
static inline bool collective_runs_ahead(ferry_collective collective)
{
    return ONLY(collective) &
           (ONLY(FERRY_BCAST) | ONLY(FERRY_REDUCE) | ONLY(FERRY_SCAN) | ONLY(FERRY_EXSCAN) |
            ONLY(FERRY_GATHER) | ONLY(FERRY_GATHERV) | ONLY(FERRY_SCATTER) | ONLY(FERRY_SCATTERV));
}

/* A user operation has a different value on each rank, so its name stands for it. */
static INLINED uint64_t call_signature(const ferry_call *call, int ranks)
{
    enum { FORM_AT = 4, OP_AT = 6, OP_MASK = 31, ROOT_AT = 11, TYPE_AT = 32 };
    _Static_assert(ROOT_AT + FERRY_RANK_BITS <= TYPE_AT, "the fields must not overlap");

    uint64_t op = call->op & OP_MASK;
    uint64_t hash = 0;
    if (UNLIKELY(call->function)) {
        op = OP_MASK;
        hash = hash_text(0, call->op_name);
    }
    const uint64_t fields = (uint64_t)call->collective | (uint64_t)call->form << FORM_AT |
                            op << OP_AT | (uint64_t)call->root << ROOT_AT |
                            (uint64_t)call->type << TYPE_AT;
    hash = hash_word(hash_word(hash, fields), call->sequence);
    if (collective_has_equal_blocks(call->collective))
        return hash_word(hash, call->count);
    if (call->collective == FERRY_REDUCE_SCATTERV)
        return hash_counts(hash, call->in_counts, ranks);
    return hash;
}

#endif
