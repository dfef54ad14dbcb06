/* Combines 8 bytes from every rank, in the reproducible order.
 *
 * Type and operation are chosen at run time, or there would be hundreds of kernels. The sums that
 * training is made of are inlined, and the rest share one function. A sum makes that choice and its
 * tests of the number of ranks once for several elements, or narrow types would be limited by
 * instructions and not by links. */
#ifndef CUDASYM_COMBINE_CUH
#define CUDASYM_COMBINE_CUH

#include "block.cuh"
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
        /* -0 is below +0, and a NaN wins. With && and || the threads would branch apart. */
        const bool below = (left < right) | ((left == right) & sign_bit(left));
        return (left != left) | ((right == right) & (below == least)) ? left : right;
    }
}

template <typename Type, uint32_t Count> struct Lanes {
    typename Type::Value of[Count];
};

/* The elements from bit `shift` on, of those of `Span` ranks from `First` that exist. */
template <typename Type, kernel_operation Operation, uint32_t Count, uint32_t First = 0,
          uint32_t Span = RANKS_MAX>
DEVICE Lanes<Type, Count> fold(const Words &words, uint32_t ranks, uint32_t shift)
{
    typedef typename Type::Bits Bits;
    Lanes<Type, Count> left;
    if constexpr (Span == 1) {
        UNROLLED
        for (uint32_t i = 0; i < Count; i++)
            left.of[i] = Type::widen(Bits(words.of[First] >> shift >> 8 * sizeof(Bits) * i));
    } else {
        constexpr uint32_t half = Span / 2;
        left = fold<Type, Operation, Count, First, half>(words, ranks, shift);
        if (First + half >= ranks)
            return left;
        const auto right = fold<Type, Operation, Count, First + half, half>(words, ranks, shift);
        UNROLLED
        for (uint32_t i = 0; i < Count; i++)
            left.of[i] = apply<Operation>(left.of[i], right.of[i]);
    }
    return left;
}

/* `Count` elements at a time. */
template <typename Type, kernel_operation Operation, uint32_t Count>
DEVICE uint64_t combine_by(const Words &words, uint32_t ranks, bool average)
{
    constexpr uint32_t bits = 8 * sizeof(typename Type::Bits);
    uint64_t result = 0;
    ROLLED
    for (uint32_t shift = 0; shift < 64; shift += Count * bits) {
        Lanes<Type, Count> lanes = fold<Type, Operation, Count>(words, ranks, shift);
        if (average) {
            UNROLLED
            for (uint32_t i = 0; i < Count; i++)
                lanes.of[i] /= typename Type::Value(ranks);
        }
        uint64_t packed = 0;
        UNROLLED
        for (uint32_t i = 0; i < Count; i++)
            packed |= uint64_t(Type::narrow(lanes.of[i])) << i * bits;
        result |= packed << shift;
    }
    return result;
}

template <typename Type>
DEVICE uint64_t combine_as(const Words &words, uint32_t ranks, uint32_t operation)
{
    constexpr uint32_t size = sizeof(typename Type::Bits), at_once = size == 1 ? 4 : 8 / size;
    if (operation == OPERATION_MIN)
        return combine_by<Type, OPERATION_MIN, 1>(words, ranks, false);
    if (operation == OPERATION_MAX)
        return combine_by<Type, OPERATION_MAX, 1>(words, ranks, false);
    return combine_by<Type, OPERATION_SUM, at_once>(words, ranks, operation == OPERATION_AVG);
}

OUTLINED uint64_t combine_any(Words words, uint32_t ranks, uint32_t element, uint32_t operation)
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

/* For up to `Ranks` ranks. */
template <uint32_t Ranks = RANKS_MAX> DEVICE uint64_t combine(Call call, const Words &words)
{
    const uint32_t ranks = smaller(call.ranks, Ranks);
    if (call.operation == OPERATION_SUM && call.element == ELEMENT_FLOAT32)
        return combine_by<Plain<float, uint32_t>, OPERATION_SUM, 2>(words, ranks, false);
    if (call.operation == OPERATION_SUM && call.element == ELEMENT_BFLOAT16)
        return combine_by<Bfloat16, OPERATION_SUM, 4>(words, ranks, false);
    return combine_any(words, ranks, call.element, call.operation);
}

DEVICE uint32_t bytes_of(uint32_t element)
{
    if (element == ELEMENT_FLOAT64 || element >= ELEMENT_INT64)
        return 8;
    if (element == ELEMENT_FLOAT32 || element >= ELEMENT_INT32)
        return 4;
    return element <= ELEMENT_BFLOAT16 ? 2 : 1;
}

#endif
