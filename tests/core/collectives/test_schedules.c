/* Every algorithm's schedules, checked as data: matching, bounds, ownership of buffers, deadlock,
 * results with their order of combining, and cost. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "schedule/trial.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))

enum { WHOLE = 1 << 20 }; /* a segment that cuts nothing */

static verdict passed(const trial *t)
{
    const verdict v = judge(t);
    if (v.fault)
        fail_msg("%s by %s: %s (%d ranks, root %d, count %zu, segment %zu, %s %s, placement %d)",
                 ferry_collective_name(t->collective), t->algorithm->name, v.fault, t->size,
                 t->root, t->count, t->segment, ferry_type_name(t->type), ferry_op_name(t->op),
                 t->placement);
    return v;
}

static trial trial_of(ferry_collective collective, const char *name, int size, size_t count)
{
    const algorithm *found = table_algorithm(collective, 0);
    for (size_t i = 1; strcmp(found->name, name) != 0; i++)
        found = table_algorithm(collective, i);
    return (trial){.collective = collective,
                   .algorithm = found,
                   .size = size,
                   .count = count,
                   .type = FERRY_BFLOAT16,
                   .op = FERRY_AVG,
                   .segment = WHOLE};
}

static bool has_root(ferry_collective c)
{
    return c == FERRY_BCAST || c == FERRY_REDUCE || (c >= FERRY_GATHER && c <= FERRY_SCATTERV);
}

static bool cuts_vector(ferry_collective c)
{
    return c == FERRY_BCAST || c == FERRY_ALLREDUCE || c == FERRY_REDUCE || c == FERRY_SCAN ||
           c == FERRY_EXSCAN;
}

/* Empty, shorter than the ranks, and long enough to go round a pipeline; in each placement, and
 * with partial results that are wider, that must be finished, and that are neither. */
static void try_variants(trial t)
{
    static const struct {
        ferry_type type;
        ferry_op op;
    } kinds[] = {{FERRY_BFLOAT16, FERRY_AVG}, {FERRY_INT32, FERRY_AVG}, {FERRY_FLOAT32, FERRY_SUM}};
    const size_t longest = cuts_vector(t.collective) ? 9 * (size_t)t.size + 2 : 9;
    const size_t counts[] = {0, 1, 3, longest};
    const size_t kind_count = collective_reduces(t.collective) ? LENGTH(kinds) : 1;
    for (size_t i = 0; i < LENGTH(counts) * kind_count * PLACEMENTS; i++) {
        t.count = t.collective == FERRY_BARRIER ? 0 : counts[i % LENGTH(counts)];
        t.type = kinds[i / LENGTH(counts) % kind_count].type;
        t.op = kinds[i / LENGTH(counts) % kind_count].op;
        t.placement = (placement)(i / LENGTH(counts) / kind_count);
        t.segment = t.host_of ? 1 : 2;
        passed(&t);
    }
}

static void try_all(int size, int (*host_of)(int))
{
    for (ferry_collective c = 0; c <= FERRY_ALLTOALLV; c++) {
        trial t = {.collective = c, .size = size, .host_of = host_of};
        for (size_t i = 0; (t.algorithm = table_algorithm(c, i)) != NULL; i++) {
            if ((t.algorithm->needs == TWO_LEVELS) != (host_of != NULL))
                continue;
            for (t.root = 0; t.root < (has_root(c) ? size : 1); t.root += 1 + size / 10 * 4)
                try_variants(t);
        }
    }
}

static void one_rank_gets_its_input(void **state)
{
    (void)state;
    for (ferry_collective c = 0; c <= FERRY_ALLTOALLV; c++) {
        const ferry_call call = {.collective = c};
        try_variants((trial){
            .collective = c, .size = 1, .algorithm = table_choose(&(setup){.size = 1}, &call)});
    }
}

static void every_algorithm_is_right_for_2_to_17_ranks(void **state)
{
    (void)state;
    for (int size = 2; size <= 17; size++)
        try_all(size, NULL);
}

static int in_pairs(int rank)
{
    return rank / 2;
}

static int in_threes(int rank)
{
    return rank / 3;
}

static int in_fours(int rank)
{
    return rank / 4;
}

static int in_64s(int rank)
{
    return rank / 64;
}

static int dealt_to_three(int rank)
{
    return rank % 3;
}

/* Hosts of 1, 1, 2, 4, ... ranks. */
static int growing(int rank)
{
    return rank == 0 ? 0 : (int)bits_in(rank);
}

static void two_levels_are_right_on_even_uneven_and_interleaved_hosts(void **state)
{
    (void)state;
    int (*const placings[])(int) = {in_pairs, in_threes, in_fours, dealt_to_three, growing};
    for (size_t i = 0; i < LENGTH(placings); i++)
        for (int size = 5; size <= 14; size++)
            try_all(size, placings[i]);
}

static void hosts_count_as_subtrees_only_where_they_are(void **state)
{
    (void)state;
    static const struct {
        int (*host_of)(int);
        int size;
        bool subtrees;
    } cases[] = {{in_pairs, 6, true}, {in_fours, 11, true}, {in_threes, 6, false},
                 {growing, 4, false}, {growing, 8, false},  {dealt_to_three, 6, false}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        int hosts[32];
        domain_map map;
        lay_out(&(trial){.size = cases[i].size, .host_of = cases[i].host_of}, hosts, &map);
        assert_int_equal(map.subtrees, cases[i].subtrees);
        domain_map_free(&map);
    }
}

typedef struct {
    ferry_collective collective;
    const char *name;
    int most_ranks; /* fewer where all ranks' steps or data together grow with the square */
    int factor;     /* of log2(ranks) rounds, or of the vector's bytes */
} claim;

static void short_algorithms_take_logarithmic_rounds_up_to_4096_ranks(void **state)
{
    (void)state;
    static const claim claims[] = {
        {FERRY_BARRIER, "dissemination", 4096, 1},  {FERRY_BCAST, "binomial", 4096, 1},
        {FERRY_ALLREDUCE, "binomial", 4096, 2},     {FERRY_ALLREDUCE, "doubling", 4096, 2},
        {FERRY_ALLREDUCE, "halving", 4096, 3},      {FERRY_REDUCE, "binomial", 4096, 1},
        {FERRY_REDUCE_SCATTER, "doubling", 512, 2}, {FERRY_REDUCE_SCATTERV, "doubling", 512, 2},
        {FERRY_SCAN, "doubling", 4096, 1},          {FERRY_EXSCAN, "doubling", 4096, 1},
        {FERRY_ALLGATHER, "bruck", 4096, 1},        {FERRY_ALLGATHERV, "bruck", 1024, 1},
        {FERRY_GATHER, "binomial", 4096, 1},        {FERRY_SCATTER, "binomial", 4096, 1},
        {FERRY_ALLTOALL, "bruck", 256, 1},
    };
    for (const claim *c = claims; c < claims + LENGTH(claims); c++) {
        const int sizes[] = {100, c->most_ranks / 8 - 1, c->most_ranks / 4 + 1, c->most_ranks};
        for (size_t i = 0; i < LENGTH(sizes); i++) {
            trial t = trial_of(c->collective, c->name, sizes[i], c->collective != FERRY_BARRIER);
            t.root = has_root(c->collective) ? t.size / 3 : 0;
            assert_in_range(passed(&t).rounds, 1, (size_t)c->factor * bits_in(t.size - 1));
        }
    }
}

static void rooted_and_two_level_algorithms_are_right_for_4096_ranks(void **state)
{
    (void)state;
    static const struct {
        ferry_collective collective;
        const char *name;
    } cases[] = {{FERRY_BCAST, "chain"},          {FERRY_GATHERV, "direct"},
                 {FERRY_SCATTERV, "direct"},      {FERRY_BCAST, "two_levels"},
                 {FERRY_ALLREDUCE, "two_levels"}, {FERRY_REDUCE, "two_levels"},
                 {FERRY_GATHER, "two_levels"},    {FERRY_SCATTER, "two_levels"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        trial t = trial_of(cases[i].collective, cases[i].name, 4096, 3);
        t.root = has_root(t.collective) ? 1001 : 0;
        t.host_of = in_64s;
        passed(&t);
    }
}

static void long_algorithms_move_the_vector_once_or_twice(void **state)
{
    (void)state;
    static const claim claims[] = {
        {FERRY_BCAST, "chain", 75, 1},
        {FERRY_ALLREDUCE, "ring", 75, 2},
        {FERRY_ALLREDUCE, "pairwise", 75, 2},
        {FERRY_ALLREDUCE, "halving", 75, 3},
        {FERRY_REDUCE, "pairwise", 75, 2},
        {FERRY_REDUCE_SCATTER, "ring", 75, 1},
        {FERRY_REDUCE_SCATTER, "pairwise", 75, 1},
        {FERRY_SCAN, "pairwise", 75, 2},
        {FERRY_EXSCAN, "pairwise", 75, 2},
        {FERRY_ALLGATHER, "ring", 75, 1},
        {FERRY_GATHER, "direct", 75, 1},
        {FERRY_SCATTER, "direct", 75, 1},
        {FERRY_ALLTOALL, "pairwise", 75, 1},
    };
    enum { SHARE = 6 };
    for (const claim *c = claims; c < claims + LENGTH(claims); c++) {
        const int sizes[] = {7, 32, c->most_ranks};
        for (size_t i = 0; i < LENGTH(sizes); i++) {
            const size_t vector = SHARE * (size_t)sizes[i];
            trial t = trial_of(c->collective, c->name, sizes[i],
                               cuts_vector(c->collective) ? vector : SHARE);
            t.type = FERRY_FLOAT32;
            t.segment = 2;
            const verdict v = passed(&t);
            assert_in_range(larger(v.most_sent, v.most_received), 1,
                            (size_t)c->factor * vector * 4);
        }
    }
}

static void pairwise_sends_narrow_floats_narrow_and_ring_scratch_is_bounded(void **state)
{
    (void)state;
    trial t = trial_of(FERRY_ALLREDUCE, "pairwise", 5, 5000);
    assert_int_equal(passed(&t).most_sent, 2 * 4000 * 2);
    t = trial_of(FERRY_ALLREDUCE, "ring", 5, 5000);
    t.segment = 16;
    assert_int_equal(passed(&t).most_scratch, 4 * 16 * 4);
}

static void a_hosts_data_goes_to_the_network_once(void **state)
{
    (void)state;
    const ferry_collective collectives[] = {FERRY_BCAST, FERRY_ALLREDUCE, FERRY_REDUCE};
    for (size_t i = 0; i < LENGTH(collectives); i++) {
        trial t = trial_of(collectives[i], "two_levels", 11, 100);
        t.type = FERRY_FLOAT32;
        t.root = has_root(t.collective) ? 7 : 0;
        t.segment = 4;
        t.host_of = dealt_to_three;
        const verdict v = passed(&t);
        assert_int_equal(v.between_hosts, 0);
        assert_int_equal(v.bytes_on_leaders_level, 100 * 4);
    }
}

static void nobody_leaves_a_barrier_that_one_has_not_entered(void **state)
{
    (void)state;
    for (int size = 4; size <= 13; size++) {
        for (int absent = 0; absent < size; absent++) {
            for (int levels = 1; levels <= 2; levels++) {
                trial t =
                    trial_of(FERRY_BARRIER, levels == 1 ? "dissemination" : "two_levels", size, 0);
                t.host_of = dealt_to_three;
                t.root = absent;
                t.has_absentee = true;
                assert_int_equal(judge(&t).through, 0);
            }
        }
    }
}

/* ---- The machine finds what it is meant to -------------------------------------------------- */

/* Rank 0's first round of recursive doubling is: receive, send, wait, combine. */
static void shorten_send(machine *m)
{
    m->ranks[0].plan.steps[1].count--;
}

static void receive_past_scratch(machine *m)
{
    m->ranks[0].plan.steps[0].to.offset = m->ranks[0].plan.scratch_bytes - CELL_BYTES;
}

static void wait_for_too_little(machine *m)
{
    m->ranks[0].plan.steps[2].actions = 0;
}

static void swap_operands(machine *m)
{
    step *combining = &m->ranks[0].plan.steps[3];
    const place left = combining->from;
    combining->from = combining->with;
    combining->with = left;
}

/* It would work wherever sends are buffered. */
static void send_and_wait_before_receiving(machine *m)
{
    for (int rank = 0; rank < 2; rank++) {
        step *steps = m->ranks[rank].plan.steps;
        const step receive = steps[0];
        steps[0] = steps[1];
        steps[1] = (step){.kind = STEP_WAIT, .actions = 1};
        steps[2] = receive;
    }
}

static void damaged_schedules_are_caught(void **state)
{
    (void)state;
    static const struct {
        void (*damage)(machine *);
        const char *fault;
    } cases[] = {{shorten_send, "lengths differ"},
                 {receive_past_scratch, "out of bounds"},
                 {wait_for_too_little, "touches what an action owns"},
                 {swap_operands, "a wrong result"},
                 {send_and_wait_before_receiving, "deadlock"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        trial t = trial_of(FERRY_ALLREDUCE, "doubling", 4, 3);
        t.damage = cases[i].damage;
        const verdict v = judge(&t);
        assert_non_null(v.fault);
        assert_string_equal(v.fault, cases[i].fault);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_schedules_are_caught),
        cmocka_unit_test(one_rank_gets_its_input),
        cmocka_unit_test(every_algorithm_is_right_for_2_to_17_ranks),
        cmocka_unit_test(two_levels_are_right_on_even_uneven_and_interleaved_hosts),
        cmocka_unit_test(hosts_count_as_subtrees_only_where_they_are),
        cmocka_unit_test(short_algorithms_take_logarithmic_rounds_up_to_4096_ranks),
        cmocka_unit_test(rooted_and_two_level_algorithms_are_right_for_4096_ranks),
        cmocka_unit_test(long_algorithms_move_the_vector_once_or_twice),
        cmocka_unit_test(pairwise_sends_narrow_floats_narrow_and_ring_scratch_is_bounded),
        cmocka_unit_test(a_hosts_data_goes_to_the_network_once),
        cmocka_unit_test(nobody_leaves_a_barrier_that_one_has_not_entered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
