/* The table of predefined operations, and the program's own. */
#include "collectives/op.h"

#include "base/process.h"
#include "collectives/kernels.h"
#include "datatypes/span.h"

#include <limits.h>
#include <stdlib.h>

/* ---- Predefined ----------------------------------------------------------------------------- */

enum {
    ORDERED = 1 << FAMILY_INTEGER | 1 << FAMILY_REAL,
    LOGICAL = 1 << FAMILY_INTEGER | 1 << FAMILY_LOGICAL,
    BITWISE = 1 << FAMILY_INTEGER | 1 << FAMILY_BYTE
};

#define OP(name, families) [ABI_OP_NUMBER(MPI_##name)] = {"MPI_" #name, FERRY_##name, families}

static const struct {
    const char *name;
    ferry_op native;
    unsigned families; /* for which `native` serves, on the type's `element` */
} ops[ABI_OP_NUMBERS] = {
    OP(MAX, ORDERED),
    OP(MIN, ORDERED),
    OP(SUM, ORDERED | 1 << FAMILY_COMPLEX),
    OP(PROD, ORDERED),
    OP(LAND, LOGICAL),
    OP(LOR, LOGICAL),
    OP(LXOR, LOGICAL),
    OP(BAND, BITWISE),
    OP(BOR, BITWISE),
    OP(BXOR, BITWISE),
    OP(MINLOC, 1 << FAMILY_PAIR),
    OP(MAXLOC, 1 << FAMILY_PAIR),
    [ABI_OP_NUMBER(MPI_REPLACE)] = {.name = "MPI_REPLACE"},
    [ABI_OP_NUMBER(MPI_NO_OP)] = {.name = "MPI_NO_OP"},
};

reduction ops_predefined[ABI_TYPE_NUMBERS][ABI_OP_NUMBERS];

const char *op_name(MPI_Op op)
{
    return ABI_OP_NUMBER(op) < ABI_OP_NUMBERS ? ops[ABI_OP_NUMBER(op)].name : NULL;
}

static reduction choose(const type_info *type, unsigned op, const ferry_op *kernel_ops)
{
    reduction chosen = {.bytes = (uint32_t)type->extent, .parts = 1, .is_padded = !type->is_plain};
    if (type->element && ops[op].families & 1U << type->family) {
        chosen.type = type->element;
        chosen.op = ops[op].native;
        chosen.parts = type->family == FAMILY_COMPLEX ? 2 : 1;
    }
    for (int i = 0; i < KERNELS && !chosen.op; i++) {
        const type_info *const served = &datatypes_predefined[ABI_TYPE_NUMBER(kernels[i].type)];
        if (ABI_OP_NUMBER(kernels[i].op) == op && served->family == type->family &&
            served->size == type->size && served->is_long_double == type->is_long_double) {
            chosen.type = FERRY_OPAQUE(type->extent);
            chosen.op = kernel_ops[i];
        }
    }
    return chosen;
}

int ops_open(void)
{
    ferry_op kernel_ops[KERNELS];
    for (int i = 0; i < KERNELS; i++)
        TRY(from_ferry(
            ferry_op_create(op_name(kernels[i].op), kernels[i].function, NULL, &kernel_ops[i])));
    for (unsigned type = 0; type < ABI_TYPE_NUMBERS; type++)
        for (unsigned op = 0; op < ABI_OP_NUMBERS; op++)
            ops_predefined[type][op] = choose(&datatypes_predefined[type], op, kernel_ops);
    return MPI_SUCCESS;
}

void pairs_copy(uintptr_t to, uintptr_t from, size_t count, const type_info *pair)
{
    const size_t index_at = (size_t)pair->true_extent - sizeof(int);
    copy_strided(to, pair->extent, from, pair->extent, pair->size - sizeof(int), count);
    copy_strided(to + index_at, pair->extent, from + index_at, pair->extent, sizeof(int), count);
}

/* ---- The program's own ---------------------------------------------------------------------- */

enum { KEPT_BINDINGS = 8, UNPACKED_BATCH_BYTES = 32 << 10, ALIGNMENT = 64 };

/* Its holders are the operation and its bindings, which may outlast that. */
typedef struct {
    op_closure closure;
    _Atomic size_t holders;
} shared_closure;

/* One of the three. */
typedef struct {
    MPI_User_function *narrow;
    MPI_User_function_c *wide;
    shared_closure *shared;
} user_function;

struct op_binding {
    user_function function;
    type_info *type;
    ferry_op op;
    size_t users; /* reductions that are running, and the operation while it keeps this */
};

/* It keeps the bindings for the last few types, so that a call need not make one. They and their
 * `users` change under objects_lock(). */
typedef struct {
    user_function function;
    bool commutes;                   /* only to be told: Ferry always combines in rank order */
    op_binding *kept[KEPT_BINDINGS]; /* the newest first, and NULL after the oldest */
} own_op;

static void drop_closure(shared_closure *shared)
{
    if (!shared || --shared->holders > 0)
        return;
    if (shared->closure.destroy)
        shared->closure.destroy(shared->closure.state);
    free(shared);
}

static void call(const op_binding *binding, uintptr_t left, uintptr_t right, size_t count)
{
    MPI_Datatype told = binding->type->handle;
    const shared_closure *const shared = binding->function.shared;
    if (shared)
        shared->closure.function((void *)left, (void *)right, (MPI_Count)count, told,
                                 shared->closure.state);
    else if (binding->function.wide)
        binding->function.wide((void *)left, (void *)right, &(MPI_Count){(MPI_Count)count}, &told);
    else
        binding->function.narrow((void *)left, (void *)right, &(int){(int)count}, &told);
}

/* The function must see its elements as the type lays them out, padding and all. */
static void call_unpacked(const op_binding *binding, void *left, void *right, size_t count)
{
    type_info *const type = binding->type;
    const MPI_Aint reach = (MPI_Aint)(count - 1) * type->extent;
    const MPI_Aint bounds[] = {type->lower_bound, type->lower_bound + type->extent,
                               type->true_lower_bound, type->true_lower_bound + type->true_extent};
    MPI_Aint low = bounds[0], high = bounds[0];
    for (size_t i = 1; i < sizeof bounds / sizeof *bounds; i++) {
        low = bounds[i] < low ? bounds[i] : low;
        high = bounds[i] > high ? bounds[i] : high;
    }
    low = (low + (reach < 0 ? reach : 0)) & -ALIGNMENT;
    high = (high + (reach > 0 ? reach : 0) + ALIGNMENT) & -ALIGNMENT;
    void *const room = aligned_alloc(ALIGNMENT, 2 * (size_t)(high - low));
    if (!room)
        error_is_fatal("an operation",
                       FAIL(MPI_ERR_NO_MEM, "its datatype spans %ld bytes", high - low));
    const span first = {(uintptr_t)room - (uintptr_t)low, count * type->size, type, count};
    const span second = {first.address + (uintptr_t)(high - low), first.bytes, type, count};
    span_copy(UNPACK, &first, 0, first.bytes, left);
    span_copy(UNPACK, &second, 0, second.bytes, right);
    call(binding, first.address, second.address, count);
    span_copy(PACK, &second, 0, second.bytes, right);
    free(room);
}

static void apply(const void *left, void *right, size_t count, ferry_type packed, void *context)
{
    (void)packed;
    const op_binding *const binding = context;
    const type_info *const type = binding->type;
    const size_t batch =
        type->is_plain ? INT_MAX : UNPACKED_BATCH_BYTES / ((size_t)labs(type->extent) + 1) + 1;
    operations_running++;
    for (size_t done = 0; done < count; done += batch) {
        char *const lefts = (char *)left + done * type->size;
        char *const rights = (char *)right + done * type->size;
        const size_t length = count - done < batch ? count - done : batch;
        if (type->is_plain)
            call(binding, (uintptr_t)lefts, (uintptr_t)rights, length);
        else
            call_unpacked(binding, lefts, rights, length);
    }
    operations_running--;
}

void op_release(op_binding *binding)
{
    if (!binding)
        return;
    objects_lock();
    if (--binding->users == 0) {
        (void)ferry_op_free(binding->op);
        datatype_drop(binding->type);
        drop_closure(binding->function.shared);
        free(binding);
    }
    objects_unlock();
}

static int find_binding(own_op *own, type_info *type, op_binding **found)
{
    for (int i = 0; i < KEPT_BINDINGS && own->kept[i]; i++) {
        if (own->kept[i]->type == type) {
            *found = own->kept[i];
            return MPI_SUCCESS;
        }
    }
    op_binding *const made = malloc(sizeof *made);
    TRY(check_memory(made));
    *made = (op_binding){.function = own->function, .type = type, .users = 1};
    /* Ranks compare the name, and MPI lets each pass a function of its own. */
    const ferry_status status = ferry_op_create("MPI_Op", apply, made, &made->op);
    if (status != FERRY_OK) {
        free(made);
        return FAIL(MPI_ERR_NO_MEM, "%s", ferry_last_error());
    }
    datatype_hold(type);
    if (own->function.shared)
        own->function.shared->holders++;
    op_release(own->kept[KEPT_BINDINGS - 1]);
    for (int i = KEPT_BINDINGS - 1; i > 0; i--)
        own->kept[i] = own->kept[i - 1];
    *found = own->kept[0] = made;
    return MPI_SUCCESS;
}

static int find_own(MPI_Op op, own_op **own)
{
    TRY(REQUIRE(!op_name(op), MPI_ERR_OP, "%s is predefined", op_name(op)));
    *own = handle_find(HANDLE_OP, op);
    return handle_check(*own, HANDLE_OP, op, MPI_ERR_OP);
}

int op_bind(MPI_Op op, type_info *type, reduction *found, op_binding **binding)
{
    own_op *own = NULL;
    TRY(REQUIRE(!op_name(op), MPI_ERR_OP, "%s is not defined for %s", op_name(op),
                type->basic ? type->basic->name : "a derived type"));
    TRY(find_own(op, &own));
    TRY(check_committed(type));
    TRY(REQUIRE(type->size <= INT_MAX, MPI_ERR_TYPE, "a reduction's type has %zu bytes, above %d",
                type->size, INT_MAX));
    objects_lock();
    const int code = find_binding(own, type, binding);
    if (code == MPI_SUCCESS) {
        (*binding)->users++;
        *found = (reduction){type->size > 0 ? FERRY_OPAQUE(type->size) : FERRY_BYTE, (*binding)->op,
                             (uint32_t)type->size, type->size > 0, false};
    }
    objects_unlock();
    return code;
}

static int create(user_function function, int commute, MPI_Op *op)
{
    TRY(REQUIRE(function.narrow || function.wide || function.shared, MPI_ERR_ARG,
                "`user_fn` is NULL"));
    TRY(GIVEN(op));
    const own_op own = {function, .commutes = commute != 0};
    return handle_create_copy(HANDLE_OP, &own, sizeof own, op);
}

int op_create_closure(op_closure closure, int commute, MPI_Op *op)
{
    TRY(GIVEN(closure.function));
    shared_closure *const shared = malloc(sizeof *shared);
    TRY(check_memory(shared));
    *shared = (shared_closure){closure, .holders = 1};
    const int code = create((user_function){.shared = shared}, commute, op);
    if (code != MPI_SUCCESS)
        free(shared);
    return code;
}

ENTRY(Op_create, MPI_User_function *user_fn, int commute, MPI_Op *op)
{
    return END(create((user_function){.narrow = user_fn}, commute, op));
}

ENTRY(Op_create_c, MPI_User_function_c *user_fn, int commute, MPI_Op *op)
{
    return END(create((user_function){.wide = user_fn}, commute, op));
}

ENTRY(Op_commutative, MPI_Op op, int *commute)
{
    own_op *own = NULL;
    if (op_name(op))
        return END(GIVE(commute, op != MPI_REPLACE && op != MPI_NO_OP));
    NEED(find_own(op, &own));
    return END(GIVE(commute, own->commutes));
}

ENTRY(Op_free, MPI_Op *op)
{
    own_op *own = NULL;
    NEED(GIVEN(op));
    NEED(find_own(*op, &own));
    for (int i = 0; i < KEPT_BINDINGS; i++)
        op_release(own->kept[i]);
    drop_closure(own->function.shared);
    free(handle_free(*op));
    *op = MPI_OP_NULL;
    return MPI_SUCCESS;
}
