/* Opens and closes runs, and guesses at their repeats. */
#include "payloads.h"

/* Beyond that length an offer costs little, and tells the receiver to stay awake. */
enum { RUN_BYTES_MAX = 128 << 10 };
/* Fewer would often open a run only for the next message to close it. */
enum { STREAK_THAT_OPENS = 3 };

static int next_tag(const run *last)
{
    return last->tag == TAG_ODD_RUN ? TAG_EVEN_RUN : TAG_ODD_RUN;
}

/* ---- The sender ----------------------------------------------------------------------------- */

static bool is_like(const run *sent, const ferry_transfer *send)
{
    return send->bytes == sent->length && envelope_matches(&send->envelope, &sent->envelope) &&
           !send->synchronous;
}

int runs_tag_for(const mpi_link *link, const ferry_transfer *send)
{
    const run *sent = &link->runs.peers[send->peer].sent;
    return sent->open && is_like(sent, send) ? sent->tag : 0;
}

void runs_note_repeat(mpi_link *link, int peer)
{
    link->runs.peers[peer].sent.repeats++;
}

/* A short message needs no receive as a packet, so it repeats only where MPI needs none either. */
static bool may_repeat(const mpi_link *link, const ferry_transfer *send)
{
    if (link->staged || send->rank == send->envelope.source)
        return false;
    if (send->bytes <= link->eager_limit)
        return send->bytes <= SLICE_BYTES;
    return send->bytes <= RUN_BYTES_MAX && bodies_shape(link, send).pieces == 1;
}

run_news runs_tell(mpi_link *link, const ferry_transfer *send)
{
    run_pair *pair = &link->runs.peers[send->peer];
    run *sent = &pair->sent;
    run_news news = {.repeats = sent->repeats,
                     .invites = pair->inviting ? next_tag(&pair->heard) : 0};
    if (!envelope_is_the_programs(&send->envelope))
        return news;

    pair->streak = is_like(sent, send) ? pair->streak + 1 : 1;
    sent->envelope = send->envelope;
    sent->length = send->bytes;
    sent->open = pair->streak >= STREAK_THAT_OPENS && pair->invitation == next_tag(sent) &&
                 may_repeat(link, send);
    if (sent->open)
        news.opens = sent->tag = pair->invitation;
    return news;
}

/* ---- Guesses -------------------------------------------------------------------------------- */

/* If a receive can be cancelled, its message must be one that MPI sends at once, or taking it back
 * could wait for the sender. */
void runs_note_receive(mpi_link *link, const ferry_transfer *receive)
{
    if (envelope_is_the_programs(&receive->envelope) && receive->rank != FERRY_ANY_SOURCE)
        link->runs.peers[receive->peer].inviting =
            matching_would_be_first(link, receive->peer) && !link->staged &&
            (receive->awaited || receive->bytes <= SLICE_BYTES);
}

static void end_guess(mpi_link *link, run_pair *pair, bool has_repeat)
{
    pair->guessing = false;
    pair->heard.repeats += has_repeat;
    link->runs.guesses--;
}

/* The guess has a repeat, or will have, so it becomes a matched receive like any other. */
static ferry_status confirm(ferry_task *task)
{
    mpi_link *link = link_of(task->view);
    const int peer = ((const ferry_transfer *)task)->peer;
    run_pair *pair = &link->runs.peers[peer];
    end_guess(link, pair, true);
    matching_take_first(link, peer, &pair->heard.envelope, pair->heard.length);
    ((task_state *)task->room)->then = NULL;
    return FERRY_OK;
}

void runs_guess(mpi_link *link, ferry_transfer *receive)
{
    const int peer = receive->peer;
    if (receive->rank == FERRY_ANY_SOURCE || link->lines.peers[peer].first != receive)
        return;
    run_pair *pair = &link->runs.peers[peer];
    const run *heard = &pair->heard;
    /* A message that is being claimed is ahead of the repeats, and may yet match. */
    if (!pair->inviting || !heard->open ||
        !envelope_matches(&receive->envelope, &heard->envelope) || receive->bytes < heard->length ||
        link->claiming || !link_is_usable(link) || !operations_reserve(link, 1))
        return;
    pair->guessing = true;
    link->runs.guesses++;
    task_begin(&receive->task, confirm);
    const operation guess = {.task = &receive->task,
                             .bytes = (int)heard->length,
                             .exposed = true,
                             .awaited = receive->awaited};
    link_check(link, "MPI_Irecv",
               MPI_Irecv(receive->buffer, guess.bytes, MPI_BYTE, peer, heard->tag, link->bodies,
                         operations_push(&link->operations, guess)));
}

void runs_retract(mpi_link *link, int peer)
{
    run_pair *pair = &link->runs.peers[peer];
    if (!pair->guessing)
        return;
    ferry_task *task = &link->lines.peers[peer].first->task;
    const bool cancelled = operations_cancel(link, task);
    if (cancelled || link->failed || !link->instance)
        end_guess(link, pair, !cancelled);
    else
        link->core->complete(task, confirm(task));
}

/* ---- The receiver --------------------------------------------------------------------------- */

/* Repeats may also have overtaken a packet that leaves their run open. */
bool runs_are_behind(const mpi_link *link, int peer, run_news news)
{
    return (int32_t)(news.repeats - link->runs.peers[peer].heard.repeats) > 0;
}

void runs_hear(mpi_link *link, int peer, run_news news, const ferry_envelope *envelope,
               size_t length)
{
    run_pair *pair = &link->runs.peers[peer];
    run *heard = &pair->heard;
    pair->invitation = news.invites;
    if (envelope && !envelope_is_the_programs(envelope))
        return;
    if (heard->open) {
        runs_retract(link, peer);
        heard->open = false;
        link->runs.open--;
    }
    if (envelope && news.opens) {
        *heard = (run){*envelope, length, heard->repeats, news.opens, .open = true};
        link->runs.open++;
    }
}

/* The probe may find a body whose packet has yet to be read, which hides the rest until then. It
 * never finds the tag of a closed run: all its repeats were taken first, and the next has the
 * other. */
int runs_look(mpi_link *link, bool always)
{
    const run_table *runs = &link->runs;
    if (runs->open == 0 || (link->lines.count == runs->guesses && !always))
        return -1;
    int found = 0;
    MPI_Status status;
    const int code = MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, link->bodies, &found, &status);
    if (!link_check(link, "MPI_Iprobe", code) || !found)
        return -1;
    return runs->peers[status.MPI_SOURCE].heard.tag == status.MPI_TAG ? status.MPI_SOURCE : -1;
}

const run *runs_take(mpi_link *link, int peer)
{
    run_pair *pair = &link->runs.peers[peer];
    if (pair->guessing) {
        confirm(&link->lines.peers[peer].first->task);
        return NULL;
    }
    pair->heard.repeats++;
    return &pair->heard;
}
