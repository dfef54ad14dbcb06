/* What a pattern is, and what it is given to work with. */
#ifndef BENCHMARKS_RACE_RACE_H
#define BENCHMARKS_RACE_RACE_H

#include "layer.h"

enum { SHARE_A_RANK = -1 };

typedef struct heat heat;

typedef struct {
    const char *name;
    /* One call of the pattern, which writes its inputs and reads its outputs. */
    void (*step)(heat *now);
    int shares;  /* that `in` and `out` each hold: a number, or SHARE_A_RANK */
    int lengths; /* how many to draw; with 0 the pattern has no length */
    /* These are off the clock, and may be NULL. */
    void (*begin)(heat *now);
    void (*end)(heat *now);
    void (*choose_count)(heat *now); /* where the pattern has a length of its own */
    size_t longest;                  /* in bytes, where the race's own limit would be too much */
    bool has_twin;                   /* "iNAME" is the same step with a request */
} pattern;

typedef struct {
    const char *name;
    const pattern *patterns; /* up to one without a name */
    /* Where a subject times its calls in a way of its own: a batch's microseconds a call. */
    double (*time_batch)(heat *now);
} subject;

/* One rank's part in one cell, which is a pattern at a length. */
struct heat {
    layer_comm on;
    int rank, size;
    int left, right; /* in a ring */
    const char *cell;
    const pattern *what;
    size_t count; /* the floats of one share */
    void *memory; /* holds `in` and `out` */
    float *in, *out;
    int turn;               /* counts the steps, so that each has its own data */
    layer_request *request; /* NULL unless this is a twin */
    /* What patterns keep from step to step. */
    layer_count counts[RANKS_MAX], offsets[RANKS_MAX];
    layer_request requests[2 * RANKS_MAX];
    layer_op op;
    layer_plan plan;
#ifdef LAYER_HAS_WINDOWS
    layer_window buffers; /* where `memory` is a window's */
    layer_window window;
    float *window_base;
#endif
#ifdef RACE_MPI
    MPI_Datatype type;
#endif
};

extern const subject messages, collectives, communicators, windows, datatypes, classic;

double microseconds(void);
_Noreturn void fail_check(const heat *now);

/* The values depend on the turn, the rank that wrote them, the share and the place in it. */
void write_share(const heat *now, float *data, size_t count, int share);
void read_share(const heat *now, const float *data, size_t count, int share, int writer);
/* Reads the sum of what the lowest `ranks` ranks wrote. */
void read_sum(const heat *now, const float *data, size_t count, int share, int ranks);
/* Computes for about as long as it takes to move a share, and touches no memory. */
void compute(const heat *now);

static inline float *share_of(const heat *now, float *data, int share)
{
    return data + (size_t)share * now->count;
}

#endif
