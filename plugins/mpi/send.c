/* Sends each message whole, as an offer and a body, or as a repeat. */
#include "send.h"

#include "finalize.h"
#include "packets.h"
#include "receive.h"

#include <stdlib.h>
#include <string.h>

/* Returns the place for the next packet, or NULL after failing the world. */
static void *outgoing(mpi_link *link, size_t bytes)
{
    if (link->outgoing_bytes < bytes) {
        free(link->outgoing);
        link->outgoing = link_allocate(link, bytes);
        link->outgoing_bytes = link->outgoing ? bytes : 0;
    }
    return link->outgoing;
}

/* Leaves room for the request among the operations. */
static inline bool start(mpi_link *link, const void *data, size_t bytes, int peer, int tag,
                         MPI_Comm comm, MPI_Request *request)
{
    return operations_reserve(link, 1) &&
           link_check(link, "MPI_Isend",
                      MPI_Isend(data, (int)bytes, MPI_BYTE, peer, tag, comm, request));
}

/* Most short messages leave at once, and need no operation. */
static bool has_left(mpi_link *link, MPI_Request *request)
{
    int done = 0;
    return link_check(link, "MPI_Test", MPI_Test(request, &done, MPI_STATUS_IGNORE)) && done;
}

/* The packet that was started becomes an operation, and takes its place with it. `send` is what
 * waits for it, or NULL. */
static void hand_over_outgoing(mpi_link *link, ferry_transfer *send, size_t bytes,
                               MPI_Request request)
{
    const operation later = {.task = send ? &send->task : NULL,
                             .memory = link->outgoing,
                             .bytes = (int)bytes,
                             .awaited = send && send->awaited};
    *operations_push(&link->operations, later) = request;
    link->outgoing = NULL;
    link->outgoing_bytes = 0;
}

static ferry_status send_whole(mpi_link *link, ferry_transfer *send)
{
    const size_t bytes = sizeof(whole_packet) + send->bytes;
    whole_packet *whole = outgoing(link, bytes);
    if (!whole)
        return FERRY_AGAIN;
    const run_news news = runs_tell(link, send);
    whole->repeats = news.repeats;
    whole->envelope = envelope_pack(&send->envelope);
    whole->length = (uint32_t)send->bytes;
    if (send->bytes > 0)
        memcpy(whole->data, send->buffer, send->bytes);

    MPI_Request request = MPI_REQUEST_NULL;
    if (!start(link, whole, bytes, send->peer, packet_tag(PACKET_WHOLE, news), link->packets,
               &request))
        return FERRY_AGAIN;
    if (has_left(link, &request))
        return FERRY_OK;
    task_begin(&send->task, NULL);
    hand_over_outgoing(link, send, bytes, request);
    return FERRY_AGAIN;
}

/* A peer that stopped since the last look is still lingering, and has discarded nothing yet. So
 * there need not be a look for every message. */
static void look_for_stopped_peers(mpi_link *link)
{
    const int64_t now = clock_roughly();
    if (now - link->looked_at > LINGER / 16) {
        link->looked_at = now;
        receiving_read(link, READ_ALL);
    }
}

/* If a failed peer may have discarded the body, the send ends with the world's failure. */
static ferry_status on_body_sent(ferry_task *task)
{
    mpi_link *link = link_of(task->view);
    look_for_stopped_peers(link);
    return link->peer_failed ? FERRY_AGAIN : FERRY_OK;
}

/* MPI cannot give back a buffer that no one receives, so none goes to a peer that has stopped. */
static void send_offer(mpi_link *link, ferry_transfer *send)
{
    look_for_stopped_peers(link);
    const body_shape shape = bodies_shape(link, send);
    /* An offer must never go without its body, so all that may run out of memory comes first. That
     * includes the copies of a staged body. */
    if (link->failed || link->has_stopped[send->peer] ||
        !operations_reserve(link, shape.pieces + 1))
        return;
    offer_packet *offer = outgoing(link, sizeof *offer);
    if (!offer)
        return;
    const run_news news = runs_tell(link, send);
    *offer = (offer_packet){news.repeats, envelope_pack(&send->envelope), shape};
    task_begin(&send->task, on_body_sent);

    const bool body_first = (BODY_FIRST && shape.pieces == 1) || link->staged;
    if (body_first)
        bodies_send(link, send, shape);
    MPI_Request request = MPI_REQUEST_NULL;
    if (!link->failed && start(link, offer, sizeof *offer, send->peer,
                               packet_tag(PACKET_OFFER, news), link->packets, &request))
        hand_over_outgoing(link, NULL, sizeof *offer, request);
    if (!body_first && !link->failed)
        bodies_send(link, send, shape);
    operations_try_latest(link, shape.pieces + 1);
}

/* Returns the tag for a repeat, or 0 if the message needs a packet. */
static int repeat_tag(mpi_link *link, const ferry_transfer *send)
{
    const int tag = runs_tag_for(link, send);
    if (tag != 0)
        look_for_stopped_peers(link);
    return link->failed || link->has_stopped[send->peer] ? 0 : tag;
}

static ferry_status send_repeat(mpi_link *link, ferry_transfer *send, int tag)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!start(link, send->buffer, send->bytes, send->peer, tag, link->bodies, &request))
        return FERRY_AGAIN;
    runs_note_repeat(link, send->peer);
    const bool is_short = send->bytes <= link->eager_limit;
    if (is_short && has_left(link, &request))
        return FERRY_OK;
    task_begin(&send->task, is_short ? NULL : on_body_sent);
    const operation later = {
        .task = &send->task, .bytes = (int)send->bytes, .exposed = true, .awaited = send->awaited};
    *operations_push(&link->operations, later) = request;
    return FERRY_AGAIN;
}

ferry_status sending_start(ferry_transfer *send)
{
    mpi_link *link = link_of(send->task.view);
    if (!link_is_usable(link))
        return FERRY_AGAIN;
    const int tag = repeat_tag(link, send);
    if (tag != 0)
        return send_repeat(link, send, tag);
    if (send->bytes <= link->eager_limit && !send->synchronous)
        return send_whole(link, send);
    send_offer(link, send);
    return FERRY_AGAIN;
}

void sending_stop(mpi_link *link)
{
    const int kind = link->failed ? PACKET_FAILED : PACKET_CLOSED;
    for (int peer = 0; peer < link->peer_count && !ending_is_finalized(); peer++) {
        /* The count no longer changes, so this packet needs no memory. */
        const uint32_t *last = &link->runs.peers[peer].sent.repeats;
        MPI_Request *request = operations_add(link, &(operation){0});
        if (request)
            link_check(link, "MPI_Isend",
                       MPI_Isend(last, sizeof *last, MPI_BYTE, peer, kind, link->packets, request));
    }
}
