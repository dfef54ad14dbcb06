/* Describes a collective call to another rank, and says how two ranks' calls differ. */
#include "fault/mismatch.h"

#include "base/hash.h"
#include "runtime/failure.h"
#include "trace/describe.h"

#include <inttypes.h>

enum { SIDE_BYTES = 192 };

uint64_t mismatch_common_counts(const ferry_call *call, int ranks)
{
    if (call->collective == FERRY_ALLGATHERV)
        return hash_counts(0, call->out_counts, ranks);
    if (call->collective == FERRY_REDUCE_SCATTERV)
        return hash_counts(0, call->in_counts, ranks);
    return 0;
}

/* The last call, if it is still known; else only the hash of all, with a sequence of 0. */
static call_description describe_end(const ferry_comm *comm)
{
    if (comm->unconfirmed.sequence == comm->sequence)
        return comm->unconfirmed;
    return (call_description){.earlier = comm->calls};
}

INLINED call_description mismatch_describe(const ferry_request *request)
{
    if (request->kind == REQUEST_CLOSING)
        return describe_end(request->comm);
    const ferry_call *const call = &request->call;
    call_description mine = {.sequence = call->sequence,
                             .signature = call->signature,
                             .earlier = request->earlier_calls,
                             .counts = mismatch_common_counts(call, request->comm->size),
                             .count = call->count,
                             .collective = call->collective,
                             .form = call->form,
                             .type = call->type,
                             .op = call->op,
                             .root = call->root};
    if (call->function)
        memcpy(mine.op_name, call->op_name, sizeof mine.op_name);
    return mine;
}

static ferry_call call_described(const call_description *described)
{
    ferry_call call = {.collective = (ferry_collective)described->collective,
                       .form = (ferry_form)described->form,
                       .type = described->type,
                       .op = described->op,
                       .root = (int)described->root,
                       .count = described->count,
                       .sequence = described->sequence};
    memcpy(call.op_name, described->op_name, sizeof call.op_name);
    return call;
}

/* Returns whether the two read differently. */
static bool put_in_words(char sides[2][SIDE_BYTES], const ferry_call *mine,
                         const ferry_call *theirs)
{
    text own = text_in(sides[0], SIDE_BYTES);
    text other = text_in(sides[1], SIDE_BYTES);
    describe_call(&own, mine);
    describe_call(&other, theirs);
    return strcmp(sides[0], sides[1]) != 0;
}

static void refuse_earlier(const ferry_comm *comm, const ferry_call *mine, int rank)
{
    (void)failure_raise(comm->world, FERRY_ERR_MISMATCH, comm->world_ranks[rank],
                        "the ranks of %s disagree: before %s #%" PRIu64 ", rank %d and rank %d "
                        "made different calls; set `check = on` to see both",
                        comm->name, ferry_collective_name(mine->collective), mine->sequence,
                        comm->rank, rank);
}

/* A signature may stand for the earlier calls too, so two calls that read alike can differ. */
static void refuse_call(const ferry_comm *comm, const ferry_call *mine, int rank,
                        const ferry_call *theirs)
{
    char sides[2][SIDE_BYTES];
    const bool differ = put_in_words(sides, mine, theirs);
    if (!differ && !mine->in_counts && !mine->out_counts) {
        refuse_earlier(comm, mine, rank);
        return;
    }
    (void)failure_raise(comm->world, FERRY_ERR_MISMATCH, comm->world_ranks[rank],
                        "the ranks of %s disagree: rank %d called %s, but rank %d called %s%s",
                        comm->name, comm->rank, sides[0], rank, sides[1],
                        differ ? "" : " with other counts");
}

static uint64_t calls_through(const call_description *last)
{
    return last->sequence == 0 ? last->earlier : hash_word(last->earlier, last->signature);
}

void mismatch_compare(const ferry_comm *comm, const call_description *mine, int rank,
                      const call_description *theirs)
{
    const char *const name = ferry_collective_name((ferry_collective)mine->collective);
    if (mine->sequence == 0 || theirs->sequence == 0) {
        if (calls_through(mine) != calls_through(theirs))
            (void)failure_raise(comm->world, FERRY_ERR_MISMATCH, comm->world_ranks[rank],
                                "the ranks of %s disagree: rank %d and rank %d have ended it after "
                                "different calls; set `check = on` to see both",
                                comm->name, comm->rank, rank);
    } else if (theirs->collective == mine->collective && theirs->counts != mine->counts) {
        (void)failure_raise(comm->world, FERRY_ERR_MISMATCH, comm->world_ranks[rank],
                            "%s #%" PRIu64 " on %s: rank %d and rank %d give different lists of "
                            "counts; all ranks must give the same",
                            name, mine->sequence, comm->name, comm->rank, rank);
    } else if (theirs->signature != mine->signature || theirs->earlier != mine->earlier) {
        const ferry_call own = call_described(mine);
        const ferry_call other = call_described(theirs);
        if (theirs->signature == mine->signature)
            refuse_earlier(comm, &own, rank);
        else
            refuse_call(comm, &own, rank, &other);
    }
}

/* A plugin that runs a phase knows only the other rank's phase, and not its whole call. */
static void refuse_phase(const ferry_request *phase, int rank, const ferry_call *theirs)
{
    const ferry_request *const whole = request_whole(phase);
    const int world_rank = phase->comm->world_ranks[rank];
    int other = 0;
    while (whole->comm->world_ranks[other] != world_rank)
        other++;
    char sides[2][SIDE_BYTES];
    char bytes[sizeof whole->comm->world->failure.text];
    text sentence = text_in(bytes, sizeof bytes);
    text_add(&sentence, "the ranks of %s disagree: rank %d called ", whole->comm->name,
             whole->comm->rank);
    describe_call(&sentence, &whole->call);
    text_add(&sentence, ", but that call or an earlier one differs on rank %d", other);
    if (put_in_words(sides, &phase->call, theirs))
        text_add(&sentence, ", whose step on %s is %s", phase->comm->name, sides[1]);
    (void)failure_raise(whole->comm->world, FERRY_ERR_MISMATCH, world_rank,
                        "%s; set `check = on` to see both", bytes);
}

void mismatch_serve(const ferry_call *mine, int rank, const ferry_call *theirs)
{
    const ferry_request *const request = request_of((ferry_task *)&mine->task);
    if (request->parent)
        refuse_phase(request, rank, theirs);
    else
        refuse_call(request->comm, mine, rank, theirs);
}
