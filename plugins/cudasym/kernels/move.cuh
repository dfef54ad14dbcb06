/* Moves a range of bytes from a source to a sink, in packs of 16 with several in flight. Either end
 * is one buffer, those of all ranks one by one, or those of all ranks through the switch.
 *
 * A source has fetch(), which starts the loads of one pack, finish(), which makes the pack of them,
 * and DEPTH, the number of packs to fetch before finishing the first. At the ragged ends of a
 * range, fetch_unit() gets unit() bytes. A sink has put(). */
#ifndef CUDASYM_MOVE_CUH
#define CUDASYM_MOVE_CUH

#include "block.cuh"
#include "bytes.cuh"
#include "combine.cuh"

struct One {
    enum { DEPTH = 4 };
    typedef Pack Fetched;
    Address base;

    METHOD Pack fetch(uint64_t at) const
    {
        return load_bytes(base + at, PACK_BYTES);
    }
    static METHOD Pack finish(Pack pack)
    {
        return pack;
    }
    static METHOD uint32_t unit()
    {
        return 1;
    }
    METHOD uint64_t fetch_unit(uint64_t at) const
    {
        return load<uint8_t>(base + at);
    }
    METHOD void put(uint64_t at, Pack pack, uint32_t bytes) const
    {
        store_bytes(base + at, pack, bytes);
    }
};

/* For up to `Ranks` ranks: the fewer there are, the more packs fit in registers. As a source it
 * reduces, and the buffers must be equal modulo 16. */
template <uint32_t Ranks> struct Peers {
    enum { DEPTH = RANKS_MAX / Ranks };
    struct Fetched {
        Pack of[Ranks];
    };
    Call call;
    const Address *bases; /* one for each rank */
    uint64_t offset;
    uint32_t skipped = RANKS_MAX; /* a rank that a sink leaves out */

    METHOD Fetched fetch(uint64_t at) const
    {
        Fetched packs = {};
        UNROLLED
        for (uint32_t rank = 0; rank < Ranks; rank++)
            if (rank < call.ranks)
                packs.of[rank] = load_pack(bases[rank] + offset + at);
        return packs;
    }
    METHOD Pack finish(const Fetched &packs) const
    {
        Words low = {}, high = {};
        UNROLLED
        for (uint32_t rank = 0; rank < Ranks; rank++) {
            low.of[rank] = packs.of[rank].low;
            high.of[rank] = packs.of[rank].high;
        }
        return {combine<Ranks>(call, low), combine<Ranks>(call, high)};
    }
    METHOD uint32_t unit() const
    {
        return bytes_of(call.element);
    }
    METHOD uint64_t fetch_unit(uint64_t at) const
    {
        Words words = {};
        UNROLLED
        for (uint32_t rank = 0; rank < Ranks; rank++)
            if (rank < call.ranks)
                words.of[rank] = load_element(bases[rank] + offset + at, unit());
        return combine_any(words, call.ranks, call.element, call.operation);
    }
    METHOD void put(uint64_t at, Pack pack, uint32_t bytes) const
    {
        ROLLED
        for (uint32_t n = 0; n < call.ranks; n++)
            if (nth_peer(call, n) != skipped)
                store_bytes(bases[nth_peer(call, n)] + offset + at, pack, bytes);
    }
};

struct Switch {
    enum { DEPTH = 8 };
    typedef Pack Fetched;
    Peers<RANKS_MAX> each; /* the same buffers by their ordinary addresses */
    Address base;

    METHOD Pack fetch(uint64_t at) const
    {
        return multicast_load_sum(base + at, each.call.element);
    }
    static METHOD Pack finish(Pack pack)
    {
        return pack;
    }
    METHOD uint32_t unit() const
    {
        return each.unit();
    }
    /* The whole pack lies within the window, and what is not wanted is dropped. */
    METHOD uint64_t fetch_unit(uint64_t at) const
    {
        const uint32_t skew = uint32_t((base + at) % PACK_BYTES);
        return drop_bytes(fetch(at - skew), skew).low;
    }
    /* Multicast has no stores of one or two bytes, so what is ragged goes to each rank. */
    METHOD void put(uint64_t at, Pack pack, uint32_t bytes) const
    {
        if (is_whole_pack(base + at, bytes))
            multicast_store_pack(base + at, pack);
        else
            each.put(at, pack, bytes);
    }
};

/* Packs are aligned as they are in a range at `aligned`, which must suit a source that reduces. One
 * thread reads a pack and then writes it, so the source may be the sink. A crew has whole warps. */
template <typename Source, typename Sink>
DEVICE void move(const Source &source, const Sink &sink, uint64_t bytes, Address aligned, Crew crew)
{
    const uint64_t head = smaller<uint64_t>(-aligned % PACK_BYTES, bytes);
    const uint64_t end = bytes - (bytes - head) % PACK_BYTES;
    const uint64_t step = uint64_t(crew.count) * PACK_BYTES;

    ROLLED
    for (uint64_t at = head + crew.index * PACK_BYTES; at < end; at += Source::DEPTH * step) {
        typename Source::Fetched fetched[Source::DEPTH] = {};
        UNROLLED
        for (uint32_t i = 0; i < Source::DEPTH; i++)
            if (at + i * step < end)
                fetched[i] = source.fetch(at + i * step);
        UNROLLED
        for (uint32_t i = 0; i < Source::DEPTH; i++)
            if (at + i * step < end)
                sink.put(at + i * step, source.finish(fetched[i]), PACK_BYTES);
    }

    /* The last warp has the least to do. Each half of it takes one ragged end, a unit a thread. */
    const uint32_t from_last = crew.count - 1 - crew.index;
    const bool at_head = from_last < PACK_BYTES;
    const uint64_t at = (at_head ? 0 : end) + from_last % PACK_BYTES * source.unit();
    if (from_last < 2 * PACK_BYTES && at < (at_head ? head : bytes))
        sink.put(at, {source.fetch_unit(at), 0}, source.unit());
}

DEVICE void copy(Address from, Address to, uint64_t bytes, Crew crew)
{
    move(One{from}, One{to}, bytes, to, crew);
}

#endif
