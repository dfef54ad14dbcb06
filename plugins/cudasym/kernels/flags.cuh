/* Flagged words. A slot holds one word: each of its halves is 4 bytes of data beside 4 of flag,
 * written atomically, so no fence is needed. */
#ifndef CUDASYM_FLAGS_CUH
#define CUDASYM_FLAGS_CUH

#include "block.cuh"

DEVICE Pack flagged(uint64_t word, uint32_t flag)
{
    return {uint64_t(flag) << 32 | uint32_t(word), uint64_t(flag) << 32 | word >> 32};
}

DEVICE bool has_arrived(Pack slot, uint32_t flag)
{
    return slot.low >> 32 == flag && slot.high >> 32 == flag;
}

DEVICE uint64_t unflagged(Pack slot)
{
    return uint32_t(slot.low) | slot.high << 32;
}

DEVICE void post_word(Address slot, uint64_t word, uint32_t flag)
{
    store_pack_relaxed(slot, flagged(word, flag));
}

/* Words that are data need no order. Those that hand over a buffer do. */
enum Order { RELAXED, ACQUIRE };

/* Polls neighbouring slots at once, until `peer` has posted all of them. */
template <Order Ordered = RELAXED, uint32_t Count>
DEVICE bool await_words(Call call, Address slots, uint32_t flag, uint32_t peer,
                        uint64_t (&words)[Count])
{
    for (Spin spin;;) {
        bool all = true;
        UNROLLED
        for (uint32_t i = 0; i < Count; i++) {
            const Address at = slots + i * SLOT_BYTES;
            const Pack slot = Ordered == ACQUIRE && i == Count - 1 ? load_pack_acquire(at)
                                                                   : load_pack_relaxed(at);
            words[i] = unflagged(slot);
            all &= has_arrived(slot, flag);
        }
        if (all)
            return true;
        if (!spin.again(call, peer))
            return false;
    }
}

/* A slot keeps its flag until it is next used, which may be 2^32 turns later. So before a flag can
 * come round again, the slots' reader gives them all one that it will not be waiting for. */
DEVICE void reset_slots(Address slots, uint32_t bytes, uint32_t flag, Crew crew)
{
    ROLLED
    for (uint32_t at = crew.index * SLOT_BYTES; at < bytes; at += crew.count * SLOT_BYTES)
        post_word(slots + at, 0, flag);
    fence_aliases();
    fence();
}

#endif
