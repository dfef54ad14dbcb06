/* Starts and ends an access in two phases, and sends this rank's streams of requests. */
#include "files/two_phase.h"

#include "base/staging.h"

#include <stdlib.h>

enum {
    MOST_AGGREGATORS = 32,
    MOST_DATA_BYTES = REQUEST_BYTES - sizeof(stripe_request) - MOST_GROUPS * sizeof(run_group)
};

typedef struct {
    two_phase *access;
    int index, rank;         /* of its aggregator */
    int cause;               /* the errno that the aggregator has ended with */
    int64_t stripe;          /* of the next request */
    size_t from, to;         /* the positions of the last one's data */
    stripe_request *request; /* and the reply to a read, if the data is not contiguous */
} stream;

struct two_phase {
    access_context context;
    span data;
    size_t position;
    aggregator *own; /* or NULL */
    int stream_count;
    stream streams[];
};

/* ---- A stream ------------------------------------------------------------------------------- */

/* Lists the stream's next runs, as many of those in its stripe as a request holds. */
static void list_runs(stream *s)
{
    const file_view *const view = &s->access->context.file->view;
    const size_t end = s->access->position + s->access->data.bytes;
    const MPI_Offset base = s->stripe * STRIPE_BYTES;
    stripe_request *const request = s->request;
    s->from = s->to = view_search(view, base, s->to, end);
    const size_t most = s->from + least(end - s->from, MOST_DATA_BYTES);
    const size_t last = view_search(view, base + STRIPE_BYTES, s->from, most);
    for (request->group_count = 0; s->to < last && request->group_count < MOST_GROUPS;) {
        const shape runs = view_runs(view, s->to, last - s->to);
        request->groups[request->group_count++] =
            (run_group){(uint32_t)(runs.offset - base), runs.count > 1 ? (uint32_t)runs.stride : 0,
                        (uint32_t)runs.bytes, (uint32_t)runs.count};
        s->to += runs.count * runs.bytes;
    }

    /* The aggregator's first stripe from this rank's next byte on, which may turn out empty. */
    s->stripe = NO_STRIPE;
    if (s->to < end) {
        const int64_t next = view_offset(view, s->to) / STRIPE_BYTES;
        const int count = s->access->stream_count;
        s->stripe = next + (s->index - next % count + count) % count;
    }
    request->next_stripe = s->stripe;
    request->way = s->access->context.way;
}

static void copy_data(const stream *s, void *packed)
{
    const two_phase *const access = s->access;
    span_copy(access->context.way, &access->data, s->from - access->position, s->to - s->from,
              packed);
}

static void send_next(void *context, const ferry_message *got);

static void take_reply(void *context, const ferry_message *got)
{
    stream *const s = context;
    if (got->status == FERRY_OK && s->access->data.type)
        copy_data(s, s->request);
    send_next(s, got);
}

static void await_reply(void *context, const ferry_message *got)
{
    stream *const s = context;
    const two_phase *const access = s->access;
    void *const run = (void *)(access->data.address + (s->from - access->position));
    if (got->status == FERRY_OK)
        access_receive(&access->context, access->data.type ? s->request : run, s->to - s->from,
                       s->rank, TAG_REPLY, take_reply, s);
}

static void send_next(void *context, const ferry_message *got)
{
    stream *const s = context;
    if (got->status != FERRY_OK || s->stripe == NO_STRIPE)
        return;
    list_runs(s);
    const bool writes = s->access->context.way == PACK;
    char *const data = (char *)&s->request->groups[s->request->group_count];
    if (writes)
        copy_data(s, data);
    access_send(&s->access->context, s->request,
                (size_t)(data - (char *)s->request) + (writes ? s->to - s->from : 0), s->rank,
                TAG_REQUEST, !writes && s->to > s->from ? await_reply : send_next, s);
}

/* ---- The access ----------------------------------------------------------------------------- */

static void release(two_phase *access)
{
    for (int i = 0; i < access->stream_count; i++)
        staging_give_back(access->streams[i].request);
    aggregator_free(access->own);
    free(access);
}

/* The aggregators are spread evenly over the ranks, and so over their hosts. */
static two_phase *create(const open_file *file, direction way, span data, size_t position)
{
    communicator *const comm = file->comm;
    const int count = comm->size < MOST_AGGREGATORS ? comm->size : MOST_AGGREGATORS;
    two_phase *const made = malloc(sizeof *made + (size_t)count * sizeof(stream));
    if (!made)
        return NULL;
    const int tag = (int)(comm->exchanges++ % TAG_RANGE) * TAGS_OF_ACCESS;
    *made = (two_phase){{file, way, tag, NULL}, data, position, .stream_count = count};
    const size_t room = sizeof(stripe_request) + least(data.bytes, MOST_DATA_BYTES) +
                        least(data.bytes, MOST_GROUPS) * sizeof(run_group);
    bool is_whole = true;
    for (int i = 0; i < count; i++) {
        const int rank = (int)((long)i * comm->size / count);
        made->streams[i] = (stream){
            made, i, rank, .stripe = FIRST_STRIPE, .to = position, .request = staging_take(room)};
        if (rank == comm->rank)
            made->own = aggregator_create(&made->context);
        is_whole &= made->streams[i].request && (made->own || rank != comm->rank);
    }
    if (is_whole)
        return made;
    release(made);
    return NULL;
}

int two_phase_start(const open_file *file, direction way, span data, size_t position,
                    two_phase **started, ferry_request **whole)
{
    two_phase *const access = create(file, way, data, position);
    const int code =
        access ? from_ferry(ferry_compound_begin(file->comm->ferry, whole)) : out_of_memory();
    if (code != MPI_SUCCESS) { /* the other ranks would wait in vain */
        (void)ferry_abort(process.world, "a collective read or write has run out of memory");
        if (access)
            release(access);
        return code;
    }
    access->context.whole = *whole;
    ferry_lock(process.world);
    for (stream *s = access->streams; s < access->streams + access->stream_count; s++) {
        access_receive(&access->context, &s->cause, sizeof s->cause, s->rank, TAG_OUTCOME, NULL,
                       NULL);
        send_next(s, &(const ferry_message){.status = FERRY_OK});
    }
    if (access->own)
        aggregator_start(access->own);
    ferry_compound_close(*whole);
    ferry_unlock(process.world);
    *started = access;
    return MPI_SUCCESS;
}

int two_phase_end(two_phase *ended, ferry_status status)
{
    const access_context *const context = &ended->context;
    int code = from_ferry(status);
    if (code == MPI_SUCCESS && ended->streams[0].cause == WAYS_DIFFER)
        code = FAIL(MPI_ERR_NOT_SAME, "some ranks read in this collective call, and others write");
    for (int i = 0; i < ended->stream_count && code == MPI_SUCCESS; i++)
        code = file_check_system(ended->streams[i].cause, storage_verb(context->way),
                                 context->file->path);
    release(ended);
    return code;
}
