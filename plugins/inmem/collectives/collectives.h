/* A view's collectives run in rounds, in a segment of their own.
 *
 * In a round every rank publishes a slot and reads everyone's. Each rank has two slots, and uses
 * them in turn. That needs no barrier between rounds: a rank writes the slot of round r + 2 only
 * once it has seen everyone's of round r + 1, and they published those after they had read round r.
 *
 * Only its owner writes a slot, and `round` last (release); readers wait for that (acquire). */
#ifndef INMEM_COLLECTIVES_H
#define INMEM_COLLECTIVES_H

#include "../single_copy.h"

typedef struct {
    /* Read only to explain a mismatch, and so it stays in its writer's cache. */
    alignas(APART) ferry_call call;
    _Atomic uint64_t described; /* the round that `call` is of; written after `round` (release) */
    /* One cache line brings the flag, the check for a mismatch, and short data. */
    alignas(APART) _Atomic uint64_t round;
    uint64_t signature;
    char short_data[48];
    alignas(APART) char stage[];
} collective_slot;

/* What the first slot of a long call has as its short data. */
typedef struct {
    access_method offered;        /* for all the rank's buffers */
    route advice[ACCESS_METHODS]; /* of the rank that times the call, for each worst offer */
    size_t length;                /* the longest share that the rank knows of, in bytes */
    uintptr_t in, out;
} opening;

_Static_assert(sizeof(opening) <= sizeof((collective_slot *)0)->short_data, "an opening is short");

/* Bytes of a rank's output. */
typedef struct {
    int rank;
    size_t offset, bytes;
} destination;

/* A result that the kernel would not copy, and that waits for its turn in the slot. */
typedef struct held_result {
    struct held_result *next;
    destination to;
    char data[];
} held_result;

enum { BYPASSED_KEPT = 32 };

/* A rank's latest run of collectives that went past inmem, and so have no slots. A peer that waits
 * for one here has made another call. Had the rank come back since, its slot would show that. */
typedef struct {
    /* Sequence numbers. Only the owner writes, and `last` last (release). */
    alignas(APART) _Atomic uint64_t first, last;
    ferry_call calls[BYPASSED_KEPT]; /* by sequence number; read only to explain a mismatch */
} bypassed_calls;

typedef struct collective_state collective_state;

/* A protocol is a chain of steps. A step reads the round that has ended, if there is one. Then it
 * returns FERRY_OK, or fills its next slot, publishes it and returns FERRY_AGAIN. It
 * returns WORLD_FAILING if the world is, or any other error from the core's error(). */
typedef ferry_status (*step)(collective_state *self, const ferry_call *call);

struct collective_state {
    inmem *inmem;
    int rank, size;
    char *slots;
    size_t slot_bytes;
    size_t stage_bytes;
    size_t lane_bytes;  /* the stage's part for each rank, where each gets something else */
    size_t chunk_bytes; /* of each input at once, in a direct reduction; half a lane at least */
    uint64_t round;     /* the last in which this rank has published */
    int heard;          /* the ranks below this have published in that round too */

    /* The collectives, of which only the first runs, and that one's state. */
    ferry_call *first, *last;
    step next;
    size_t done, length, stride; /* how far a protocol is, has to go, and gets in one turn */
    route way;                   /* the same on all ranks */
    bool outgrows_cache;         /* so what this rank writes for itself is non-temporal */
    bool refused; /* a direct copy was: first on this rank, and after the closing round on any */
    int timekeeper;
    sample timing;
    char *elements;    /* allocated, while elements come in pieces */
    size_t carried;    /* the bytes of such an element that earlier rounds have carried */
    held_result *held; /* after a refusal */
    size_t *combined;  /* after a refusal: by each rank, of its slice, before the rest is staged */

    const void **inputs; /* room for a pointer a rank */
    collective_state *next_busy;
    const ferry_view *view;
    segment *segment;
    bypassed_calls *bypassed_calls; /* shared, one for each rank */
    /* Of the calls that this rank has timed: those that no pointer reaches, and the others. */
    autotuner autotuners[FERRY_ALLTOALLV + 1][2];
};

static inline collective_slot *slot_of(const collective_state *self, int rank, uint64_t round)
{
    return (collective_slot *)(self->slots + ((size_t)rank * 2 + round % 2) * self->slot_bytes);
}

/* Where a slot has `bytes` bytes of data. The flag's line suits no alignment above 16. */
static inline char *slot_data(collective_slot *theirs, size_t bytes, size_t element_bytes)
{
    return bytes <= sizeof theirs->short_data && element_bytes < 32 ? theirs->short_data
                                                                    : theirs->stage;
}

static inline collective_slot *slot_next(const collective_state *self)
{
    return slot_of(self, self->rank, self->round + 1);
}

static inline collective_slot *slot_read(const collective_state *self, int rank)
{
    return slot_of(self, rank, self->round);
}

static inline const opening *opening_of(const collective_state *self, int rank)
{
    return (const opening *)slot_read(self, rank)->short_data;
}

/* Publishes the next slot, which starts a round, and returns FERRY_AGAIN. */
ferry_status round_publish(collective_state *self, const ferry_call *call, step next);
/* Publishes the first slot of a long call. The rank that times it must be among the last to end, as
 * one that receives is. */
ferry_status round_open(collective_state *self, const ferry_call *call, access_method offered,
                        size_t length, int timekeeper, step next);
/* After that round: sets `length` to the longest and `way` as every other rank does, and returns
 * whether that is staged. */
bool round_choose_route(collective_state *self, const ferry_call *call);
/* Publishes that this rank has finished with the others' buffers, and whether it was refused.
 * `copied` is what its copies returned. */
ferry_status round_close(collective_state *self, const ferry_call *call, ferry_status copied,
                         step next);
/* After that round: whether any rank was refused. All then stage this call, and all later ones. */
bool round_was_refused(collective_state *self);
/* Whether the round has ended. A slot of another call fails the world. */
bool round_has_ended(collective_state *self, const ferry_call *call);
bool round_has_rank(const collective_state *self, int rank);

ferry_status inmem_attach(ferry_view *view);
void inmem_detach(ferry_view *view);
void inmem_bypassed(ferry_view *view, const ferry_call *call);

/* ---- engine.c ---- */

/* Starts any collective. */
ferry_status inmem_collective(ferry_call *call);
bool inmem_awaits(const ferry_call *call, int rank);
ferry_status inmem_explain(const ferry_call *call, ferry_choice *choice);

bool collective_progress(inmem *self);

/* ---- The first steps, and the names that ferry_explain() gives: move.c and reduce.c ---- */

ferry_status move_start(collective_state *self, const ferry_call *call);
const char *move_name(const collective_state *self, const ferry_call *call);
ferry_status reduce_start(collective_state *self, const ferry_call *call);
const char *reduce_name(const collective_state *self, const ferry_call *call);

#endif
