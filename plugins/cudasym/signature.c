/* Packs a call into a word, and reads that back. */
#include "picker.h"

#include <inttypes.h>
#include <stdio.h>

/* A kernel, a type and an operation each have a field. All opaque types are one. */
enum {
    FIELD_BITS = 5,
    FIELD_MASK = 31,
    TYPE_AT = FIELD_BITS,
    OP_AT = 2 * FIELD_BITS,
    FORM_AT = 16,
    FORM_MASK = 3,
    BYTES_AT = 18
};
_Static_assert(WITHDRAWN == 1 << 3 * FIELD_BITS, "that bit lies between those fields and the form");

uint64_t signature_of(const ferry_call *call, const pick *chosen)
{
    const uint64_t type =
        call->type - FERRY_BYTE < FIELD_MASK ? call->type - FERRY_BYTE : FIELD_MASK;
    const uint64_t op = call->op ? call->op - FERRY_SUM : FIELD_MASK;
    return (uint64_t)(call->count * call->element_bytes) << BYTES_AT |
           (uint64_t)call->form << FORM_AT | op << OP_AT | type << TYPE_AT |
           (uint64_t)chosen->kernel;
}

void signature_describe(uint64_t signature, char *text, size_t capacity)
{
    const ferry_type type = FERRY_BYTE + (ferry_type)(signature >> TYPE_AT & FIELD_MASK);
    const char *const op = ferry_op_name(FERRY_SUM + (ferry_op)(signature >> OP_AT & FIELD_MASK));
    static const char *const forms[FORM_MASK + 1] = {"", "non-blocking ", "planned ", ""};
    const size_t element_bytes = ferry_type_size(type);
    (void)snprintf(
        text, capacity, "%s%s of %" PRIu64 " %s%s%s", forms[signature >> FORM_AT & FORM_MASK],
        kernels[signature & FIELD_MASK].collective,
        (signature >> BYTES_AT) / (element_bytes ? element_bytes : 1),
        element_bytes ? ferry_type_name(type) : "opaque bytes", op ? " with " : "", op ? op : "");
}
