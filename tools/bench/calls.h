/* The calls that can be timed: how to make each, and what it must give. */
#ifndef TOOLS_BENCH_CALLS_H
#define TOOLS_BENCH_CALLS_H

#include <ferry/ferry.h>

#define TRY(expression)                           \
    do {                                          \
        const ferry_status tried_ = (expression); \
        if (tried_ != FERRY_OK)                   \
            return tried_;                        \
    } while (0)

/* All but collectives are made in pairs. */
typedef enum {
    CALL_COLLECTIVE,
    CALL_PINGPONG,
    CALL_SSEND,
    CALL_MICRO,
    CALL_PUT,
    CALL_GET
} call_kind;

typedef enum { BLOCKING, NONBLOCKING, PLANNED, ALLOCATING } call_form;

typedef struct {
    call_kind kind;
    ferry_collective collective; /* shares are equal, also where they need not be */
    call_form form;
} bench_call;

/* What holds a call's result, where its output does not. */
typedef struct {
    ferry_plan *plan;
    void *allocated;
    size_t *counts; /* that came with it: room for one a rank */
} bench_holder;

/* One call on one rank. */
typedef struct {
    ferry_comm *comm;
    bench_call call;
    ferry_type type;
    size_t count;
    const size_t *counts; /* `count` for each rank */
    bench_holder *holder;
    ferry_window *window; /* that the buffers lie in, at the same offsets on all ranks, or NULL */
    unsigned turn;        /* gives each call its own data and root */
} bench_turn;

/* "pingpong", "put", "allreduce", "iallreduce", "plan_allreduce", "bcast_alloc" and so on. */
bool call_parse(const char *name, bench_call *call);
/* Any type that can be summed. */
bool type_parse(const char *name, ferry_type *type);

/* How many shares its buffers hold. */
size_t call_in_shares(bench_call call, int ranks);
size_t call_out_shares(bench_call call, int ranks);
/* The shares that the busiest link must carry at the least, for the bus bandwidth. */
double call_bus_shares(bench_call call, int ranks);

/* Whether it goes there and back, of which one way is timed. */
bool call_is_round_trip(bench_call call);
/* Whether it is a put or a get. */
bool call_needs_window(bench_call call);
/* A rank that is left over is its own partner. */
int call_partner(const bench_turn *now);
int call_root(const bench_turn *now);

/* Makes the holder's plan, if the call has one. */
ferry_status call_prepare(const bench_turn *now);

/* These two take host memory. */
void call_fill(const bench_turn *now, void *in, void *out);
bool call_is_right(const bench_turn *now, const void *out);
/* Whether a call of unknown length gave this rank the right counts, and memory where it is due. */
bool call_allocated_rightly(const bench_turn *now);
ferry_status call_make(const bench_turn *now, const void *in, void *out);

#endif
