/* Every built-in type and operation, on every instruction set that this CPU has, gives the bits of
 * the scalar reference. */
#include "inputs.h"
#include "reduce/kernels.h"
#include "reduce/reduce.h"

#include <fenv.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

enum { GUARD_BYTES = 64, GUARD = 0x5a, RANKS_MAX = 300 };

static const kernel_set *sets[KERNEL_SETS_MAX];
static size_t set_count;

/* Inputs, with the reference's result. */
typedef struct {
    const model *model;
    ferry_call call;
    int n;
    size_t count;
    const void *inputs[RANKS_MAX];
    char *expected;
} problem;

static char *allocate(size_t bytes)
{
    char *const memory = malloc(bytes ? bytes : 1);
    if (!memory)
        abort();
    return memory;
}

static void use_set(size_t set)
{
    reduce_choice = (kernel_choice){sets[set], sets[set]};
}

static ferry_call resolve(ferry_type type, ferry_op op)
{
    ferry_call call = {.type = type, .op = op};
    assert_int_equal(reduce_resolve_type(&call), FERRY_OK);
    assert_int_equal(reduce_resolve_op(&call), FERRY_OK);
    return call;
}

static void expect(const ferry_call *call, int n, const char *got, const char *expected,
                   size_t count, size_t bytes)
{
    if (memcmp(got, expected, count * bytes) == 0)
        return;
    size_t at = 0;
    while (got[at] == expected[at])
        at++;
    fail_msg("%s: %s of %d x %zu %s: byte %zu of element %zu is 0x%02x, not 0x%02x",
             reduce_choice.for_long->name, ferry_op_name(call->op), n, count,
             ferry_type_name(call->type), at % bytes, at / bytes, (unsigned char)got[at],
             (unsigned char)expected[at]);
}

/* Runs `check` for every operation of a type and every set, on n inputs that lie in `storage`. */
static void each_op(const model *m, char *storage, int n, size_t count,
                    void (*check)(const problem *))
{
    problem p = {.model = m, .n = n, .count = count, .expected = allocate(count * m->bytes)};
    for (int rank = 0; rank < n; rank++)
        p.inputs[rank] = storage + (size_t)rank * count * m->bytes;
    for (ferry_op op = FERRY_SUM; op <= FERRY_REPLACE; op++) {
        if (!model_has(m, op))
            continue;
        p.call = resolve(m->type, op);
        reduce_vectors(m, op, p.inputs, n, p.expected, count);
        for (size_t set = 0; set < set_count; set++) {
            use_set(set);
            check(&p);
        }
    }
    free(p.expected);
}

static void each_type_and_op(int n, size_t count, void (*check)(const problem *))
{
    for (const model *m = models; m < models + MODEL_COUNT; m++) {
        char *const storage = allocate((size_t)n * count * m->bytes);
        for (int rank = 0; rank < n; rank++)
            fill_inputs(m, storage + (size_t)rank * count * m->bytes, count, n);
        each_op(m, storage, n, count, check);
        free(storage);
    }
}

/* Reduces `count` elements from `first` on. The output takes the place of input `alias`, if there
 * is one, and nothing on either side of it may change. */
static void check_piece(const problem *p, size_t first, size_t count, int alias)
{
    const size_t bytes = p->model->bytes;
    const size_t before = GUARD_BYTES + (first + count) % 5 * bytes;
    char *const buffer = allocate(before + count * bytes + GUARD_BYTES);
    char *const out = buffer + before;
    char guard[GUARD_BYTES];
    memset(guard, GUARD, sizeof guard);
    memset(buffer, GUARD, before + count * bytes + GUARD_BYTES);

    const void *inputs[RANKS_MAX];
    for (int rank = 0; rank < p->n; rank++) {
        inputs[rank] = (const char *)p->inputs[rank] + first * bytes;
        if (rank == alias)
            inputs[rank] = memcpy(out, inputs[rank], count * bytes);
    }
    assert_int_equal(reduce_all(&p->call, inputs, p->n, out, count), FERRY_OK);
    expect(&p->call, p->n, out, p->expected + first * bytes, count, bytes);
    expect(&p->call, p->n, out - GUARD_BYTES, guard, 1, GUARD_BYTES);
    expect(&p->call, p->n, out + count * bytes, guard, 1, GUARD_BYTES);
    free(buffer);
}

/* The pieces end where the inputs do, so that a sanitizer sees a read past the last one. */
static void check_lengths(const problem *p)
{
    for (size_t count = 0; count <= p->count; count++)
        if (count < 10 || (count + 1) % 8 < 3)
            check_piece(p, p->count - count, count, (int)(count % (size_t)(p->n + 1)) - 1);
}

/* The result of the reproducible order, a step at a time and in place where the sizes allow, in
 * memory that the caller frees. With `lift`, each input is first made a partial result. */
/* NOLINTNEXTLINE(misc-no-recursion): the order is defined by recursion */
static reduce_operand by_steps(const problem *p, int first, int n, int ranks, bool lift)
{
    const size_t partial_bytes = reduce_partial_bytes(&p->call);
    if (n == 1) {
        char *const own = allocate(p->count * partial_bytes);
        if (lift || ranks)
            reduce_one(&p->call, (reduce_operand){p->inputs[first], false}, own, p->count, ranks);
        else
            memcpy(own, p->inputs[first], p->count * p->model->bytes);
        return (reduce_operand){own, lift};
    }
    const int split = split_of(n);
    const reduce_operand sides[] = {by_steps(p, first, split, 0, lift != (first % 4 == 2)),
                                    by_steps(p, first + split, n - split, 0, lift)};
    const reduce_operand host = sides[(first / 2 + n) % 2];
    const bool fits = partial_bytes == p->model->bytes || host.partial == (ranks == 0);
    void *const out = fits ? (void *)host.data : allocate(p->count * partial_bytes);
    assert_int_equal(reduce_pair(&p->call, sides[0], sides[1], out, p->count, ranks), FERRY_OK);
    for (int side = 0; side < 2; side++)
        if (sides[side].data != out)
            free((void *)sides[side].data);
    return (reduce_operand){out, true};
}

static void check_whole(const problem *p)
{
    check_piece(p, 0, p->count, -1);
}

static void check_tree(const problem *p)
{
    check_whole(p);
    check_piece(p, 0, p->count, 0);
    check_piece(p, 1, p->count - 1, p->n - 1);

    const reduce_operand finished = by_steps(p, 0, p->n, p->n, false);
    expect(&p->call, p->n, finished.data, p->expected, p->count, p->model->bytes);

    const reduce_operand partial = by_steps(p, 0, p->n, 0, true);
    memset((void *)finished.data, GUARD, p->count * p->model->bytes);
    reduce_one(&p->call, partial, (void *)partial.data, p->count, 0);
    reduce_one(&p->call, partial, (void *)finished.data, p->count, p->n);
    expect(&p->call, p->n, finished.data, p->expected, p->count, p->model->bytes);
    free((void *)finished.data);
    free((void *)partial.data);
}

static void lengths_alignments_and_aliases(void **state)
{
    (void)state;
    for (int n = 1; n <= 3; n++)
        each_type_and_op(n, 137, check_lengths);
}

static void one_to_seventeen_ranks_at_once_and_by_steps(void **state)
{
    (void)state;
    for (int n = 1; n <= 17; n++)
        each_type_and_op(n, 71, check_tree);
}

static void the_most_that_is_done_a_level_at_a_time(void **state)
{
    (void)state;
    each_type_and_op(32, 128, check_whole);
}

static void vectors_of_several_blocks(void **state)
{
    (void)state;
    each_type_and_op(1, 1100, check_tree);
    each_type_and_op(2, 1100, check_tree);
    each_type_and_op(5, 4200, check_tree);
    each_type_and_op(9, 1100, check_whole);
}

static void more_ranks_than_a_byte_counts(void **state)
{
    (void)state;
    each_type_and_op(RANKS_MAX - 1, 5, check_tree);
}

/* A NaN sends the rest of a vector down the general path, so each sum gets a vector of its own. */
static void check_whole_and_each_sum(const problem *p)
{
    check_whole(p);
    for (size_t i = 0; p->call.op == FERRY_SUM && i < p->count; i++) {
        char lanes[4][32] = {{0}};
        const size_t lane = i % 31;
        lanes[0][lane] = ((const char *)p->inputs[0])[i];
        lanes[1][lane] = ((const char *)p->inputs[1])[i];
        lanes[2][lane] = p->expected[i];
        assert_int_equal(
            reduce_all(&p->call, (const void *[]){lanes[0], lanes[1]}, 2, lanes[3], 32), FERRY_OK);
        expect(&p->call, 2, lanes[3], lanes[2], 32, 1);
    }
}

static void every_pair_of_8_bit_floats(void **state)
{
    (void)state;
    enum { PAIRS = 1 << 16 };
    char *const storage = allocate((size_t)2 * PAIRS);
    for (size_t i = 0; i < PAIRS; i++) {
        storage[i] = (char)(i / 256);
        storage[PAIRS + i] = (char)(i % 256);
    }
    for (const model *m = models; m < models + MODEL_COUNT; m++)
        if (m->kind == REAL && m->bytes == 1)
            each_op(m, storage, 2, PAIRS, check_whole_and_each_sum);
    free(storage);
}

/* Each code, against a random partner. */
static void every_16_bit_float_as_an_operand(void **state)
{
    (void)state;
    enum { CODES = 1 << 16 };
    uint16_t *const storage = (uint16_t *)allocate(sizeof(uint16_t[2][CODES]));
    for (size_t i = 0; i < CODES; i++) {
        storage[i] = (uint16_t)i;
        storage[CODES + i] = (uint16_t)(i + next_random() % 4096);
    }
    for (const model *m = models; m < models + MODEL_COUNT; m++)
        if (m->kind == REAL && m->bytes == 2)
            each_op(m, (char *)storage, 2, CODES, check_whole);
    free(storage);
}

/* A NaN sends the rest of a vector down the general path, so here there is none, or a late one. */
static void long_runs_of_finite_16_bit_floats(void **state)
{
    (void)state;
    enum { COUNT = 1 << 17 };
    uint16_t *const storage = (uint16_t *)allocate(sizeof(uint16_t[2][COUNT]));
    for (const model *m = models; m < models + MODEL_COUNT; m++) {
        if (m->kind != REAL || m->bytes != 2)
            continue;
        for (size_t i = 0; i < COUNT; i++) {
            const uint64_t near = i / 2 % sign_bit(m) + next_random() % (12U << m->fraction_bits);
            storage[i] = (uint16_t)(i / 2 % sign_bit(m) % past_finite(m) | (i / 2 & sign_bit(m)));
            storage[COUNT + i] = (uint16_t)(near % past_finite(m) | (next_random() & sign_bit(m)));
        }
        each_op(m, (char *)storage, 2, COUNT, check_whole);
        for (size_t nan_at = 0; nan_at < 70; nan_at++) {
            const uint16_t kept = storage[nan_at];
            storage[nan_at] = 0xfff1;
            each_op(m, (char *)storage, 2, 70, check_tree);
            storage[nan_at] = kept;
        }
    }
    free(storage);
}

/* They are small enough that no sum overflows, which would leave the quick path too. */
static void long_runs_of_finite_narrow_floats_on_several_ranks(void **state)
{
    (void)state;
    enum { COUNT = 1200, RANKS = 9 };
    for (const model *m = models; m < models + MODEL_COUNT; m++) {
        if (m->kind != REAL || m->bytes > 2)
            continue;
        char *const storage = allocate((size_t)RANKS * COUNT * m->bytes);
        const uint64_t limit = past_finite(m) - (4U << m->fraction_bits);
        for (size_t i = 0; i < (size_t)RANKS * COUNT; i++) {
            const uint64_t near =
                i % COUNT * limit / COUNT + next_random() % (8U << m->fraction_bits);
            const uint64_t code = near % limit | (next_random() & sign_bit(m));
            memcpy(storage + i * m->bytes, &code, m->bytes);
        }
        for (int n = 2; n <= RANKS; n++)
            each_op(m, storage, n, COUNT, check_whole);
        free(storage);
    }
}

/* The sum of the odd elements is just above a power of two, where rounding down keeps a bit more.
 */
static void another_rounding_mode_spoils_no_neighbor(void **state)
{
    (void)state;
    enum { COUNT = 64, LARGE = 0x64 /* 2^10 */, SMALL = 0x08 /* 2^-13 */, ONE = 0x3c };
    const ferry_call call = resolve(FERRY_FLOAT8_E5M2, FERRY_SUM);
    char left[COUNT], right[COUNT], sums[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        left[i] = i % 2 ? LARGE : ONE;
        right[i] = i % 2 ? SMALL : 0;
    }
    for (size_t set = 0; set < set_count; set++) {
        use_set(set);
        assert_int_equal(fesetround(FE_DOWNWARD), 0);
        const ferry_status status =
            reduce_all(&call, (const void *[]){left, right}, 2, sums, COUNT);
        assert_int_equal(fesetround(FE_TONEAREST), 0);
        assert_int_equal(status, FERRY_OK);
        expect(&call, 2, sums, left, COUNT, 1);
    }
}

/* As in a program that is linked with -ffast-math. */
static void check_while_flushing(const problem *p)
{
#ifdef __aarch64__
    const unsigned long flush = 1UL << 24;
    unsigned long mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    __asm__ volatile("msr fpcr, %0" : : "r"(mode | flush) : "memory");
    check_whole(p);
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
#elif defined(__x86_64__)
    const unsigned flush = 0x8040, mode = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(mode | flush);
    check_whole(p);
    __builtin_ia32_ldmxcsr(mode);
#else
    check_whole(p);
#endif
}

/* Their subnormals are normal as float32. */
static void flushing_changes_no_float_with_a_short_exponent(void **state)
{
    (void)state;
    enum { COUNT = 200, RANKS = 3 };
    static const ferry_type types[] = {FERRY_FLOAT16, FERRY_FLOAT8_E4M3, FERRY_FLOAT8_E5M2};
    char storage[RANKS * COUNT * sizeof(uint16_t)];
    for (size_t t = 0; t < sizeof types / sizeof *types; t++) {
        const model *const m = &models[types[t] - FERRY_BYTE];
        for (size_t i = 0; i < (size_t)RANKS * COUNT; i++) {
            const uint64_t code = next_random() & (sign_bit(m) | ((2U << m->fraction_bits) - 1));
            memcpy(storage + i * m->bytes, &code, m->bytes);
        }
        for (int n = 2; n <= RANKS; n++)
            each_op(m, storage, n, COUNT, check_while_flushing);
    }
}

static void check_conversion(const model *m, reduce_operand from, const char *expected,
                             size_t count)
{
    const ferry_call call = resolve(m->type, FERRY_SUM);
    const size_t bytes = from.partial ? m->bytes : sizeof(float);
    char *const got = allocate(count * bytes);
    for (size_t set = 0; set < set_count; set++) {
        use_set(set);
        memset(got, GUARD, count * bytes);
        reduce_one(&call, from, got, count, from.partial ? 1 : 0);
        expect(&call, 1, got, expected, count, bytes);
    }
    free(got);
}

static void check_widening(const model *m)
{
    const size_t count = 2 * sign_bit(m);
    const uint32_t nan = INT32_MAX;
    char *const codes = allocate(count * m->bytes);
    float *const values = (float *)allocate(count * sizeof(float));
    for (uint64_t code = 0; code < count; code++) {
        memcpy(codes + code * m->bytes, &code, m->bytes);
        values[code] = (float)real_of(m, code);
        if (isnan(values[code]))
            memcpy(&values[code], &nan, sizeof nan);
    }
    check_conversion(m, (reduce_operand){codes, false}, (const char *)values, count);
    free(codes);
    free(values);
}

/* Every value of the format, every tie between two, the float32 on each side of a tie, and random
 * bits, which reach far out of range. */
static void check_narrowing(const model *m)
{
    enum { EACH = 5 };
    const size_t count = 2 * sign_bit(m) * EACH;
    float *const values = (float *)allocate(count * sizeof(float));
    char *const codes = allocate(count * m->bytes);
    for (uint64_t code = 0; code < 2 * sign_bit(m); code++) {
        const uint64_t magnitude = code % sign_bit(m);
        const double middle = (magnitude_of(m, magnitude) + magnitude_of(m, magnitude + 1)) / 2;
        const float tie = (float)(code == magnitude ? middle : -middle);
        const uint32_t noise = (uint32_t)next_random();
        float cases[EACH] = {0, (float)real_of(m, code), tie, nextafterf(tie, 0),
                             nextafterf(tie, 2 * tie)};
        memcpy(&cases[0], &noise, sizeof noise);
        memcpy(values + code * EACH, cases, sizeof cases);
    }
    for (size_t i = 0; i < count; i++) {
        const uint64_t code = code_of(m, values[i]);
        memcpy(codes + i * m->bytes, &code, m->bytes);
    }
    check_conversion(m, (reduce_operand){values, true}, codes, count);
    free(codes);
    free(values);
}

static void every_conversion_of_narrow_floats(void **state)
{
    (void)state;
    for (const model *m = models; m < models + MODEL_COUNT; m++) {
        if (m->kind == REAL && m->bytes < sizeof(float)) {
            check_widening(m);
            check_narrowing(m);
        }
    }
}

static void the_reference_knows_the_published_formats(void **state)
{
    (void)state;
    const model *const half = &models[FERRY_FLOAT16 - FERRY_BYTE];
    const model *const e4m3 = &models[FERRY_FLOAT8_E4M3 - FERRY_BYTE];
    const model *const e5m2 = &models[FERRY_FLOAT8_E5M2 - FERRY_BYTE];
    assert_true(real_of(half, 0x7bff) == 65504 && real_of(half, 1) == 0x1p-24);
    assert_true(real_of(e4m3, 0x7e) == 448 && real_of(e4m3, 0x81) == -0x1p-9);
    assert_true(real_of(e5m2, 0x7b) == 57344 && isinf(real_of(e5m2, 0x7c)));
    assert_true(real_of(&models[FERRY_BFLOAT16 - FERRY_BYTE], 0xc049) == -3.140625);
    assert_true(code_of(e4m3, 464) == 0x7e && code_of(e4m3, 465) == 0x7f);
    assert_true(code_of(half, 65519) == 0x7bff && code_of(half, -65520) == 0xfc00);
}

int main(void)
{
    set_count = reduce_usable_sets(sets);
    for (size_t set = 0; set < set_count; set++)
        printf("testing the %s kernels\n", sets[set]->name);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reference_knows_the_published_formats),
        cmocka_unit_test(lengths_alignments_and_aliases),
        cmocka_unit_test(one_to_seventeen_ranks_at_once_and_by_steps),
        cmocka_unit_test(the_most_that_is_done_a_level_at_a_time),
        cmocka_unit_test(vectors_of_several_blocks),
        cmocka_unit_test(more_ranks_than_a_byte_counts),
        cmocka_unit_test(every_pair_of_8_bit_floats),
        cmocka_unit_test(every_16_bit_float_as_an_operand),
        cmocka_unit_test(long_runs_of_finite_16_bit_floats),
        cmocka_unit_test(long_runs_of_finite_narrow_floats_on_several_ranks),
        cmocka_unit_test(another_rounding_mode_spoils_no_neighbor),
        cmocka_unit_test(flushing_changes_no_float_with_a_short_exponent),
        cmocka_unit_test(every_conversion_of_narrow_floats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
