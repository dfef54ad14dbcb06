/* Entry points that start and complete the accesses to a window. */
#include "api/check.h"
#include "api/outcome.h"
#include "fault/timeout.h"
#include "reduce/reduce.h"
#include "rma/flush.h"
#include "rma/start.h"

static INLINED ferry_status check_access(const char *call, const ferry_window *window,
                                         const window_access *access)
{
    TRY(check_given(call, window, "the window"));
    TRY(check_rank(call, window->comm, access->rank, "the rank"));
    const size_t size = window->targets[access->rank].bytes;
    if (access->offset > size || access->bytes > size - access->offset)
        return REFUSE(call, "%zu bytes at offset %zu do not lie within the %zu of rank %d's window",
                      access->bytes, access->offset, size, access->rank);
    if (access->op == FERRY_NO_OP)
        return FERRY_OK;
    return check_buffer(call, access->kind == ACCESS_GET ? access->to : access->from, access->bytes,
                        "the buffer");
}

/* Another rank's memory is checked there. */
static INLINED ferry_status check_attached(const char *call, const ferry_window *window,
                                           const window_access *access)
{
    if (window->flavor != WINDOW_DYNAMIC || access->rank != window->comm->rank ||
        ranges_cover(&window->attached, access->offset, access->bytes))
        return FERRY_OK;
    return REFUSE(call, "the %zu bytes at %#zx are not attached to the window", access->bytes,
                  access->offset);
}

/* After FERRY_OK, the world is entered. */
static INLINED ferry_status enter_for(const char *call, const ferry_window *window,
                                      const window_access *access)
{
    TRY(check_access(call, window, access));
    world *const w = window->comm->world;
    TRY(world_enter(w));
    const ferry_status status = check_attached(call, window, access);
    return status == FERRY_OK ? status : world_leave(w, status);
}

/* ---- Puts and gets -------------------------------------------------------------------------- */

static INLINED ferry_status start_copy(const char *call, ferry_window *window,
                                       const window_access *access)
{
    TRY(enter_for(call, window, access));
    return world_leave(window->comm->world, window_start_copy(window, access));
}

static window_access put_of(const ferry_put_entry *put)
{
    return (window_access){ACCESS_PUT, put->rank, put->offset, put->bytes, .from = put->from};
}

ferry_status ferry_put(ferry_window *window, const void *from, size_t bytes, int rank,
                       size_t offset)
{
    return start_copy("put", window,
                      &(window_access){ACCESS_PUT, rank, offset, bytes, .from = from});
}

ferry_status ferry_get(ferry_window *window, void *to, size_t bytes, int rank, size_t offset)
{
    return start_copy("get", window, &(window_access){ACCESS_GET, rank, offset, bytes, .to = to});
}

static ferry_status put_all(ferry_window *window, size_t n, const ferry_put_entry *puts)
{
    for (size_t i = 0; i < n; i++) {
        const window_access access = put_of(&puts[i]);
        if (check_access("put", window, &access) != FERRY_OK ||
            check_attached("put", window, &access) != FERRY_OK)
            return REFUSE("put_batch", "entry %zu: %s", i, ferry_last_error());
    }
    for (size_t i = 0; i < n; i++) {
        const window_access access = put_of(&puts[i]);
        TRY(window_start_copy(window, &access));
    }
    return FERRY_OK;
}

ferry_status ferry_put_batch(ferry_window *window, size_t n, const ferry_put_entry *puts)
{
    TRY(check_given("put_batch", window, "the window"));
    if (n > 0)
        TRY(check_given("put_batch", puts, "the array of puts"));
    TRY(world_enter(window->comm->world));
    return world_leave(window->comm->world, put_all(window, n, puts));
}

/* ---- Atomic accesses ------------------------------------------------------------------------ */

/* Fills in what follows from the type and the count. */
static INLINED ferry_status resolve(const char *call, window_access *access, size_t count)
{
    const bool combines = access->kind == ACCESS_UPDATE && access->op != FERRY_NO_OP;
    if (combines && (access->op == FERRY_AVG || reduce_is_user_op(access->op)))
        return REFUSE(call, "a window cannot combine by %s",
                      access->op == FERRY_AVG ? "FERRY_AVG" : "a user operation");
    ferry_call resolved;
    resolved.type = access->type;
    resolved.op = access->op;
    if (reduce_resolve_type(&resolved) != FERRY_OK ||
        (combines && reduce_resolve_op(&resolved) != FERRY_OK))
        return REFUSE(call, "%s", ferry_last_error());
    if (resolved.element_bytes > ATOMIC_BYTES_MAX)
        return REFUSE(call, "an element has %zu bytes, but at most %d can be atomic",
                      resolved.element_bytes, ATOMIC_BYTES_MAX);
    access->type = resolved.type;
    access->op = resolved.op;
    access->element_bytes = resolved.element_bytes;
    return check_size(call, count, resolved.element_bytes, &access->bytes);
}

static INLINED ferry_status start_atomic(const char *call, ferry_window *window,
                                         window_access *access, size_t count)
{
    TRY(resolve(call, access, count));
    if (window && window->comm->on_device)
        return error_set(FERRY_ERR_UNSUPPORTED, "%s: a window on a device has no atomic accesses",
                         call);
    TRY(enter_for(call, window, access));
    return world_leave(window->comm->world, window_start_atomic(window, access));
}

ferry_status ferry_accumulate(ferry_window *window, const void *from, size_t count, ferry_type type,
                              ferry_op op, int rank, size_t offset)
{
    if (op == FERRY_NO_OP)
        return REFUSE("accumulate", "%s is for ferry_fetch_op() alone", "FERRY_NO_OP");
    window_access access = {ACCESS_UPDATE, rank, offset, .from = from, .type = type, .op = op};
    return start_atomic("accumulate", window, &access, count);
}

ferry_status ferry_fetch_op(ferry_window *window, const void *from, void *old, size_t count,
                            ferry_type type, ferry_op op, int rank, size_t offset)
{
    if (count > 0)
        TRY(check_given("fetch_op", old, "the place for the old values"));
    window_access access = {
        ACCESS_UPDATE, rank,         offset,  .from = op == FERRY_NO_OP ? NULL : from,
        .to = old,     .type = type, .op = op};
    return start_atomic("fetch_op", window, &access, count);
}

ferry_status ferry_compare_swap(ferry_window *window, const void *from, const void *expected,
                                void *old, ferry_type type, int rank, size_t offset)
{
    TRY(check_given("compare_swap", expected, "the expected value"));
    TRY(check_given("compare_swap", old, "the place for the old value"));
    window_access access = {
        ACCESS_COMPARE, rank, offset, .from = from, .to = old, .type = type, .expected = expected};
    return start_atomic("compare_swap", window, &access, 1);
}

/* ---- Flushes and fences --------------------------------------------------------------------- */

static INLINED ferry_status flush(const char *call, ferry_window *window, int rank, bool only_local)
{
    TRY(check_given(call, window, "the window"));
    if (rank != FERRY_ALL_RANKS)
        TRY(check_rank(call, window->comm, rank, "the rank"));
    world *const w = window->comm->world;
    TRY(world_enter(w));
    return world_leave(w, window_flush(window, rank, only_local));
}

ferry_status ferry_flush(ferry_window *window, int rank)
{
    return flush("flush", window, rank, false);
}

ferry_status ferry_flush_local(ferry_window *window, int rank)
{
    return flush("flush_local", window, rank, true);
}

ferry_status ferry_iflush_local(ferry_window *window, int rank, ferry_request **request)
{
    TRY(check_given("iflush_local", request, "the place for the request"));
    *request = NULL;
    TRY(check_given("iflush_local", window, "the window"));
    TRY(check_on_host("iflush_local", window->comm));
    TRY(check_rank("iflush_local", window->comm, rank, "the rank"));
    world *const w = window->comm->world;
    TRY(world_enter(w));
    ferry_request *mark = NULL;
    const ferry_status status = window_iflush_local(window, rank, &mark);
    return world_leave(w, mark ? outcome_hand_over(mark, status, request) : status);
}

ferry_status ferry_fence(ferry_window *window)
{
    WAITING_IN("fence");
    TRY(check_given("fence", window, "the window"));
    TRY(world_enter(window->comm->world));
    return world_leave(window->comm->world, window_fence(window));
}
