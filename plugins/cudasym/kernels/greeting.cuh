/* Every block of every kernel begins by telling its peers which call it makes, and checks theirs.
 * All kernels do it in one place, so ranks whose calls differ notice even in different kernels.
 *
 * A greeting is a flagged word, with the number of the block's call for a flag. That number's
 * parity picks one of two slots. Two are enough because nobody ends a call before all have begun
 * it. */
#ifndef CUDASYM_GREETING_CUH
#define CUDASYM_GREETING_CUH

#include "block.cuh"

/* ---- Flagged words. Each half of a slot is 4 bytes of data beside 4 of flag, written atomically,
 * so no fence is needed. ---- */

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

/* ---- Greetings. All threads call these. ------------------------------------------------------ */

/* The last threads, which a short call leaves idle, have a peer each. */
DEVICE uint32_t own_peer()
{
    return thread_count() - 1 - thread_index();
}

DEVICE symmetric_address greeting_of(Call call, const Counters &counters, uint32_t rank)
{
    return in_head(call, offsetof(block_head, greetings)) +
           (counters.calls % 2 * RANKS_MAX + rank) * SLOT_BYTES;
}

DEVICE void greet(Call call, const Counters &counters, uint64_t word)
{
    if (own_peer() < call.ranks)
        store_pack_relaxed(on_rank(call, greeting_of(call, counters, call.rank), own_peer()),
                           flagged(word, counters.calls));
}

/* Leaves both sides for the host to put into words. */
DEVICE void raise_mismatch(Call call, uint32_t peer, uint64_t theirs)
{
    if (alarm_is_raised(call))
        return;
    store_pack_relaxed(call.alarm + offsetof(kernel_alarm, signatures) + peer * sizeof(Pack),
                       {call.signature, theirs});
    fence();
    raise_alarm(call, FAULT_MISMATCH, peer);
}

/* False in a thread whose peer makes another call, or does not come. A peer that has withdrawn is
 * one that has not come. */
DEVICE bool await_greeting(Call call, const Counters &counters)
{
    const uint32_t peer = own_peer();
    if (peer >= call.ranks)
        return true;
    Spin spin;
    do {
        const Pack slot = load_pack_relaxed(greeting_of(call, counters, peer).local);
        if (!has_arrived(slot, counters.calls))
            continue;
        if (unflagged(slot) == call.signature)
            return true;
        if (unflagged(slot) != (call.signature | WITHDRAWN)) {
            raise_mismatch(call, peer, unflagged(slot));
            return false;
        }
    } while (spin.again(call, peer));
    return false;
}

#endif
