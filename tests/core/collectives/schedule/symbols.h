/* Symbolic data, and what each collective should make of it.
 *
 * A cell stands for two bytes of memory, and holds a hash of how its element came about: so equal
 * cells mean the same inputs, combined in the same order, and finished once. 0 is "never written".
 */
#ifndef TESTS_SCHEDULE_SYMBOLS_H
#define TESTS_SCHEDULE_SYMBOLS_H

#include "collectives/blocks.h"
#include "collectives/call.h"

#include <stdlib.h>
#include <string.h>

typedef uint32_t cell;
enum { CELL_BYTES = 2 };

typedef struct {
    bool ordered;  /* else combining is commutative and associative */
    bool averages; /* finishing leaves a mark, which depends on the number of ranks */
} algebra;

static void *zeroed(size_t count, size_t bytes)
{
    void *memory = calloc(count + 1, bytes);
    if (!memory)
        abort();
    return memory;
}

static cell symbol(uint64_t a, uint64_t b)
{
    return (cell)hash_word(hash_word(1, a), b) | 1;
}

static cell combined(algebra rules, cell left, cell right)
{
    return rules.ordered ? symbol(left, right) : left + right - 1;
}

static cell finished(algebra rules, cell value, int ranks)
{
    return rules.averages && ranks > 0 ? symbol(value, (uint64_t)ranks << 32) : value;
}

/* An element's later cells follow from its first, so that reading it at another width shows. */
static void store(cell *element, size_t width, cell value)
{
    for (size_t i = 0; i < width; i++)
        element[i] = value + 2 * (cell)i;
}

static cell load(const cell *element, size_t width)
{
    return width == 1 || element[1] == element[0] + 2 ? element[0] : 0;
}

/* One rank's arguments. */
typedef struct {
    const cell *in;
    cell *out;
    size_t count;
    blocks sent, received;
} party;

typedef struct {
    ferry_collective collective;
    int size, root;
    size_t width; /* cells an element */
    algebra rules;
    party *parties;
} meeting;

static size_t extent(blocks all, int ranks)
{
    size_t end = all.counts ? 0 : (size_t)ranks * all.count;
    for (int rank = 0; all.counts && rank < ranks; rank++)
        end = larger(end, all.offsets[rank] + all.counts[rank]);
    return end;
}

static bool is_one_of(const meeting *m, ferry_collective equal, ferry_collective uneven)
{
    return m->collective == equal || m->collective == uneven;
}

static size_t input_length(const meeting *m, int rank)
{
    const party *p = &m->parties[rank];
    if (is_one_of(m, FERRY_SCATTER, FERRY_SCATTERV))
        return rank == m->root ? extent(p->sent, m->size) : 0;
    if (is_one_of(m, FERRY_REDUCE_SCATTER, FERRY_REDUCE_SCATTERV) ||
        is_one_of(m, FERRY_ALLTOALL, FERRY_ALLTOALLV))
        return extent(p->sent, m->size);
    return m->collective == FERRY_BCAST && rank != m->root ? 0 : p->count;
}

static size_t output_length(const meeting *m, int rank)
{
    const party *p = &m->parties[rank];
    if (is_one_of(m, FERRY_GATHER, FERRY_GATHERV))
        return rank == m->root ? extent(p->received, m->size) : 0;
    if (is_one_of(m, FERRY_ALLGATHER, FERRY_ALLGATHERV) ||
        is_one_of(m, FERRY_ALLTOALL, FERRY_ALLTOALLV))
        return extent(p->received, m->size);
    if (m->collective == FERRY_EXSCAN && rank == 0)
        return 0;
    return m->collective == FERRY_REDUCE && rank != m->root ? 0 : p->count;
}

/* The reproducible order, as docs/api.md words it. */
static cell tree(const meeting *m, size_t element, int lo, int hi) /* NOLINT(misc-no-recursion) */
{
    if (hi - lo == 1)
        return load(m->parties[lo].in + element * m->width, m->width);
    const int p = 1 << (31 - __builtin_clz((unsigned)(hi - lo - 1)));
    return combined(m->rules, tree(m, element, lo, lo + p), tree(m, element, lo + p, hi));
}

static void expect_reduction(const meeting *m, int rank)
{
    const party *p = &m->parties[rank];
    if (m->collective == FERRY_ALLREDUCE && rank > 0 && p->count > 0) {
        memcpy(p->out, m->parties[0].out, p->count * m->width * sizeof(cell));
        return;
    }
    int ranks = m->size;
    if (is_one_of(m, FERRY_SCAN, FERRY_EXSCAN))
        ranks = rank + (m->collective == FERRY_SCAN);
    const bool scatters = is_one_of(m, FERRY_REDUCE_SCATTER, FERRY_REDUCE_SCATTERV);
    const size_t first = scatters ? block_of(p->sent, rank).offset : 0;
    const size_t length = output_length(m, rank);
    for (size_t i = 0; i < length; i++)
        store(p->out + i * m->width, m->width,
              finished(m->rules, tree(m, first + i, 0, ranks), ranks));
}

/* Returns whether each block has the same count at both ends. */
static bool expect_moves(const meeting *m, int rank)
{
    const party *to = &m->parties[rank];
    const bool scatters = is_one_of(m, FERRY_SCATTER, FERRY_SCATTERV);
    const bool from_root = scatters || m->collective == FERRY_BCAST;
    const bool dealt = scatters || is_one_of(m, FERRY_ALLTOALL, FERRY_ALLTOALLV);
    if (is_one_of(m, FERRY_GATHER, FERRY_GATHERV) && rank != m->root)
        return true;
    const int end = from_root ? m->root + 1 : m->size;
    for (int source = from_root ? m->root : 0; source < end; source++) {
        const party *from = &m->parties[source];
        const span given = dealt ? block_of(from->sent, rank) : (span){0, from->count};
        const span taken = from_root ? (span){0, to->count} : block_of(to->received, source);
        if (given.count != taken.count)
            return false;
        for (size_t i = 0; i < given.count * m->width; i++)
            to->out[taken.offset * m->width + i] = from->in[given.offset * m->width + i];
    }
    return true;
}

/* Writes every rank's output from the inputs as they were. False if the counts disagree. */
static bool meet(const meeting *m)
{
    cell **copies = zeroed((size_t)m->size, sizeof *copies);
    for (int rank = 0; rank < m->size; rank++) {
        const size_t cells = input_length(m, rank) * m->width;
        copies[rank] = zeroed(cells, sizeof(cell));
        if (cells > 0)
            memcpy(copies[rank], m->parties[rank].in, cells * sizeof(cell));
        m->parties[rank].in = copies[rank];
    }
    bool agreed = true;
    for (int rank = 0; rank < m->size && m->collective != FERRY_BARRIER; rank++) {
        if (collective_reduces(m->collective))
            expect_reduction(m, rank);
        else
            agreed &= expect_moves(m, rank);
    }
    for (int rank = 0; rank < m->size; rank++)
        free(copies[rank]);
    free(copies);
    return agreed;
}

#endif
