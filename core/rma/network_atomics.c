/* A network changes one integer at a time, so several are kept in flight. An operation that it
 * lacks is a loop of compare-and-swap. */
#include "rma/network_atomics.h"

#include "base/error.h"
#include "rma/atomics.h"
#include "runtime/failure.h"
#include "runtime/wait.h"

enum { IN_FLIGHT = 16 };

typedef struct {
    ferry_request request;
    uint64_t old, expected;
} element_state;

bool network_atomics_take(const window_access *access)
{
    return atomics_on_integers(access) && access->element_bytes >= sizeof(uint32_t) &&
           access->offset % access->element_bytes == 0;
}

static bool needs_loop(const window_access *access)
{
    const ferry_op op = access->op;
    return access->kind == ACCESS_UPDATE && op != FERRY_SUM && op != FERRY_NO_OP &&
           op != FERRY_REPLACE && op != FERRY_BAND && op != FERRY_BOR && op != FERRY_BXOR;
}

static void start(region *through, const window_access *one, element_state *state)
{
    const ferry_plugin_descriptor *const slots = through->by->slots;
    uint64_t operand = 0;
    if (one->from)
        memcpy(&operand, one->from, one->bytes);
    state->expected = state->old;
    if (one->kind == ACCESS_COMPARE)
        memcpy(&state->expected, one->expected, one->bytes);
    else if (needs_loop(one))
        operand = atomics_result(one, state->expected, operand);

    ferry_request *const request = &state->request;
    request_init(request, through->by->comm);
    request_begin(request, REQUEST_ACCESS, through->by);
    request->access = (ferry_access){.task = request->task,
                                     .region = &through->face,
                                     .buffer = &state->old,
                                     .bytes = one->bytes,
                                     .offset = one->offset,
                                     .rank = one->rank,
                                     .op = one->op == FERRY_NO_OP ? FERRY_SUM : one->op,
                                     .operand = operand,
                                     .expected = state->expected};
    const world *const w = request->comm->world;
    const bool compares = one->kind == ACCESS_COMPARE || needs_loop(one);
    (void)request_started(request, has_failed(w) ? failure_report(w)
                                   : compares    ? slots->compare_swap(&request->access)
                                                 : slots->fetch_op(&request->access));
}

static void finish(region *through, const window_access *one, element_state *state)
{
    while (wait_for(&state->request) == FERRY_OK && needs_loop(one) &&
           state->old != state->expected)
        start(through, one, state);
    if (one->to)
        memcpy(one->to, &state->old, one->bytes);
}

ferry_status network_atomics_run(region *through, const window_access *access)
{
    const world *const w = through->by->comm->world;
    const size_t size = access->element_bytes, count = access->bytes / size;
    element_state states[IN_FLIGHT];
    for (size_t first = 0; first < count && !has_failed(w); first += IN_FLIGHT) {
        const size_t n = count - first < IN_FLIGHT ? count - first : IN_FLIGHT;
        for (size_t i = 0; i < n; i++) {
            const window_access one = access_piece(access, (first + i) * size, size);
            states[i].old = 0;
            start(through, &one, &states[i]);
        }
        for (size_t i = 0; i < n; i++) {
            const window_access one = access_piece(access, (first + i) * size, size);
            finish(through, &one, &states[i]);
        }
    }
    return has_failed(w) ? failure_report(w) : FERRY_OK;
}
