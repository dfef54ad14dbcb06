/* The process's user operations. There is no lock, so a look-up is cheap and fork() is harmless.
 *
 * An operation's value is ALIVE, a generation and a slot's number. Slots are used in turn and each
 * use has the next generation, so a freed value stays invalid for up to 2^30 creations.
 *
 * A slot's state is its latest value, less ALIVE once that is freed. A creator swaps a free state
 * for CLAIMED, which lets it alone write the other fields, and then stores the value.
 * All accesses are sequentially consistent: a reader who sees the same value before and after
 * reading the fields has read that operation's. */
#include "reduce/user_ops.h"

#include "base/error.h"
#include "reduce/reduce.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#define ALIVE UINT32_C(0x40000000) /* above the built-in values, and below the opaque types */
#define CLAIMED UINT32_C(0x80000000)

enum { NAME_WORDS = (FERRY_OP_NAME_MAX + 1) / sizeof(uint64_t) };

typedef struct {
    _Atomic uint32_t state;
    _Atomic(ferry_op_function) function;
    _Atomic(void *) context;
    _Atomic uint64_t name[NAME_WORDS];
} op_slot;

static op_slot slots[USER_OPS_MAX];
static _Atomic uint32_t next_slot; /* only a hint */

bool reduce_is_user_op(ferry_op op)
{
    return (op & (ALIVE | CLAIMED)) == ALIVE;
}

static op_slot *slot_of(ferry_op op)
{
    op_slot *const slot = &slots[op % USER_OPS_MAX];
    return reduce_is_user_op(op) && atomic_load(&slot->state) == op ? slot : NULL;
}

const char *user_op_name(ferry_op op)
{
    const op_slot *const slot = slot_of(op);
    return slot ? (const char *)slot->name : NULL;
}

bool user_op_resolve(ferry_call *call)
{
    op_slot *const slot = slot_of(call->op);
    if (!slot)
        return false;
    call->function = atomic_load(&slot->function);
    call->function_context = atomic_load(&slot->context);
    for (size_t i = 0; i < NAME_WORDS; i++) {
        const uint64_t word = atomic_load(&slot->name[i]);
        memcpy(call->op_name + i * sizeof word, &word, sizeof word);
    }
    return atomic_load(&slot->state) == call->op;
}

static ferry_status check_name(const char *name)
{
    if (!name || !*name)
        return error_set(FERRY_ERR_ARGUMENT,
                         "ferry_op_create: `name` is %s; give one that says what the operation "
                         "does, the same on all ranks",
                         name ? "empty" : "NULL");
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            return error_set(
                FERRY_ERR_ARGUMENT,
                "ferry_op_create: `name` has the control character 0x%02x; leave it out",
                (unsigned)*at);
    if (strlen(name) > FERRY_OP_NAME_MAX)
        return error_set(FERRY_ERR_ARGUMENT,
                         "ferry_op_create: `name` has %zu bytes, but may have %d at most",
                         strlen(name), FERRY_OP_NAME_MAX);
    return FERRY_OK;
}

static void store_name(op_slot *slot, const char *name)
{
    uint64_t words[NAME_WORDS] = {0};
    memcpy(words, name, strlen(name) + 1);
    for (size_t i = 0; i < NAME_WORDS; i++)
        atomic_store(&slot->name[i], words[i]);
}

ferry_status ferry_op_create(const char *name, ferry_op_function function, void *context,
                             ferry_op *op)
{
    if (!op)
        return error_set(FERRY_ERR_ARGUMENT, "ferry_op_create: `op` is NULL");
    *op = 0;
    TRY(check_name(name));
    if (!function)
        return error_set(FERRY_ERR_ARGUMENT, "ferry_op_create: `function` is NULL");

    const uint32_t first = atomic_load(&next_slot);
    for (uint32_t tried = 0; tried < USER_OPS_MAX; tried++) {
        const uint32_t number = (first + tried) % USER_OPS_MAX;
        op_slot *const slot = &slots[number];
        uint32_t state = atomic_load(&slot->state);
        if (state >= ALIVE || !atomic_compare_exchange_strong(&slot->state, &state, CLAIMED))
            continue;
        *op = ALIVE | (state + USER_OPS_MAX) % ALIVE | number;
        atomic_store(&slot->function, function);
        atomic_store(&slot->context, context);
        store_name(slot, name);
        atomic_store(&slot->state, *op);
        atomic_store(&next_slot, number + 1);
        return FERRY_OK;
    }
    return error_set(FERRY_ERR_RESOURCE,
                     "ferry_op_create: the process already has %d user operations; free some with "
                     "ferry_op_free()",
                     USER_OPS_MAX);
}

ferry_status ferry_op_free(ferry_op op)
{
    uint32_t state = op;
    if (reduce_is_user_op(op) &&
        atomic_compare_exchange_strong(&slots[op % USER_OPS_MAX].state, &state, op - ALIVE))
        return FERRY_OK;
    return error_set(FERRY_ERR_ARGUMENT,
                     "ferry_op_free: 0x%" PRIx32 " is not from ferry_op_create(), or was freed "
                     "already",
                     op);
}
