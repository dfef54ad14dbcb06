/* Moves a range of bytes from a source to a sink, in packs of 16 with several in flight. Either end
 * is this rank's memory, that of all ranks one by one, or that of all ranks through the switch.
 *
 * A source has fetch(), which starts the loads of one pack, finish(), which makes the pack of them,
 * and DEPTH, the number of packs to fetch before finishing the first. */
#ifndef CUDASYM_MOVE_CUH
#define CUDASYM_MOVE_CUH

#include "block.cuh"
#include "bytes.cuh"
#include "combine.cuh"

struct Own {
    enum { DEPTH = 4 };
    typedef Pack Fetched;
    static METHOD Pack fetch(Call, symmetric_address at)
    {
        return load_bytes(at.local, PACK_BYTES);
    }
    static METHOD Pack finish(Call, Pack pack)
    {
        return pack;
    }
    static METHOD void put(Call, symmetric_address at, Pack pack, uint32_t bytes)
    {
        store_bytes(at.local, pack, bytes);
    }
};

/* For up to `Ranks` ranks: the fewer there are, the more packs fit in registers. */
template <uint32_t Ranks> struct Peers {
    enum { DEPTH = RANKS_MAX / Ranks };
    struct Fetched {
        Pack of[Ranks];
    };
    static METHOD Fetched fetch(Call call, symmetric_address at)
    {
        Fetched packs = {};
        UNROLLED
        for (uint32_t rank = 0; rank < Ranks; rank++)
            if (rank < call.ranks)
                packs.of[rank] = load_pack(on_rank(call, at, rank));
        return packs;
    }
    static METHOD Pack finish(Call call, const Fetched &packs)
    {
        Words low = {}, high = {};
        UNROLLED
        for (uint32_t rank = 0; rank < Ranks; rank++) {
            low.of[rank] = packs.of[rank].low;
            high.of[rank] = packs.of[rank].high;
        }
        return {combine(low, call.ranks, call.element, call.operation),
                combine(high, call.ranks, call.element, call.operation)};
    }
    static METHOD void put(Call call, symmetric_address at, Pack pack, uint32_t bytes)
    {
        ROLLED
        for (uint32_t n = 0; n < call.ranks; n++)
            store_bytes(on_rank(call, at, nth_peer(call, n)), pack, bytes);
    }
};

struct Switch {
    enum { DEPTH = 8 };
    typedef Pack Fetched;
    static METHOD Pack fetch(Call call, symmetric_address at)
    {
        return multicast_load_sum(at.multicast, call.element);
    }
    static METHOD Pack finish(Call, Pack pack)
    {
        return pack;
    }
    /* Multicast has no stores of one or two bytes, so what is ragged goes to each rank. */
    static METHOD void put(Call call, symmetric_address at, Pack pack, uint32_t bytes)
    {
        if (is_whole_pack(at.multicast, bytes))
            multicast_store_pack(at.multicast, pack);
        else
            Peers<RANKS_MAX>::put(call, at, pack, bytes);
    }
};

/* The threads that share a range, and this one among them. */
struct Crew {
    uint32_t index, count;
};

/* Bytes that lie within one aligned pack. From other ranks the whole pack is loaded, in one trip:
 * it lies within their window, and what is not wanted is dropped. */
template <typename Source> DEVICE Pack fetch_edge(Call call, symmetric_address at, uint32_t bytes)
{
    if constexpr (std::is_same_v<Source, Own>) {
        return load_ragged(at.local, bytes);
    } else {
        const uint64_t skew = at.local % PACK_BYTES;
        return drop_bytes(Source::finish(call, Source::fetch(call, at + -skew)), uint32_t(skew));
    }
}

/* Packs are aligned on the side that crosses the links. One thread reads a pack and then writes it,
 * so `from` may be `to`. */
template <typename Source, typename Sink>
DEVICE void move(Call call, symmetric_address from, symmetric_address to, uint64_t bytes, Crew crew)
{
    const Address aligned = std::is_same_v<Source, Own> ? to.local : from.local;
    const uint64_t head = smaller<uint64_t>(-aligned % PACK_BYTES, bytes);
    const uint64_t end = bytes - (bytes - head) % PACK_BYTES;
    const uint64_t step = uint64_t(crew.count) * PACK_BYTES;

    ROLLED
    for (uint64_t at = head + crew.index * PACK_BYTES; at < end; at += Source::DEPTH * step) {
        typename Source::Fetched fetched[Source::DEPTH] = {};
        UNROLLED
        for (uint32_t i = 0; i < Source::DEPTH; i++)
            if (at + i * step < end)
                fetched[i] = Source::fetch(call, from + (at + i * step));
        UNROLLED
        for (uint32_t i = 0; i < Source::DEPTH; i++)
            if (at + i * step < end)
                Sink::put(call, to + (at + i * step), Source::finish(call, fetched[i]), PACK_BYTES);
    }

    /* The last two threads have the least to do, and take the ragged ends. */
    const uint32_t from_last = crew.count - 1 - crew.index;
    const uint64_t edge = from_last == 0 ? 0 : end;
    const uint32_t edge_bytes = uint32_t(from_last == 0 ? head : bytes - end);
    if (from_last < 2 && edge_bytes > 0)
        Sink::put(call, to + edge, fetch_edge<Source>(call, from + edge, edge_bytes), edge_bytes);
}

#endif
