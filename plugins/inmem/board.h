/* A view's board: the shared memory in which its collectives run, in rounds.
 *
 * In a round every rank pins up a post and reads everyone's. Each rank has two posts, and uses them
 * in turn. That needs no barrier between rounds: a rank writes the post of round r + 2 only once it
 * has seen everyone's of round r + 1, and they pinned those up after they had read round r.
 *
 * Only its owner writes a post, and `round` last (release); readers wait for that (acquire). */
#ifndef INMEM_BOARD_H
#define INMEM_BOARD_H

#include "reach.h"

typedef struct {
    /* Read only to explain a mismatch, and so it stays in its writer's cache. */
    alignas(APART) ferry_call call;
    _Atomic uint64_t described; /* the round that `call` is of; written after `round` (release) */
    /* One cache line brings the flag, the check for a mismatch, and short data. */
    alignas(APART) _Atomic uint64_t round;
    uint64_t signature;
    char short_data[48];
    alignas(APART) char stage[];
} post;

/* What the first post of a long call has as its short data. */
typedef struct {
    reach offered;         /* for all the rank's buffers */
    route advice[REACHES]; /* of the rank that times the call, for each worst offer */
    size_t length;         /* the longest share that the rank knows of, in bytes */
    uintptr_t in, out;
} opening;

_Static_assert(sizeof(opening) <= sizeof((post *)0)->short_data, "an opening is short");

enum { DETOURS_KEPT = 32 };

/* A rank's latest run of collectives that went past inmem, and so have no posts. A peer that waits
 * for one here has made another call. Had the rank come back since, its post would show that. */
typedef struct {
    /* Sequence numbers. Only the owner writes, and `last` last (release). */
    alignas(APART) _Atomic uint64_t first, last;
    ferry_call calls[DETOURS_KEPT]; /* by sequence number; read only to explain a mismatch */
} detours;

typedef struct board board;

/* A protocol is a chain of steps. A step reads the round that has ended, if there is one. Then it
 * returns FERRY_OK, or drafts its next post, pins it up and returns FERRY_AGAIN. It
 * returns BOARD_FAILING if the world is, or any other error from the core's error(). */
typedef ferry_status (*step)(board *self, const ferry_call *call);
#define BOARD_FAILING FERRY_ERR_ABORTED

struct board {
    hub *hub;
    int rank, size;
    char *posts;
    size_t post_bytes;
    size_t stage_bytes;
    size_t lane_bytes;  /* the stage's part for each rank, where each gets something else */
    size_t chunk_bytes; /* of each input at once, in a direct reduction; half a lane at least */
    uint64_t round;     /* the last in which this rank has posted */
    int heard;          /* the ranks below this have posted in that round too */

    /* The collectives, of which only the first runs, and that one's state. */
    ferry_call *first, *last;
    step next;
    size_t done, length, stride; /* how far a protocol is, has to go, and gets in one turn */
    route way;                   /* the same on all ranks */
    bool outgrows_cache;         /* so what this rank writes for itself is streamed */
    int timekeeper;
    lap timing;
    char *elements; /* allocated, while elements come in pieces */
    size_t carried; /* the bytes of such an element that earlier rounds have carried */

    const void **inputs; /* room for a pointer a rank */
    board *next_busy;
    const ferry_view *view;
    segment *segment;
    detours *detours; /* shared, one for each rank */
    /* Of the calls that this rank has timed: those that no pointer reaches, and the others. */
    pace paces[FERRY_ALLTOALLV + 1][2];
};

static inline post *board_post(const board *self, int rank, uint64_t round)
{
    return (post *)(self->posts + ((size_t)rank * 2 + round % 2) * self->post_bytes);
}

/* Where a post has `bytes` bytes of data. The flag's line suits no alignment above 16. */
static inline char *post_data(post *theirs, size_t bytes, size_t element_bytes)
{
    return bytes <= sizeof theirs->short_data && element_bytes < 32 ? theirs->short_data
                                                                    : theirs->stage;
}

static inline post *board_draft(const board *self)
{
    return board_post(self, self->rank, self->round + 1);
}

static inline post *board_read(const board *self, int rank)
{
    return board_post(self, rank, self->round);
}

static inline const opening *board_opening(const board *self, int rank)
{
    return (const opening *)board_read(self, rank)->short_data;
}

/* The step after a round that only says "I have finished with your buffers". */
ferry_status board_finish(board *self, const ferry_call *call);

/* Pins up the draft, which starts a round, and returns FERRY_AGAIN. */
ferry_status board_pin(board *self, const ferry_call *call, step next);
/* Pins up the first post of a long call. The rank that times it must be among the last to end, as
 * one that receives is. */
ferry_status board_open(board *self, const ferry_call *call, reach offered, size_t length,
                        int timekeeper, step next);
/* After that round: sets `length` to the longest and `way` as every other rank does, and returns
 * whether that is staged. */
bool board_choose_route(board *self, const ferry_call *call);
/* Whether the round has ended. A post of another call fails the world. */
bool board_has_all(board *self, const ferry_call *call);
bool board_has(const board *self, int rank);

ferry_status inmem_attach(ferry_view *view);
void inmem_detach(ferry_view *view);
void inmem_bypassed(ferry_view *view, const ferry_call *call);

#endif
