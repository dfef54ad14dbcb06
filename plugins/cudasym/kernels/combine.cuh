/* Combines 8 bytes from every rank, in the order of promise 7.
 *
 * Type and operation are chosen at run time, in one function that is not inlined. Links and memory
 * limit these kernels, not arithmetic, and so there are eleven of them and not two hundred. */
#ifndef CUDASYM_COMBINE_CUH
#define CUDASYM_COMBINE_CUH

#include "numbers.cuh"

#include <type_traits>

struct Words {
    uint64_t of[RANKS_MAX];
};

template <typename Value> DEVICE bool sign_bit(Value value)
{
    return same_bits<std::conditional_t<sizeof(Value) == 4, int32_t, int64_t>>(value) < 0;
}

template <kernel_operation Operation, typename Value> DEVICE Value apply(Value left, Value right)
{
    constexpr bool least = Operation == OPERATION_MIN;
    if constexpr (Operation == OPERATION_SUM && std::is_integral_v<Value>) {
        return Value(std::make_unsigned_t<Value>(left) + std::make_unsigned_t<Value>(right));
    } else if constexpr (Operation == OPERATION_SUM) {
        return left + right;
    } else if constexpr (std::is_integral_v<Value>) {
        return (left < right) == least ? left : right;
    } else {
        const bool below = left < right || (left == right && sign_bit(left)); /* -0 is below +0 */
        return left != left || (right == right && below == least) ? left : right; /* a NaN wins */
    }
}

/* Neighbours first, then pairs of pairs: [lo, hi) splits at the largest power of two below it. */
template <kernel_operation Operation, typename Value>
DEVICE Value fold(Value (&values)[RANKS_MAX], uint32_t ranks)
{
    UNROLLED
    for (uint32_t step = 1; step < RANKS_MAX; step *= 2) {
        UNROLLED
        for (uint32_t left = 0; left < RANKS_MAX; left += 2 * step)
            if (left + step < ranks)
                values[left] = apply<Operation>(values[left], values[left + step]);
    }
    return values[0];
}

template <typename Type>
DEVICE uint64_t combine_as(const Words &words, uint32_t ranks, uint32_t operation)
{
    typedef typename Type::Bits Bits;
    typedef typename Type::Value Value;
    uint64_t result = 0;
    ROLLED
    for (uint32_t shift = 0; shift < 64; shift += 8 * sizeof(Bits)) {
        Value values[RANKS_MAX];
        UNROLLED
        for (uint32_t rank = 0; rank < RANKS_MAX; rank++)
            values[rank] = Type::widen(Bits(words.of[rank] >> shift));
        Value value = operation == OPERATION_MIN   ? fold<OPERATION_MIN>(values, ranks)
                      : operation == OPERATION_MAX ? fold<OPERATION_MAX>(values, ranks)
                                                   : fold<OPERATION_SUM>(values, ranks);
        if (operation == OPERATION_AVG)
            value /= Value(ranks);
        result |= uint64_t(Type::narrow(value)) << shift;
    }
    return result;
}

OUTLINED uint64_t combine(Words words, uint32_t ranks, uint32_t element, uint32_t operation)
{
    switch (element) {
    case ELEMENT_FLOAT32:
        return combine_as<Plain<float, uint32_t>>(words, ranks, operation);
    case ELEMENT_FLOAT16:
        return combine_as<Float16>(words, ranks, operation);
    case ELEMENT_BFLOAT16:
        return combine_as<Bfloat16>(words, ranks, operation);
    case ELEMENT_FLOAT8_E4M3:
        return combine_as<Float8E4M3>(words, ranks, operation);
    case ELEMENT_FLOAT8_E5M2:
        return combine_as<Float8E5M2>(words, ranks, operation);
    case ELEMENT_FLOAT64:
        return combine_as<Plain<double, uint64_t>>(words, ranks, operation);
    case ELEMENT_INT32:
        return combine_as<Plain<int32_t, uint32_t>>(words, ranks, operation);
    case ELEMENT_UINT32:
        return combine_as<Plain<uint32_t, uint32_t>>(words, ranks, operation);
    case ELEMENT_INT64:
        return combine_as<Plain<int64_t, uint64_t>>(words, ranks, operation);
    default:
        return combine_as<Plain<uint64_t, uint64_t>>(words, ranks, operation);
    }
}

#endif
