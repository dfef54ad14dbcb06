/* Schedules: one rank's part of a collective as a flat list of steps, and the calls that build one.
 *
 * A schedule is data. It names places and not addresses, and building it touches no buffer. The
 * builder remembers its first error, so that an algorithm checks nothing.
 *
 * Steps run in order. Sends, receives and phases are actions: they only start, and own their places
 * until a wait has covered them. A schedule's end waits for all of them. Between two ranks they
 * match in order. Counts are in elements. */
#ifndef COLLECTIVES_SCHEDULE_H
#define COLLECTIVES_SCHEDULE_H

#include "collectives/blocks.h"
#include "collectives/domain_map.h"

#include <ferry/plugin.h>

/* An action starts only once the one this many before it has ended. */
enum { ACTIONS_AT_ONCE = 32 };

/* How many pieces a pipeline has on their way at once. */
enum { PIPELINE_DEPTH = 2 };

typedef enum { BUFFER_NONE, BUFFER_IN, BUFFER_OUT, BUFFER_SCRATCH, BUFFER_KINDS } buffer_kind;

typedef struct {
    size_t offset; /* in bytes */
    buffer_kind buffer;
    bool partial; /* it holds partial results, whose elements may be wider than the type's */
} place;

#define NOWHERE ((place){.buffer = BUFFER_NONE})

typedef enum {
    STEP_SEND,     /* `from` to rank `peer` */
    STEP_RECEIVE,  /* `to` from rank `peer` */
    STEP_PHASE,    /* starts phases[index] */
    STEP_WAIT,     /* until the first `actions` actions have ended */
    STEP_COPY,     /* to = from */
    STEP_COMBINE,  /* to = from op with; or `from` alone, where `with` is nowhere */
    STEP_DESCRIBE, /* to = the call's description, saying that `count` elements will be sent */
    STEP_COMPARE   /* `from` is rank `peer`'s description, and must say that it sends `count` */
} step_kind;

typedef struct {
    step_kind kind;
    union {
        int peer;
        int ranks; /* how many inputs a finished result holds; 0 where `to` is partial */
    };
    union {
        size_t count, index, actions;
    };
    place from, with, to;
} step;

typedef enum { WITHIN_DOMAIN, ACROSS_DOMAINS, LEVELS } level;

/* A collective on one of the hidden communicators. Where `in` is partial it takes and gives partial
 * results; else it has the call's own type. */
typedef struct {
    level level;
    ferry_collective collective;
    int root;
    size_t count;
    place in, out;
    size_t listed,
        list_length; /* where blocks differ: the counts and then the offsets in `lists` */
} phase;

typedef struct {
    /* What is being planned. Where the call is in place, `in` and `out` name one buffer. */
    const ferry_call *call;
    int rank, size;
    const domain_map *map; /* NULL where there are no two levels */
    size_t segment;        /* how many elements of long data go in one message */
    size_t partial_bytes;  /* of one element */
    place in, out;

    ferry_status status;
    size_t actions, scratch_bytes;
    size_t phases_at[LEVELS];

    /* These keep their memory from one build to the next. */
    step *steps;
    phase *phases;
    size_t *lists;
    size_t step_count, phase_count, list_count;
    size_t step_capacity, phase_capacity, list_capacity;
} schedule;

/* Empties a schedule, which is zeroed or has been used before. */
void schedule_begin(schedule *s, const ferry_call *call, int rank, int size, const domain_map *map,
                    size_t segment_bytes);
void schedule_free(schedule *s);

/* Of a call's buffers, its schedule depends on this alone. */
bool schedule_is_in_place(const ferry_call *call, int rank);

/* ---- Places --------------------------------------------------------------------------------- */

static inline size_t bytes_at(const schedule *s, place where, size_t count)
{
    return count * (where.partial ? s->partial_bytes : s->call->element_bytes);
}

/* The place `count` elements further on. */
static inline place at(const schedule *s, place where, size_t count)
{
    where.offset += bytes_at(s, where, count);
    return where;
}

static inline bool same_place(place a, place b)
{
    return a.buffer == b.buffer && a.offset == b.offset;
}

/* Room for partial results, as it is to hold what `ranks` ranks gave: one rank's input as it is. */
static inline place holding(place room, int ranks)
{
    room.partial = ranks > 1;
    return room;
}

/* Fresh scratch memory: for bytes, for elements of the call's type, and for partial results. */
place schedule_scratch_bytes(schedule *s, size_t count, size_t bytes_each);
place schedule_scratch(schedule *s, size_t count);
place schedule_partials(schedule *s, size_t count);

static inline blocks input_blocks(const ferry_call *call)
{
    return (blocks){.counts = call->in_counts, .offsets = call->in_offsets, .count = call->count};
}

static inline blocks output_blocks(const ferry_call *call)
{
    return (blocks){.counts = call->out_counts, .offsets = call->out_offsets, .count = call->count};
}

/* ---- Steps ---------------------------------------------------------------------------------- */

void schedule_add(schedule *s, step next);

/* An empty message is sent too, so that ranks whose counts differ find out. */
void schedule_send(schedule *s, place from, size_t count, int peer);
void schedule_receive(schedule *s, place to, size_t count, int peer);
void schedule_phase(schedule *s, phase next);
/* Gives a phase `length` counts and as many offsets, which the caller then fills in. They stay at
 * that address until the next such call. NULL after an error. */
size_t *schedule_list(schedule *s, phase *owner, size_t length);

/* Waits for all actions so far, or for those that came before `s->actions` had this value. */
void schedule_wait(schedule *s);
void schedule_wait_for(schedule *s, size_t actions);

/* Does nothing where the two are one place. */
void schedule_copy(schedule *s, place from, place to, size_t count);
/* to = left op right, where left comes from the lower ranks. Unless `to` is partial, this is the
 * finished result of `ranks` ranks. */
void schedule_combine(schedule *s, place left, place right, place to, size_t count, int ranks);
/* The same with one operand: it widens an input, or finishes a result. */
void schedule_convert(schedule *s, place from, place to, size_t count, int ranks);

/* ---- Arithmetic ----------------------------------------------------------------------------- */

/* Into how many pieces of at most a segment `count` elements are cut: 1 or more. */
static inline size_t schedule_pieces(const schedule *s, size_t count)
{
    return larger(1, (count + s->segment - 1) / s->segment);
}

/* A rank's number brought back onto the ring. It is less than a full turn off. */
static inline int wrap(const schedule *s, int rank)
{
    if (rank < 0)
        return rank + s->size;
    return rank < s->size ? rank : rank - s->size;
}

static inline int fewer(int a, int b)
{
    return a < b ? a : b;
}

/* How many binary digits n has, and the largest power of two that is not above it; n is 1 or more.
 */
static inline size_t bits_in(int n)
{
    return (size_t)(32 - __builtin_clz((unsigned)n));
}

static inline int power_of_two_within(int n)
{
    return 1 << (bits_in(n) - 1);
}

#endif
