/* Keeps each peer's first receive at hand, and counts those behind it. */
#include "instance.h"

bool matching_would_be_first(const mpi_link *link, int peer)
{
    const peer_line *line = &link->lines.peers[peer];
    return !line->first && line->queued == 0 && link->lines.from_any == 0;
}

static void count_queued(mpi_link *link, const ferry_transfer *receive, int change)
{
    if (!envelope_is_the_programs(&receive->envelope))
        return;
    receive_lines *lines = &link->lines;
    lines->count += (size_t)change;
    if (receive->rank == FERRY_ANY_SOURCE)
        lines->from_any += (size_t)change;
    else
        lines->peers[receive->peer].queued += (size_t)change;
}

ferry_early *matching_post(mpi_link *link, ferry_transfer *receive)
{
    if (envelope_is_the_programs(&receive->envelope) && receive->rank != FERRY_ANY_SOURCE &&
        matching_would_be_first(link, receive->peer) && !link->core->peek(receive)) {
        link->lines.peers[receive->peer].first = receive;
        link->lines.count++;
        return NULL;
    }
    ferry_early *early = link->core->post(receive);
    if (!early)
        count_queued(link, receive, 1);
    return early;
}

static ferry_transfer *remove_first(mpi_link *link, int peer)
{
    ferry_transfer *receive = link->lines.peers[peer].first;
    link->lines.peers[peer].first = NULL;
    link->lines.count--;
    return receive;
}

ferry_transfer *matching_take_first(mpi_link *link, int peer, const ferry_envelope *envelope,
                                    size_t length)
{
    ferry_transfer *receive = remove_first(link, peer);
    receive->envelope.tag = envelope->tag;
    receive->length = length;
    return receive;
}

ferry_transfer *matching_find(mpi_link *link, int peer, const ferry_envelope *envelope,
                              size_t length)
{
    if (!link->instance)
        return NULL;
    const ferry_transfer *first = link->lines.peers[peer].first;
    if (first && envelope_matches(&first->envelope, envelope))
        return matching_take_first(link, peer, envelope, length);
    ferry_transfer *receive = link->core->match(link->instance, envelope, length);
    if (receive)
        count_queued(link, receive, -1);
    return receive;
}

bool matching_withdraw(mpi_link *link, ferry_transfer *receive)
{
    if (receive->rank != FERRY_ANY_SOURCE && link->lines.peers[receive->peer].first == receive)
        return remove_first(link, receive->peer);
    if (!link->core->withdraw(receive))
        return false;
    count_queued(link, receive, -1);
    return true;
}
