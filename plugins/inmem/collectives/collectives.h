/* A view's collectives run in rounds, in shared memory. In a round every rank publishes a slot, and
 * waits for those of the ranks whose data it needs.
 *
 * A call's first round uses a ring of slots, so a rank that needs nobody's data runs ahead. That a
 * rank has published in a call says that it has finished reading the earlier ones. A writer checks
 * this before it uses a slot again: see round_reserve().
 *
 * Later rounds come only after all ranks have entered the call, and use two slots in turn. That
 * needs no barrier between them: a rank writes the slot of round r + 2 only once it has seen
 * everyone's of round r + 1, and they published those after they had read round r.
 *
 * Data that does not fit its slot, or that a rank streams, lies in one of its two stages, by the
 * same rules. Only its owner writes a slot or a stage, and `stamp` last (release); readers wait for
 * that (acquire). */
#ifndef INMEM_COLLECTIVES_H
#define INMEM_COLLECTIVES_H

#include "../single_copy.h"

/* A rank can run ahead by at least half as many calls as its ring has slots. */
enum { RING_SLOTS = 128, SHORT_BYTES = 48, SLOT_BYTES = 448, BYPASSED_KEPT = 32 };

#define IN_SLOT UINT32_MAX
#define HASH_FACTOR UINT64_C(0x9e3779b97f4a7c15) /* 2^64 over the golden ratio */

/* As much of a call as the text of a mismatch needs. */
typedef struct {
    ferry_collective collective;
    ferry_form form;
    ferry_type type;
    ferry_op op;
    int root;
    size_t element_bytes, count;
    uint64_t sequence, signature;
    char op_name[FERRY_OP_NAME_MAX + 1];
} description;

typedef struct {
    /* One cache line brings the flag, the check for a mismatch, and short data. */
    alignas(APART) _Atomic uint64_t stamp;
    uint64_t history; /* a hash of the signatures of this call and all before it */
    union {
        char short_data[SHORT_BYTES];
        struct {
            char beside_stage[SHORT_BYTES - sizeof(uint32_t)];
            uint32_t stage_at; /* where in the rank's stages any other data is, or IN_SLOT */
        };
    };
    /* For longer data, if it fits. Readers know this place before they see the flag, and so can
     * fetch it meanwhile. */
    alignas(LINE) char data[SLOT_BYTES];
    /* Read only to explain a mismatch, and so it stays in its writer's cache. */
    alignas(APART) description call;
    _Atomic uint64_t described; /* the stamp that `call` is of; written after `stamp` (release) */
} collective_slot;

/* A rank's latest run of collectives that went past inmem, and so have no slots. A peer that waits
 * for one here has made another call. Had the rank come back since, its slot would show that. */
typedef struct {
    /* Sequence numbers. Only the owner writes, and `last` last (release). */
    _Atomic uint64_t first, last;
    description calls[BYPASSED_KEPT]; /* by sequence number; read only to explain a mismatch */
} bypassed_calls;

typedef struct {
    /* The owner sets it to the size of a view. Each rank takes 1 off when it detaches (release),
     * and at 0 (acquire) the owner may use the part for another. */
    alignas(APART) atomic_int users;
    uint64_t last_number; /* the owner's alone: of the last call of the last view */
    size_t staged;        /* the owner's alone: the bytes that all earlier views staged here */
    alignas(APART) bypassed_calls bypassed;
    collective_slot slots[RING_SLOTS + 2]; /* the last two are for later rounds */
} slot_ring;

/* A rank of the view, and its part of the shared memory. */
typedef struct {
    slot_ring *ring;
    char *stages;
    const mailbox *mailbox;
    bool absent; /* from the later rounds of this call: its share of a gatherv was short */
} member;

/* What the first slot of a long call has as its short data. */
typedef struct {
    access_method offered;        /* for all the rank's buffers */
    route advice[ACCESS_METHODS]; /* of the rank that times the call, for each worst offer */
    size_t length;                /* the longest share that the rank knows of, in bytes */
    uintptr_t in, out;
} opening;

_Static_assert(sizeof(opening) <= sizeof((collective_slot *)0)->beside_stage,
               "an opening is short");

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

typedef enum {
    FOR_ALL,  /* as all ranks do */
    FOR_SOME, /* or for all, while others may not */
    FOR_ROOM  /* until all ranks have entered an earlier call */
} wait_kind;

/* A call, and this rank's place in it. It is passed by value, so that a constant kind folds. */
typedef struct {
    const ferry_call *call;
    ferry_collective kind;
    int rank, size, root;
} role;

typedef struct collective_state collective_state;

/* A protocol is a chain of steps. A step reads the round that has ended, if there is one. Then it
 * may fill and publish its next slot. It returns FERRY_AGAIN if the call now waits, and FERRY_OK at
 * its end. It returns WORLD_FAILING if the world is, or any other error from the core's error(). */
typedef ferry_status step_function(collective_state *self, const ferry_call *call);
typedef step_function *step;

struct collective_state {
    inmem *inmem;
    int rank, size;
    size_t stage_bytes;
    size_t lane_bytes;  /* the stage's part for each rank, where each gets something else */
    size_t chunk_bytes; /* of each input at once, in a direct reduction; half a lane at least */

    uint64_t number;  /* of the last call in which this rank has published */
    uint64_t entered; /* all ranks are known to have published in the call of this number */
    uint64_t history;
    uint32_t rounds;            /* in which this rank has published in the running call */
    slot_ring *ring;            /* this rank's */
    collective_slot *next_slot; /* the one in it that this rank fills */

    /* This rank's stages. */
    bool may_rotate; /* each then begins where the last has ended, and else has a fixed place */
    size_t staged;   /* the sum of stage_used over the earlier ones */
    unsigned stage;  /* which it wrote last */
    size_t stage_start, stage_used; /* of that one */
    size_t reserved, reserved_at;   /* for the running call's first round */
    bool has_sent;                  /* data in the last call's first round */
    store_tuner stores;             /* of first rounds */
    size_t slot_bytes;              /* about how much of their `data` that round's slots use */
    uint64_t stage_call[2];         /* the number of the last call whose data each holds */

    /* What it waits for: this stamp in that slot of the ranks from `heard` to below `until`. */
    uint64_t stamp;
    unsigned slot;
    int heard, until;
    wait_kind waits;
    bool whole; /* that is all the ranks */

    /* The collectives, of which only the first runs, and that one's state. */
    ferry_call *first, *last;
    role me;
    step next;
    size_t done, length, stride; /* how far a protocol is, has to go, and gets in one turn */
    route way;                   /* the same on all ranks */
    bool outgrows_cache;         /* so what this rank writes for itself is non-temporal */
    bool refused; /* a direct copy was: first on this rank, and after the closing round on any */
    bool partial; /* some ranks are absent */
    uint32_t balance; /* see move_unequal.c */
    int timekeeper;
    sample timing;
    char *elements;    /* allocated, while elements come in pieces */
    size_t carried;    /* the bytes of such an element that earlier rounds have carried */
    held_result *held; /* after a refusal */
    size_t *combined;  /* after a refusal: by each rank, of its slice, before the rest is staged */

    const void **inputs; /* room for a pointer a rank */
    collective_state *next_busy;
    const ferry_view *view;
    collective_pool own_pool; /* if the instance's had no room */
    /* Of the calls that this rank has timed: those that no pointer reaches, and the others. */
    autotuner autotuners[FERRY_ALLTOALLV + 1][2];
    member members[];
};

static INLINED role role_as(const collective_state *self, const ferry_call *call,
                            ferry_collective kind)
{
    return (role){call, kind, self->rank, self->size, call->root};
}

/* The stage that goes with `next_slot`. */
char *stage_next(const collective_state *self);

/* A rank's slot in the round that has ended, and its stage. */
static INLINED const collective_slot *slot_read(const collective_state *self, int rank)
{
    return &self->members[rank].ring->slots[self->slot];
}

static INLINED const char *stage_read(const collective_state *self, int rank)
{
    return self->members[rank].stages + slot_read(self, rank)->stage_at;
}

/* Data of so many bytes lies in the first of a slot's two places that it fits, unless
 * round_reserve() has chosen the stage. */
static INLINED char *data_next(const collective_state *self, size_t bytes)
{
    if (bytes <= SHORT_BYTES)
        return self->next_slot->short_data;
    if (bytes > SLOT_BYTES || (self->reserved > 0 && self->rounds == 0))
        return stage_next(self);
    self->next_slot->stage_at = IN_SLOT;
    return self->next_slot->data;
}

static INLINED const char *data_read(const collective_state *self, int rank, size_t bytes)
{
    const collective_slot *const theirs = slot_read(self, rank);
    if (bytes <= SHORT_BYTES)
        return theirs->short_data;
    return theirs->stage_at == IN_SLOT ? theirs->data : stage_read(self, rank);
}

void data_write_tuned(collective_state *self, char *to, const void *from, size_t bytes);

/* Fills a part of data_next() in a call of one round. */
static INLINED void data_write(collective_state *self, char *to, const void *from, size_t bytes)
{
    if (UNLIKELY(stores_are_tuned(bytes)))
        data_write_tuned(self, to, from, bytes);
    else
        copy_bytes(to, from, bytes);
}

static inline const opening *opening_of(const collective_state *self, int rank)
{
    return (const opening *)slot_read(self, rank)->short_data;
}

/* How much a rank stages, beyond staged_limit, so that a call takes one round. Where ranks share
 * cores, a round is a trip through the scheduler, and costs more than any such copy. Elsewhere it
 * pays while a call fits a stage, unless the buffers are sure to be in the peers' reach. */
static inline size_t one_round_bytes(const collective_state *self, const ferry_call *call)
{
    const inmem *const all = self->inmem;
    if (all->single_copy && !all->autotuned)
        return 0;
    if (all->cores_shared)
        return self->stage_bytes;
    if (all->one_process || call->form == FERRY_PERSISTENT)
        return 0;
    return 16 * smaller(all->staged_limit, self->stage_bytes / 16);
}

/* ---- rounds.c ---- */

/* Comes before a call's first slot is filled, and sets aside a place for data of so many bytes;
 * later rounds have a whole stage. It returns FERRY_AGAIN while other ranks are too far behind, and
 * the call then starts anew. */
ferry_status round_reserve(collective_state *self, size_t bytes);
/* A hint, after that: those of the round's slots that have data have about so many bytes. */
static INLINED void round_expect(collective_state *self, size_t bytes)
{
    self->slot_bytes =
        bytes > SHORT_BYTES && bytes <= SLOT_BYTES && self->reserved == 0 ? bytes : 0;
}
/* Publishes the next slot, which starts a round, and returns FERRY_AGAIN. */
ferry_status round_publish(collective_state *self, const ferry_call *call, step next);
/* These two publish a first slot. After the second, this rank needs only the ranks from `from` to
 * below `until`. */
void round_publish_for_all(collective_state *self, const ferry_call *call, step next);
void round_publish_for_some(collective_state *self, const ferry_call *call, int from, int until,
                            step next);
/* After such a round: waits for the other ranks too, so that later rounds can follow. */
ferry_status round_await_all(collective_state *self, step next);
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
/* The same, for a step that has just published. Where all wait for all, it does not look yet: the
 * others are about to write their slots, and would lose those lines. */
static INLINED bool round_is_ready(collective_state *self, const ferry_call *call)
{
    return self->waits != FOR_ALL && (self->heard == self->until || round_has_ended(self, call));
}
bool round_awaits(const collective_state *self, int rank);
/* After the last round. */
void round_end_call(collective_state *self);

void inmem_bypassed(ferry_view *view, const ferry_call *call);

/* ---- pool.c ---- */

/* Collective, after the ranks have filled in their mailboxes. */
ferry_status pool_open(inmem *self, ferry_view *view);
ferry_status inmem_attach(ferry_view *view);
void inmem_detach(ferry_view *view);

/* ---- engine.c ---- */

/* Starts any collective. */
ferry_status inmem_collective(ferry_call *call);
bool inmem_awaits(const ferry_call *call, int rank);
ferry_status inmem_explain(const ferry_call *call, ferry_choice *choice);

bool collective_progress(inmem *self);
/* Asks to be woken by the ranks that would not do so unasked; returns whether any request is new.
 */
bool collective_arm(const inmem *self);

/* ---- The first steps: move_equal.c, move_unequal.c and reduce.c ---- */

step_function start_bcast, start_gather, start_scatter, start_allgather, start_alltoall,
    start_gatherv, start_scatterv, start_allgatherv, start_alltoallv, start_allreduce, start_reduce,
    start_scan, start_exscan, start_reduce_scatter, start_reduce_scatterv;

/* Defines start_NAME(). Each kind gets its own copy of the two steps of a short call, with none of
 * the others' branches. */
#define SPECIALIZE(name, kind, first, second)                                         \
    static ferry_status finish_##name(collective_state *self, const ferry_call *call) \
    {                                                                                 \
        return second(self, role_as(self, call, kind));                               \
    }                                                                                 \
    ferry_status start_##name(collective_state *self, const ferry_call *call)         \
    {                                                                                 \
        return first(self, role_as(self, call, kind), finish_##name);                 \
    }

/* What ferry_explain() calls their protocols. */
const char *move_name(const collective_state *self, role me);
const char *reduce_name(const collective_state *self, role me);

#endif
