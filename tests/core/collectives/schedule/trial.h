/* Builds every rank's schedule for one call, runs them on the machine, and judges the result. */
#ifndef TESTS_SCHEDULE_TRIAL_H
#define TESTS_SCHEDULE_TRIAL_H

#include "machine.h"

#include "collectives/table.h"

typedef enum { APART, IN_PLACE, ODD_RANKS_IN_PLACE, PLACEMENTS } placement;

typedef struct {
    ferry_collective collective;
    const algorithm *algorithm;
    int size, root;
    size_t count; /* where blocks differ, they have up to twice as many elements */
    ferry_type type;
    ferry_op op;
    placement placement;
    size_t segment;             /* in elements */
    int (*host_of)(int rank);   /* numbered by their lowest ranks; NULL for one level */
    void (*damage)(machine *m); /* changes the schedules before they run */
    bool has_absentee;          /* the root never starts */
} trial;

typedef struct {
    const char *fault; /* NULL if all is well */
    int through;       /* how many ranks got to the end */
    int rounds;
    size_t most_sent, most_received, most_scratch, between_hosts; /* bytes */
    size_t bytes_on_leaders_level; /* the most that one leader gave to its phases there */
} verdict;

/* Equal both ways, so that an alltoallv can be in place. */
static size_t uneven_count(const trial *t, int a, int b)
{
    return (size_t)(symbol((uint64_t)a + (uint64_t)b, (uint64_t)a * (uint64_t)b) / 2) %
           (2 * t->count + 1);
}

/* Odd ranks lay their blocks out backwards and with gaps, where a call has offsets. */
static blocks list_shares(const trial *t, int rank, size_t *counts)
{
    size_t *offsets = counts + t->size;
    const bool spread = rank % 2 == 1 && t->collective != FERRY_REDUCE_SCATTERV;
    size_t end = 0;
    for (int i = 0; i < t->size; i++) {
        const int owner = spread ? t->size - 1 - i : i;
        counts[owner] = uneven_count(t, owner, t->collective == FERRY_ALLTOALLV ? rank : 0);
        offsets[owner] = end + spread;
        end = offsets[owner] + counts[owner];
    }
    return (blocks){.counts = counts, .offsets = offsets};
}

static void describe(const trial *t, int rank, party *arguments, ferry_call *call)
{
    const ferry_collective c = t->collective;
    const blocks equal = {.count = t->count};
    *arguments = (party){.count = t->count, .sent = equal, .received = equal};
    *call = (ferry_call){.collective = c, .type = t->type, .root = t->root};
    if (!collective_has_equal_blocks(c)) {
        arguments->count = c == FERRY_ALLTOALLV ? 0 : uneven_count(t, rank, 0);
        if (rank == t->root || (c != FERRY_GATHERV && c != FERRY_SCATTERV))
            arguments->sent = arguments->received =
                list_shares(t, rank, zeroed(2 * (size_t)t->size, sizeof(size_t)));
    }
    if (c != FERRY_GATHERV && c != FERRY_ALLGATHERV) {
        call->in_counts = arguments->sent.counts;
        call->in_offsets = arguments->sent.offsets;
    }
    if (c != FERRY_SCATTERV && c != FERRY_REDUCE_SCATTERV) {
        call->out_counts = arguments->received.counts;
        call->out_offsets = arguments->received.offsets;
    }
    call->op = collective_reduces(c) ? t->op : 0;
    call->element_bytes = ferry_type_size(t->type);
    call->count = arguments->count;
}

/* The builder compares a call's pointers and never follows them. */
static void point(const trial *t, const meeting *m, int rank, ferry_call *call)
{
    static char anywhere[1 << 20];
    const bool has_in = input_length(m, rank) > 0;
    const bool has_out = output_length(m, rank) > 0;
    const size_t block = block_of(m->parties[rank].sent, rank).offset * call->element_bytes;
    char *in = anywhere + sizeof anywhere - 1;
    char *out = anywhere;
    if (t->collective == FERRY_BCAST) {
        call->in = call->out = has_out ? out : NULL;
        return;
    }
    if (has_in && has_out && (t->placement == IN_PLACE || (t->placement != APART && rank % 2))) {
        in = out;
        if (t->collective >= FERRY_ALLGATHER && t->collective <= FERRY_GATHERV)
            in += block;
        if (is_one_of(m, FERRY_SCATTER, FERRY_SCATTERV) ||
            is_one_of(m, FERRY_REDUCE_SCATTER, FERRY_REDUCE_SCATTERV))
            out += block;
    }
    call->in = has_in ? in : NULL;
    call->out = has_out ? out : NULL;
}

/* Gives a rank its buffers, and `expected` a copy of them to which its party then points. */
static void init_locally(const meeting *m, int rank, processor *p, cell **expected)
{
    const region in = region_at(p, p->plan.in, input_length(m, rank));
    const region out = region_at(p, p->plan.out, output_length(m, rank));
    p->cells[in.buffer] = in.first < in.end ? in.end : 0;
    p->cells[out.buffer] = larger(p->cells[out.buffer], out.end);
    p->cells[BUFFER_SCRATCH] = p->plan.scratch_bytes / CELL_BYTES;
    for (int buffer = BUFFER_IN; buffer < BUFFER_KINDS; buffer++)
        p->memory[buffer] = zeroed(p->cells[buffer], sizeof(cell));
    for (size_t i = 0; i < in.end - in.first; i += m->width)
        store(cells_of(p, in) + i, m->width, symbol((uint64_t)rank, i));

    for (int buffer = BUFFER_IN; buffer <= BUFFER_OUT; buffer++) {
        expected[buffer] = zeroed(p->cells[buffer], sizeof(cell));
        memcpy(expected[buffer], p->memory[buffer], p->cells[buffer] * sizeof(cell));
    }
    m->parties[rank].in = cells_of(p, in);
    m->parties[rank].out = out.first < out.end ? expected[out.buffer] + out.first : NULL;
}

static void lay_out(const trial *t, int *hosts, domain_map *map)
{
    for (int rank = 0; rank < t->size; rank++)
        hosts[rank] = t->host_of(rank);
    if (domain_map_init(map, t->size, hosts) != FERRY_OK)
        abort();
}

static void measure(const processor *p, verdict *v)
{
    size_t given = 0;
    for (size_t i = 0; i < p->plan.phase_count; i++)
        if (p->plan.phases[i].level == ACROSS_DOMAINS)
            given += bytes_at(&p->plan, p->plan.phases[i].in, p->plan.phases[i].count);
    v->bytes_on_leaders_level = larger(v->bytes_on_leaders_level, given);
    v->rounds = p->round > v->rounds ? p->round : v->rounds;
    v->most_sent = larger(v->most_sent, p->bytes_sent);
    v->most_received = larger(v->most_received, p->bytes_received);
    v->most_scratch = larger(v->most_scratch, p->plan.scratch_bytes);
}

static verdict judge(const trial *t)
{
    const size_t size = (size_t)t->size;
    int *hosts = zeroed(size, sizeof *hosts);
    domain_map map = {0};
    if (t->host_of)
        lay_out(t, hosts, &map);
    const requirement needs = t->algorithm->needs;
    machine m = {.size = t->size,
                 .map = t->host_of ? &map : NULL,
                 .rules = {.ordered = needs == ANYWHERE || (needs == TWO_LEVELS && map.subtrees),
                           .averages = t->op == FERRY_AVG},
                 .ranks = zeroed(size, sizeof *m.ranks)};
    const meeting whole = {.collective = t->collective,
                           .size = t->size,
                           .root = t->root,
                           .width = ferry_type_size(t->type) / CELL_BYTES,
                           .rules = m.rules,
                           .parties = zeroed(size, sizeof(party))};
    const algorithm_choices choices = {.bytes[SEGMENT] = t->segment * ferry_type_size(t->type)};
    cell *(*expected)[BUFFER_KINDS] = zeroed(size, sizeof *expected);

    for (int rank = 0; rank < t->size; rank++) {
        processor *p = &m.ranks[rank];
        describe(t, rank, &whole.parties[rank], &p->call);
        point(t, &whole, rank, &p->call);
        const setup where = {.choices = &choices, .rank = rank, .size = t->size, .map = m.map};
        table_build(&where, &p->call, t->algorithm, &p->plan);
        require(&m, p->plan.status == FERRY_OK, "cannot be built");
        init_locally(&whole, rank, p, expected[rank]);
    }
    require(&m, meet(&whole), "the trial's counts differ");
    if (t->damage)
        t->damage(&m);

    verdict v = {.through = machine_run(&m, t->has_absentee ? t->root : -1)};
    require(&m, v.through == t->size, "deadlock");
    for (int rank = 0; rank < t->size; rank++) {
        processor *p = &m.ranks[rank];
        measure(p, &v);
        for (int buffer = BUFFER_IN; buffer <= BUFFER_OUT; buffer++) {
            require(
                &m,
                !memcmp(p->memory[buffer], expected[rank][buffer], p->cells[buffer] * sizeof(cell)),
                "a wrong result");
            free(p->memory[buffer]);
            free(expected[rank][buffer]);
        }
        free(p->memory[BUFFER_SCRATCH]);
        free((void *)whole.parties[rank].sent.counts);
        schedule_free(&p->plan);
    }
    v.fault = m.fault;
    v.between_hosts = m.bytes_between_hosts;
    free(expected);
    free(whole.parties);
    free(m.ranks);
    domain_map_free(&map);
    free(hosts);
    return v;
}

#endif
