/* A block's place among the ranks: addresses, its counters, and spins that can end. */
#ifndef CUDASYM_BLOCK_CUH
#define CUDASYM_BLOCK_CUH

#include "bytes.cuh"

#include <stddef.h>

typedef const kernel_arguments &Call;

DEVICE symmetric_address operator+(symmetric_address base, uint64_t offset)
{
    return {base.local + offset, base.stride, base.multicast + offset};
}

DEVICE Address on_rank(Call call, symmetric_address at, uint32_t rank)
{
    return at.local + (uint64_t(rank) - call.rank) * at.stride;
}

/* Each rank takes its peers in another order, so that no link is everyone's first. */
DEVICE uint32_t nth_peer(Call call, uint32_t n)
{
    return call.rank + n < call.ranks ? call.rank + n : call.rank + n - call.ranks;
}

DEVICE symmetric_address in_head(Call call, size_t offset)
{
    return call.control + (block_index() * sizeof(block_head) + offset);
}

DEVICE symmetric_address scratch_of_block(Call call)
{
    return call.control + (call.scratch_offset + block_index() * call.scratch_bytes);
}

/* The threads that share some work, and this one among them. */
struct Crew {
    uint32_t index, count;
};

DEVICE Crew whole_block()
{
    return {thread_index(), thread_count()};
}

DEVICE constexpr bool reduces(kernel_pattern pattern)
{
    return pattern != ALLGATHER && pattern != BCAST;
}

/* Whether one of its buffers holds a share for every rank. */
DEVICE constexpr bool has_shares(kernel_pattern pattern)
{
    return pattern == ALLGATHER || pattern == REDUCE_SCATTER;
}

template <kernel_pattern Pattern> DEVICE bool gets_result(Call call)
{
    return Pattern == REDUCE ? call.rank == call.root : Pattern != BCAST || call.rank != call.root;
}

/* Every thread keeps its own copy. */
struct Counters {
    uint32_t ll, unicast, multicast, calls;
};

DEVICE Counters load_counters(Call call)
{
    const Pack pack = load_pack(in_head(call, 0).local);
    return {uint32_t(pack.low), uint32_t(pack.low >> 32), uint32_t(pack.high),
            uint32_t(pack.high >> 32)};
}

DEVICE void store_counters(Call call, Counters counters)
{
    const Pack pack = {counters.ll | uint64_t(counters.unicast) << 32,
                       counters.multicast | uint64_t(counters.calls) << 32};
    store_pack(in_head(call, 0).local, pack);
}

DEVICE bool alarm_is_raised(Call call)
{
    return (load_relaxed(call.alarm + offsetof(kernel_alarm, stop)) |
            load_relaxed(call.alarm + offsetof(kernel_alarm, fault))) != 0;
}

DEVICE void raise_alarm(Call call, fault_kind kind, uint32_t rank)
{
    if (!alarm_is_raised(call))
        store_relaxed(call.alarm + offsetof(kernel_alarm, fault),
                      kind | rank << 8 | call.kernel << 16 |
                          uint32_t(call.signature & SIGNATURE_CALL_MASK) << 24);
}

enum { LAST_MOMENT_NANOSECONDS = 1000000000 };

/* One wait for a peer. The alarm is across the bus, so a short wait never looks at it. */
class Spin
{
  public:
    /* After a poll that found nothing from `rank`: is it worth another? */
    METHOD bool again(Call call, uint32_t rank)
    {
        pause_polling();
        if (++polls % POLLS_BETWEEN_LOOKS != 0)
            return true;
        const uint64_t now = nanoseconds();
        if (deadline == 0)
            deadline = now + call.patience;
        /* What a rank sent before it went may still be on its way, so it gets a last moment. */
        const uint32_t gone = load_relaxed(call.alarm + offsetof(kernel_alarm, gone));
        const uint32_t suspects = rank == FAULT_ANY_RANK ? gone : gone & 1U << rank;
        if (suspects != 0)
            deadline = smaller(deadline, now + LAST_MOMENT_NANOSECONDS);
        if (now > deadline)
            raise_alarm(call, suspects != 0 ? FAULT_GONE : FAULT_TIMEOUT, rank);
        return now <= deadline && !alarm_is_raised(call);
    }

    METHOD bool was_short() const
    {
        return deadline == 0;
    }

  private:
    enum { POLLS_BETWEEN_LOOKS = 256 };
    uint32_t polls = 0;
    uint64_t deadline = 0;
};

#endif
