/* The barrier kernels: ranks load from and store to each other's memory, between a greeting that
 * says "my buffers are ready" and a barrier that says "I have finished with yours".
 *
 * With its greeting, a rank tells each peer where that peer sees its buffers. If all can reach all,
 * they work on the buffers themselves. If not, they all copy through scratch memory, a tile at a
 * time. So the host picks a kernel without looking at any pointer. */
#ifndef CUDASYM_BULK_CUH
#define CUDASYM_BULK_CUH

#include "barrier.cuh"
#include "greeting.cuh"
#include "move.cuh"

/* Every rank's buffers as this rank sees them. Thread r writes entry r, and the block then syncs.
 */
struct Buffers {
    Address in[RANKS_MAX], out[RANKS_MAX];
};

/* What lies between the barriers, on buffers whose shares are `pitch` bytes apart. */
struct Pass {
    Address in, out; /* this rank's own */
    Address in_multicast, out_multicast;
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

template <kernel_reach Reach, uint32_t Ranks>
DEVICE auto on_all(Call call, const Address *bases, Address multicast, uint64_t offset)
{
    if constexpr (Reach == MULTICAST)
        return Switch{{call, bases, offset}, multicast + offset};
    else
        return Peers<Ranks>{call, bases, offset};
}

template <kernel_pattern Pattern, kernel_reach Reach, uint32_t Ranks>
DEVICE void run_pass(Call call, const Pass &pass)
{
    const Buffers &all = block_memory<Buffers>();
    const uint64_t share = has_shares(Pattern) ? call.rank * pass.pitch : 0;
    const auto ins = on_all<Reach, Ranks>(call, all.in, pass.in_multicast, share);
    const auto outs = on_all<Reach, Ranks>(call, all.out, pass.out_multicast, share);
    const Crew alone = crew_of(pass, 0, 1), together = crew_of(pass, call.rank, call.ranks);
    if constexpr (Pattern == ALLREDUCE) {
        move(ins, outs, pass.bytes, pass.in, together);
    } else if constexpr (Pattern == ALLGATHER) {
        move(One{pass.in}, outs, pass.bytes, pass.out + share, alone);
    } else if constexpr (Pattern == REDUCE_SCATTER) {
        move(ins, One{pass.out}, pass.bytes, pass.in + share, alone);
    } else if constexpr (Pattern == REDUCE) {
        move(ins, One{all.out[call.root]}, pass.bytes, pass.in, together);
    } else if (call.rank != call.root) { /* so the root's links carry a bcast only once */
        move(One{all.out[call.root]}, Peers<Ranks>{call, all.out, 0, call.root}, pass.bytes,
             all.out[call.root],
             crew_of(pass, call.rank - (call.rank > call.root), call.ranks - 1));
    }
}

template <kernel_pattern Pattern, kernel_reach Reach> DEVICE void run(Call call, const Pass &pass)
{
    if constexpr (Reach == UNICAST && reduces(Pattern)) {
        if (call.ranks <= 2)
            return run_pass<Pattern, Reach, 2>(call, pass);
        if (call.ranks <= 4)
            return run_pass<Pattern, Reach, 4>(call, pass);
    }
    run_pass<Pattern, Reach, RANKS_MAX>(call, pass);
}

/* ---- Entering ------------------------------------------------------------------------------- */

enum Route { GIVE_UP, DIRECT, THROUGH_SCRATCH };

/* The switch reaches only buffers that lie at the same place on all ranks. */
template <kernel_reach Reach>
DEVICE bool can_use(Call call, const kernel_buffer &own, Address theirs, uint32_t peer)
{
    if (Reach == UNICAST || theirs == UNTOUCHED)
        return theirs != UNREACHABLE;
    return own.multicast != 0 && theirs == own.local + (uint64_t(peer) - call.rank) * own.stride;
}

/* Every block of every rank judges the same buffers, and so takes the same route.
 *
 * Earlier kernels wrote the buffers, and their end was the release. The acquire is still needed: a
 * block may start long before its peer, and its multiprocessor may cache old lines meanwhile.
 *
 * The addresses need only one set of slots, since every call has a barrier after they are read,
 * which also changes their flag. */
template <kernel_reach Reach> DEVICE Route enter(Call call, const Counters &counters)
{
    const uint32_t peer = thread_index(), flag = counters.unicast + counters.multicast + 1;
    const symmetric_address slots = in_head(call, offsetof(block_head, addresses));
    greet(call, counters, call.signature);
    if (peer < call.ranks) {
        const Address mine = on_rank(call, slots, peer) + call.rank * 2 * SLOT_BYTES;
        post_word(mine, call.in.seen_by[peer], flag);
        post_word(mine + SLOT_BYTES, call.out.seen_by[peer], flag);
    }

    Spin spin;
    bool well = await_greeting(call, counters, spin), usable = true;
    if (well && peer < call.ranks) {
        uint64_t theirs[2];
        well = await_words<ACQUIRE>(call, slots.local + peer * 2 * SLOT_BYTES, flag, peer, theirs);
        block_memory<Buffers>().in[peer] = theirs[0];
        block_memory<Buffers>().out[peer] = theirs[1];
        usable = can_use<Reach>(call, call.in, theirs[0], peer) &&
                 can_use<Reach>(call, call.out, theirs[1], peer) &&
                 (theirs[0] - call.in.seen_by[call.rank]) % PACK_BYTES == 0;
    }
    if (block_agrees(well && usable && spin.was_short()))
        return DIRECT;
    /* While this block waited for one peer, another may have withdrawn. */
    if (!block_agrees(well) || !block_agrees(await_greeting(call, counters, spin)))
        return GIVE_UP;
    return block_agrees(usable) ? DIRECT : THROUGH_SCRATCH;
}

/* ---- The two routes ------------------------------------------------------------------------- */

template <kernel_pattern Pattern, kernel_reach Reach>
DEVICE bool run_directly(Call call, Counters &counters)
{
    const Pass whole = {call.in.local, call.out.local, call.in.multicast, call.out.multicast,
                        call.bytes,    call.bytes,     block_index(),     block_count()};
    run<Pattern, Reach>(call, whole);
    return barrier<Reach>(call, counters); /* all have finished with this rank's buffers */
}

/* The block copies `bytes` of each share within this rank's memory. */
DEVICE void copy_shares(Address from, uint64_t from_pitch, Address to, uint64_t to_pitch,
                        uint64_t bytes, uint32_t shares)
{
    ROLLED
    for (uint32_t share = 0; share < shares; share++)
        copy(from + share * from_pitch, to + share * to_pitch, bytes, whole_block());
}

/* A block's barriers order only its own accesses, so it has scratch and tiles of its own. Only the
 * buffers that peers touch go through it. */
template <kernel_pattern Pattern, kernel_reach Reach>
DEVICE bool run_through_scratch(Call call, Counters &counters)
{
    const symmetric_address scratch = scratch_of_block(call);
    const uint32_t shares = has_shares(Pattern) ? call.ranks : 1;
    const uint64_t even = (call.bytes - 1) / block_count() / PACK_BYTES + 1;
    const uint64_t tile = smaller(even, call.scratch_bytes / shares / PACK_BYTES) * PACK_BYTES;
    const bool copies_in = Pattern == BCAST ? call.rank == call.root : Pattern != ALLGATHER;
    const bool copies_out = Pattern != REDUCE_SCATTER && gets_result<Pattern>(call);

    /* A block with no tile still says that it has read the addresses. */
    if (block_index() * tile >= call.bytes)
        return barrier<Reach>(call, counters);
    if (const uint32_t peer = thread_index(); peer < call.ranks)
        block_memory<Buffers>().in[peer] = block_memory<Buffers>().out[peer] =
            on_rank(call, scratch, peer);
    block_agrees(true);
    ROLLED
    for (uint64_t at = block_index() * tile; at < call.bytes; at += block_count() * tile) {
        const uint64_t bytes = smaller(tile, call.bytes - at);
        if (copies_in)
            copy_shares(call.in.local + at, call.bytes, scratch.local, tile, bytes, shares);
        if (Pattern != ALLGATHER && !barrier<Reach>(call, counters)) /* all tiles are in */
            return false;
        run<Pattern, Reach>(call, {Pattern == ALLGATHER ? call.in.local + at : scratch.local,
                                   Pattern == REDUCE_SCATTER ? call.out.local + at : scratch.local,
                                   scratch.multicast, scratch.multicast, bytes, tile, 0, 1});
        if (!barrier<Reach>(call, counters)) /* all have finished with them */
            return false;
        if (copies_out)
            copy_shares(scratch.local, tile, call.out.local + at, call.bytes, bytes, shares);
        /* The next tile comes from this block itself, or in an allgather from peers. */
        if (copies_in && copies_out)
            block_agrees(true);
        if (Pattern == ALLGATHER && at + block_count() * tile < call.bytes &&
            !barrier<Reach>(call, counters))
            return false;
    }
    return true;
}

/* ---- Giving up ------------------------------------------------------------------------------ */

/* Far longer than a store is on its way, and than a short spin. */
enum { GRACE_NANOSECONDS = 50000000 };

/* For a block that gives up after it has said that its buffers are ready. If some rank has still
 * not greeted after a grace, all will see the withdrawal before they touch anything: that rank at
 * its first look, and the others, whose wait is long, at their second. If all have, they may be at
 * work, and this block waits for them. */
template <kernel_reach Reach> DEVICE void withdraw(Call call, const Counters &entered, Route route)
{
    fence(); /* the greeting also says that this block has finished with the peers' buffers */
    greet(call, entered, call.signature | WITHDRAWN);
    if (route == THROUGH_SCRATCH || call.in.seen_by[call.rank] == UNREACHABLE ||
        call.out.seen_by[call.rank] == UNREACHABLE)
        return;
    const uint32_t peer = own_peer();
    const Address greeting = greeting_of(call, entered, peer).local;
    bool has_come = true;
    if (peer < call.ranks) {
        fence();
        for (const uint64_t end = nanoseconds() + GRACE_NANOSECONDS; nanoseconds() < end;)
            pause_polling();
        const Pack slot = load_pack_relaxed(greeting);
        has_come = has_arrived(slot, entered.calls) &&
                   (unflagged(slot) | WITHDRAWN) == (call.signature | WITHDRAWN);
    }
    if (block_agrees(has_come) && peer < call.ranks && peer != call.rank)
        stay_for(call, peer, greeting,
                 [&] { return has_reached_next<Reach>(call, entered, peer, route == GIVE_UP); });
}

template <kernel_pattern Pattern, kernel_reach Reach>
DEVICE bool run_bulk(Call call, Counters &counters)
{
    counters.calls++;
    const Counters entered = counters;
    const Route route = enter<Reach>(call, counters);
    if (route == DIRECT ? run_directly<Pattern, Reach>(call, counters)
                        : route != GIVE_UP && run_through_scratch<Pattern, Reach>(call, counters))
        return true;
    withdraw<Reach>(call, entered, route);
    return false;
}

#endif
