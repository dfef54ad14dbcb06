/* Pipelines: the sends and receives that take more than one of Ferry's.
 *
 * A long message that must be packed goes in pieces, so that packing, moving and unpacking overlap
 * in a few short buffers. So does a very long one of any type, since its receiver may have to
 * unpack it. All other messages go whole, with nothing added.
 *
 * The first piece is matched as the message itself, and its length alone says that it is a piece.
 * Aside from the program's messages, the sender announces the true length and the tag of the other
 * pieces. A stamp in the first piece names its announcement. A probe or a truncated receive cannot
 * read that, and takes the oldest with its source and tag once older receives have theirs. */
#ifndef MPI_MESSAGES_PIPELINE_H
#define MPI_MESSAGES_PIPELINE_H

#include "communicators/communicator.h"
#include "datatypes/span.h"

enum {
    FIRST_PIECE_BYTES = 65543, /* a prime, which few messages have by chance */
    LONGEST_WHOLE_BYTES = 16 << 20
};

typedef struct pipeline pipeline;

INLINE bool goes_in_pieces(span data)
{
    return data.bytes >= FIRST_PIECE_BYTES &&
           (data.type || data.bytes == FIRST_PIECE_BYTES || data.bytes > LONGEST_WHOLE_BYTES);
}

/* Ranks are Ferry's. Once *running has ended, the caller ends the pipeline. */
int pipeline_send(communicator *comm, span data, int dest, int tag, bool is_synchronous,
                  pipeline **started, ferry_request **running);
/* For a message of any length. */
int pipeline_receive(communicator *comm, span data, int source, int tag, pipeline **started,
                     ferry_request **running);
void pipeline_withdraw(pipeline *receive);
/* Given how *running ended, it makes `got` describe the whole message, and frees the pipeline. */
void pipeline_end(pipeline *ended, ferry_message *got);

/* These three are given `got`, the description of a message, and make its length the true one. */

/* Waits for the rest of a message whose first piece a plain receive has put in `data`. `turn` is
 * the communicator's `turns` as that receive was posted. */
int pipeline_complete(communicator *comm, span data, uint64_t turn, ferry_message *got);
/* For a message that a probe has found, under ferry_lock(). The second takes it out of matching. */
int pipeline_measure(communicator *comm, ferry_message *got);
int pipeline_hold(communicator *comm, ferry_message *got, pipeline **held);

/* Receives a message that was held. */
int pipeline_resume(pipeline *held, span data, ferry_request **running);

/* Adds a step to a compound request, if `status` says that it started. Otherwise it fails the
 * world, since a peer would wait for the step in vain. */
void step_add(ferry_request *whole, ferry_status status, ferry_request *const *step,
              void (*then)(void *context, const ferry_message *got), void *context);

#endif
