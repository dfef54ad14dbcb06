/* One job in which a rank dies: what is planned, and what the ranks saw. */
#ifndef SOAK_SOAK_H
#define SOAK_SOAK_H

#include <ferry/ferry.h>

#include <time.h>

/* The ranks inherit this descriptor, of a file that holds the job. */
enum { JOB_FILE = 100, MOST_RANKS = 5 };

typedef enum { KILLED, CRASHES, EXITS_ABRUPTLY, RETURNS_FROM_MAIN, MANNERS } manner;

typedef struct {
    int64_t began, started, noticed; /* `started` is 0 unless ferry_init() succeeded */
    long steps;                      /* whose results were checked */
    ferry_status status;
    int named;
    bool finished;
    char text[512], fault[128];
} witness;

typedef struct {
    uint64_t seed;
    int size, hosts, victim;
    manner how;
    bool at_start, forks;
    int64_t delay; /* from the victim's start, or else from the end of its ferry_init() */
    int64_t death;
    char backend[32];
    witness ranks[MOST_RANKS];
} job;

int be_a_rank(job *planned, int rank);

static inline int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

/* A number below `limit`, by SplitMix64. */
static inline uint64_t draw(uint64_t *state, uint64_t limit)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (bits ^ bits >> 31) % limit;
}

#endif
