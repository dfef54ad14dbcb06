/* Inputs that are hard for the kernels, and the right results of whole vectors. */
#ifndef TESTS_REDUCE_INPUTS_H
#define TESTS_REDUCE_INPUTS_H

#include "arithmetic.h"

static inline uint64_t next_random(void)
{
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1;
    return (state ^ state >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 7 ^ state >> 32 << 32;
}

/* One element in three is an edge case or random bits. Other floats are near 1, so that their
 * results are finite and show the order of rounding. Padding is random. */
static inline void fill_inputs(const model *m, char *to, size_t count, int ranks)
{
    const uint64_t top = m->kind == REAL ? past_finite(m) : sign_bit(m) / 2;
    const uint64_t edges[] = {0, 0, 0, 1, 2, top - 1, top, top + 1, sign_bit(m) - 1};
    for (size_t i = 0; i < count; i++, to += m->bytes) {
        const uint64_t noise[2] = {next_random(), next_random()};
        const uint64_t sign = next_random() & sign_bit(m);
        const uint64_t choice = next_random() % (i % 3 ? 3 * (uint64_t)ranks : 2);
        const int32_t index = (int32_t)(next_random() % 7) - 3;
        uint64_t bits = noise[0];
        if (choice == 0)
            bits = sign | edges[next_random() % (sizeof edges / sizeof *edges)];
        else if (choice > 1 && m->kind == REAL)
            bits = sign | (((uint64_t)(bias_of(m) - 2) << m->fraction_bits) +
                           bits % (UINT64_C(4) << m->fraction_bits));
        else if (choice > 1)
            bits |= 1; /* or long products would all be 0 */
        memcpy(to, noise, m->bytes);
        memcpy(to, &bits, m->value_bytes);
        if (m->index_offset)
            memcpy(to + m->index_offset, &index, sizeof index);
    }
}

static inline void reduce_vectors(const model *m, ferry_op op, const void *const *inputs, int n,
                                  char *out, size_t count)
{
    for (size_t at = 0; at < count * m->bytes; at += m->bytes)
        model_reduce(m, op, (operands){.vectors = inputs, .at = at}, n, out + at);
}

#endif
