/* Turns a call into its code. That is a weighted sum modulo a prime, so it is sure to change with
 * the kind of call alone, the root alone, or the count by less than the prime. Receives compare
 * lengths too. */
#include "collectives/tag.h"

#include "collectives/call.h"
#include "fault/mismatch.h"

enum {
    FORMS = FERRY_PERSISTENT + 1,
    TYPES = 32, /* the last stands for the opaque ones */
    OPS = 32,   /* the first stands for none, and the last for the users' */
    COUNT_WEIGHT = 162007,
    ROOT_WEIGHT = 108581
};

_Static_assert((int)CLOSING_CODE < (int)CODES, "every code must fit");
_Static_assert((COLLECTIVES * FORMS) * (TYPES * OPS) <= CALL_CODES, "kinds must not collide");
_Static_assert(FERRY_FLOAT64_INDEX - FERRY_BYTE < TYPES - 1, "types must not collide");
_Static_assert(FERRY_REPLACE - FERRY_SUM < OPS - 2, "operations must not collide");

static uint64_t kind_of(const ferry_call *call, bool opaque)
{
    const uint64_t type = opaque ? TYPES - 1 : call->type - FERRY_BYTE;
    const uint64_t op = call->function ? OPS - 1 : call->op ? call->op - FERRY_SUM + 1 : 0;
    return (((uint64_t)call->collective * FORMS + call->form) * TYPES + type) * OPS + op;
}

/* What goes by a hash: the earlier calls, a user operation's name, an opaque element's size, and
 * the counts that all ranks know. */
static uint64_t hash_rest(const ferry_request *request, bool opaque)
{
    const ferry_call *const call = &request->call;
    uint64_t hash = request->earlier_calls;
    if (call->function)
        hash = hash_text(hash, call->op_name);
    if (opaque)
        hash = hash_word(hash, call->type);
    return hash ^ mismatch_common_counts(call, request->comm->size);
}

uint32_t tag_code(const ferry_request *request)
{
    const ferry_request *const whole = request_whole(request);
    const ferry_call *const call = &whole->call;
    const bool opaque = call->type > FERRY_FLOAT64_INDEX;
    const uint64_t count = collective_has_equal_blocks(call->collective) ? call->count : 0;
    return (uint32_t)((hash_rest(whole, opaque) % CALL_CODES + kind_of(call, opaque) +
                       count % CALL_CODES * COUNT_WEIGHT + (uint64_t)call->root * ROOT_WEIGHT) %
                      CALL_CODES);
}
