/* The calls that can be timed: how to make each, and what it must give. */
#ifndef TOOLS_BENCH_CALLS_H
#define TOOLS_BENCH_CALLS_H

#include <ferry/ferry.h>

typedef struct {
    bool pingpong;               /* or else: */
    ferry_collective collective; /* shares are equal, also where they need not be */
    bool nonblocking;
} bench_call;

/* One call on one rank. */
typedef struct {
    ferry_comm *comm;
    bench_call call;
    ferry_type type;
    size_t count;
    const size_t *counts; /* `count` for each rank */
    unsigned turn;        /* gives each call its own data and root */
} bench_turn;

/* "pingpong", "allreduce", "iallreduce" and so on. */
bool call_parse(const char *name, bench_call *call);
/* Any type that can be summed. */
bool type_parse(const char *name, ferry_type *type);

/* How many shares its buffers hold. */
size_t call_in_shares(bench_call call, int ranks);
size_t call_out_shares(bench_call call, int ranks);
/* The shares that the busiest link must carry at the least, for the bus bandwidth. */
double call_bus_shares(bench_call call, int ranks);

/* These two take host memory. */
void call_fill(const bench_turn *now, void *in, void *out);
bool call_is_right(const bench_turn *now, const void *out);
ferry_status call_make(const bench_turn *now, const void *in, void *out);

#endif
