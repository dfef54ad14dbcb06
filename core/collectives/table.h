/* The one table of algorithms: which there are, and which runs when. */
#ifndef COLLECTIVES_TABLE_H
#define COLLECTIVES_TABLE_H

#include "collectives/call.h"
#include "collectives/schedule.h"

/* The numbers that the table reads from the [algorithm] settings, all in bytes. */
typedef enum {
    NO_LIMIT,
    BCAST_SHORT,
    ALLREDUCE_SHORT,
    REDUCE_SHORT,
    REDUCE_SCATTER_SHORT,
    SCAN_SHORT,
    ALLGATHER_SHORT,
    GATHER_SHORT,
    SCATTER_SHORT,
    ALLTOALL_SHORT,
    SMALL_SHARE, /* compared with the vector's bytes over the number of ranks */
    SEGMENT,
    FLAT_BYTES, /* compared with the vector's bytes times the number of ranks */
    THRESHOLDS
} threshold;

typedef enum {
    ANYWHERE,
    ANY_ORDER, /* it does not keep the reproducible order */
    TWO_LEVELS /* and keeps that order only where the domains are subtrees */
} requirement;

typedef struct {
    const char *name;
    void (*build)(schedule *s);
    requirement needs;
} algorithm;

typedef struct algorithm_choices {
    const algorithm *forced[COLLECTIVES]; /* NULL for `auto` */
    size_t bytes[THRESHOLDS];
} algorithm_choices;

/* All that a choice depends on besides the call. Only `rank` differs between ranks. */
typedef struct {
    const algorithm_choices *choices;
    int rank, size;
    const domain_map *map; /* NULL where there are no two levels */
    bool reproducible;
} setup;

const algorithm *table_choose(const setup *where, const ferry_call *call);
void table_build(const setup *where, const ferry_call *call, const algorithm *chosen, schedule *s);

/* Whether a call on one host is better run in two levels than by a transport whose ranks all read
 * each other's memory. `where` has a map. */
bool table_prefers_levels(const setup *where, const ferry_call *call);

/* Each of a collective's algorithms once, from index 0; NULL past the last. */
const algorithm *table_algorithm(ferry_collective collective, size_t index);
/* The set of collectives whose algorithm is forced. */
uint32_t table_forced(const algorithm_choices *choices);

/* What a row would run for this call or a shorter one, or NULL. It lowers the call's count to the
 * greatest that the row takes. */
const algorithm *table_candidate(const setup *where, size_t row, ferry_call *call);
size_t table_rows(void);

#endif
