/* Makes a derived datatype: it records the constructor's arguments, and works out from that record
 * the type's bounds, signature and shape. */
#include "datatypes/datatype.h"

#include <stdlib.h>

/* A type on its way. */
typedef struct {
    shape shape;
    size_t size;
    bool has_bounds; /* which a repetition of nothing lacks */
    MPI_Aint lower, upper, true_lower, true_upper;
} typemap;

typedef struct {
    type_info *type;
    component *components;
    const MPI_Count *numbers;
    bool has_overflowed;
} builder;

/* ---- Type maps ------------------------------------------------------------------------------ */

static MPI_Aint sum(builder *b, MPI_Aint left, MPI_Aint right)
{
    b->has_overflowed |= __builtin_add_overflow(left, right, &left);
    return left;
}

static MPI_Aint difference(builder *b, MPI_Aint left, MPI_Aint right)
{
    b->has_overflowed |= __builtin_sub_overflow(left, right, &left);
    return left;
}

static MPI_Aint product(builder *b, MPI_Aint left, MPI_Aint right)
{
    b->has_overflowed |= __builtin_mul_overflow(left, right, &left);
    return left;
}

static typemap nothing(void)
{
    return (typemap){.shape = shape_of_run(0, 0)};
}

static typemap map_of(const type_info *type)
{
    return (typemap){type->shape,
                     type->size,
                     true,
                     type->lower_bound,
                     type->lower_bound + type->extent,
                     type->true_lower_bound,
                     type->true_lower_bound + type->true_extent};
}

static typemap with_bounds(typemap map, MPI_Aint lower, MPI_Aint upper)
{
    map.has_bounds = true;
    map.lower = lower;
    map.upper = upper;
    return map;
}

static typemap widen(builder *b, typemap map, MPI_Aint down, MPI_Aint up)
{
    map.lower = sum(b, map.lower, down);
    map.upper = sum(b, map.upper, up);
    map.true_lower = sum(b, map.true_lower, down);
    map.true_upper = sum(b, map.true_upper, up);
    return map;
}

static typemap shift(builder *b, typemap map, MPI_Aint by)
{
    map.shape.offset = sum(b, map.shape.offset, by);
    return widen(b, map, by, by);
}

static typemap repeat(builder *b, typemap map, MPI_Count count, MPI_Aint stride)
{
    if (count == 0 || !map.has_bounds)
        return nothing();
    const MPI_Aint reach = product(b, count - 1, stride);
    map = widen(b, map, reach < 0 ? reach : 0, reach > 0 ? reach : 0);
    map.size = (size_t)product(b, (MPI_Aint)map.size, count);
    if (b->has_overflowed)
        return nothing();
    map.shape = shape_repeat(&b->type->layouts, map.shape, (size_t)count, stride);
    return map;
}

static typemap block_of(builder *b, const type_info *type, MPI_Count length)
{
    return repeat(b, map_of(type), length, type->extent);
}

/* Type maps one after another. It starts as zeros. */
typedef struct {
    typemap whole;
    shape_list shapes;
} sequence;

static void append(builder *b, sequence *list, typemap part)
{
    typemap *const whole = &list->whole;
    if (!part.has_bounds || b->has_overflowed)
        return;
    if (!whole->has_bounds || part.lower < whole->lower)
        whole->lower = part.lower;
    if (!whole->has_bounds || part.upper > whole->upper)
        whole->upper = part.upper;
    if (part.size > 0 && (whole->size == 0 || part.true_lower < whole->true_lower))
        whole->true_lower = part.true_lower;
    if (part.size > 0 && (whole->size == 0 || part.true_upper > whole->true_upper))
        whole->true_upper = part.true_upper;
    whole->has_bounds = true;
    whole->size = (size_t)sum(b, (MPI_Aint)whole->size, (MPI_Aint)part.size);
    shape_append(&b->type->layouts, &list->shapes, part.shape);
}

static typemap join(builder *b, sequence *list)
{
    list->whole.shape = shape_join(&b->type->layouts, &list->shapes);
    return list->whole;
}

/* ---- Lists of blocks ------------------------------------------------------------------------ */

static int check_counts(const MPI_Count *counts, MPI_Count length)
{
    for (MPI_Count i = 0; i < length; i++)
        TRY(check_count(counts[i]));
    return MPI_SUCCESS;
}

/* A struct is padded as C would pad it, unless it names its bounds. As in MPICH, the bounds of a
 * resized part count as any other part's. */
static typemap bound_struct(builder *b, typemap map, const MPI_Count *lengths,
                            const MPI_Count *displacements)
{
    bool names_lower = false;
    bool names_upper = false;
    for (size_t i = 0; i < b->type->component_count; i++) {
        const MPI_Datatype handle =
            lengths[i] > 0 ? b->components[i].type->handle : MPI_DATATYPE_NULL;
        if (handle == MPI_LB && (!names_lower || displacements[i] < map.lower))
            map.lower = displacements[i];
        if (handle == MPI_UB && (!names_upper || displacements[i] > map.upper))
            map.upper = displacements[i];
        names_lower |= handle == MPI_LB;
        names_upper |= handle == MPI_UB;
    }
    const MPI_Aint alignment = (MPI_Aint)b->type->alignment;
    const MPI_Aint excess = difference(b, map.upper, map.lower) % alignment;
    if (excess > 0 && !names_lower && !names_upper)
        map.upper = sum(b, map.upper, alignment - excess);
    return map;
}

/* The numbers are a count, one length or that many, and the displacements. */
static int build_blocks(builder *b, typemap *map)
{
    const int combiner = b->type->combiner;
    const bool is_struct = combiner == MPI_COMBINER_STRUCT;
    const bool is_uniform =
        combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
    const bool is_in_extents =
        combiner == MPI_COMBINER_INDEXED || combiner == MPI_COMBINER_INDEXED_BLOCK;
    const MPI_Count count = b->numbers[0];
    const MPI_Count *const lengths = b->numbers + 1;
    const MPI_Count *const displacements = lengths + (is_uniform ? 1 : count);
    TRY(check_counts(lengths, is_uniform ? 1 : count));
    sequence list = {0};
    for (MPI_Count i = 0; i < count; i++) {
        component *const part = &b->components[is_struct ? i : 0];
        const MPI_Count length = lengths[is_uniform ? 0 : i];
        const MPI_Aint at = product(b, displacements[i], is_in_extents ? part->type->extent : 1);
        append(b, &list, shift(b, block_of(b, part->type, length), at));
        part->count = (size_t)length;
    }
    *map = join(b, &list);
    if (is_struct)
        *map = bound_struct(b, *map, lengths, displacements);
    return MPI_SUCCESS;
}

/* ---- Arrays --------------------------------------------------------------------------------- */

static int check_array_order(MPI_Count ndims, MPI_Count order)
{
    TRY(REQUIRE(ndims > 0, MPI_ERR_ARG, "an array needs a dimension"));
    return REQUIRE(order == MPI_ORDER_C || order == MPI_ORDER_FORTRAN, MPI_ERR_ARG,
                   "the order is %ld: give MPI_ORDER_C or MPI_ORDER_FORTRAN", order);
}

static int build_subarray(builder *b, typemap *map)
{
    const MPI_Count ndims = b->numbers[0];
    const MPI_Count *const sizes = b->numbers + 1;
    const MPI_Count *const subsizes = sizes + ndims;
    const MPI_Count *const starts = subsizes + ndims;
    const MPI_Count order = starts[ndims];
    TRY(check_array_order(ndims, order));
    MPI_Aint stride = b->components[0].type->extent;
    for (MPI_Count step = 0; step < ndims; step++) {
        const MPI_Count i = order == MPI_ORDER_C ? ndims - 1 - step : step;
        TRY(REQUIRE(subsizes[i] >= 0 && starts[i] >= 0 && sizes[i] >= subsizes[i] &&
                        starts[i] <= sizes[i] - subsizes[i],
                    MPI_ERR_ARG, "dimension %ld has %ld elements, and so not %ld from %ld on", i,
                    sizes[i], subsizes[i], starts[i]));
        *map = shift(b, repeat(b, *map, subsizes[i], stride), product(b, starts[i], stride));
        stride = product(b, stride, sizes[i]);
    }
    *map = with_bounds(*map, 0, stride);
    return MPI_SUCCESS;
}

/* Every distribution deals blocks of some length to the ranks in turn. */
static int find_block_length(MPI_Count distribution, MPI_Count argument, MPI_Count size,
                             MPI_Count ranks, MPI_Count *length)
{
    const MPI_Count share = size == 0 ? 1 : (size - 1) / ranks + 1;
    const bool is_default = argument == MPI_DISTRIBUTE_DFLT_DARG;
    *length = distribution == MPI_DISTRIBUTE_NONE    ? share
              : !is_default                          ? argument
              : distribution == MPI_DISTRIBUTE_BLOCK ? share
                                                     : 1;
    const bool fits = distribution == MPI_DISTRIBUTE_CYCLIC  ? *length > 0
                      : distribution == MPI_DISTRIBUTE_BLOCK ? *length >= share
                                                             : distribution == MPI_DISTRIBUTE_NONE;
    return REQUIRE(
        fits, MPI_ERR_ARG,
        "distribution %ld with the argument %ld cannot spread %ld elements over %ld ranks",
        distribution, argument, size, ranks);
}

/* The blocks that one rank gets of `size` elements: whole ones, and perhaps the short last one. */
static typemap deal(builder *b, typemap element, MPI_Aint stride, MPI_Count size, MPI_Count length,
                    MPI_Count rank, MPI_Count ranks)
{
    const MPI_Count blocks = size / length;
    const MPI_Count own = blocks / ranks + (rank < blocks % ranks);
    const MPI_Aint block_stride = product(b, length, stride);
    sequence list = {0};
    const typemap whole =
        repeat(b, repeat(b, element, length, stride), own, product(b, ranks, block_stride));
    append(b, &list, shift(b, whole, product(b, rank, block_stride)));
    if (blocks % ranks == rank)
        append(
            b, &list,
            shift(b, repeat(b, element, size % length, stride), product(b, blocks, block_stride)));
    return join(b, &list);
}

static int build_darray(builder *b, typemap *map)
{
    const MPI_Count ranks = b->numbers[0], rank = b->numbers[1], ndims = b->numbers[2];
    const MPI_Count *const sizes = b->numbers + 3;
    const MPI_Count *const distributions = sizes + ndims;
    const MPI_Count *const arguments = distributions + ndims;
    const MPI_Count *const grid = arguments + ndims;
    const MPI_Count order = grid[ndims];
    TRY(check_array_order(ndims, order));
    TRY(REQUIRE(rank >= 0 && rank < ranks, MPI_ERR_RANK, "there is no rank %ld among %ld", rank,
                ranks));
    MPI_Count in_grid = 1;
    for (MPI_Count i = 0; i < ndims; i++) {
        TRY(REQUIRE(sizes[i] >= 0 && grid[i] > 0, MPI_ERR_ARG,
                    "dimension %ld has %ld elements on %ld ranks", i, sizes[i], grid[i]));
        in_grid = product(b, in_grid, grid[i]);
    }
    TRY(REQUIRE(in_grid == ranks && !b->has_overflowed, MPI_ERR_ARG,
                "the grid does not have %ld ranks", ranks));

    MPI_Aint stride = b->components[0].type->extent;
    for (MPI_Count step = 0; step < ndims; step++) {
        const MPI_Count i = order == MPI_ORDER_C ? ndims - 1 - step : step;
        MPI_Count coordinate = rank; /* the grid is in C's order, whatever the array's */
        for (MPI_Count later = i + 1; later < ndims; later++)
            coordinate /= grid[later];
        const MPI_Count among = distributions[i] == MPI_DISTRIBUTE_NONE ? 1 : grid[i];
        MPI_Count length = 0;
        TRY(find_block_length(distributions[i], arguments[i], sizes[i], among, &length));
        *map = deal(b, *map, stride, sizes[i], length, coordinate % among, among);
        stride = product(b, stride, sizes[i]);
    }
    *map = with_bounds(*map, 0, stride);
    return MPI_SUCCESS;
}

/* ---- The type ------------------------------------------------------------------------------- */

static int build(builder *b, typemap *map)
{
    const MPI_Count *const given = b->numbers;
    const int combiner = b->type->combiner;
    if (combiner == MPI_COMBINER_STRUCT)
        return build_blocks(b, map);
    const type_info *const old = b->components[0].type;
    *map = map_of(old);
    switch (combiner) {
    case MPI_COMBINER_CONTIGUOUS:
        TRY(check_count(given[0]));
        *map = block_of(b, old, given[0]);
        return MPI_SUCCESS;
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
        TRY(check_counts(given, 2));
        *map = repeat(b, block_of(b, old, given[1]), given[0],
                      product(b, given[2], combiner == MPI_COMBINER_VECTOR ? old->extent : 1));
        return MPI_SUCCESS;
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
        return build_blocks(b, map);
    case MPI_COMBINER_SUBARRAY:
        return build_subarray(b, map);
    case MPI_COMBINER_DARRAY:
        return build_darray(b, map);
    case MPI_COMBINER_RESIZED:
        *map = with_bounds(*map, given[0], sum(b, given[0], given[1]));
        return MPI_SUCCESS;
    default: /* a copy, or one of Fortran's kinds */
        b->type->basic = old->basic;
        return MPI_SUCCESS;
    }
}

static int complete(builder *b)
{
    type_info *const type = b->type;
    typemap map = nothing();
    TRY(build(b, &map));
    type->shape = map.size > 0 ? map.shape : shape_of_run(0, 0);
    type->size = map.size;
    type->lower_bound = map.has_bounds ? map.lower : 0;
    type->extent = map.has_bounds ? difference(b, map.upper, map.lower) : 0;
    type->true_lower_bound = map.size > 0 ? map.true_lower : 0;
    type->true_extent = map.size > 0 ? difference(b, map.true_upper, map.true_lower) : 0;
    TRY(REQUIRE(!b->has_overflowed, MPI_ERR_COUNT,
                "the new type would be larger than memory can be"));
    TRY(REQUIRE(!type->layouts.is_out_of_memory, MPI_ERR_NO_MEM, "out of memory"));
    for (size_t i = 0; i < type->component_count; i++) {
        component *const part = &b->components[i];
        if (type->combiner != MPI_COMBINER_STRUCT)
            part->count = part->type->size > 0 ? type->size / part->type->size : 0;
        type->elements += part->count * part->type->elements;
        type->external_size += part->count * part->type->external_size;
    }
    return handle_create_for(HANDLE_DATATYPE, type, &type->handle);
}

static int find_components(builder *b, const MPI_Datatype *types)
{
    type_info *const type = b->type;
    for (size_t i = 0; i < type->component_count; i++) {
        TRY(datatype_find(types[i], &b->components[i].type));
        const bool is_present = type->combiner != MPI_COMBINER_STRUCT || b->numbers[1 + i] > 0;
        if (is_present && b->components[i].type->alignment > type->alignment)
            type->alignment = b->components[i].type->alignment;
    }
    return MPI_SUCCESS;
}

int datatype_construct(int combiner, const type_argument *arguments, size_t argument_count,
                       const MPI_Datatype *types, MPI_Count type_count, MPI_Datatype *newtype)
{
    const MPI_Count most = PTRDIFF_MAX / 256; /* so that no sum of lengths overflows */
    size_t count = 0;
    for (size_t i = 0; i < argument_count; i++) {
        TRY(check_count(arguments[i].count));
        TRY(check_array(arguments[i].values.at, arguments[i].count, "an array"));
        TRY(REQUIRE(arguments[i].count < most, MPI_ERR_COUNT, "an array cannot be that long"));
        count += (size_t)arguments[i].count;
    }
    TRY(check_array(types, type_count, "types"));
    TRY(GIVEN(newtype));
    type_info *const type = calloc(1, sizeof *type + (size_t)type_count * sizeof(component) +
                                          count * (sizeof(MPI_Count) + 1));
    TRY(check_memory(type));
    component *const components = (component *)(type + 1);
    MPI_Count *const values = (MPI_Count *)(components + type_count);
    unsigned char *const kinds = (unsigned char *)(values + count);
    *type = (type_info){.components = components,
                        .component_count = (size_t)type_count,
                        .alignment = 1,
                        .combiner = combiner,
                        .numbers = values,
                        .number_kinds = kinds,
                        .holders = 1,
                        .program_holders = 1};
    for (size_t i = 0; i < argument_count; i++) {
        for (size_t j = 0; j < (size_t)arguments[i].count; j++) {
            kinds[type->number_count] = (unsigned char)arguments[i].kind;
            values[type->number_count++] = number_at(arguments[i].values, j);
        }
    }

    builder b = {type, components, values, false};
    int code = find_components(&b, types);
    if (code == MPI_SUCCESS)
        code = complete(&b);
    if (code != MPI_SUCCESS) {
        layout_pool_free(&type->layouts);
        free(type);
        return code;
    }
    for (MPI_Count i = 0; i < type_count; i++)
        datatype_hold(components[i].type);
    *newtype = type->handle;
    return MPI_SUCCESS;
}
