/* Accumulates, fetches and swaps. Ferry's atomic accesses serve where it has the operation and the
 * elements have no padding. For the rest, this rank computes and then compares and swaps. */
#include "rma/accumulate.h"

#include "collectives/op.h"
#include "rma/access.h"

#include <stdalign.h>

/* An operation on a predefined type. */
typedef struct {
    const type_info *basic;
    reduction how;
} rma_update;

/* Where an access has got to. It lacks an origin or a result if that has no bytes. */
typedef struct {
    const rma_place *place;
    run_cursor origin, result, target;
} rma_walk;

/* ---- Types and operations ------------------------------------------------------------------- */

/* Sets *basic, which starts as NULL, unless the type is empty. */
static int find_basic(const type_info *type, const type_info **basic)
{
    if (type->size == 0)
        return MPI_SUCCESS;
    if (!type->basic) {
        for (size_t i = 0; i < type->component_count; i++)
            if (type->components[i].count > 0)
                TRY(find_basic(type->components[i].type, basic));
        return MPI_SUCCESS;
    }
    const type_info *const next = type->basic, *const first = *basic ? *basic : next;
    *basic = first;
    /* MPI_LONG and MPI_INT64_T, say, are one type under two names. */
    return REQUIRE(next->size == first->size && next->family == first->family &&
                       next->element == first->element,
                   MPI_ERR_TYPE, "an atomic access is to one predefined type, not to %s and %s",
                   first->name, next->name);
}

static int find_basic_of(MPI_Datatype handle, size_t bytes, const type_info **basic)
{
    type_info *type = NULL;
    if (bytes == 0)
        return MPI_SUCCESS;
    TRY(datatype_find(handle, &type));
    return find_basic(type, basic);
}

/* Ferry's type for an element that is not looked into. Integers stay integers, since Ferry promises
 * atomicity among the accesses of one type. */
INLINE ferry_type type_of_whole(const type_info *basic)
{
    return basic->element && basic->family != FAMILY_COMPLEX && basic->is_plain
               ? basic->element
               : FERRY_OPAQUE(basic->true_extent);
}

INLINE int check_op(MPI_Op op, bool fetches)
{
    TRY(REQUIRE(ABI_OP_NUMBER(op) < ABI_OP_NUMBERS, MPI_ERR_OP,
                "a window takes only the predefined operations"));
    return REQUIRE(fetches || op != MPI_NO_OP, MPI_ERR_OP, "MPI_NO_OP is for calls that fetch");
}

INLINE int update_find(MPI_Op op, const type_info *basic, rma_update *found)
{
    found->basic = basic;
    if (op == MPI_REPLACE || op == MPI_NO_OP) {
        found->how = (reduction){.type = type_of_whole(basic),
                                 .op = op == MPI_REPLACE ? FERRY_REPLACE : FERRY_NO_OP,
                                 .parts = 1};
        return MPI_SUCCESS;
    }
    found->how = ops_predefined[ABI_TYPE_NUMBER(basic->handle)][ABI_OP_NUMBER(op)];
    return REQUIRE(found->how.op, MPI_ERR_OP, "%s is not defined for %s", op_name(op), basic->name);
}

INLINE bool is_native(const rma_update *update)
{
    const reduction how = update->how;
    return update->basic->is_plain &&
           (how.type == update->basic->element || how.op == FERRY_REPLACE || how.op == FERRY_NO_OP);
}

/* ---- Ferry's own operations ----------------------------------------------------------------- */

INLINE int update_run(const rma_place *place, const rma_update *update, const void *from, void *old,
                      size_t offset, size_t count)
{
    ferry_window *const window = place->window->ferry;
    const reduction how = update->how;
    const int holder = place->target->holder;
    offset += place->target->offset;
    count *= how.parts;
    return from_access(
        old ? ferry_fetch_op(window, from, old, count, how.type, how.op, holder, offset)
            : ferry_accumulate(window, from, count, how.type, how.op, holder, offset));
}

/* Goes on to byte `end` of the packed data. */
static int update_runs(rma_walk *walk, const rma_update *update, size_t end)
{
    const bool combines = update->how.op != FERRY_NO_OP, fetches = walk->result.data.bytes > 0;
    while (walk->target.byte < end) {
        size_t bytes = end - walk->target.byte;
        const size_t offset = cursor_peek(&walk->target, &bytes);
        const uintptr_t from = combines ? cursor_peek(&walk->origin, &bytes) : 0;
        const uintptr_t old = fetches ? cursor_peek(&walk->result, &bytes) : 0;
        TRY(update_run(walk->place, update, (const void *)from, (void *)old, offset,
                       bytes / update->basic->size));
        cursor_advance(&walk->target, bytes);
        if (combines)
            cursor_advance(&walk->origin, bytes);
        if (fetches)
            cursor_advance(&walk->result, bytes);
    }
    return MPI_SUCCESS;
}

/* ---- Comparing and swapping ----------------------------------------------------------------- */

enum { SWAPS_AT_ONCE = 64, ELEMENT_BYTES_MAX = 32 };

/* One element, laid out as C has it. */
typedef struct {
    alignas(max_align_t) char bytes[ELEMENT_BYTES_MAX];
} element;

typedef struct {
    size_t offset;
    bool is_done;
    element operand, expected, wanted, seen;
} swap;

/* Copies the data of an element, and not its padding. */
static void copy_element(const type_info *basic, void *to, const void *from)
{
    if (basic->is_plain)
        memcpy(to, from, basic->size);
    else
        pairs_copy((uintptr_t)to, (uintptr_t)from, 1, basic);
}

/* Gives the address of the next element, which may have several runs. */
static uintptr_t pass_element(run_cursor *cursor, const type_info *basic)
{
    const uintptr_t address = cursor_peek(cursor, &(size_t){1});
    for (const size_t end = cursor->byte + basic->size; cursor->byte < end;) {
        size_t bytes = end - cursor->byte;
        (void)cursor_peek(cursor, &bytes);
        cursor_advance(cursor, bytes);
    }
    return address;
}

static int try_swap(const rma_place *place, const rma_update *update, swap *one)
{
    element combined = one->expected = one->wanted = one->seen;
    if (update->how.op == FERRY_REPLACE)
        combined = one->operand;
    else
        TRY(from_ferry(ferry_reduce_local(&one->operand, &combined, update->how.parts,
                                          update->how.type, update->how.op)));
    copy_element(update->basic, &one->wanted, &combined);
    return from_access(ferry_compare_swap(place->window->ferry, &one->wanted, &one->expected,
                                          &one->seen, type_of_whole(update->basic),
                                          place->target->holder, one->offset));
}

/* Each has begun to read its element. Afterwards `seen` is what that was before its swap. */
static int finish_swaps(const rma_place *place, const rma_update *update, swap *swaps, size_t count)
{
    for (bool has_tried = false, is_running = true; is_running; has_tried = true) {
        TRY(from_ferry(ferry_flush_local(place->window->ferry, place->target->holder)));
        is_running = false;
        for (swap *one = swaps; one < swaps + count; one++) {
            one->is_done |= has_tried && memcmp(one->seen.bytes, one->expected.bytes,
                                                (size_t)update->basic->true_extent) == 0;
            if (!one->is_done)
                TRY(try_swap(place, update, one));
            is_running |= !one->is_done;
        }
    }
    return MPI_SUCCESS;
}

/* As update_runs(), but it waits for the target. */
static int update_by_swaps(rma_walk *walk, const rma_update *update, size_t end)
{
    const rma_place *const place = walk->place;
    const type_info *const basic = update->basic;
    swap swaps[SWAPS_AT_ONCE];
    while (walk->target.byte < end) {
        size_t count = 0;
        for (; count < SWAPS_AT_ONCE && walk->target.byte < end; count++) {
            swap *const one = &swaps[count];
            *one = (swap){.offset = place->target->offset + pass_element(&walk->target, basic),
                          .is_done = update->how.op == FERRY_NO_OP};
            if (!one->is_done)
                copy_element(basic, &one->operand, (void *)pass_element(&walk->origin, basic));
            TRY(from_access(ferry_fetch_op(place->window->ferry, NULL, &one->seen, 1,
                                           type_of_whole(basic), FERRY_NO_OP, place->target->holder,
                                           one->offset)));
        }
        TRY(finish_swaps(place, update, swaps, count));
        for (size_t i = 0; i < count && walk->result.data.bytes > 0; i++)
            copy_element(basic, (void *)pass_element(&walk->result, basic), &swaps[i].seen);
    }
    return MPI_SUCCESS;
}

/* ---- Calls ---------------------------------------------------------------------------------- */

static int update_until(rma_walk *walk, MPI_Op op, const type_info *basic, size_t end)
{
    rma_update update;
    if (!basic || walk->target.byte >= end)
        return MPI_SUCCESS;
    TRY(update_find(op, basic, &update));
    return (is_native(&update) ? update_runs : update_by_swaps)(walk, &update, end);
}

static int find_buffer(const rma_buffer *given, span *found, const type_info **basic)
{
    TRY(span_find(given->address, given->count, given->datatype, found));
    return find_basic_of(given->datatype, found->bytes, basic);
}

int access_accumulate(const rma_buffer *origin, const rma_buffer *result, int rank,
                      MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_datatype,
                      MPI_Op op, MPI_Win win)
{
    rma_place place;
    TRY(place_find(win, rank, displacement, target_count, target_datatype, &place));
    TRY(check_op(op, result != NULL));
    if (!place.target)
        return MPI_SUCCESS;
    rma_walk walk = {&place, .target = {.data = place.data}};
    const type_info *basic = NULL;
    const size_t bytes = place.data.bytes;
    TRY(find_basic_of(target_datatype, bytes, &basic));
    if (op != MPI_NO_OP)
        TRY(find_buffer(origin, &walk.origin.data, &basic));
    TRY(check_fits(walk.origin.data.bytes, bytes, "origin", "target"));
    if (result) {
        TRY(find_buffer(result, &walk.result.data, &basic));
        TRY(check_fits(bytes, walk.result.data.bytes, "target", "result"));
    }
    /* Elements past the origin's last are only fetched. */
    TRY(update_until(&walk, op, basic, walk.origin.data.bytes));
    return result ? update_until(&walk, MPI_NO_OP, basic, bytes) : MPI_SUCCESS;
}

/* For the calls on one element. */
INLINE int find_element(MPI_Datatype datatype, const type_info **basic)
{
    type_info *type = NULL;
    TRY(datatype_find(datatype, &type));
    *basic = type->basic;
    return REQUIRE(type->basic && type->size > 0, MPI_ERR_TYPE,
                   "this call takes only a predefined datatype");
}

INLINE int check_element(const void *address, const char *name)
{
    return REQUIRE(address, MPI_ERR_BUFFER, "`%s` is NULL", name);
}

INLINE int fetch_and_op(const void *origin, void *result, MPI_Datatype datatype, int rank,
                        MPI_Aint displacement, MPI_Op op, MPI_Win win)
{
    rma_place place;
    rma_update update;
    const type_info *basic = NULL;
    TRY(place_find(win, rank, displacement, 1, datatype, &place));
    TRY(check_op(op, true));
    if (!place.target)
        return MPI_SUCCESS;
    TRY(find_element(datatype, &basic));
    TRY(update_find(op, basic, &update));
    if (!is_native(&update))
        return access_accumulate(&(rma_buffer){origin, 1, datatype},
                                 &(rma_buffer){result, 1, datatype}, rank, displacement, 1,
                                 datatype, op, win);
    if (op != MPI_NO_OP)
        TRY(check_element(origin, "origin_addr"));
    TRY(check_element(result, "result_addr"));
    return update_run(&place, &update, origin, result, place.data.address, 1);
}

ENTRY(Fetch_and_op, const void *origin_addr, void *result_addr, MPI_Datatype datatype,
      int target_rank, MPI_Aint target_disp, MPI_Op op, MPI_Win win)
{
    return END_WIN(
        win, fetch_and_op(origin_addr, result_addr, datatype, target_rank, target_disp, op, win));
}

ENTRY(Compare_and_swap, const void *origin_addr, const void *compare_addr, void *result_addr,
      MPI_Datatype datatype, int target_rank, MPI_Aint target_disp, MPI_Win win)
{
    rma_place place;
    const type_info *basic = NULL;
    NEED_WIN(win, place_find(win, target_rank, target_disp, 1, datatype, &place));
    if (!place.target)
        return MPI_SUCCESS;
    NEED_WIN(win, find_element(datatype, &basic));
    NEED_WIN(win, REQUIRE(basic->family == FAMILY_INTEGER || basic->family == FAMILY_LOGICAL ||
                              basic->family == FAMILY_BYTE,
                          MPI_ERR_TYPE, "%s is no integer, logical or byte", basic->name));
    NEED_WIN(win, check_element(origin_addr, "origin_addr"));
    NEED_WIN(win, check_element(compare_addr, "compare_addr"));
    NEED_WIN(win, check_element(result_addr, "result_addr"));
    return END_WIN(win,
                   from_access(ferry_compare_swap(place.window->ferry, origin_addr, compare_addr,
                                                  result_addr, basic->element, place.target->holder,
                                                  place.target->offset + place.data.address)));
}
