/* Moves messages in pieces. All of it runs under ferry_lock(), mostly from Ferry's progress. */
#include "messages/pipeline.h"

#include "base/staging.h"

#include <stdio.h>
#include <stdlib.h>

enum { PIECES_AT_ONCE = 4, PACKED_PIECE_BYTES = 128 << 10 };

typedef struct {
    pipeline *owner;
    void *staged; /* NULL where the data is one run */
    size_t offset, bytes;
} piece;

typedef enum { SEND, RECEIVE, HOLD, MEASURE } purpose;

struct pipeline {
    purpose purpose;
    communicator *comm;
    span data;
    ferry_request *whole;
    bool is_closed;
    announcement announced;
    size_t next_offset;
    piece pieces[PIECES_AT_ONCE];

    /* The peer and the tag, as they were posted and then as they were matched. */
    ferry_message envelope;

    /* A receive is in its communicator's list until it knows its message's length. */
    enum { POSTED, UNANNOUNCED, ASKING, KNOWN } stage;
    pipeline *older, *newer;
    uint64_t turn;
    ferry_request *first; /* while it is posted */
    void *first_staged;
};

static void give_up(ferry_status status)
{
    char why[256];
    (void)snprintf(why, sizeof why, "a message cannot go on: %s",
                   status == FERRY_ERR_RESOURCE ? "out of memory" : ferry_last_error());
    (void)ferry_abort(process.world, why);
}

void step_add(ferry_request *whole, ferry_status status, ferry_request *const *step,
              void (*then)(void *context, const ferry_message *got), void *context)
{
    if (status == FERRY_OK)
        ferry_compound_add(whole, *step, then, context);
    else
        give_up(status);
}

static bool has_failed(const ferry_message *got)
{
    return got->status != FERRY_OK && got->status != FERRY_ERR_TRUNCATED;
}

static void close_whole(pipeline *p)
{
    p->is_closed = true;
    ferry_compound_close(p->whole);
}

static int create(purpose its_purpose, communicator *comm, span data, ferry_message envelope,
                  pipeline **made)
{
    pipeline *const p = malloc(sizeof *p);
    TRY(check_memory(p));
    *p = (pipeline){its_purpose, comm, data, .envelope = envelope, .stage = KNOWN};
    const int code = from_ferry(ferry_compound_begin(comm->ferry, &p->whole));
    if (code != MPI_SUCCESS)
        free(p);
    else
        *made = p;
    return code;
}

/* ---- The pieces after the first ------------------------------------------------------------- */

/* A bit for each tag that a send has. Its last piece is synchronous, so that all have been matched
 * when it gives the tag back. */
static uint64_t taken_tags[TAG_RANGE / 64];

static int take_tag(int *tag)
{
    for (int word = 0; word < TAG_RANGE / 64; word++) {
        if (~taken_tags[word]) {
            const int bit = __builtin_ctzl(~taken_tags[word]);
            taken_tags[word] |= 1UL << bit;
            *tag = TAG_FIRST_PIECES + 64 * word + bit;
            return MPI_SUCCESS;
        }
    }
    return FAIL(MPI_ERR_NO_MEM, "%d long sends are running already", TAG_RANGE);
}

static void give_tag_back(int tag)
{
    if (tag >= TAG_FIRST_PIECES)
        taken_tags[(tag - TAG_FIRST_PIECES) / 64] &= ~(1UL << tag % 64);
}

/* Where the piece's bytes are to be sent from or received into, or NULL for lack of memory. */
static void *place_of(piece *part)
{
    const pipeline *const p = part->owner;
    if (!p->data.type)
        return (void *)(p->data.address + part->offset);
    const size_t longest = p->announced.says.piece_bytes;
    if (!part->staged)
        part->staged = staging_take(longest > part->bytes ? longest : part->bytes);
    if (part->staged && p->purpose == SEND)
        span_copy(PACK, &p->data, part->offset, part->bytes, part->staged);
    return part->staged;
}

static void piece_has_ended(void *context, const ferry_message *got);

static void post_next(piece *part)
{
    pipeline *const p = part->owner;
    const size_t length = p->announced.says.length;
    const size_t step = p->announced.says.piece_bytes;
    if (p->next_offset == length)
        return;
    const size_t boundary = (p->next_offset / step + 1) * step;
    part->offset = p->next_offset;
    p->next_offset = boundary < length ? boundary : length;
    /* The pieces of a message that is too long are received into nothing. */
    part->bytes = length <= p->data.bytes ? p->next_offset - part->offset : 0;
    void *const place = part->bytes > 0 ? place_of(part) : NULL;

    const int peer = p->envelope.source, tag = p->announced.says.pieces_tag;
    ferry_request *posted = NULL;
    const ferry_status status =
        !place && part->bytes > 0 ? FERRY_ERR_RESOURCE
        : p->purpose == SEND
            ? ferry_isend_aside(p->comm->ferry, place, part->bytes, peer, tag,
                                p->next_offset == length, &posted)
            : ferry_irecv_aside(p->comm->ferry, place, part->bytes, peer, tag, &posted);
    step_add(p->whole, status, &posted, piece_has_ended, part);
}

static void piece_has_ended(void *context, const ferry_message *got)
{
    piece *const part = context;
    if (has_failed(got))
        return;
    if (part->owner->purpose == RECEIVE && part->staged)
        span_copy(UNPACK, &part->owner->data, part->offset, part->bytes, part->staged);
    post_next(part);
}

/* Each piece's end posts another, so the whole ends with the last. */
static void post_pieces(pipeline *p, int first_free)
{
    p->next_offset = FIRST_PIECE_BYTES;
    for (int i = first_free; i < PIECES_AT_ONCE; i++) {
        p->pieces[i].owner = p;
        post_next(&p->pieces[i]);
    }
}

static int send_first(pipeline *p, bool is_synchronous)
{
    static uint64_t stamps;
    announcement *const told = &p->announced;
    told->says.length = p->data.bytes;
    told->says.piece_bytes = p->data.type ? PACKED_PIECE_BYTES : LONGEST_WHOLE_BYTES;
    told->says.tag = p->envelope.tag;
    TRY(take_tag(&told->says.pieces_tag));
    piece *const first = &p->pieces[0];
    void *const place = staging_take(PACKED_PIECE_BYTES);
    TRY(check_memory(place));
    *first = (piece){p, place, .bytes = FIRST_PIECE_BYTES};
    span_copy(PACK, &p->data, 0, first->bytes, place);
    told->says.stamp = stamps++;
    memcpy(&told->says.displaced, place, sizeof told->says.displaced);
    memcpy(place, &told->says.stamp, sizeof told->says.stamp);

    ferry_comm *const comm = p->comm->ferry;
    const int dest = p->envelope.source;
    ferry_request *step = NULL;
    TRY(from_ferry(ferry_isend_aside(comm, &told->says, sizeof told->says, dest, TAG_ANNOUNCEMENT,
                                     false, &step)));
    ferry_compound_add(p->whole, step, NULL, NULL);
    step_add(p->whole,
             (is_synchronous ? ferry_issend : ferry_isend)(comm, place, first->bytes, FERRY_BYTE,
                                                           dest, p->envelope.tag, &step),
             &step, piece_has_ended, first);
    post_pieces(p, 1);
    return MPI_SUCCESS;
}

/* ---- Finding a message's length ------------------------------------------------------------- */

/* A plain receive joins late, and goes before those that were posted after it. */
static void enlist(pipeline *p, uint64_t turn)
{
    communicator *const comm = p->comm;
    p->stage = POSTED;
    p->turn = turn;
    for (p->older = comm->newest_receive; p->older && p->older->turn > turn;
         p->older = p->older->older)
        p->newer = p->older;
    *(p->older ? &p->older->newer : &comm->oldest_receive) = p;
    *(p->newer ? &p->newer->older : &comm->newest_receive) = p;
}

static void delist(pipeline *p)
{
    communicator *const comm = p->comm;
    *(p->older ? &p->older->newer : &comm->oldest_receive) = p->newer;
    *(p->newer ? &p->newer->older : &comm->newest_receive) = p->older;
    comm->unannounced -= p->stage != POSTED;
    p->stage = KNOWN;
}

/* Goes on with a receive whose message's length is known. */
static void deliver(pipeline *p)
{
    const size_t length = p->envelope.bytes;
    const bool is_in_pieces = p->announced.says.length > 0;
    if (p->purpose == RECEIVE && is_in_pieces)
        post_pieces(p, 0);
    if (p->purpose == RECEIVE && p->first_staged && length <= p->data.bytes)
        span_copy(UNPACK, &p->data, 0, is_in_pieces ? FIRST_PIECE_BYTES : length, p->first_staged);
    close_whole(p);
}

/* Whether an older receive may have an earlier first piece with the same source and tag. One that
 * is still posted, and fits them, has been matched too, and will soon end. */
static bool must_await_older(const pipeline *p)
{
    for (const pipeline *older = p->older; older; older = older->older)
        if ((older->envelope.source == p->envelope.source ||
             older->envelope.source == FERRY_ANY_SOURCE) &&
            (older->envelope.tag == p->envelope.tag || older->envelope.tag == FERRY_ANY_TAG))
            return true;
    return false;
}

static bool take_announcement(pipeline *p)
{
    const bool has_stamp = p->purpose != MEASURE && p->envelope.status == FERRY_OK;
    void *const stamp = p->first_staged ? p->first_staged : (void *)p->data.address;
    announcement **link = &p->comm->announcements;
    while (*link &&
           ((*link)->source != p->envelope.source || (*link)->says.tag != p->envelope.tag ||
            (has_stamp && memcmp(stamp, &(*link)->says.stamp, sizeof(uint64_t)) != 0)))
        link = &(*link)->next;
    announcement *const found = *link;
    if (!found)
        return false;
    if (has_stamp)
        memcpy(stamp, &found->says.displaced, sizeof found->says.displaced);
    p->announced = *found;
    p->envelope.bytes = found->says.length;
    if (p->purpose != MEASURE) {
        *link = found->next;
        free(found);
    }
    return true;
}

static void announcement_has_arrived(void *context, const ferry_message *got);

/* One receive at a time asks a source, which keeps its announcements in order. */
static void ask_for_announcement(pipeline *p)
{
    for (const pipeline *other = p->comm->oldest_receive; other; other = other->newer)
        if (other->stage == ASKING && other->envelope.source == p->envelope.source)
            return;
    p->stage = ASKING;
    ferry_request *step = NULL;
    step_add(p->whole,
             ferry_irecv_aside(p->comm->ferry, &p->announced.says, sizeof p->announced.says,
                               p->envelope.source, TAG_ANNOUNCEMENT, &step),
             &step, announcement_has_arrived, p);
}

static void pair_off(communicator *comm)
{
    pipeline *newer = NULL;
    for (pipeline *p = comm->oldest_receive; p && comm->unannounced > 0; p = newer) {
        newer = p->newer;
        if (p->stage != UNANNOUNCED || must_await_older(p))
            continue;
        if (take_announcement(p)) {
            delist(p);
            deliver(p);
        } else {
            ask_for_announcement(p);
        }
    }
}

static void announcement_has_arrived(void *context, const ferry_message *got)
{
    pipeline *const p = context;
    if (has_failed(got))
        return;
    announcement **last = &p->comm->announcements;
    while (*last)
        last = &(*last)->next;
    *last = malloc(sizeof **last);
    if (!*last) {
        give_up(FERRY_ERR_RESOURCE);
        return;
    }
    **last = (announcement){.source = p->envelope.source, .says = p->announced.says};
    p->stage = UNANNOUNCED;
    pair_off(p->comm);
}

static void first_has_arrived(void *context, const ferry_message *got)
{
    pipeline *const p = context;
    p->first = NULL;
    if (has_failed(got))
        return;
    p->envelope = *got;
    if (got->bytes == FIRST_PIECE_BYTES) {
        p->stage = UNANNOUNCED;
        p->comm->unannounced++;
    } else {
        delist(p);
        deliver(p);
    }
    pair_off(p->comm);
}

static int receive_first(pipeline *p, size_t bytes)
{
    void *place = (void *)p->data.address;
    if (p->data.type || p->purpose == HOLD) {
        place = p->first_staged = staging_take(bytes);
        TRY(check_memory(place));
    }
    TRY(from_ferry(ferry_irecv(p->comm->ferry, place, bytes, FERRY_BYTE, p->envelope.source,
                               p->envelope.tag, &p->first)));
    enlist(p, ++p->comm->turns);
    ferry_compound_add(p->whole, p->first, first_has_arrived, p);
    return MPI_SUCCESS;
}

/* ---- Starting and ending -------------------------------------------------------------------- */

void pipeline_end(pipeline *ended, ferry_message *got)
{
    ferry_lock(process.world);
    if (ended->stage != KNOWN)
        delist(ended);
    if (ended->purpose == SEND)
        give_tag_back(ended->announced.says.pieces_tag);
    else if (got->status == FERRY_OK)
        *got = (ferry_message){FERRY_OK, ended->envelope.source, ended->envelope.tag,
                               ended->envelope.bytes};
    staging_give_back(ended->first_staged);
    for (int i = 0; i < PIECES_AT_ONCE && ended->pieces[i].staged; i++)
        staging_give_back(ended->pieces[i].staged);
    ferry_unlock(process.world);
    free(ended);
}

static int wait_and_end(pipeline *p, ferry_message *got)
{
    (void)ferry_wait(&p->whole, got);
    pipeline_end(p, got);
    return from_ferry(got->status);
}

/* Hands over a pipeline that has started, or ends one that has not. */
static int hand_over(pipeline *p, int code, pipeline **started, ferry_request **running)
{
    if (p->purpose == SEND || code != MPI_SUCCESS)
        close_whole(p);
    if (code != MPI_SUCCESS) {
        (void)wait_and_end(p, &(ferry_message){0});
        return code;
    }
    *started = p;
    *running = p->whole;
    return MPI_SUCCESS;
}

int pipeline_send(communicator *comm, span data, int dest, int tag, bool is_synchronous,
                  pipeline **started, ferry_request **running)
{
    pipeline *p = NULL;
    TRY(create(SEND, comm, data, (ferry_message){.source = dest, .tag = tag}, &p));
    ferry_lock(process.world);
    const int code = hand_over(p, send_first(p, is_synchronous), started, running);
    ferry_unlock(process.world);
    return code;
}

int pipeline_receive(communicator *comm, span data, int source, int tag, pipeline **started,
                     ferry_request **running)
{
    pipeline *p = NULL;
    TRY(create(RECEIVE, comm, data, (ferry_message){.source = source, .tag = tag}, &p));
    const size_t room =
        data.type && data.bytes > LONGEST_WHOLE_BYTES ? LONGEST_WHOLE_BYTES : data.bytes;
    ferry_lock(process.world);
    const int code = hand_over(p, receive_first(p, room), started, running);
    ferry_unlock(process.world);
    return code;
}

void pipeline_withdraw(pipeline *receive)
{
    (void)ferry_withdraw(receive->first);
}

static int follow_first(purpose its_purpose, communicator *comm, span data, uint64_t turn,
                        ferry_message *got)
{
    pipeline *p = NULL;
    if (got->bytes != FIRST_PIECE_BYTES)
        return MPI_SUCCESS;
    TRY(create(its_purpose, comm, data, *got, &p));
    ferry_lock(process.world);
    enlist(p, turn);
    first_has_arrived(p, got);
    ferry_unlock(process.world);
    return wait_and_end(p, got);
}

int pipeline_complete(communicator *comm, span data, uint64_t turn, ferry_message *got)
{
    return follow_first(RECEIVE, comm, data, turn, got);
}

int pipeline_measure(communicator *comm, ferry_message *got)
{
    return follow_first(MEASURE, comm, (span){0}, comm->turns, got);
}

int pipeline_hold(communicator *comm, ferry_message *got, pipeline **held)
{
    pipeline *p = NULL;
    TRY(create(HOLD, comm, (span){0}, *got, &p));
    TRY(hand_over(p, receive_first(p, got->bytes), held, &p->whole));
    if (got->bytes != FIRST_PIECE_BYTES)
        return MPI_SUCCESS;
    ferry_message waited;
    if (ferry_wait(&p->whole, &waited) != FERRY_OK)
        pipeline_end(p, &waited);
    else
        got->bytes = p->envelope.bytes;
    return from_ferry(waited.status);
}

int pipeline_resume(pipeline *held, span data, ferry_request **running)
{
    ferry_lock(process.world);
    ferry_status status = FERRY_OK;
    if (held->is_closed && (status = ferry_wait(&held->whole, NULL)) == FERRY_OK)
        status = ferry_compound_begin(held->comm->ferry, &held->whole);
    if (status == FERRY_OK) {
        held->purpose = RECEIVE;
        held->data = data;
        if (held->is_closed)
            deliver(held);
        *running = held->whole;
    }
    ferry_unlock(process.world);
    return from_ferry(status);
}
