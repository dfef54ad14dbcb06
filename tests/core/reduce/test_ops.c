/* Names, refused arguments, the registry of user operations, and reducing with them. */
#include "inputs.h"
#include "reduce/reduce.h"
#include "reduce/user_ops.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

static bool out_of_memory;

/* Stands in for the C library's, which is how the code under test allocates. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
void *aligned_alloc(size_t alignment, size_t bytes)
{
    void *memory = NULL;
    const size_t least = alignment < sizeof(void *) ? sizeof(void *) : alignment;
    return out_of_memory || posix_memalign(&memory, least, bytes) != 0 ? NULL : memory;
}

static ferry_call resolve(ferry_type type, ferry_op op)
{
    ferry_call call = {.type = type, .op = op};
    assert_int_equal(reduce_resolve_type(&call), FERRY_OK);
    assert_int_equal(reduce_resolve_op(&call), FERRY_OK);
    return call;
}

static void expect_refusal(ferry_status status, const char *words)
{
    assert_int_equal(status, FERRY_ERR_ARGUMENT);
    if (!strstr(ferry_last_error(), words))
        fail_msg("'%s' does not say '%s'", ferry_last_error(), words);
}

/* Neither commutes nor associates, so any other order gives another result. */
static unsigned char mix(unsigned char left, unsigned char right)
{
    return (unsigned char)(3 * left + 5 * right + (left >> 3) + 1);
}

/* The context is the alignment that the elements need. */
static void mix_elements(const void *left, void *right, size_t count, ferry_type type,
                         void *context)
{
    const size_t alignment = *(const size_t *)context;
    assert_true(count > 0 && left != right);
    assert_int_equal(((uintptr_t)left | (uintptr_t)right) % alignment, 0);
    const unsigned char *const from = left;
    unsigned char *const to = right;
    for (size_t i = 0, bytes = count * ferry_type_size(type); i < bytes; i++)
        to[i] = mix(from[i], to[i]);
}

/* NOLINTNEXTLINE(misc-no-recursion): the order is defined by recursion */
static unsigned char mix_tree(const void *const *inputs, int n, size_t at)
{
    if (n == 1)
        return ((const unsigned char *)inputs[0])[at];
    const int p = split_of(n);
    return mix(mix_tree(inputs, p, at), mix_tree(inputs + p, n - p, at));
}

static void types_and_operations_have_sizes_and_names(void **state)
{
    (void)state;
    for (const model *m = models; m < models + MODEL_COUNT; m++) {
        assert_int_equal(ferry_type_size(m->type), m->bytes);
        assert_non_null(ferry_type_name(m->type));
        assert_null(ferry_op_name(m->type));
    }
    assert_string_equal(ferry_type_name(FERRY_FLOAT32), "float32");
    assert_string_equal(ferry_type_name(FERRY_OPAQUE(24)), "opaque");
    assert_string_equal(ferry_op_name(FERRY_SUM), "sum");
    assert_string_equal(ferry_op_name(FERRY_REPLACE), "replace");
    assert_int_equal(ferry_type_size(FERRY_OPAQUE(1)), 1);
    assert_int_equal(ferry_type_size(FERRY_OPAQUE(INT32_MAX)), INT32_MAX);

    const uint32_t neither[] = {
        0,          FERRY_BYTE - 1, FERRY_BOOL + 1, FERRY_SUM - 1, FERRY_REPLACE + 1,
        0x40000000, 0x7fffffff,     0x80000000};
    for (size_t i = 0; i < sizeof neither / sizeof *neither; i++) {
        assert_int_equal(ferry_type_size(neither[i]), 0);
        assert_null(ferry_type_name(neither[i]));
        assert_null(ferry_op_name(neither[i]));
        expect_refusal(ferry_op_free(neither[i]), "not from ferry_op_create");
        expect_refusal(ferry_reduce_local(NULL, NULL, 0, neither[i], FERRY_SUM), "is not a type");
        expect_refusal(ferry_reduce_local(NULL, NULL, 0, FERRY_INT8, neither[i]),
                       "not an operation");
    }
}

static void a_type_has_just_its_operations(void **state)
{
    (void)state;
    for (ferry_op op = FERRY_SUM; op <= FERRY_REPLACE; op++) {
        assert_false(reduce_is_user_op(op));
        assert_int_equal(ferry_reduce_local(NULL, NULL, 0, FERRY_OPAQUE(4), op),
                         op == FERRY_REPLACE ? FERRY_OK : FERRY_ERR_ARGUMENT);
        for (const model *m = models; m < models + MODEL_COUNT; m++) {
            if (!model_has(m, op)) {
                expect_refusal(ferry_reduce_local(NULL, NULL, 0, m->type, op), "has no operation");
                continue;
            }
            assert_int_equal(ferry_reduce_local(NULL, NULL, 0, m->type, op), FERRY_OK);
            const ferry_call call = resolve(m->type, op);
            const bool widens = m->kind == REAL && m->bytes < 4 && op <= FERRY_PROD;
            assert_int_equal(reduce_partial_bytes(&call), widens ? 4 : m->bytes);
        }
    }
}

static void reduce_local_checks_and_combines(void **state)
{
    (void)state;
    int32_t x[4] = {-7, 10, 2, 20};
    expect_refusal(ferry_reduce_local(x, x + 2, 2, FERRY_SUM, FERRY_INT32), "given as the type");
    expect_refusal(ferry_reduce_local(x, x + 2, 2, FERRY_INT32, FERRY_INT32), "as the operation");
    expect_refusal(ferry_reduce_local(NULL, x, 1, FERRY_INT32, FERRY_SUM), "`left` is NULL");
    expect_refusal(ferry_reduce_local(x, NULL, 1, FERRY_INT32, FERRY_SUM), "`right` is NULL");
    expect_refusal(ferry_reduce_local(x, x + 1, 2, FERRY_INT32, FERRY_SUM), "overlap");
    expect_refusal(ferry_reduce_local(x + 1, x, 2, FERRY_INT32, FERRY_SUM), "overlap");
    expect_refusal(ferry_reduce_local(x, x, SIZE_MAX / 4 + 2, FERRY_INT32, FERRY_SUM), "memory");
    assert_int_equal(ferry_reduce_local(x, x + 2, 2, FERRY_INT32, FERRY_AVG), FERRY_OK);
    assert_int_equal(ferry_reduce_local(x, x, 1, FERRY_INT32, FERRY_PROD), FERRY_OK);
    const int32_t expected[4] = {49, 10, -2, 15};
    assert_memory_equal(x, expected, sizeof x);
}

static void a_freed_operation_is_refused_but_its_calls_go_on(void **state)
{
    (void)state;
    size_t alignment = 1;
    ferry_op op = 0;
    expect_refusal(ferry_op_create("none", NULL, NULL, &op), "`function` is NULL");
    expect_refusal(ferry_op_create("mix", mix_elements, NULL, NULL), "`op` is NULL");
    assert_int_equal(ferry_op_create("mix", mix_elements, &alignment, &op), FERRY_OK);
    assert_true(reduce_is_user_op(op) && !ferry_type_name(op));
    assert_string_equal(ferry_op_name(op), "mix");
    const ferry_call call = resolve(FERRY_FLOAT8_E4M3, op);
    assert_int_equal(reduce_partial_bytes(&call), 1);

    assert_int_equal(ferry_op_free(op), FERRY_OK);
    expect_refusal(ferry_op_free(op), "freed");
    expect_refusal(ferry_reduce_local(NULL, NULL, 0, FERRY_BYTE, op), "freed");
    unsigned char x[2] = {20, 9};
    const void *const inputs[] = {x, x + 1};
    assert_int_equal(reduce_all(&call, inputs, 2, x, 1), FERRY_OK);
    assert_int_equal(x[0], mix(20, 9));
}

static void an_operation_needs_a_name_and_keeps_a_copy(void **state)
{
    (void)state;
    ferry_op op = 0;
    char name[] = "thirty-two bytes, one too many: ";
    expect_refusal(ferry_op_create(NULL, mix_elements, NULL, &op), "`name` is NULL");
    expect_refusal(ferry_op_create("", mix_elements, NULL, &op), "`name` is empty");
    expect_refusal(ferry_op_create("two\nlines", mix_elements, NULL, &op), "character 0x0a");
    expect_refusal(ferry_op_create(name, mix_elements, NULL, &op), "has 32 bytes, but may have 31");
    name[FERRY_OP_NAME_MAX] = '\0';
    assert_int_equal(ferry_op_create(name, mix_elements, NULL, &op), FERRY_OK);
    name[0] = '?';
    assert_string_equal(ferry_op_name(op), "thirty-two bytes, one too many:");
    const ferry_call call = resolve(FERRY_BYTE, op);
    assert_int_equal(ferry_op_free(op), FERRY_OK);
    assert_string_equal(call.op_name, "thirty-two bytes, one too many:");
}

static void a_full_registry_says_so_and_never_revives_a_value(void **state)
{
    (void)state;
    static ferry_op ops[USER_OPS_MAX];
    ferry_op late = 0;
    for (size_t i = 0; i < USER_OPS_MAX; i++)
        assert_int_equal(ferry_op_create("mix", mix_elements, &ops[i], &ops[i]), FERRY_OK);
    assert_int_equal(ferry_op_create("mix", mix_elements, NULL, &late), FERRY_ERR_RESOURCE);
    for (size_t i = 0; i < USER_OPS_MAX; i++) {
        assert_ptr_equal(resolve(FERRY_BYTE, ops[i]).function_context, &ops[i]);
        assert_int_equal(ferry_op_free(ops[i]), FERRY_OK);
        assert_int_equal(ferry_op_create("mix", mix_elements, NULL, &late), FERRY_OK);
        assert_null(ferry_op_name(ops[i]));
        ops[i] = late;
    }
    for (size_t i = 0; i < USER_OPS_MAX; i++)
        assert_int_equal(ferry_op_free(ops[i]), FERRY_OK);
}

static void *churn(void *faults)
{
    char name[FERRY_OP_NAME_MAX + 1];
    snprintf(name, sizeof name, "%p", faults);
    for (int i = 0; i < 50000; i++) {
        ferry_call call = {0};
        *(int *)faults += ferry_op_create(name, mix_elements, faults, &call.op) != FERRY_OK ||
                          !user_op_resolve(&call) || call.function_context != faults ||
                          strcmp(call.op_name, name) != 0 || ferry_op_free(call.op) != FERRY_OK ||
                          user_op_resolve(&call);
    }
    return NULL;
}

static void threads_share_the_registry(void **state)
{
    (void)state;
    enum { THREADS = 4 };
    pthread_t threads[THREADS];
    int faults[THREADS] = {0};
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, &faults[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        assert_int_equal(faults[i], 0);
    }
}

enum { RANKS_MAX = 17 };

/* The output is input `alias`, or with n for that a buffer of its own. */
static void check_user_op(const ferry_call *call, int n, size_t count, int alias)
{
    const size_t bytes = count * call->element_bytes;
    unsigned char *const storage = aligned_alloc(4096, ((RANKS_MAX + 2) * bytes / 4096 + 1) * 4096);
    if (!storage)
        abort();
    unsigned char *const expected = storage + (RANKS_MAX + 1) * bytes;
    unsigned char *const out = storage + (size_t)alias * bytes;
    const void *inputs[RANKS_MAX] = {0};
    for (int rank = 0; rank < n; rank++)
        inputs[rank] = storage + (size_t)rank * bytes;
    for (size_t i = 0; i < (size_t)n * bytes; i++)
        storage[i] = (unsigned char)next_random();
    for (size_t i = 0; i < bytes; i++)
        expected[i] = mix_tree(inputs, n, i);
    assert_int_equal(reduce_all(call, inputs, n, out, count), FERRY_OK);
    assert_memory_equal(out, expected, bytes);
    free(storage);
}

static void user_operations_keep_order_and_alignment_at_any_size(void **state)
{
    (void)state;
    static size_t shapes[][2] = {{1, 1},     {3, 1},       {24, 8},   {192, 64},
                                 {256, 256}, {4096, 4096}, {5000, 8}, {20001, 1}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        ferry_op op = 0;
        assert_int_equal(ferry_op_create("mix", mix_elements, &shapes[i][1], &op), FERRY_OK);
        const ferry_call call = resolve(FERRY_OPAQUE(shapes[i][0]), op);
        const size_t count = 17000 / shapes[i][0] + 2;
        for (int n = 1; n <= RANKS_MAX; n++)
            for (int alias = 0; alias <= n; alias++)
                if (n <= 3 || alias == n - 1)
                    check_user_op(&call, n, count, alias);
        assert_int_equal(ferry_op_free(op), FERRY_OK);
    }
}

static void large_elements_report_a_lack_of_memory(void **state)
{
    (void)state;
    static char x[3][20001];
    const void *const inputs[] = {x[0], x[1], x[2]};
    size_t alignment = 1;
    ferry_op op = 0;
    assert_int_equal(ferry_op_create("mix", mix_elements, &alignment, &op), FERRY_OK);
    const ferry_call call = resolve(FERRY_OPAQUE(sizeof *x), op);
    const ferry_call replace = resolve(FERRY_OPAQUE(sizeof *x), FERRY_REPLACE);
    x[2][20000] = 7;
    out_of_memory = true;
    assert_int_equal(reduce_all(&call, inputs, 2, x[0], 1), FERRY_ERR_RESOURCE);
    assert_int_equal(reduce_all(&call, inputs, 3, x[0], 1), FERRY_ERR_RESOURCE);
    assert_int_equal(x[0][20000], 0);
    assert_int_equal(reduce_all(&replace, inputs, 3, x[0], 1), FERRY_OK);
    assert_int_equal(x[0][20000], 7);
    out_of_memory = false;
    assert_int_equal(ferry_op_free(op), FERRY_OK);
}

static void two_million_ranks_need_no_memory(void **state)
{
    (void)state;
    enum { RANKS = 1 << 21, KINDS = 1009 };
    static const void *inputs[RANKS];
    static uint16_t values[KINDS];
    const model *const half = &models[FERRY_FLOAT16 - FERRY_BYTE];
    const ferry_call call = resolve(FERRY_FLOAT16, FERRY_AVG);
    for (size_t i = 0; i < KINDS; i++)
        values[i] = (uint16_t)(0x3000 + next_random() % 0x1000);
    for (size_t i = 0; i < RANKS; i++)
        inputs[i] = &values[i % KINDS];
    uint16_t got = 0;
    uint16_t expected = 0;
    out_of_memory = true;
    assert_int_equal(reduce_all(&call, inputs, RANKS, &got, 1), FERRY_OK);
    out_of_memory = false;
    reduce_vectors(half, FERRY_AVG, inputs, RANKS, (char *)&expected, 1);
    assert_int_equal(got, expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_and_operations_have_sizes_and_names),
        cmocka_unit_test(a_type_has_just_its_operations),
        cmocka_unit_test(reduce_local_checks_and_combines),
        cmocka_unit_test(a_freed_operation_is_refused_but_its_calls_go_on),
        cmocka_unit_test(an_operation_needs_a_name_and_keeps_a_copy),
        cmocka_unit_test(a_full_registry_says_so_and_never_revives_a_value),
        cmocka_unit_test(threads_share_the_registry),
        cmocka_unit_test(user_operations_keep_order_and_alignment_at_any_size),
        cmocka_unit_test(large_elements_report_a_lack_of_memory),
        cmocka_unit_test(two_million_ranks_need_no_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
