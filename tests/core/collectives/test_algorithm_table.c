/* Which algorithm the table chooses, the settings that steer it, and a call's signature. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "collectives/collectives.h"
#include "collectives/table.h"

#include <stdio.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

static algorithm_choices choices_from(const char *text)
{
    world w = {0};
    assert_int_equal(settings_load(text, &w.settings), FERRY_OK);
    assert_int_equal(collectives_open(&w), FERRY_OK);
    const algorithm_choices choices = *w.algorithms;
    collectives_close(&w);
    settings_free(w.settings);
    return choices;
}

static ferry_call call_of(ferry_collective collective, size_t count, ferry_type type)
{
    return (ferry_call){.collective = collective,
                        .count = count,
                        .type = type,
                        .element_bytes = ferry_type_size(type),
                        .op = collective_reduces(collective) ? FERRY_SUM : 0};
}

static const char *chosen(setup where, ferry_call call)
{
    return table_choose(&where, &call)->name;
}

static void keep_right(const void *left, void *right, size_t count, ferry_type type, void *context)
{
    (void)left, (void)right, (void)count, (void)type, (void)context;
}

static void each_threshold_is_the_last_length_of_its_short_side(void **state)
{
    (void)state;
    const algorithm_choices choices = choices_from(
        "[algorithm]\nbcast_short = 10\nallreduce_short = 11\nreduce_short = 12\n"
        "reduce_scatter_short = 13\nscan_short = 14\nallgather_short = 15\ngather_short = 16\n"
        "scatter_short = 17\nalltoall_short = 18\nsmall_share = 2\n");
    static const struct {
        ferry_collective collective;
        int size;
        size_t last;
        const char *below, *above;
    } cases[] = {{FERRY_BCAST, 4, 10, "binomial", "chain"},
                 {FERRY_BCAST, 50, 100, "binomial", "chain"},
                 {FERRY_ALLREDUCE, 3, 11, "binomial", "ring"},
                 {FERRY_ALLREDUCE, 50, 11, "doubling", "halving"},
                 {FERRY_ALLREDUCE, 50, 100, "halving", "ring"},
                 {FERRY_REDUCE, 4, 12, "binomial", "pairwise"},
                 {FERRY_REDUCE_SCATTER, 4, 13, "doubling", "ring"},
                 {FERRY_REDUCE_SCATTERV, 4, 13, "doubling", "ring"},
                 {FERRY_SCAN, 4, 14, "doubling", "pairwise"},
                 {FERRY_EXSCAN, 50, 100, "doubling", "pairwise"},
                 {FERRY_ALLGATHER, 4, 15, "bruck", "ring"},
                 {FERRY_ALLGATHERV, 4, 15, "bruck", "ring"},
                 {FERRY_GATHER, 4, 16, "binomial", "direct"},
                 {FERRY_SCATTER, 4, 17, "binomial", "direct"},
                 {FERRY_ALLTOALL, 4, 18, "bruck", "pairwise"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const setup where = {.choices = &choices, .size = cases[i].size};
        ferry_call call = call_of(cases[i].collective, cases[i].last, FERRY_INT8);
        assert_string_equal(chosen(where, call), cases[i].below);
        call.count++;
        assert_string_equal(chosen(where, call), cases[i].above);
    }
}

static void few_ranks_take_the_direct_algorithms(void **state)
{
    (void)state;
    const algorithm_choices choices = choices_from(NULL);
    const setup two = {.choices = &choices, .size = 2};
    const setup three = {.choices = &choices, .size = 3};
    assert_string_equal(chosen(two, call_of(FERRY_REDUCE, 1 << 24, FERRY_INT8)), "binomial");
    assert_string_equal(chosen(two, call_of(FERRY_SCAN, 1 << 24, FERRY_INT8)), "doubling");
    assert_string_equal(chosen(three, call_of(FERRY_REDUCE_SCATTER, 1, FERRY_INT8)), "ring");
    assert_string_equal(chosen(three, call_of(FERRY_ALLGATHER, 1, FERRY_INT8)), "ring");
    assert_string_equal(chosen(three, call_of(FERRY_GATHER, 1, FERRY_INT8)), "direct");
    assert_string_equal(chosen(three, call_of(FERRY_SCATTER, 1, FERRY_INT8)), "direct");
    assert_string_equal(chosen(three, call_of(FERRY_ALLTOALL, 1, FERRY_INT8)), "pairwise");
}

static void a_ranks_own_count_has_no_say_where_shares_differ(void **state)
{
    (void)state;
    const algorithm_choices choices = choices_from(NULL);
    const setup where = {.choices = &choices, .size = 3};
    const size_t counts[] = {0, 1 << 24, 1};
    for (ferry_collective c = 0; c <= FERRY_ALLTOALLV; c++) {
        if (collective_has_equal_blocks(c))
            continue;
        ferry_call empty = call_of(c, 0, FERRY_INT8);
        empty.in_counts = empty.out_counts = counts;
        ferry_call full = empty;
        full.count = counts[1];
        assert_string_equal(chosen(where, empty), chosen(where, full));
    }
}

static void each_choice_of_a_setting_forces_the_algorithm_of_that_name(void **state)
{
    (void)state;
    const domain_map map = {.subtrees = true};
    for (ferry_collective c = 0; c <= FERRY_ALLTOALLV; c++) {
        const algorithm *each = NULL;
        assert_non_null(table_algorithm(c, 0));
        for (size_t i = 0; (each = table_algorithm(c, i)) != NULL; i++) {
            char text[128];
            snprintf(text, sizeof text, "[algorithm]\n%s = %s", ferry_collective_name(c),
                     each->name);
            const algorithm_choices choices = choices_from(text);
            const setup where = {.choices = &choices, .size = 6, .map = &map};
            assert_int_equal(table_forced(&choices), ONLY(c));
            assert_string_equal(chosen(where, call_of(c, 0, FERRY_FLOAT16)), each->name);
            assert_string_equal(chosen(where, call_of(c, 1 << 30, FERRY_FLOAT16)), each->name);
        }
    }
}

static void an_unknown_algorithm_is_refused_with_the_known_ones(void **state)
{
    (void)state;
    world w = {0};
    assert_int_equal(settings_load("[algorithm]\nbcast = ring", &w.settings), FERRY_OK);
    assert_int_equal(collectives_open(&w), FERRY_ERR_CONFIG);
    assert_non_null(strstr(ferry_last_error(), "binomial"));
    assert_null(w.algorithms);
    settings_free(w.settings);
}

static void the_ring_and_the_levels_give_way_where_order_or_width_matters(void **state)
{
    (void)state;
    const algorithm_choices automatic = choices_from(NULL);
    const algorithm_choices ring = choices_from("[algorithm]\nallreduce = ring");
    const domain_map aligned = {.subtrees = true};
    const domain_map ragged = {.subtrees = false};
    const ferry_call sum = call_of(FERRY_ALLREDUCE, 1 << 24, FERRY_FLOAT32);
    ferry_call user = sum;
    user.function = keep_right;
    ferry_call replace = sum;
    replace.op = FERRY_REPLACE;

    setup where = {.choices = &automatic, .size = 6};
    assert_string_equal(chosen(where, sum), "ring");
    assert_string_equal(chosen(where, call_of(FERRY_ALLREDUCE, 1 << 24, FERRY_BFLOAT16)),
                        "pairwise");
    assert_string_equal(chosen(where, replace), "pairwise");
    where.choices = &ring;
    assert_string_equal(chosen(where, user), "pairwise");
    where.reproducible = true;
    assert_string_equal(chosen(where, sum), "pairwise");
    where.map = &aligned;
    assert_string_equal(chosen(where, sum), "two_levels");
    where.map = &ragged;
    assert_string_equal(chosen(where, sum), "pairwise");
    assert_string_equal(chosen(where, call_of(FERRY_BCAST, 1, FERRY_BYTE)), "two_levels");
}

static void a_signature_holds_what_must_agree_and_no_more(void **state)
{
    (void)state;
    const ferry_call base = call_of(FERRY_REDUCE, 5, FERRY_INT32);
    ferry_call calls[] = {base, base, base, base, base, base, base, base, base};
    calls[1].collective = FERRY_ALLREDUCE;
    calls[2].form = FERRY_NONBLOCKING;
    calls[3].type = FERRY_UINT32;
    calls[4].op = FERRY_REPLACE;
    calls[5].root = (1 << FERRY_RANK_BITS) - 1;
    calls[6].count += (size_t)1 << 32;
    calls[7].sequence++;
    calls[8].function = keep_right;
    for (size_t i = 0; i < LENGTH(calls); i++)
        for (size_t j = 0; j < i; j++)
            assert_int_not_equal(call_signature(&calls[i], 2), call_signature(&calls[j], 2));

    ferry_call other_user = calls[8];
    other_user.op += 77;
    assert_int_equal(call_signature(&other_user, 2), call_signature(&calls[8], 2));

    ferry_call a = call_of(FERRY_REDUCE_SCATTERV, 1, FERRY_INT32);
    ferry_call b = call_of(FERRY_REDUCE_SCATTERV, 2, FERRY_INT32);
    a.in_counts = b.in_counts = (const size_t[]){1, 2};
    assert_int_equal(call_signature(&a, 2), call_signature(&b, 2));
    b.in_counts = (const size_t[]){2, 1};
    assert_int_not_equal(call_signature(&a, 2), call_signature(&b, 2));
}

static void collectives_have_names(void **state)
{
    (void)state;
    assert_string_equal(ferry_collective_name(FERRY_BARRIER), "barrier");
    assert_string_equal(ferry_collective_name(FERRY_ALLTOALLV), "alltoallv");
    assert_null(ferry_collective_name((ferry_collective)COLLECTIVES));
    assert_null(ferry_collective_name((ferry_collective)-1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_threshold_is_the_last_length_of_its_short_side),
        cmocka_unit_test(few_ranks_take_the_direct_algorithms),
        cmocka_unit_test(a_ranks_own_count_has_no_say_where_shares_differ),
        cmocka_unit_test(each_choice_of_a_setting_forces_the_algorithm_of_that_name),
        cmocka_unit_test(an_unknown_algorithm_is_refused_with_the_known_ones),
        cmocka_unit_test(the_ring_and_the_levels_give_way_where_order_or_width_matters),
        cmocka_unit_test(a_signature_holds_what_must_agree_and_no_more),
        cmocka_unit_test(collectives_have_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
