/* Chooses an algorithm: the first row of a flat table that fits the call. A choice rests only on
 * what is equal on all ranks. */
#include "collectives/table.h"

#include "collectives/algorithms.h"
#include "reduce/reduce.h"

typedef struct {
    uint32_t collectives;
    threshold up_to;
    algorithm algorithm;
    int ranks;     /* for just this many; 0 for any number */
    bool not_few;  /* not on three ranks or fewer, where it saves no round */
    bool not_wide; /* not where partial results are wider than inputs */
} rule;

enum {
    BARRIER = ONLY(FERRY_BARRIER),
    BCAST = ONLY(FERRY_BCAST),
    ALLREDUCE = ONLY(FERRY_ALLREDUCE),
    REDUCE = ONLY(FERRY_REDUCE),
    REDUCE_SCATTERS = ONLY(FERRY_REDUCE_SCATTER) | ONLY(FERRY_REDUCE_SCATTERV),
    SCANS = ONLY(FERRY_SCAN) | ONLY(FERRY_EXSCAN),
    ALLGATHERS = ONLY(FERRY_ALLGATHER) | ONLY(FERRY_ALLGATHERV),
    GATHER = ONLY(FERRY_GATHER),
    GATHERS = GATHER | ONLY(FERRY_GATHERV),
    SCATTER = ONLY(FERRY_SCATTER),
    SCATTERS = SCATTER | ONLY(FERRY_SCATTERV),
    ALLTOALL = ONLY(FERRY_ALLTOALL),
    ALLTOALLS = ALLTOALL | ONLY(FERRY_ALLTOALLV)
};

#define RULE(set, limit, ...)                                            \
    {                                                                    \
        .collectives = (set), .up_to = (limit), .algorithm = __VA_ARGS__ \
    }

/* A collective's last row takes everything. Gatherv, scatterv and alltoallv can have no other,
 * since no length is known to all of their ranks. */
static const rule rules[] = {
    RULE(BARRIER, NO_LIMIT, {"two_levels", barrier_two_levels, TWO_LEVELS}),
    RULE(BARRIER, NO_LIMIT, {"dissemination", barrier_dissemination, ANYWHERE}),

    RULE(BCAST, NO_LIMIT, {"two_levels", bcast_two_levels, TWO_LEVELS}),
    RULE(BCAST, NO_LIMIT, {"binomial", bcast_binomial, ANYWHERE}, .ranks = 2),
    RULE(BCAST, BCAST_SHORT, {"binomial", bcast_binomial, ANYWHERE}),
    RULE(BCAST, SMALL_SHARE, {"binomial", bcast_binomial, ANYWHERE}),
    RULE(BCAST, NO_LIMIT, {"chain", bcast_chain, ANYWHERE}),

    RULE(ALLREDUCE, NO_LIMIT, {"two_levels", allreduce_two_levels, TWO_LEVELS}),
    RULE(ALLREDUCE, ALLREDUCE_SHORT, {"binomial", allreduce_binomial, ANYWHERE}, .ranks = 3),
    RULE(ALLREDUCE, ALLREDUCE_SHORT, {"doubling", allreduce_doubling, ANYWHERE}),
    RULE(ALLREDUCE, SMALL_SHARE, {"halving", allreduce_halving, ANYWHERE}),
    RULE(ALLREDUCE, NO_LIMIT, {"ring", allreduce_ring, ANY_ORDER}, .not_wide = true),
    RULE(ALLREDUCE, NO_LIMIT, {"pairwise", allreduce_pairwise, ANYWHERE}),

    RULE(REDUCE, NO_LIMIT, {"two_levels", reduce_two_levels, TWO_LEVELS}),
    RULE(REDUCE, NO_LIMIT, {"binomial", reduce_binomial, ANYWHERE}, .ranks = 2),
    RULE(REDUCE, REDUCE_SHORT, {"binomial", reduce_binomial, ANYWHERE}),
    RULE(REDUCE, SMALL_SHARE, {"binomial", reduce_binomial, ANYWHERE}),
    RULE(REDUCE, NO_LIMIT, {"pairwise", reduce_pairwise, ANYWHERE}),

    RULE(REDUCE_SCATTERS, NO_LIMIT, {"two_levels", reduce_scatter_two_levels, TWO_LEVELS}),
    RULE(REDUCE_SCATTERS, REDUCE_SCATTER_SHORT, {"doubling", reduce_scatter_doubling, ANYWHERE},
         .not_few = true),
    RULE(REDUCE_SCATTERS, NO_LIMIT, {"ring", reduce_scatter_ring, ANY_ORDER}, .not_wide = true),
    RULE(REDUCE_SCATTERS, NO_LIMIT, {"pairwise", reduce_scatter_pairwise, ANYWHERE}),

    RULE(SCANS, NO_LIMIT, {"doubling", scan_doubling, ANYWHERE}, .ranks = 2),
    RULE(SCANS, SCAN_SHORT, {"doubling", scan_doubling, ANYWHERE}),
    RULE(SCANS, SMALL_SHARE, {"doubling", scan_doubling, ANYWHERE}),
    RULE(SCANS, NO_LIMIT, {"pairwise", scan_pairwise, ANYWHERE}),

    RULE(ALLGATHERS, NO_LIMIT, {"two_levels", allgather_two_levels, TWO_LEVELS}),
    RULE(ALLGATHERS, ALLGATHER_SHORT, {"bruck", allgather_bruck, ANYWHERE}, .not_few = true),
    RULE(ALLGATHERS, NO_LIMIT, {"ring", allgather_ring, ANYWHERE}),

    /* Sent directly, each block crosses the network once as it is: levels save only messages. */
    RULE(GATHER, GATHER_SHORT, {"two_levels", gather_two_levels, TWO_LEVELS}),
    RULE(GATHER, GATHER_SHORT, {"binomial", gather_binomial, ANYWHERE}, .not_few = true),
    RULE(GATHERS, NO_LIMIT, {"direct", gather_direct, ANYWHERE}),

    RULE(SCATTER, SCATTER_SHORT, {"two_levels", scatter_two_levels, TWO_LEVELS}),
    RULE(SCATTER, SCATTER_SHORT, {"binomial", scatter_binomial, ANYWHERE}, .not_few = true),
    RULE(SCATTERS, NO_LIMIT, {"direct", scatter_direct, ANYWHERE}),

    RULE(ALLTOALL, ALLTOALL_SHORT, {"bruck", alltoall_bruck, ANYWHERE}, .not_few = true),
    RULE(ALLTOALLS, NO_LIMIT, {"pairwise", alltoall_pairwise, ANYWHERE}),
};

enum { RULES = sizeof rules / sizeof *rules };

/* It runs for every collective of one rank, so that no other algorithm has that case. */
static const algorithm alone = {"alone", any_alone, ANYWHERE};

static bool can_run(const algorithm *candidate, const setup *where, const ferry_call *call)
{
    const bool commutes = !call->function && call->op != FERRY_REPLACE;
    const bool ordered = call->op && (where->reproducible || !commutes);
    if (candidate->needs == TWO_LEVELS)
        return where->map && (!ordered || where->map->subtrees);
    return candidate->needs != ANY_ORDER || !ordered;
}

/* The algorithm that runs at any length, if there is one. */
static const algorithm *fixed_choice(const setup *where, const ferry_call *call)
{
    if (where->size == 1)
        return &alone;
    const algorithm *forced = where->choices->forced[call->collective];
    return forced && can_run(forced, where, call) ? forced : NULL;
}

static bool fits_but_for_length(const rule *row, const setup *where, const ferry_call *call)
{
    return (row->collectives & ONLY(call->collective)) &&
           (row->ranks == 0 || row->ranks == where->size) && (!row->not_few || where->size > 3) &&
           (!row->not_wide || reduce_partial_bytes(call) == call->element_bytes) &&
           can_run(&row->algorithm, where, call);
}

static size_t greatest_count(const rule *row, const setup *where, const ferry_call *call)
{
    size_t bytes = where->choices->bytes[row->up_to];
    const size_t times = row->up_to == SMALL_SHARE ? (size_t)where->size : 1;
    if (row->up_to == NO_LIMIT || __builtin_mul_overflow(bytes, times, &bytes))
        return SIZE_MAX;
    return bytes / call->element_bytes;
}

/* Where all ranks know blocks that differ, it is their mean. */
static size_t common_count(const ferry_call *call, int ranks)
{
    if (call->collective == FERRY_ALLGATHERV)
        return blocks_total(output_blocks(call), ranks) / (size_t)ranks;
    if (call->collective == FERRY_REDUCE_SCATTERV)
        return blocks_total(input_blocks(call), ranks) / (size_t)ranks;
    return call->count;
}

const algorithm *table_choose(const setup *where, const ferry_call *call)
{
    const algorithm *fixed = fixed_choice(where, call);
    if (fixed)
        return fixed;
    const size_t count = common_count(call, where->size);
    const rule *row = rules;
    while (!fits_but_for_length(row, where, call) || count > greatest_count(row, where, call))
        row++;
    return &row->algorithm;
}

/* With k ranks a domain, a flat call takes k times as many cache lines out of each as one in
 * levels, unless its partial results are wider. But a gather, a scatter and an alltoall move each
 * byte once either way. A short bcast or reduce has few lines in all, and a leader that waited for
 * other ranks could not run ahead. */
bool table_prefers_levels(const setup *where, const ferry_call *call)
{
    const uint32_t collective = ONLY(call->collective);
    const size_t ranks = (size_t)where->size;
    if (collective & (GATHERS | SCATTERS))
        return false;
    if ((collective & (BCAST | REDUCE)) &&
        call->count * call->element_bytes <= where->choices->bytes[FLAT_BYTES] / ranks)
        return false;
    if (call->op && reduce_partial_bytes(call) * (size_t)where->map->domain_count >=
                        call->element_bytes * ranks)
        return false;
    return table_choose(where, call)->needs == TWO_LEVELS;
}

void table_build(const setup *where, const ferry_call *call, const algorithm *chosen, schedule *s)
{
    schedule_begin(s, call, where->rank, where->size, where->map, where->choices->bytes[SEGMENT]);
    chosen->build(s);
}

size_t table_rows(void)
{
    return RULES;
}

const algorithm *table_candidate(const setup *where, size_t row, ferry_call *call)
{
    const algorithm *fixed = fixed_choice(where, call);
    if (fixed)
        return row == 0 ? fixed : NULL;
    if (!fits_but_for_length(&rules[row], where, call))
        return NULL;
    if (collective_has_equal_blocks(call->collective))
        call->count = smaller(call->count, greatest_count(&rules[row], where, call));
    return &rules[row].algorithm;
}

const algorithm *table_algorithm(ferry_collective collective, size_t index)
{
    const algorithm *last = NULL; /* an algorithm's rows are next to each other */
    for (const rule *row = rules; row < rules + RULES; row++) {
        if (!(row->collectives & ONLY(collective)) || (last && last->build == row->algorithm.build))
            continue;
        last = &row->algorithm;
        if (index-- == 0)
            return last;
    }
    return NULL;
}

uint32_t table_forced(const algorithm_choices *choices)
{
    uint32_t set = 0;
    for (unsigned collective = 0; collective < COLLECTIVES; collective++)
        if (choices->forced[collective])
            set |= ONLY(collective);
    return set;
}
