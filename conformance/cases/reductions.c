/* The arithmetic of reductions, and the order in which they combine. */
#include "call.h"

#include <string.h>

static const ferry_collective reducing[] = {FERRY_ALLREDUCE,      FERRY_REDUCE,
                                            FERRY_REDUCE_SCATTER, FERRY_REDUCE_SCATTERV,
                                            FERRY_SCAN,           FERRY_EXSCAN};
static const ferry_type floats[] = {FERRY_FLOAT32,  FERRY_FLOAT64,     FERRY_FLOAT16,
                                    FERRY_BFLOAT16, FERRY_FLOAT8_E4M3, FERRY_FLOAT8_E5M2};

static call_shape shape_of(trial *t, ferry_collective collective, ferry_type type, ferry_op op)
{
    call_shape shape = random_shape(t, collective, t->size);
    shape.type = type;
    shape.op = op;
    return shape;
}

static size_t long_count(const trial *t, const call_shape *shape)
{
    const size_t shares = traits_of(shape->collective).in_shares ? (size_t)t->size : 1;
    return (t->max_bytes / shares / reference_size(shape->type)) | 1;
}

static ferry_collective any_reducing(trial *t)
{
    return reducing[trial_below(t, COUNT_OF(reducing))];
}

/* The inputs make integers wrap, and have unsigned ones past the signed range. */
CASE(every_type_and_operation, .promise = 6)
{
    for (ferry_type type = FIRST_TYPE; type <= LAST_TYPE; type++)
        for (ferry_op op = FIRST_OP; op <= LAST_OP; op++)
            for (int i = 0; i < 2 && reference_has_op(type, op); i++) {
                const ferry_collective other = reducing[1 + trial_below(t, COUNT_OF(reducing) - 1)];
                call_shape shape = shape_of(t, i ? other : FERRY_ALLREDUCE, type, op);
                shape.count = 67;
                if (trial_samples(t))
                    call_check(t, t->comm, &shape);
            }
}

/* Long data takes other algorithms, some of which combine ranks out of their order. */
CASE(every_operation_on_long_data, .promise = 6)
{
    for (ferry_op op = FIRST_OP; op <= LAST_OP; op++)
        for (size_t i = 0; i < COUNT_OF(reducing); i++) {
            call_shape shape = random_shape(t, reducing[i], t->size);
            shape.op = op;
            while (!reference_has_op(shape.type, op))
                shape.type = FIRST_TYPE + (ferry_type)trial_below(t, LAST_TYPE - FIRST_TYPE + 1);
            shape.count = long_count(t, &shape) / 2;
            if (op == FERRY_REPLACE || (i == op % COUNT_OF(reducing) && trial_samples(t)))
                call_check(t, t->comm, &shape);
        }
}

CASE(nan_infinity_and_signed_zero, .promise = 6)
{
    for (ferry_type type = FERRY_FLOAT16; type <= LAST_TYPE; type++)
        for (ferry_op op = FIRST_OP; op < FERRY_REPLACE; op++) {
            call_shape shape = shape_of(t, any_reducing(t), type, op);
            shape.values = VALUES_SPECIAL;
            shape.count = 131;
            if (reference_has_op(type, op) && trial_samples(t))
                call_check(t, t->comm, &shape);
        }
}

/* The inputs' partial sums are exact as float32, and would round in the type itself. */
CASE(narrow_floats_round_once, .promise = 6)
{
    for (size_t i = 0; i < COUNT_OF(reducing); i++)
        for (size_t narrow = 2; narrow < COUNT_OF(floats); narrow++) {
            call_shape shape =
                shape_of(t, reducing[i], floats[narrow], trial_below(t, 2) ? FERRY_SUM : FERRY_AVG);
            shape.count = (i + narrow) % 2 ? long_count(t, &shape) / 2 : 99;
            if (trial_samples(t))
                call_check(t, t->comm, &shape);
        }
}

static void check_same_bits(trial *t, const call_shape *shape)
{
    call *c = call_prepare(t, t->comm, shape);
    ferry_request *request = NULL;
    EXPECT_OK(call_start(c, &request));
    EXPECT_OK(ferry_wait(&request, NULL));
    buffer *result = c->out.memory;
    memcpy(result->model, buffer_download(t, result), result->bytes);
    EXPECT_OK(ferry_bcast(t->host, result->model, result->bytes, FERRY_BYTE, 0));
    EXPECT_BUFFER(result);
    call_finish(t, c);
}

CASE(all_ranks_get_the_same_bits, .promise = 6, .min_ranks = 2)
{
    static const ferry_op ops[] = {FERRY_SUM, FERRY_PROD, FERRY_MAX};
    for (size_t type = 0; type < COUNT_OF(floats); type++)
        for (size_t i = 0; i < 2 * COUNT_OF(ops); i++) {
            call_shape shape = shape_of(t, FERRY_ALLREDUCE, floats[type], ops[i / 2]);
            shape.values = i % 2 ? VALUES_SPECIAL : VALUES_ROUGH;
            shape.count = i == 0 ? long_count(t, &shape) / 2 : 131;
            if (trial_samples(t))
                check_same_bits(t, &shape);
        }
}

CASE(user_operations_keep_their_order, .promise = 7)
{
    for (size_t i = 0; i < 2 * COUNT_OF(reducing); i++) {
        call_shape shape = shape_of(t, reducing[i / 2], FERRY_UINT32, reference_user_op());
        if (i % 2)
            shape.count = long_count(t, &shape) / 2;
        if (i % 2 == 0 || trial_samples(t))
            call_check(t, t->comm, &shape);
    }
}

CASE(reproducible_bits, .promise = 7, .settings = "reproducible = on")
{
    static const ferry_op ops[] = {FERRY_SUM, FERRY_SUM, FERRY_AVG, FERRY_PROD};
    for (size_t i = 0; i < COUNT_OF(reducing); i++)
        for (size_t type = 0; type < COUNT_OF(floats); type++)
            for (int is_long = 0; is_long < (type < 3 ? 2 : 1); is_long++) {
                call_shape shape =
                    shape_of(t, reducing[i], floats[type], ops[trial_below(t, COUNT_OF(ops))]);
                shape.values = VALUES_ROUGH;
                shape.count = is_long ? long_count(t, &shape) / (1 + trial_below(t, 8)) : 53;
                if (type == 0 || trial_samples(t))
                    call_check(t, t->comm, &shape);
            }
}

static void add_context(const void *left, void *right, size_t count, ferry_type type, void *context)
{
    for (size_t i = 0; i < count && type == FERRY_INT32; i++)
        ((int32_t *)right)[i] += ((const int32_t *)left)[i] + *(const int32_t *)context;
}

CASE(a_call_outlives_its_operation, .promise = 0, .host_only = true)
{
    int32_t extra = 1000, value = 1;
    ferry_op op;
    ferry_request *request;
    EXPECT_OK(ferry_op_create("add context", add_context, &extra, &op));
    EXPECT_OK(ferry_iallreduce(t->comm, &value, &value, 1, FERRY_INT32, op, &request));
    EXPECT_OK(ferry_op_free(op));
    EXPECT_OK(ferry_wait(&request, NULL));
    EXPECT_EQUAL(value, t->size + (1000 * (t->size - 1)));
}

CASE(booleans_stay_0_or_1, .promise = 6, .host_only = true)
{
    const bool mine[3] = {true, t->rank == 0, false};
    bool any[3], all[3];
    EXPECT_OK(ferry_allreduce(t->comm, mine, any, 3, FERRY_TYPE_OF(any), FERRY_SUM));
    EXPECT_OK(ferry_allreduce(t->comm, mine, all, 3, FERRY_BOOL, FERRY_PROD));
    EXPECT(memcmp(any, (uint8_t[]){1, 1, 0}, 3) == 0);
    EXPECT(memcmp(all, (uint8_t[]){1, t->size == 1, 0}, 3) == 0);
    EXPECT_STATUS(ferry_allreduce(t->comm, mine, all, 3, FERRY_BOOL, FERRY_AVG),
                  FERRY_ERR_ARGUMENT);
}
