/* Barriers between the blocks of one index on all ranks. All that a block wrote before one is
 * visible to the others after it. All threads call, and all get false if the block gave up. */
#ifndef CUDASYM_BARRIER_CUH
#define CUDASYM_BARRIER_CUH

#include "block.cuh"

/* A peer may be one barrier ahead, and counters wrap: hence the sign of a difference. */
DEVICE bool await_epoch(Call call, Address inbox, uint32_t epoch, uint32_t rank)
{
    Spin spin;
    while (int32_t(load_acquire(inbox) - epoch) < 0)
        if (!spin.again(call, rank))
            return false;
    return true;
}

/* By unicast, thread p tells rank p. By multicast, one thread adds 1 on every rank. */
template <kernel_reach Reach> DEVICE void arrive(Call call, Counters &counters)
{
    block_agrees(true);
    if constexpr (Reach == MULTICAST) {
        counters.multicast += call.ranks;
        if (thread_index() != 0)
            return;
        fence_aliases();
        multicast_increment_release(in_head(call, offsetof(block_head, multicast_inbox)).multicast);
    } else {
        const symmetric_address inbox =
            in_head(call, offsetof(block_head, inbox) + call.rank * sizeof(uint32_t));
        counters.unicast++;
        if (thread_index() < call.ranks)
            store_release(on_rank(call, inbox, thread_index()), counters.unicast);
    }
}

template <kernel_reach Reach> DEVICE bool await_arrivals(Call call, const Counters &counters)
{
    const uint32_t thread = thread_index();
    bool met = true;
    if (Reach == MULTICAST && thread == 0) {
        const Address inbox = in_head(call, offsetof(block_head, multicast_inbox)).local;
        met = await_epoch(call, inbox, counters.multicast, FAULT_ANY_RANK);
        fence_aliases();
    } else if (Reach == UNICAST && thread < call.ranks) {
        const Address inboxes = in_head(call, offsetof(block_head, inbox)).local;
        met = await_epoch(call, inboxes + thread * sizeof(uint32_t), counters.unicast, thread);
    }
    return block_agrees(met);
}

/* Whether `rank` has come to the barrier after the one that made `counters`. A multicast count
 * tells only of all ranks together, of which this one may have stayed away. */
template <kernel_reach Reach>
DEVICE bool has_reached_next(Call call, const Counters &counters, uint32_t rank, bool stayed_away)
{
    if constexpr (Reach == MULTICAST) {
        const Address inbox = in_head(call, offsetof(block_head, multicast_inbox)).local;
        return int32_t(load_acquire(inbox) - (counters.multicast + call.ranks - stayed_away)) >= 0;
    } else {
        const Address inboxes = in_head(call, offsetof(block_head, inbox)).local;
        return int32_t(load_acquire(inboxes + rank * sizeof(uint32_t)) - counters.unicast) > 0;
    }
}

template <kernel_reach Reach> DEVICE bool barrier(Call call, Counters &counters)
{
    arrive<Reach>(call, counters);
    return await_arrivals<Reach>(call, counters);
}

#endif
