/* Builds a kernel from a call, or from the calls of a group. */
#include "standin.h"

#include <stdlib.h>

static _Thread_local int depth;
static _Thread_local kernel *open_kernel;

nccl_result ncclGroupStart(void)
{
    depth++;
    return NCCL_SUCCESS;
}

nccl_result ncclGroupEnd(void)
{
    if (depth-- == 0)
        violation("ncclGroupEnd() has no start");
    kernel *const work = open_kernel;
    if (depth > 0 || !work)
        return NCCL_SUCCESS;
    open_kernel = NULL;
    return submit(work);
}

/* Each call is a group by itself, which it must end. */
static void begin(nccl_comm *comm, CUstream stream)
{
    check_ready(comm);
    depth++;
    if (!open_kernel) {
        open_kernel = malloc(sizeof *open_kernel);
        open_kernel->comm = comm;
        open_kernel->stream = stream;
        open_kernel->reductions = NULL;
        open_kernel->count = 0;
    }
    if (open_kernel->comm != comm || open_kernel->stream != stream)
        violation("a group of several communicators or streams is not simulated");
}

static transfer *add(lane in, bool sends, int peer, const void *at, size_t bytes)
{
    const nccl_comm *const comm = open_kernel->comm;
    if (peer < 0 || peer >= comm->size || open_kernel->count == TRANSFERS_MAX)
        violation("a rank is out of range, or a group too long");
    transfer *const added = &open_kernel->transfers[open_kernel->count++];
    *added = (transfer){
        .pipe = &comm->shared->pipes[in][sends ? comm->rank : peer][sends ? peer : comm->rank],
        .sends = sends,
        .at = (char *)at,
        .bytes = bytes,
        .from = peer};
    return added;
}

static bool overlap(const char *a, size_t a_bytes, const char *b, size_t b_bytes)
{
    return a < b + b_bytes && b < a + a_bytes;
}

/* `part` is apart from `whole`, or else at this offset in it. */
static void check_in_place(const char *whole, size_t whole_bytes, const char *part, size_t bytes,
                           size_t offset)
{
    if (part != whole + offset && overlap(whole, whole_bytes, part, bytes))
        violation("a collective's buffers overlap, and are not in place");
}

static nccl_result add_message(bool sends, const void *at, size_t bytes, int peer, nccl_comm *comm,
                               CUstream stream)
{
    begin(comm, stream);
    for (size_t i = 0; i < open_kernel->count; i++) {
        const transfer *const other = &open_kernel->transfers[i];
        const bool stays = peer == comm->rank && other->from == peer && other->at == at;
        if (other->sends != sends && !stays && overlap(other->at, other->bytes, at, bytes))
            violation("a group receives into memory that it sends");
    }
    add(MESSAGES, sends, peer, at, bytes);
    return ncclGroupEnd();
}

nccl_result ncclSend(const void *in, size_t count, nccl_type type, int peer, nccl_comm *comm,
                     CUstream stream)
{
    return add_message(true, in, count * size_of(type), peer, comm, stream);
}

nccl_result ncclRecv(void *out, size_t count, nccl_type type, int peer, nccl_comm *comm,
                     CUstream stream)
{
    return add_message(false, out, count * size_of(type), peer, comm, stream);
}

static void send_to_all(const char *in, size_t bytes, size_t stride)
{
    for (int rank = 0; rank < open_kernel->comm->size; rank++)
        add(COLLECTIVES, true, rank, in + (size_t)rank * stride, bytes);
}

static void reduce_from_all(void *out, size_t count, nccl_type type, nccl_op op)
{
    const int size = open_kernel->comm->size;
    const size_t bytes = count * size_of(type);
    reduction *const sum = malloc(sizeof *sum + (size_t)size * bytes);
    *sum = (reduction){open_kernel->reductions, out, count, type, op};
    open_kernel->reductions = sum;
    for (int rank = 0; rank < size; rank++)
        add(COLLECTIVES, false, rank, NULL, bytes)->sum = sum;
}

nccl_result ncclBroadcast(const void *in, void *out, size_t count, nccl_type type, int root,
                          nccl_comm *comm, CUstream stream)
{
    begin(comm, stream);
    if (comm->rank == root)
        send_to_all(in, count * size_of(type), 0);
    add(COLLECTIVES, false, root, out, count * size_of(type));
    return ncclGroupEnd();
}

nccl_result ncclAllGather(const void *in, void *out, size_t count, nccl_type type, nccl_comm *comm,
                          CUstream stream)
{
    const size_t bytes = count * size_of(type);
    begin(comm, stream);
    check_in_place(out, (size_t)comm->size * bytes, in, bytes, (size_t)comm->rank * bytes);
    send_to_all(in, bytes, 0);
    for (int rank = 0; rank < comm->size; rank++)
        add(COLLECTIVES, false, rank, (char *)out + (size_t)rank * bytes, bytes);
    return ncclGroupEnd();
}

nccl_result ncclAllReduce(const void *in, void *out, size_t count, nccl_type type, nccl_op op,
                          nccl_comm *comm, CUstream stream)
{
    const size_t bytes = count * size_of(type);
    begin(comm, stream);
    check_in_place(in, bytes, out, bytes, 0);
    send_to_all(in, bytes, 0);
    reduce_from_all(out, count, type, op);
    return ncclGroupEnd();
}

nccl_result ncclReduce(const void *in, void *out, size_t count, nccl_type type, nccl_op op,
                       int root, nccl_comm *comm, CUstream stream)
{
    const size_t bytes = count * size_of(type);
    begin(comm, stream);
    add(COLLECTIVES, true, root, in, bytes);
    if (comm->rank == root) {
        check_in_place(in, bytes, out, bytes, 0);
        reduce_from_all(out, count, type, op);
    }
    return ncclGroupEnd();
}

nccl_result ncclReduceScatter(const void *in, void *out, size_t count, nccl_type type, nccl_op op,
                              nccl_comm *comm, CUstream stream)
{
    const size_t bytes = count * size_of(type);
    begin(comm, stream);
    check_in_place(in, (size_t)comm->size * bytes, out, bytes, (size_t)comm->rank * bytes);
    send_to_all(in, bytes, bytes);
    reduce_from_all(out, count, type, op);
    return ncclGroupEnd();
}
