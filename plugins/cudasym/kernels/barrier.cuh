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

/* Thread p tells rank p, and waits for it. */
DEVICE bool meet_by_unicast(Call call, uint32_t epoch)
{
    const symmetric_address inboxes = in_head(call, offsetof(block_head, inbox));
    const uint32_t peer = thread_index();
    if (peer >= call.ranks)
        return true;
    store_release(on_rank(call, inboxes, peer) + call.rank * sizeof epoch, epoch);
    return await_epoch(call, inboxes.local + peer * sizeof epoch, epoch, peer);
}

/* One thread adds 1 on every rank, and waits until all have done the same. */
DEVICE bool meet_by_multicast(Call call, uint32_t epoch)
{
    const symmetric_address inbox = in_head(call, offsetof(block_head, multicast_inbox));
    if (thread_index() != 0)
        return true;
    fence_aliases();
    multicast_increment_release(inbox.multicast);
    const bool met = await_epoch(call, inbox.local, epoch, FAULT_ANY_RANK);
    fence_aliases();
    return met;
}

template <kernel_reach Reach> DEVICE bool barrier(Call call, Counters &counters)
{
    block_agrees(true);
    if constexpr (Reach == MULTICAST)
        return block_agrees(meet_by_multicast(call, counters.multicast += call.ranks));
    else
        return block_agrees(meet_by_unicast(call, counters.unicast += 1));
}

#endif
