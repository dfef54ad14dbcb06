/* The core's matching queue, with a short cut: the program's receive from a peer stays out of it if
 * no older receive could match the same message. It is then first in line, and a run may guess. */
#ifndef MPI_MATCHING_H
#define MPI_MATCHING_H

#include <ferry/plugin.h>

typedef struct mpi_link mpi_link;

/* The program's receives that no message has matched. */
typedef struct {
    ferry_transfer *first;
    size_t queued; /* in the core */
} peer_line;

typedef struct {
    peer_line *peers;
    size_t count, from_any;
} receive_lines;

static inline bool envelope_is_the_programs(const ferry_envelope *envelope)
{
    return envelope->context % FERRY_TRAFFIC_KINDS == 0;
}

/* `wanted` names its source. */
static inline bool envelope_matches(const ferry_envelope *wanted, const ferry_envelope *envelope)
{
    return wanted->context == envelope->context && wanted->source == envelope->source &&
           (wanted->tag == envelope->tag || wanted->tag == FERRY_ANY_TAG);
}

/* For a receive of the program's from this peer that is yet to be posted. */
bool matching_would_be_first(const mpi_link *link, int peer);

/* These do as the core's post(), match() and withdraw(). A link that has stopped matches nothing.
 */
ferry_early *matching_post(mpi_link *link, ferry_transfer *receive);
ferry_transfer *matching_find(mpi_link *link, int peer, const ferry_envelope *envelope,
                              size_t length);
bool matching_withdraw(mpi_link *link, ferry_transfer *receive);
/* Gives a message to the peer's first receive, which it matches. */
ferry_transfer *matching_take_first(mpi_link *link, int peer, const ferry_envelope *envelope,
                                    size_t length);

#endif
