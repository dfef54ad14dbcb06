/* Packs a call into a word, and reads that back. */
#include "picker.h"

#include <inttypes.h>
#include <stdio.h>

/* A collective, a type and an operation each have a field. All opaque types are one. */
enum {
    FIELD_BITS = 5,
    FIELD_MASK = SIGNATURE_CALL_MASK,
    TYPE_AT = FIELD_BITS,
    OP_AT = 2 * FIELD_BITS,
    FORM_AT = 16,
    FORM_MASK = 3,
    ROOT_AT = 18,
    ROOT_MASK = RANKS_MAX - 1,
    BYTES_AT = 21
};
_Static_assert(WITHDRAWN == 1 << 3 * FIELD_BITS, "that bit lies between those fields and the form");

uint64_t signature_of(const ferry_call *call)
{
    const uint64_t type =
        call->type - FERRY_BYTE < FIELD_MASK ? call->type - FERRY_BYTE : FIELD_MASK;
    const uint64_t op = call->op ? call->op - FERRY_SUM : FIELD_MASK;
    const uint64_t bytes =
        counts_differ_by_rank(call->collective) ? 0 : call->count * call->element_bytes;
    return bytes << BYTES_AT | (uint64_t)call->root << ROOT_AT | (uint64_t)call->form << FORM_AT |
           op << OP_AT | type << TYPE_AT | (uint64_t)call->collective;
}

const char *signature_name(uint64_t signature)
{
    return (signature & FIELD_MASK) == GROUP_SIGNATURE
               ? "a group of messages"
               : ferry_collective_name((ferry_collective)(signature & FIELD_MASK));
}

static bool has_root(ferry_collective kind)
{
    return kind == FERRY_BCAST || kind == FERRY_REDUCE || kind == FERRY_GATHER ||
           kind == FERRY_GATHERV || kind == FERRY_SCATTER || kind == FERRY_SCATTERV;
}

void signature_describe(uint64_t signature, char *text, size_t capacity)
{
    static const char *const forms[FORM_MASK + 1] = {"", "non-blocking ", "planned ", ""};
    const char *const form = forms[signature >> FORM_AT & FORM_MASK];
    const ferry_collective kind = (ferry_collective)(signature & FIELD_MASK);
    if (signature == GROUP_SIGNATURE || kind == FERRY_BARRIER) {
        (void)snprintf(text, capacity, "%s%s", form, signature_name(signature));
        return;
    }
    const ferry_type type = FERRY_BYTE + (ferry_type)(signature >> TYPE_AT & FIELD_MASK);
    const char *const op = ferry_op_name(FERRY_SUM + (ferry_op)(signature >> OP_AT & FIELD_MASK));
    const size_t element_bytes = ferry_type_size(type);
    char count[24] = "", root[16] = "";
    if (!counts_differ_by_rank(kind))
        (void)snprintf(count, sizeof count, "%" PRIu64 " ",
                       (signature >> BYTES_AT) / (element_bytes ? element_bytes : 1));
    if (has_root(kind))
        (void)snprintf(root, sizeof root, " at root %d", (int)(signature >> ROOT_AT & ROOT_MASK));
    (void)snprintf(text, capacity, "%s%s of %s%s%s%s%s", form, signature_name(signature), count,
                   element_bytes ? ferry_type_name(type) : "opaque bytes", op ? " with " : "",
                   op ? op : "", root);
}
