/* The short way for a collective: plain datatypes on an intracommunicator go straight to Ferry. Any
 * other call, and any that Ferry refuses, takes the general way, which also explains what is wrong.
 * All of this is inlined with a constant kind, and so leaves only that kind's few lines. */
#ifndef MPI_COLLECTIVES_DIRECT_H
#define MPI_COLLECTIVES_DIRECT_H

#include "collectives/collective.h"

#define NOT_DIRECT FERRY_ERR_ARGUMENT

/* Calls ferry_NAME, or ferry_iNAME where there is a place for a request. */
#define RUN(name, ...)                                          \
    (running ? ferry_i##name(comm->ferry, __VA_ARGS__, running) \
             : ferry_##name(comm->ferry, __VA_ARGS__))

INLINE bool is_plain(const side *given, MPI_Count count, size_t *bytes)
{
    type_info *type = NULL;
    return datatype_find(given->type, &type) == MPI_SUCCESS && type->is_plain && count >= 0 &&
           !__builtin_mul_overflow((size_t)count, type->size, bytes) &&
           given->buffer != MPI_IN_PLACE;
}

/* Finds this rank's share, which the buffer of everyone's has at `in_place` with so many bytes. */
INLINE bool find_own(const side *given, uintptr_t in_place, size_t bytes, void **own)
{
    size_t its_bytes = 0;
    *own = given->buffer == MPI_IN_PLACE ? (void *)in_place : (void *)given->buffer;
    return given->buffer == MPI_IN_PLACE ||
           (is_plain(given, given->count, &its_bytes) && its_bytes == bytes);
}

INLINE ferry_status move_equal(const collective_call *call, const communicator *comm,
                               ferry_request **running)
{
    const ferry_collective kind = call->kind;
    const side *const all = root_sends(kind) ? &call->send : &call->receive;
    const side *const mine = root_sends(kind) ? &call->receive : &call->send;
    const bool holds_all = kind == FERRY_ALLGATHER || kind == FERRY_ALLTOALL ||
                           (kind != FERRY_BCAST && comm->rank == call->root);
    void *own = (void *)mine->buffer;
    size_t bytes = 0;
    if (holds_all ? !is_plain(all, all->count, &bytes) : !is_plain(mine, mine->count, &bytes))
        return NOT_DIRECT;
    const size_t before = kind == FERRY_ALLTOALL ? 0 : (size_t)comm->rank * bytes;
    if (holds_all && !find_own(mine, (uintptr_t)all->buffer + before, bytes, &own))
        return NOT_DIRECT;
    void *const everyones = (void *)all->buffer;
    return kind == FERRY_BCAST       ? RUN(bcast, own, bytes, FERRY_BYTE, call->root)
           : kind == FERRY_SCATTER   ? RUN(scatter, everyones, own, bytes, FERRY_BYTE, call->root)
           : kind == FERRY_GATHER    ? RUN(gather, own, everyones, bytes, FERRY_BYTE, call->root)
           : kind == FERRY_ALLGATHER ? RUN(allgather, own, everyones, bytes, FERRY_BYTE)
                                     : RUN(alltoall, own, everyones, bytes, FERRY_BYTE);
}

INLINE bool find_shares(const side *given, ferry_shares32 *shares)
{
    *shares = (ferry_shares32){given->counts.at, given->displacements.at, 0};
    return !given->counts.is_wide && shares->counts && shares->offsets &&
           is_plain(given, 1, &shares->unit) && shares->unit > 0;
}

INLINE ferry_status move_varied(const collective_call *call, const communicator *comm,
                                ferry_request **running)
{
    const bool scatters = call->kind == FERRY_SCATTERV;
    const side *const all = scatters ? &call->send : &call->receive;
    const side *const mine = scatters ? &call->receive : &call->send;
    ferry_call32 moved = {.collective = call->kind, .type = FERRY_BYTE, .root = call->root};
    ferry_shares32 *const shares = scatters ? &moved.in_shares : &moved.out_shares;
    void *own = (void *)mine->buffer;
    if (call->kind == FERRY_ALLTOALLV) {
        if (!find_shares(all, shares) || !find_shares(mine, &moved.in_shares))
            return NOT_DIRECT;
    } else if (call->kind == FERRY_ALLGATHERV || comm->rank == call->root) {
        if (!find_shares(all, shares))
            return NOT_DIRECT;
        moved.count = (size_t)shares->counts[comm->rank] * shares->unit;
        const size_t before = (size_t)shares->offsets[comm->rank] * shares->unit;
        if (!find_own(mine, (uintptr_t)all->buffer + before, moved.count, &own))
            return NOT_DIRECT;
    } else if (!is_plain(mine, mine->count, &moved.count)) {
        return NOT_DIRECT;
    }
    moved.in = scatters ? all->buffer : own;
    moved.out = scatters ? own : (void *)all->buffer;
    return RUN(collective32, &moved);
}

/* Programs often find one best value and its place, so a few pairs are staged on the stack. */
static inline ferry_status combine_few_pairs(const communicator *comm, const void *in, void *out,
                                             size_t count, const type_info *pair, reduction how)
{
    _Alignas(max_align_t) char staged[256];
    if (count > sizeof staged / how.bytes || !in || !out)
        return NOT_DIRECT;
    pairs_copy((uintptr_t)staged, (uintptr_t)in, count, pair);
    const ferry_status status =
        ferry_allreduce(comm->ferry, staged, staged, count, how.type, how.op);
    if (status == FERRY_OK)
        pairs_copy((uintptr_t)out, (uintptr_t)staged, count, pair);
    return status;
}

INLINE ferry_status combine(const collective_call *call, const communicator *comm,
                            ferry_request **running, op_binding **binding)
{
    const ferry_collective kind = call->kind;
    const bool has_output = kind != FERRY_REDUCE || comm->rank == call->root;
    void *const out = (void *)call->receive.buffer;
    const void *const in =
        has_output && call->send.buffer == MPI_IN_PLACE ? out : call->send.buffer;
    type_info *type = NULL;
    reduction how;
    if (in == MPI_IN_PLACE || (has_output && out == MPI_IN_PLACE) || call->send.count < 0 ||
        datatype_find(call->send.type, &type) != MPI_SUCCESS ||
        op_find(call->op, type, &how, binding) != MPI_SUCCESS)
        return NOT_DIRECT;
    const size_t count = (size_t)call->send.count * how.parts;
    if (!type->is_plain)
        return kind == FERRY_ALLREDUCE && !running && how.is_padded
                   ? combine_few_pairs(comm, in, out, count, type, how)
                   : NOT_DIRECT;
    if (kind == FERRY_REDUCE_SCATTER)
        return in == out ? NOT_DIRECT : RUN(reduce_scatter, in, out, count, how.type, how.op);
    if (kind == FERRY_REDUCE_SCATTERV) {
        const ferry_call32 scattered = {
            kind,     how.type,   how.op,
            .in = in, .out = out, .in_shares = {call->receive.counts.at, NULL, how.parts}};
        return in == out || how.parts == 0 || call->receive.counts.is_wide
                   ? NOT_DIRECT
                   : RUN(collective32, &scattered);
    }
    return kind == FERRY_REDUCE      ? RUN(reduce, in, out, count, how.type, how.op, call->root)
           : kind == FERRY_ALLREDUCE ? RUN(allreduce, in, out, count, how.type, how.op)
           : kind == FERRY_SCAN      ? RUN(scan, in, out, count, how.type, how.op)
                                     : RUN(exscan, in, out, count, how.type, how.op);
}

INLINE ferry_status run_direct(const collective_call *call, const communicator *comm,
                               ferry_request **running, op_binding **binding)
{
    const ferry_collective kind = call->kind;
    if (kind == FERRY_BARRIER)
        return running ? ferry_ibarrier(comm->ferry, running) : ferry_barrier(comm->ferry);
    if (comm->local)
        return NOT_DIRECT;
    if (is_reduction(kind))
        return combine(call, comm, running, binding);
    if (kind == FERRY_GATHERV || kind == FERRY_SCATTERV || kind == FERRY_ALLGATHERV ||
        kind == FERRY_ALLTOALLV)
        return move_varied(call, comm, running);
    return move_equal(call, comm, running);
}

INLINE communicator *direct_communicator(const collective_call *call, MPI_Comm handle)
{
    return process.world && !call->is_among_neighbors && !call->has_types ? communicator_of(handle)
                                                                          : NULL;
}

INLINE ferry_status direct_blocking(const collective_call *call, MPI_Comm handle)
{
    const communicator *const comm = direct_communicator(call, handle);
    op_binding *binding = NULL;
    const ferry_status status = comm ? run_direct(call, comm, NULL, &binding) : NOT_DIRECT;
    if (binding)
        op_release(binding);
    return status;
}

INLINE ferry_status direct_start(const collective_call *call, MPI_Comm handle, MPI_Request *request)
{
    communicator *const comm = direct_communicator(call, handle);
    if (!comm || !request)
        return NOT_DIRECT;
    request_record *made = NULL;
    op_binding *binding = NULL;
    ferry_status status = NOT_DIRECT;
    requests_lock();
    if (request_create(comm, &direct_collective_methods, &made) == MPI_SUCCESS) {
        status = run_direct(call, comm, &made->running, &binding);
        made->state = binding;
        made->is_plain = !binding;
        *request = status == FERRY_OK ? made->handle : MPI_REQUEST_NULL;
        if (status != FERRY_OK)
            (void)request_destroy(made);
    }
    requests_unlock();
    return status;
}

#endif
