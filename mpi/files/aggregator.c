/* The side of an access in two phases that merges the ranks' requests, and reads or writes. */
#include "base/staging.h"
#include "files/two_phase.h"
#include "messages/pipeline.h"

#include <errno.h>
#include <stdlib.h>

/* What is in use of a stripe grows by whole steps, so that neighboring requests share a read. */
enum { STEP_BYTES = 32 << 10 };

struct aggregator {
    const access_context *access;
    int64_t stripe;
    int source;
    int cause;        /* the first errno, after which it only goes through the motions */
    size_t low, high; /* what is in use of the stripe */
    size_t file_end;  /* within the stripe, if a read has met it */
    stripe_request *request;
    char *image;
    char *spare; /* for a write, 1 at each byte of the image that was given; for a read, a reply */
    int64_t next_stripes[]; /* of each rank */
};

void access_send(const access_context *access, const void *buffer, size_t bytes, int rank, int tag,
                 ferry_step_ended then, void *context)
{
    ferry_request *step = NULL;
    step_add(access->whole,
             ferry_isend_aside(access->file->comm->ferry, buffer, bytes, rank,
                               access->first_tag + tag, false, &step),
             &step, then, context);
}

void access_receive(const access_context *access, void *buffer, size_t bytes, int rank, int tag,
                    ferry_step_ended then, void *context)
{
    ferry_request *step = NULL;
    step_add(access->whole,
             ferry_irecv_aside(access->file->comm->ferry, buffer, bytes, rank,
                               access->first_tag + tag, &step),
             &step, then, context);
}

/* ---- One stripe ----------------------------------------------------------------------------- */

static MPI_Offset offset_of(const aggregator *a, size_t place)
{
    return a->stripe * STRIPE_BYTES + (MPI_Offset)place;
}

static size_t move(aggregator *a, size_t from, size_t to)
{
    size_t done = 0;
    if (a->cause == 0)
        a->cause = storage_move(a->access->file, a->access->way, a->image + from, to - from,
                                offset_of(a, from), &done);
    return from + done;
}

static void bring_into_use(aggregator *a, size_t from, size_t to)
{
    if (a->access->way == PACK) {
        memset(a->spare + from, 0, to - from);
        return;
    }
    const size_t end = move(a, from, to);
    if (end < to) {
        memset(a->image + end, 0, to - end);
        a->file_end = least(a->file_end, end);
    }
}

static void cover(aggregator *a, size_t from, size_t to)
{
    const size_t low = from / STEP_BYTES * STEP_BYTES;
    const size_t high = (to + STEP_BYTES - 1) / STEP_BYTES * STEP_BYTES;
    if (a->low == a->high)
        a->low = a->high = low;
    if (low < a->low) {
        bring_into_use(a, low, a->low);
        a->low = low;
    }
    if (high > a->high) {
        bring_into_use(a, a->high, high);
        a->high = high;
    }
    if (to > a->file_end && a->cause == 0) /* somebody has cut the file short meanwhile */
        a->cause = ENODATA;
}

/* Copies between the image and the request's data or the reply, and returns how many bytes. */
static size_t copy_groups(aggregator *a)
{
    const run_group *const first = a->request->groups;
    const run_group *const last = first + a->request->group_count - 1;
    const bool writes = a->request->way == PACK;
    const uintptr_t packed = writes ? (uintptr_t)(last + 1) : (uintptr_t)a->spare;
    size_t done = 0;
    cover(a, first->offset, last->offset + (last->count - 1) * last->stride + last->bytes);
    for (const run_group *g = first; g <= last; done += (size_t)g->count * g->bytes, g++) {
        const uintptr_t runs = (uintptr_t)a->image + g->offset;
        if (writes) {
            const uintptr_t marks = (uintptr_t)memset(a->spare + g->offset, 1, g->bytes);
            copy_strided(marks + g->stride, g->stride, marks, 0, g->bytes, g->count - 1);
            copy_strided(runs, g->stride, packed + done, g->bytes, g->bytes, g->count);
        } else {
            copy_strided(packed + done, g->bytes, runs, g->stride, g->bytes, g->count);
        }
    }
    return done;
}

static size_t find_mark(const aggregator *a, size_t from, int mark)
{
    const char *const found = memchr(a->spare + from, mark, a->high - from);
    return found ? (size_t)(found - a->spare) : a->high;
}

static bool has_runs(const aggregator *a, size_t first, size_t count)
{
    size_t found = 0;
    for (size_t from = first; from < a->high && found < count; found++)
        from = find_mark(a, find_mark(a, from, 0), 1);
    return found == count;
}

static void write_marked(aggregator *a)
{
    const open_file *const file = a->access->file;
    const size_t first = find_mark(a, a->low, 1);
    if (first == a->high || a->cause != 0)
        return;
    const size_t last = (size_t)((char *)memrchr(a->spare, 1, a->high) - a->spare);
    const size_t reach = last + 1 - first;
    char *const mapped = has_runs(a, first, mapping_least_runs(file, reach))
                             ? mapping_begin(file, offset_of(a, first), reach, a->image[last])
                             : NULL;
    for (size_t from = first; from < a->high && a->cause == 0;) {
        const size_t to = find_mark(a, from, 0);
        if (mapped)
            memcpy(mapped + (from - first), a->image + from, to - from);
        else
            (void)move(a, from, to);
        from = find_mark(a, to, 1);
    }
    if (mapped)
        mapping_end(mapped, reach);
}

/* ---- The streams ---------------------------------------------------------------------------- */

static void serve(void *context, const ferry_message *got);

static void begin_lowest_stripe(aggregator *a)
{
    a->source = 0;
    for (int rank = 1; rank < a->access->file->comm->size; rank++)
        if (a->next_stripes[rank] < a->next_stripes[a->source])
            a->source = rank;
    a->stripe = a->next_stripes[a->source];
    a->low = a->high = 0;
    a->file_end = SIZE_MAX;
}

/* The ranks have their turns in order, so where writes overlap the highest rank's stays. */
static void receive_next(void *context, const ferry_message *got)
{
    aggregator *const a = context;
    const int ranks = a->access->file->comm->size;
    if (got->status != FERRY_OK)
        return;
    while (a->source < ranks && a->next_stripes[a->source] != a->stripe)
        a->source++;
    if (a->source == ranks) {
        if (a->access->way == PACK)
            write_marked(a);
        begin_lowest_stripe(a);
    }
    if (a->stripe != NO_STRIPE)
        access_receive(a->access, a->request, REQUEST_BYTES, a->source, TAG_REQUEST, serve, a);
    for (int rank = 0; a->stripe == NO_STRIPE && rank < ranks; rank++)
        access_send(a->access, &a->cause, sizeof a->cause, rank, TAG_OUTCOME, NULL, NULL);
}

static void serve(void *context, const ferry_message *got)
{
    aggregator *const a = context;
    if (got->status != FERRY_OK)
        return;
    a->next_stripes[a->source] = a->request->next_stripe;
    if (a->request->way != a->access->way) /* in a first request, and so before any write */
        a->cause = WAYS_DIFFER;
    const size_t bytes = a->request->group_count > 0 ? copy_groups(a) : 0;
    if (a->request->way == UNPACK && bytes > 0)
        access_send(a->access, a->spare, bytes, a->source, TAG_REPLY, receive_next, a);
    else
        receive_next(a, got);
}

aggregator *aggregator_create(const access_context *access)
{
    const int ranks = access->file->comm->size;
    aggregator *const a = malloc(sizeof *a + (size_t)ranks * sizeof *a->next_stripes);
    if (!a)
        return NULL;
    *a = (aggregator){.access = access,
                      .stripe = FIRST_STRIPE,
                      .request = staging_take(REQUEST_BYTES),
                      .image = staging_take(STRIPE_BYTES),
                      .spare = staging_take(STRIPE_BYTES)};
    for (int rank = 0; rank < ranks; rank++)
        a->next_stripes[rank] = FIRST_STRIPE;
    if (a->request && a->image && a->spare)
        return a;
    aggregator_free(a);
    return NULL;
}

void aggregator_start(aggregator *created)
{
    receive_next(created, &(const ferry_message){.status = FERRY_OK});
}

void aggregator_free(aggregator *ended)
{
    if (!ended)
        return;
    staging_give_back(ended->request);
    staging_give_back(ended->image);
    staging_give_back(ended->spare);
    free(ended);
}
