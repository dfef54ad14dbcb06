/* Hands MPI the blocking collectives in which it keeps Ferry's promises, and declines the rest. */
#include "instance.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const names[FERRY_ALLTOALLV + 1] = {
    [FERRY_BARRIER] = "MPI_Barrier",     [FERRY_BCAST] = "MPI_Bcast",
    [FERRY_ALLREDUCE] = "MPI_Allreduce", [FERRY_REDUCE] = "MPI_Reduce",
    [FERRY_SCAN] = "MPI_Scan",           [FERRY_REDUCE_SCATTER] = "MPI_Reduce_scatter_block",
    [FERRY_ALLGATHER] = "MPI_Allgather", [FERRY_GATHER] = "MPI_Gather",
    [FERRY_SCATTER] = "MPI_Scatter",     [FERRY_ALLTOALL] = "MPI_Alltoall",
};

static MPI_Op op_of(const ferry_call *call)
{
    switch (call->op) {
    case FERRY_SUM:
        return MPI_SUM;
    case FERRY_PROD:
        return MPI_PROD;
    case FERRY_MIN:
        return MPI_MIN;
    case FERRY_MAX:
        return MPI_MAX;
    case FERRY_BAND:
        return MPI_BAND;
    case FERRY_BOR:
        return MPI_BOR;
    case FERRY_BXOR:
        return MPI_BXOR;
    default:
        return MPI_OP_NULL;
    }
}

/* Libraries are known to saturate narrow integers, to compare unsigned ones as signed, and to let
 * a NaN lose. Signed integers are added and multiplied as unsigned, so that they wrap. */
static MPI_Datatype type_of(const ferry_call *call)
{
    const bool compares = call->op == FERRY_MIN || call->op == FERRY_MAX;
    const bool rounds_freely = !compares && !call->task.view->instance->reproducible;
    switch (call->type) {
    case FERRY_INT32:
        return compares ? MPI_INT32_T : MPI_UINT32_T;
    case FERRY_INT64:
        return compares ? MPI_INT64_T : MPI_UINT64_T;
    case FERRY_UINT32:
        return compares ? MPI_DATATYPE_NULL : MPI_UINT32_T;
    case FERRY_UINT64:
        return compares ? MPI_DATATYPE_NULL : MPI_UINT64_T;
    case FERRY_FLOAT32:
        return rounds_freely ? MPI_FLOAT : MPI_DATATYPE_NULL;
    case FERRY_FLOAT64:
        return rounds_freely ? MPI_DOUBLE : MPI_DATATYPE_NULL;
    default:
        return MPI_DATATYPE_NULL;
    }
}

static bool is_taken(const ferry_call *call)
{
    const ferry_view *view = call->task.view;
    if (!view->state || call->form != FERRY_BLOCKING || !names[call->collective])
        return false;
    if (call->collective == FERRY_BARRIER)
        return true;
    const size_t bytes = call->count * call->element_bytes;
    const bool whole = call->collective == FERRY_BCAST || call->collective == FERRY_ALLREDUCE ||
                       call->collective == FERRY_REDUCE || call->collective == FERRY_SCAN;
    if (bytes == 0 || bytes > (size_t)(whole ? INT_MAX : INT_MAX / view->size))
        return false;
    return call->op == 0 || (op_of(call) != MPI_OP_NULL && type_of(call) != MPI_DATATYPE_NULL);
}

/* The sum of two NaNs has the bits of the first, and MPI's ranks add in different orders. The
 * search goes through four quarters at once, since memory delivers several streams faster than one.
 */
#define DEFINE_UNIFY_NANS(name, real, integer)                                                  \
    static void name(real values[], size_t count)                                               \
    {                                                                                           \
        typedef real vector __attribute__((vector_size(16), aligned(sizeof(real)), may_alias)); \
        typedef integer mask __attribute__((vector_size(16)));                                  \
        const size_t lanes = sizeof(vector) / sizeof(real);                                     \
        const size_t quarter = count / lanes / 4;                                               \
        const vector *at = (const vector *)values;                                              \
        mask found = {0};                                                                       \
        for (size_t i = 0; i < quarter; i++, at++) {                                            \
            const vector sum = (at[0] + at[quarter]) + (at[2 * quarter] + at[3 * quarter]);     \
            found |= sum != sum; /* NOLINT(misc-redundant-expression) */                        \
        }                                                                                       \
        const bool any = found[0] | found[1] | found[lanes - 2] | found[lanes - 1];             \
        for (size_t i = any ? 0 : 4 * quarter * lanes; i < count; i++)                          \
            if (isnan(values[i]))                                                               \
                values[i] = NAN;                                                                \
    }
DEFINE_UNIFY_NANS(unify_float_nans, float, int32_t)
DEFINE_UNIFY_NANS(unify_double_nans, double, int64_t)

static int allreduce(const ferry_call *call, MPI_Comm comm)
{
    const int code = mpi.Allreduce(call->in == call->out ? MPI_IN_PLACE : call->in, call->out,
                                   (int)call->count, type_of(call), op_of(call), comm);
    if (call->type == FERRY_FLOAT32)
        unify_float_nans(call->out, call->count);
    else if (call->type == FERRY_FLOAT64)
        unify_double_nans(call->out, call->count);
    return code;
}

/* Is `one` this rank's share of `all`? */
static bool is_own_share(const ferry_call *call, const void *one, const void *all)
{
    const size_t bytes = call->count * call->element_bytes;
    return all && one == (const char *)all + bytes * (size_t)call->task.view->rank;
}

static int call_mpi(const ferry_call *call, const void *in, MPI_Comm comm)
{
    const int count = (int)call->count;
    const int bytes = (int)(call->count * call->element_bytes);
    void *out = call->out;
    switch (call->collective) {
    case FERRY_BCAST:
        return mpi.Bcast(out, bytes, MPI_BYTE, call->root, comm);
    case FERRY_ALLREDUCE:
        return allreduce(call, comm);
    case FERRY_REDUCE:
        return mpi.Reduce(in, out, count, type_of(call), op_of(call), call->root, comm);
    case FERRY_REDUCE_SCATTER:
        return mpi.Reduce_scatter_block(in, out, count, type_of(call), op_of(call), comm);
    case FERRY_SCAN:
        return mpi.Scan(in, out, count, type_of(call), op_of(call), comm);
    case FERRY_ALLGATHER:
        return mpi.Allgather(is_own_share(call, in, out) ? MPI_IN_PLACE : in, bytes, MPI_BYTE, out,
                             bytes, MPI_BYTE, comm);
    case FERRY_GATHER:
        return mpi.Gather(is_own_share(call, in, out) ? MPI_IN_PLACE : in, bytes, MPI_BYTE, out,
                          bytes, MPI_BYTE, call->root, comm);
    case FERRY_SCATTER:
        return mpi.Scatter(in, bytes, MPI_BYTE, is_own_share(call, out, in) ? MPI_IN_PLACE : out,
                           bytes, MPI_BYTE, call->root, comm);
    case FERRY_ALLTOALL:
        return mpi.Alltoall(in, bytes, MPI_BYTE, out, bytes, MPI_BYTE, comm);
    default:
        return mpi.Barrier(comm);
    }
}

/* How much of the input to copy, where a call is in place and MPI_IN_PLACE would mean something
 * else, need all ranks to use it, or (MPICH 4.0's reduce to a root other than 0) crash. */
static size_t bytes_to_copy(const ferry_call *call)
{
    const size_t share = call->count * call->element_bytes;
    const size_t all = share * (size_t)call->task.view->size;
    switch (call->collective) {
    case FERRY_REDUCE:
    case FERRY_SCAN:
        return call->in == call->out ? share : 0;
    case FERRY_ALLTOALL:
        return call->in == call->out ? all : 0;
    case FERRY_REDUCE_SCATTER:
        return is_own_share(call, call->out, call->in) ? all : 0;
    default:
        return 0;
    }
}

static ferry_status enter(const ferry_call *call, MPI_Comm comm)
{
    const size_t copied = bytes_to_copy(call);
    void *copy = NULL;
    if (copied > 0) {
        copy = malloc(copied);
        if (!copy)
            return core->error(FERRY_ERR_RESOURCE, "no memory to copy %zu bytes for %s", copied,
                               names[call->collective]);
        memcpy(copy, call->in, copied);
    }
    const int code = call_mpi(call, copy ? copy : call->in, comm);
    free(copy);
    return code == MPI_SUCCESS ? FERRY_OK : library_error(names[call->collective], code);
}

ferry_status collectives_start(ferry_call *call)
{
    return is_taken(call) ? entry_barrier_arrive(call, enter) : FERRY_DECLINED;
}

ferry_status collectives_explain(const ferry_call *call, ferry_choice *choice)
{
    if (!is_taken(call))
        return FERRY_DECLINED;
    (void)snprintf(choice->algorithm, sizeof choice->algorithm, "%s", names[call->collective]);
    return FERRY_OK;
}
