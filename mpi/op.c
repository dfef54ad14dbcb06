/* The table of predefined operations, and the program's own. */
#include "op.h"

#include "communicator.h"
#include "kernels.h"

#include <limits.h>
#include <stdlib.h>

/* ---- Predefined ----------------------------------------------------------------------------- */

enum {
    ORDERED = 1 << FAMILY_INTEGER | 1 << FAMILY_REAL,
    LOGICAL = 1 << FAMILY_INTEGER | 1 << FAMILY_LOGICAL,
    BITWISE = 1 << FAMILY_INTEGER | 1 << FAMILY_BYTE
};

#define OP(name, families) [MPI_##name - MPI_MAX] = {"MPI_" #name, FERRY_##name, families}

static const struct {
    const char *name;
    ferry_op native;
    unsigned families; /* for which `native` serves, on the type's `element` */
} ops[PREDEFINED_OPS] = {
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
};

reduction ops_predefined[PREDEFINED_TYPES][PREDEFINED_OPS];
static ferry_op kernel_ops[KERNELS];

static reduction opaque(size_t extent, ferry_op op)
{
    if (extent == 0)
        return (reduction){.type = FERRY_BYTE, .op = op};
    return (reduction){FERRY_OPAQUE(extent), op, 1, (uint32_t)extent};
}

static reduction choose(const type_info *type, int op)
{
    if (type->element && ops[op].families & 1U << type->family)
        return (reduction){type->element, ops[op].native, type->family == FAMILY_COMPLEX ? 2 : 1,
                           (uint32_t)type->extent};
    for (int i = 0; i < KERNELS; i++)
        if (kernels[i].op == MPI_MAX + op && kernels[i].family == type->family &&
            kernels[i].extent == type->extent)
            return opaque(type->extent, kernel_ops[i]);
    return (reduction){0};
}

int ops_open(void)
{
    for (int i = 0; i < KERNELS; i++)
        TRY(from_ferry(ferry_op_create(ops[kernels[i].op - MPI_MAX].name, kernels[i].function, NULL,
                                       &kernel_ops[i])));
    for (int type = 0; type < PREDEFINED_TYPES; type++)
        for (int op = 0; op < PREDEFINED_OPS; op++)
            ops_predefined[type][op] = choose(&datatypes_predefined[type], op);
    return MPI_SUCCESS;
}

/* ---- The program's own ---------------------------------------------------------------------- */

struct op_binding {
    MPI_User_function *function;
    MPI_Datatype type;
    ferry_op op;
    size_t users; /* reductions that are running, and the operation while it keeps this */
};

enum { KEPT_BINDINGS = 8 };

/* It keeps the bindings for the last few types, so that a call need not make one. */
typedef struct {
    MPI_User_function *function;
    op_binding *kept[KEPT_BINDINGS]; /* the newest first, and NULL after the oldest */
} own_op;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for `users` and `kept` */

static void apply(const void *left, void *right, size_t count, ferry_type type, void *context)
{
    const op_binding *const binding = context;
    operations_running++;
    for (size_t done = 0; done < count; done += INT_MAX) {
        const size_t offset = done == 0 ? 0 : done * ferry_type_size(type);
        int length = count - done < INT_MAX ? (int)(count - done) : INT_MAX;
        MPI_Datatype told = binding->type;
        binding->function((char *)left + offset, (char *)right + offset, &length, &told);
    }
    operations_running--;
}

static void drop(op_binding *binding)
{
    if (binding && --binding->users == 0) {
        (void)ferry_op_free(binding->op);
        datatype_drop(binding->type);
        free(binding);
    }
}

static int find_binding(own_op *own, MPI_Datatype type, op_binding **found)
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
    drop(own->kept[KEPT_BINDINGS - 1]);
    for (int i = KEPT_BINDINGS - 1; i > 0; i--)
        own->kept[i] = own->kept[i - 1];
    *found = own->kept[0] = made;
    return MPI_SUCCESS;
}

static int find_own(MPI_Op op, own_op **own)
{
    *own = handle_find(HANDLE_OP, op);
    if (*own)
        return MPI_SUCCESS;
    return op == MPI_OP_NULL
               ? FAIL(MPI_ERR_OP, "the operation is MPI_OP_NULL")
               : FAIL(MPI_ERR_OP, "%#x is not from MPI_Op_create, or was freed", (unsigned)op);
}

int op_bind(MPI_Op op, MPI_Datatype type, reduction *found, op_binding **binding)
{
    const type_info *info = NULL;
    TRY(datatype_find(type, &info));
    if (op >= MPI_MAX && op <= MPI_MAXLOC)
        return FAIL(MPI_ERR_OP, "%s is not defined for %s", ops[op - MPI_MAX].name, info->name);
    own_op *own = NULL;
    size_t extent = 0;
    TRY(find_own(op, &own));
    TRY(datatype_measure(1, type, &extent));
    if (extent > INT_MAX)
        return FAIL(MPI_ERR_TYPE, "a reduction's type has %zu bytes, above %d", extent, INT_MAX);

    process_lock(&lock);
    const int class = find_binding(own, type, binding);
    if (class == MPI_SUCCESS) {
        (*binding)->users++;
        *found = opaque(extent, (*binding)->op);
    }
    process_unlock(&lock);
    return class;
}

void op_release(op_binding *binding)
{
    process_lock(&lock);
    drop(binding);
    process_unlock(&lock);
}

static void unbind(void *own)
{
    for (int i = 0; i < KEPT_BINDINGS; i++)
        op_release(((own_op *)own)->kept[i]);
}

void ops_close(void)
{
    for (int i = 0; i < KERNELS; i++)
        (void)ferry_op_free(kernel_ops[i]);
    handles_visit(HANDLE_OP, unbind);
    handles_free_all(HANDLE_OP);
}

static int create(MPI_User_function *function, MPI_Op *op)
{
    if (!function)
        return FAIL(MPI_ERR_ARG, "`user_fn` is NULL");
    TRY(check_given(op, "op"));
    const own_op own = {.function = function};
    return handle_create(HANDLE_OP, &own, sizeof own, op);
}

int MPI_Op_create(MPI_User_function *user_fn, int commute, MPI_Op *op)
{
    (void)commute; /* Ferry always combines in the order of the ranks */
    return finish(MPI_COMM_WORLD, __func__, create(user_fn, op));
}

int MPI_Op_free(MPI_Op *op)
{
    own_op *own = NULL;
    TRY(finish(MPI_COMM_WORLD, __func__, check_given(op, "op")));
    TRY(finish(MPI_COMM_WORLD, __func__, find_own(*op, &own)));
    unbind(own);
    handle_free(op);
    return MPI_SUCCESS;
}
