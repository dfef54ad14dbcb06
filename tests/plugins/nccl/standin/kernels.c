/* Runs a kernel on the driver's stand-in: moves its bytes, and then reduces. */
#include "arithmetic.h"
#include "probes.h"
#include "standin.h"

#include <cudaTypedefs.h>
#include <stdlib.h>

static const model *model_of(nccl_type type)
{
    static const ferry_type types[] = {FERRY_INT8,    FERRY_UINT8,   FERRY_INT32,   FERRY_UINT32,
                                       FERRY_INT64,   FERRY_UINT64,  FERRY_FLOAT16, FERRY_FLOAT32,
                                       FERRY_FLOAT64, FERRY_BFLOAT16};
    if (type > NCCL_BFLOAT16)
        violation("there is no such type");
    return &models[types[type] - FERRY_BYTE];
}

size_t size_of(nccl_type type)
{
    return model_of(type)->bytes;
}

static number rounded(const model *m, number x)
{
    if (m->kind == REAL)
        x.real = real_of(m, code_of(m, x.real));
    return x;
}

static number combine(const model *m, nccl_op op, number a, number b)
{
    static const ferry_op ops[] = {FERRY_SUM, FERRY_PROD, FERRY_MAX, FERRY_MIN, FERRY_SUM};
    if ((op == NCCL_MIN || op == NCCL_MAX) && (isnan(a.real) || isnan(b.real)))
        return isnan(a.real) ? b : a;
    return rounded(m, apply(m, ops[op], a, b));
}

static void reduce(const reduction *sum, size_t ranks)
{
    const model *const m = model_of(sum->type);
    if (sum->op == NCCL_AVG && m->kind != REAL)
        violation("the average of integers is not documented");
    const double scale =
        sum->op == NCCL_AVG ? rounded(m, (number){.real = 1 / (double)ranks}).real : 1;
    char *const out = standin_reach(sum->out, sum->count * m->bytes);
    for (size_t i = 0; i < sum->count; i++) {
        number total = {0};
        for (size_t turn = 0; turn < ranks; turn++) {
            const size_t rank = (i / 8 + turn) % ranks;
            number next = read_number(m, sum->operands + (rank * sum->count + i) * m->bytes);
            next.real *= scale;
            total = turn == 0 ? rounded(m, next) : combine(m, sum->op, total, rounded(m, next));
        }
        write_number(m, total, out + i * m->bytes);
    }
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool move(transfer *part)
{
    byte_pipe *const pipe = part->pipe;
    atomic_size_t *const position = part->sends ? &pipe->written : &pipe->read;
    const size_t held = pipe->written - pipe->read, at = *position % PIPE_BYTES;
    const size_t bytes = least(least(part->sends ? PIPE_BYTES - held : held, PIPE_BYTES - at),
                               part->bytes - part->done);
    if (bytes == 0)
        return false;
    char *const memory = part->sum
                             ? part->sum->operands + (size_t)part->from * part->bytes + part->done
                             : standin_reach(part->at + part->done, bytes);
    memcpy(part->sends ? pipe->bytes + at : memory, part->sends ? memory : pipe->bytes + at, bytes);
    *position += bytes;
    part->done += bytes;
    return true;
}

static bool has_its_turn(const kernel *work, const transfer *part)
{
    for (const transfer *earlier = work->transfers; earlier < part; earlier++)
        if (earlier->pipe == part->pipe && earlier->sends == part->sends &&
            earlier->done < earlier->bytes)
            return false;
    return true;
}

static void finish(kernel *work)
{
    for (size_t i = 0; i < work->count; i++)
        work->transfers[i].done = 0;
    if (work->is_captured)
        return;
    for (reduction *sum = work->reductions, *next = NULL; sum; sum = next) {
        next = sum->next;
        free(sum);
    }
    free(work);
}

static bool step(void *argument, bool *finished)
{
    kernel *const work = argument;
    nccl_comm *const comm = work->comm;
    if (behaves_as("breaking") && comm->rank == 1)
        comm->broken = true;
    const bool gives_up = comm->aborted || comm->broken;
    bool advanced = false;
    *finished = true;
    for (transfer *part = work->transfers; part < work->transfers + work->count && !gives_up;
         part++) {
        advanced |= part->done < part->bytes && has_its_turn(work, part) && move(part);
        *finished &= part->done == part->bytes;
    }
    for (const reduction *sum = work->reductions; sum && *finished && !gives_up; sum = sum->next)
        reduce(sum, (size_t)comm->size);
    if (*finished)
        finish(work);
    return advanced;
}

bool kernel_is_connected(const kernel *work)
{
    bool connected = true;
    for (size_t i = 0; i < work->count; i++) {
        byte_pipe *const pipe = work->transfers[i].pipe;
        *(work->transfers[i].sends ? &pipe->sender_is_there : &pipe->receiver_is_there) = true;
        connected &= pipe->sender_is_there && pipe->receiver_is_there;
    }
    return connected;
}

void kernel_launch(kernel *work)
{
    nccl_comm *const comm = work->comm;
    CUcontext left = NULL;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    PFN_cuStreamGetCaptureInfo_v11030 look_at = NULL;
    if (cuGetProcAddress("cuStreamGetCaptureInfo", (void **)&look_at, 11030,
                         CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL) ||
        cuCtxPushCurrent(comm->context) || look_at(work->stream, &status, NULL, NULL, NULL, NULL))
        violation("a call's stream cannot be used");
    work->is_captured = status != CU_STREAM_CAPTURE_STATUS_NONE;
    if (work->is_captured) {
        comm->was_captured = true;
        work->next = comm->captured;
        comm->captured = work;
    }
    if (standin_launch(work->stream, step, work) || cuCtxPopCurrent(&left))
        violation("a call's stream is not of the communicator's GPU");
}
