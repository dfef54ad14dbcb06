/* Every block of a collective begins by telling its peers which call it makes, and checks theirs.
 * All kernels do it in one place, so ranks whose calls differ notice even in different kernels.
 *
 * A greeting is a flagged word, with the number of the block's call for a flag. That number's
 * parity picks one of two slots. Two are enough because nobody ends a call before all have begun
 * it. */
#ifndef CUDASYM_GREETING_CUH
#define CUDASYM_GREETING_CUH

#include "flags.cuh"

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
        post_word(on_rank(call, greeting_of(call, counters, call.rank), own_peer()), word,
                  counters.calls);
}

/* Leaves both sides for the host to put into words. */
DEVICE void raise_mismatch(Call call, fault_kind kind, uint32_t peer, Pack sides)
{
    if (alarm_is_raised(call))
        return;
    const size_t table = kind == FAULT_MISMATCH ? offsetof(kernel_alarm, signatures)
                                                : offsetof(kernel_alarm, envelopes);
    store_pack_relaxed(call.alarm + table + peer * sizeof(Pack), sides);
    fence();
    raise_alarm(call, kind, peer);
}

/* False in a thread whose peer makes another call, or does not come. A peer that has withdrawn is
 * one that has not come. */
DEVICE bool await_greeting(Call call, const Counters &counters, Spin &spin)
{
    const uint32_t peer = own_peer();
    if (peer >= call.ranks)
        return true;
    do {
        const Pack slot = load_pack_relaxed(greeting_of(call, counters, peer).local);
        if (!has_arrived(slot, counters.calls))
            continue;
        if (unflagged(slot) == call.signature)
            return true;
        if (unflagged(slot) != (call.signature | WITHDRAWN)) {
            raise_mismatch(call, FAULT_MISMATCH, peer, {call.signature, unflagged(slot)});
            return false;
        }
    } while (spin.again(call, peer));
    return false;
}

/* For a block that gives up while `peer` may be at work on its buffers. It stays until that rank
 * has finished, has marked its signature in `slot` as withdrawn, or its process has ended. No alarm
 * cuts this short. */
template <typename Test>
DEVICE void stay_for(Call call, uint32_t peer, Address slot, Test has_finished)
{
    uint64_t deadline = nanoseconds() + call.patience + LAST_MOMENT_NANOSECONDS;
    while (!(unflagged(load_pack_relaxed(slot)) & WITHDRAWN) && !has_finished() &&
           nanoseconds() < deadline) {
        if (load_relaxed(call.alarm + offsetof(kernel_alarm, dead)) & 1U << peer)
            deadline = smaller(deadline, nanoseconds() + LAST_MOMENT_NANOSECONDS);
        pause_polling();
    }
    fence();
}

#endif
