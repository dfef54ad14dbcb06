/* A few aligned integers are changed by the processor's atomics, and their ranks never wait for
 * each other. All else is combined by the vectorised kernels, under the part's lock.
 *
 * The two meet where a long array of integers is combined. So a rank sets its `updating` and then
 * reads `held`, and the holder sets `held` and then reads every `updating`. All four are
 * sequentially consistent, so one of the two sees the other. Both words are cleared with release.
 */
#include "rma/atomics.h"

#include "base/clock.h"
#include "base/error.h"
#include "fault/departure.h"
#include "reduce/kernels.h"
#include "runtime/failure.h"
#include "runtime/instance.h"

#include <sched.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a short integer begins a uint64_t");

enum { FEW_INTEGERS = 4, LOCKED_BYTES_MAX = 256 << 10, BOUNCE_BYTES = 1024, SPINS = 200 };
enum { FREE, HELD, HELD_FOR_INTEGERS };

typedef struct {
    alignas(FERRY_PART_LOCK_BYTES / 2) atomic_int held;     /* by any rank, for this part */
    alignas(FERRY_PART_LOCK_BYTES / 2) atomic_int updating; /* the owner's: 1 + a part, or 0 */
} part_locks;

/* ---- Plain loads and stores ----------------------------------------------------------------- */

static void combine(const window_access *update, char *place)
{
    const size_t size = update->element_bytes, count = update->bytes / size;
    const combine_kernel kernel =
        reduce_kernels(update->type, count)->combine[OP_INDEX(update->op)];
    if (((uintptr_t)place | (uintptr_t)update->from) % (size < 8 ? size : 8) == 0) {
        kernel(update->from, place, place, count);
        return;
    }
    alignas(max_align_t) char left[BOUNCE_BYTES], right[BOUNCE_BYTES];
    for (size_t done = 0; done < update->bytes; done += BOUNCE_BYTES) {
        const window_access piece = access_piece(update, done, BOUNCE_BYTES);
        kernel(memcpy(left, piece.from, piece.bytes), memcpy(right, place + done, piece.bytes),
               right, piece.bytes / size);
        memcpy(place + done, right, piece.bytes);
    }
}

static void change(const window_access *access, char *place)
{
    if (!access->from)
        return;
    if (access->kind == ACCESS_COMPARE ? memcmp(place, access->expected, access->bytes) == 0
                                       : access->op == FERRY_REPLACE)
        memmove(place, access->from, access->bytes);
    else if (access->kind == ACCESS_UPDATE)
        combine(access, place);
}

/* The old values may go where the operands were. */
static void apply_plainly(const window_access *access, char *place)
{
    if (!access->to) {
        change(access, place);
        return;
    }
    char old[BOUNCE_BYTES];
    const size_t step = BOUNCE_BYTES - BOUNCE_BYTES % access->element_bytes;
    for (size_t done = 0; done < access->bytes; done += step) {
        const window_access piece = access_piece(access, done, step);
        memcpy(old, place + done, piece.bytes);
        change(&piece, place + done);
        memcpy(piece.to, old, piece.bytes);
    }
}

/* ---- The processor's atomics ---------------------------------------------------------------- */

INLINED bool atomics_on_integers(const window_access *access)
{
    return TYPE_INDEX(access->type) <= TYPE_INDEX(FERRY_UINT64);
}

uint64_t atomics_result(const window_access *update, uint64_t old, uint64_t operand)
{
    reduce_kernels(update->type, 1)->combine[OP_INDEX(update->op)](&operand, &old, &old, 1);
    return old;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type */
#define DEFINE_UPDATE(word)                                                                   \
    static INLINED void update_##word(const window_access *access, char *place, size_t at)    \
    {                                                                                         \
        _Atomic word *const target = (_Atomic word *)(void *)(place + at);                    \
        word operand = 0, old = 0;                                                            \
        if (access->from)                                                                     \
            memcpy(&operand, (const char *)access->from + at, sizeof operand);                \
        if (access->kind == ACCESS_COMPARE) {                                                 \
            memcpy(&old, access->expected, sizeof old);                                       \
            (void)atomic_compare_exchange_strong(target, &old, operand);                      \
        } else if (access->op == FERRY_SUM) {                                                 \
            old = atomic_fetch_add(target, operand);                                          \
        } else if (access->op == FERRY_REPLACE) {                                             \
            old = atomic_exchange(target, operand);                                           \
        } else {                                                                              \
            old = atomic_load(target);                                                        \
            while (access->op != FERRY_NO_OP &&                                               \
                   !atomic_compare_exchange_weak(target, &old,                                \
                                                 (word)atomics_result(access, old, operand))) \
                continue;                                                                     \
        }                                                                                     \
        if (access->to)                                                                       \
            memcpy((char *)access->to + at, &old, sizeof old);                                \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_UPDATE(uint8_t)
DEFINE_UPDATE(uint16_t)
DEFINE_UPDATE(uint32_t)
DEFINE_UPDATE(uint64_t)

static INLINED void update_each(const window_access *access, char *place)
{
    for (size_t at = 0; at < access->bytes; at += access->element_bytes) {
        if (access->element_bytes == sizeof(uint64_t))
            update_uint64_t(access, place, at);
        else if (access->element_bytes == sizeof(uint32_t))
            update_uint32_t(access, place, at);
        else if (access->element_bytes == sizeof(uint16_t))
            update_uint16_t(access, place, at);
        else
            update_uint8_t(access, place, at);
    }
}

/* ---- Waiting for another rank --------------------------------------------------------------- */

/* Waits while `word` is `busy`. Only the plugins are polled, so that a dead holder is noticed and
 * no other access overtakes this one. */
static OUT_OF_LINE ferry_status await_change(const ferry_comm *comm, atomic_int *word, int busy)
{
    world *const w = comm->world;
    int64_t start = 0;
    for (unsigned spins = 0; atomic_load(word) == busy; spins++) {
        if (spins < SPINS)
            continue;
        LIST_EACH (instance, each, &w->instances, link)
            if (!has_failed(w))
                (void)instance_progress(each);
        if (w->losses)
            departure_confirm_losses(w);
        start = start ? start : clock_now();
        if (comm->timeout > 0 && clock_now() - start > comm->timeout)
            (void)failure_raise(w, FERRY_ERR_TIMEOUT, -1,
                                "rank %d has timed out: another on its host is stopped in the "
                                "middle of an atomic access to a window",
                                w->rank);
        if (has_failed(w))
            return failure_report(w);
        (void)sched_yield();
    }
    return FERRY_OK;
}

static ferry_status lock_part(const shared_parts *parts, int part, int how)
{
    atomic_int *const held = &((part_locks *)parts->locks[part])->held;
    for (int seen = FREE; !atomic_compare_exchange_strong(held, &seen, how); seen = FREE)
        TRY(await_change(parts->comm, held, seen));
    for (int rank = 0; how == HELD_FOR_INTEGERS && rank < parts->comm->size; rank++) {
        atomic_int *const updating = &((part_locks *)parts->locks[rank])->updating;
        if (atomic_load(updating) == part + 1)
            TRY(await_change(parts->comm, updating, part + 1));
    }
    return FERRY_OK;
}

static OUT_OF_LINE ferry_status apply_under_lock(const shared_parts *parts, int part, char *place,
                                                 const window_access *access)
{
    if (!parts->comm) {
        apply_plainly(access, place);
        return FERRY_OK;
    }
    const size_t step = LOCKED_BYTES_MAX - LOCKED_BYTES_MAX % access->element_bytes;
    for (size_t done = 0; done < access->bytes; done += step) {
        const window_access piece = access_piece(access, done, step);
        TRY(lock_part(parts, part, atomics_on_integers(access) ? HELD_FOR_INTEGERS : HELD));
        apply_plainly(&piece, place + done);
        atomic_store_explicit(&((part_locks *)parts->locks[part])->held, FREE,
                              memory_order_release);
    }
    return FERRY_OK;
}

INLINED ferry_status atomics_apply(const shared_parts *parts, int part, char *place,
                                   const window_access *access)
{
    if (!parts->comm || !atomics_on_integers(access) ||
        access->bytes > FEW_INTEGERS * access->element_bytes ||
        (uintptr_t)place & (access->element_bytes - 1))
        return apply_under_lock(parts, part, place, access);

    atomic_int *const updating = &((part_locks *)parts->locks[parts->comm->rank])->updating;
    atomic_int *const held = &((part_locks *)parts->locks[part])->held;
    atomic_store(updating, part + 1);
    while (atomic_load(held) == HELD_FOR_INTEGERS) {
        atomic_store(updating, 0);
        TRY(await_change(parts->comm, held, HELD_FOR_INTEGERS));
        atomic_store(updating, part + 1);
    }
    update_each(access, place);
    atomic_store_explicit(updating, 0, memory_order_release);
    return FERRY_OK;
}
