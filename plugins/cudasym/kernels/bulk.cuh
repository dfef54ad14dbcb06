/* The barrier kernels: ranks load from and store to each other's memory, between a barrier that
 * says "my buffers are ready" and one that says "I have finished with yours".
 *
 * At the first, the ranks compare where their buffers lie. If that is the same place of the same
 * window everywhere, they work on the buffers themselves. If not, they all copy through scratch
 * memory, a tile at a time. So the host picks a kernel without looking at any pointer. */
#ifndef CUDASYM_BULK_CUH
#define CUDASYM_BULK_CUH

#include "barrier.cuh"
#include "greeting.cuh"
#include "move.cuh"

/* What lies between the barriers, on buffers whose shares are `pitch` bytes apart. */
struct Pass {
    symmetric_address in, out;
    uint64_t bytes, pitch;
    uint32_t block, blocks; /* those of a rank that share it */
};

/* Whole warps take turns, first among the ranks and then among the blocks. */
DEVICE Crew crew_of(const Pass &pass, uint32_t rank, uint32_t ranks)
{
    const uint32_t warp = (thread_index() / WARP_THREADS * pass.blocks + pass.block) * ranks + rank;
    return {warp * WARP_THREADS + thread_index() % WARP_THREADS,
            thread_count() * pass.blocks * ranks};
}

template <kernel_pattern Pattern, typename All> DEVICE void run_pass(Call call, const Pass &pass)
{
    const uint64_t share = call.rank * pass.pitch;
    if constexpr (Pattern == ALLREDUCE)
        move<All, All>(call, pass.in, pass.out, pass.bytes, crew_of(pass, call.rank, call.ranks));
    else if constexpr (Pattern == ALLGATHER)
        move<Own, All>(call, pass.in, pass.out + share, pass.bytes, crew_of(pass, 0, 1));
    else
        move<All, Own>(call, pass.in + share, pass.out, pass.bytes, crew_of(pass, 0, 1));
}

template <kernel_pattern Pattern, kernel_reach Reach> DEVICE void run(Call call, const Pass &pass)
{
    if constexpr (Reach == MULTICAST)
        run_pass<Pattern, Switch>(call, pass);
    else if (Pattern != ALLGATHER && call.ranks <= 2)
        run_pass<Pattern, Peers<2>>(call, pass);
    else if (Pattern != ALLGATHER && call.ranks <= 4)
        run_pass<Pattern, Peers<4>>(call, pass);
    else
        run_pass<Pattern, Peers<RANKS_MAX>>(call, pass);
}

enum Route { GIVE_UP, DIRECT, THROUGH_SCRATCH };

/* If one rank's are not, no rank touches another's buffers. */
DEVICE bool has_reachable_buffers(Call call)
{
    return call.in_place != NO_PLACE && call.out_place != NO_PLACE;
}

/* Every block of every rank sees the same places, and so takes the same route. */
template <kernel_reach Reach> DEVICE Route enter(Call call, Counters &counters)
{
    const symmetric_address places = in_head(call, offsetof(block_head, places));
    const uint32_t peer = own_peer();
    if (peer < call.ranks)
        store_pack(on_rank(call, places, peer) + call.rank * PACK_BYTES,
                   {call.in_place, call.out_place});
    greet(call, counters, call.signature);
    arrive<Reach>(call, counters);
    if (!block_agrees(await_greeting(call, counters)) || !await_arrivals<Reach>(call, counters))
        return GIVE_UP;

    Pack theirs = {call.in_place, call.out_place};
    if (peer < call.ranks)
        theirs = load_pack(places.local + peer * PACK_BYTES);
    if (!block_agrees(await_greeting(call, counters))) /* a peer may have withdrawn meanwhile */
        return GIVE_UP;
    const bool same = theirs.low == call.in_place && theirs.high == call.out_place;
    return block_agrees(has_reachable_buffers(call) && same) ? DIRECT : THROUGH_SCRATCH;
}

/* The block copies `bytes` of each share within this rank's memory. */
DEVICE void copy_shares(Call call, symmetric_address from, uint64_t from_pitch,
                        symmetric_address to, uint64_t to_pitch, uint64_t bytes, uint32_t shares)
{
    ROLLED
    for (uint32_t share = 0; share < shares; share++)
        move<Own, Own>(call, from + share * from_pitch, to + share * to_pitch, bytes,
                       {thread_index(), thread_count()});
}

/* A block's barriers order only its own accesses, so it has scratch and tiles of its own. Only the
 * buffers that peers touch go through it. */
template <kernel_pattern Pattern, kernel_reach Reach>
DEVICE bool run_through_scratch(Call call, Counters &counters)
{
    const symmetric_address scratch =
        call.control + (call.scratch_offset + block_index() * call.scratch_bytes);
    const uint32_t shares = Pattern == ALLREDUCE ? 1 : call.ranks;
    const uint64_t even = (call.bytes - 1) / block_count() / PACK_BYTES + 1;
    const uint64_t tile = smaller(even, call.scratch_bytes / shares / PACK_BYTES) * PACK_BYTES;

    /* A block with no tile still says that it has read the places, which the next call writes. */
    if (block_index() * tile >= call.bytes)
        return barrier<Reach>(call, counters);
    ROLLED
    for (uint64_t at = block_index() * tile; at < call.bytes; at += block_count() * tile) {
        const uint64_t bytes = smaller(tile, call.bytes - at);
        if (Pattern != ALLGATHER) {
            copy_shares(call, call.in + at, call.bytes, scratch, tile, bytes, shares);
            if (!barrier<Reach>(call, counters)) /* all tiles are in */
                return false;
        }
        run<Pattern, Reach>(call, {Pattern == ALLGATHER ? call.in + at : scratch,
                                   Pattern == REDUCE_SCATTER ? call.out + at : scratch, bytes, tile,
                                   0, 1});
        if (!barrier<Reach>(call, counters)) /* all have finished with them */
            return false;
        if (Pattern != REDUCE_SCATTER)
            copy_shares(call, scratch, tile, call.out + at, call.bytes, bytes, shares);
        /* The next tile comes from this block in an allreduce, but from peers in an allgather. */
        if (Pattern == ALLREDUCE)
            block_agrees(true);
        if (Pattern == ALLGATHER && at + block_count() * tile < call.bytes &&
            !barrier<Reach>(call, counters))
            return false;
    }
    return true;
}

template <kernel_pattern Pattern, kernel_reach Reach>
DEVICE bool run_directly(Call call, Counters &counters)
{
    const Pass whole = {call.in, call.out, call.bytes, call.bytes, block_index(), block_count()};
    run<Pattern, Reach>(call, whole);
    return barrier<Reach>(call, counters); /* all have finished with this rank's buffers */
}

/* Until the peer's block has withdrawn or come to the last barrier, or its process has ended. No
 * alarm cuts this short. */
template <kernel_reach Reach>
DEVICE void await_leaving(Call call, const Counters &entered, uint32_t peer, bool stayed_away)
{
    uint64_t deadline = nanoseconds() + call.patience + LAST_MOMENT_NANOSECONDS;
    while (!(unflagged(load_pack_relaxed(greeting_of(call, entered, peer).local)) & WITHDRAWN) &&
           !has_reached_next<Reach>(call, entered, peer, stayed_away) && nanoseconds() < deadline) {
        if (load_relaxed(call.alarm + offsetof(kernel_alarm, dead)) & 1U << peer)
            deadline = smaller(deadline, nanoseconds() + LAST_MOMENT_NANOSECONDS);
        pause_polling();
    }
    fence();
}

/* For a block that gives up after it has said that its buffers are ready. Peers look at its
 * greeting again after the first barrier. So if one rank has yet to greet, all will see this before
 * they touch anything. If not, they may be at work, and it waits for them. */
template <kernel_reach Reach> DEVICE void withdraw(Call call, const Counters &entered, Route route)
{
    const uint32_t peer = own_peer();
    fence(); /* the greeting also says that this block has finished with the peers' buffers */
    greet(call, entered, call.signature | WITHDRAWN);
    if (!has_reachable_buffers(call))
        return;
    bool has_come = true;
    if (peer < call.ranks) {
        fence();
        const Pack slot = load_pack_relaxed(greeting_of(call, entered, peer).local);
        has_come = has_arrived(slot, entered.calls) &&
                   (unflagged(slot) | WITHDRAWN) == (call.signature | WITHDRAWN);
    }
    if (block_agrees(has_come) && peer < call.ranks && peer != call.rank)
        await_leaving<Reach>(call, entered, peer, route == GIVE_UP);
}

template <kernel_pattern Pattern, kernel_reach Reach>
DEVICE bool run_bulk(Call call, Counters &counters)
{
    const Route route = enter<Reach>(call, counters);
    if (route == THROUGH_SCRATCH) {
        if (run_through_scratch<Pattern, Reach>(call, counters))
            return true;
        /* Nobody touches its buffers, but a peer that gave up at the first barrier waits. */
        greet(call, counters, call.signature | WITHDRAWN);
        return false;
    }
    const Counters entered = counters;
    if (route == DIRECT && run_directly<Pattern, Reach>(call, counters))
        return true;
    withdraw<Reach>(call, entered, route);
    return false;
}

#endif
