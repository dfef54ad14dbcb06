/* The exchange kernel: any set of transfers between pairs of ranks, which is a group of messages or
 * a collective such as a gather or an alltoall. With no transfers it is a barrier.
 *
 * Each peer and direction is a channel, served in every block by a team of warps of its own, so no
 * transfer waits for another channel's. Blocks 0 to n - 1 of both ranks take a portion each, where
 * n depends on the transfer's length alone. For each portion:
 *
 *   - The sender posts an RTS (request to send) with its call and envelope, which the receiver
 *     checks.
 *   - A short portion is eager: it follows as flagged words.
 *   - A long one goes by rendezvous. The receiver's CTS (clear to send) says where, the sender
 *     stores it there, and its FIN says so. Where the sender cannot reach the buffer, that is
 *     repeated for each tile, through the receiver's scratch.
 *   - The receiver acknowledges it. RTS and eager words have two sets of slots, by the parity of
 *     the message's number, so a sender may be two messages ahead. */
#ifndef CUDASYM_EXCHANGE_CUH
#define CUDASYM_EXCHANGE_CUH

#include "barrier.cuh"
#include "greeting.cuh"
#include "move.cuh"

/* A team's end of its channel. Every thread keeps its own copy. */
struct Endpoint {
    const exchange_arguments &exchange;
    Call call;
    uint32_t peer, team;
    Crew crew;
    Address own, theirs; /* each rank's channel_head for the other */
    channel_counters counts;

    METHOD bool agrees(bool mine) const
    {
        return team_agrees(team, crew.count, mine);
    }
    METHOD bool leads() const
    {
        return crew.index == 0;
    }
    METHOD Address rts_in(Address head) const
    {
        return head + offsetof(channel_head, rts) + counts.messages % 2 * 2 * SLOT_BYTES;
    }
    METHOD Address ack_in(Address head) const
    {
        return head + offsetof(channel_head, acks) + counts.messages % 2 * sizeof(uint32_t);
    }
    METHOD symmetric_address eager_slots(uint32_t sender) const
    {
        const uint32_t set = (block_index() * call.ranks + sender) * 2 + counts.messages % 2;
        return call.control + (exchange.eager_offset + set * EAGER_SLOTS_BYTES);
    }
    METHOD uint64_t tile_bytes() const
    {
        return call.scratch_bytes / call.ranks / PACK_BYTES * PACK_BYTES;
    }
    METHOD symmetric_address tile_from(uint32_t sender) const
    {
        return scratch_of_block(call) + sender * tile_bytes();
    }
};

/* A block's part of a transfer. */
struct Portion {
    Address local, other;
    uint64_t bytes, envelope;
    bool is_eager;
};

/* ---- In place, a rank receives from a peer into the very bytes that it sends to it. Each team
 * counts those, and the receiving one stays behind. ---- */

DEVICE void release_sent_bytes(Endpoint &end, uint64_t bytes)
{
    if (!end.exchange.in_place)
        return;
    end.counts.swapped += bytes;
    if (end.leads()) {
        fence();
        store_pack_relaxed(end.own + offsetof(channel_head, released), {end.counts.swapped, 0});
    }
}

DEVICE bool await_sent_bytes(Endpoint &end, uint64_t bytes)
{
    if (!end.exchange.in_place)
        return true;
    end.counts.swapped += bytes;
    const Address released = end.own + offsetof(channel_head, released);
    for (Spin spin; int64_t(load_pack_acquire(released).low - end.counts.swapped) < 0;)
        if (!spin.again(end.call, end.peer))
            return false;
    return true;
}

/* ---- Sending -------------------------------------------------------------------------------- */

DEVICE bool send_eagerly(Endpoint &end, const Portion &portion)
{
    const Address slots = on_rank(end.call, end.eager_slots(end.call.rank), end.peer);
    ROLLED
    for (uint32_t i = end.crew.index; i * WORD_BYTES < portion.bytes; i += end.crew.count) {
        const uint32_t at = i * WORD_BYTES, bytes = word_bytes_at(at, portion.bytes);
        post_word(slots + i * SLOT_BYTES, load_word(portion.local + at, bytes),
                  end.counts.messages);
    }
    if (end.exchange.in_place)
        end.agrees(true); /* all words have been read */
    release_sent_bytes(end, portion.bytes);
    return true;
}

DEVICE bool send_by_rendezvous(Endpoint &end, const Portion &portion)
{
    Call call = end.call;
    ROLLED
    for (uint64_t at = 0, bytes; at < portion.bytes; at += bytes) {
        uint64_t target[1];
        const bool clear = await_words<ACQUIRE>(call, end.own + offsetof(channel_head, cts),
                                                ++end.counts.pieces, end.peer, target);
        bytes = portion.bytes - at;
        if (target[0] == UNREACHABLE) {
            target[0] = on_rank(call, end.tile_from(call.rank), end.peer);
            bytes = smaller(bytes, end.tile_bytes());
        }
        if (clear)
            copy(portion.local + at, target[0], bytes, end.crew);
        if (!end.agrees(clear)) { /* the whole piece has been stored */
            fence();
            if (end.leads())
                post_word(end.rts_in(end.theirs), call.signature | WITHDRAWN, end.counts.messages);
            return false;
        }
        if (end.leads())
            store_release(end.theirs + offsetof(channel_head, fin), end.counts.pieces);
        release_sent_bytes(end, bytes);
    }
    return true;
}

DEVICE bool send(Endpoint &end, const Portion &portion)
{
    const uint32_t message = ++end.counts.messages;
    if (!end.agrees(await_epoch(end.call, end.ack_in(end.own), message - 2, end.peer)))
        return false;
    if (end.leads()) {
        post_word(end.rts_in(end.theirs), end.call.signature, message);
        post_word(end.rts_in(end.theirs) + SLOT_BYTES, portion.envelope, message);
    }
    return portion.is_eager ? send_eagerly(end, portion) : send_by_rendezvous(end, portion);
}

/* ---- Receiving ------------------------------------------------------------------------------ */

DEVICE bool await_rts(const Endpoint &end, const Portion &portion)
{
    Call call = end.call;
    uint64_t rts[2];
    if (!await_words(call, end.rts_in(end.own), end.counts.messages, end.peer, rts))
        return false;
    const uint64_t signature = rts[0] & ~uint64_t(WITHDRAWN);
    if (signature != call.signature)
        raise_mismatch(call, FAULT_MISMATCH, end.peer, {call.signature, signature});
    else if (rts[1] != portion.envelope)
        raise_mismatch(call, FAULT_ENVELOPE, end.peer, {portion.envelope, rts[1]});
    return signature == call.signature && rts[1] == portion.envelope;
}

DEVICE bool receive_eagerly(Endpoint &end, const Portion &portion)
{
    const Address slots = end.eager_slots(end.peer).local;
    if (!await_sent_bytes(end, portion.bytes))
        return false;
    ROLLED
    for (uint32_t i = end.crew.index; i * WORD_BYTES < portion.bytes; i += end.crew.count) {
        uint64_t word[1];
        if (!await_words(end.call, slots + i * SLOT_BYTES, end.counts.messages, end.peer, word))
            return false;
        store_word(portion.local + i * WORD_BYTES, word[0],
                   word_bytes_at(i * WORD_BYTES, portion.bytes));
    }
    return true;
}

/* For the leader. Once the sender has been told of the buffer, it may write there until it leaves.
 */
DEVICE bool await_piece(const Endpoint &end, Address target)
{
    const Address fin = end.own + offsetof(channel_head, fin);
    if (target == UNREACHABLE)
        fence(); /* the tile has been read */
    post_word(end.theirs + offsetof(channel_head, cts), target, end.counts.pieces);
    if (await_epoch(end.call, fin, end.counts.pieces, end.peer))
        return true;
    if (target != UNREACHABLE)
        stay_for(end.call, end.peer, end.rts_in(end.own),
                 [&] { return load_acquire(fin) == end.counts.pieces; });
    return false;
}

DEVICE bool receive_by_rendezvous(Endpoint &end, const Portion &portion)
{
    const bool direct = portion.other != UNREACHABLE;
    ROLLED
    for (uint64_t at = 0, bytes; at < portion.bytes; at += bytes) {
        bytes = direct ? portion.bytes : smaller(portion.bytes - at, end.tile_bytes());
        end.counts.pieces++;
        bool well = !end.leads() || await_piece(end, portion.other);
        well = well && await_sent_bytes(end, bytes);
        if (!end.agrees(well)) /* the piece has arrived */
            return false;
        if (!direct) {
            copy(end.tile_from(end.peer).local, portion.local + at, bytes, end.crew);
            end.agrees(true); /* the tile is free */
        }
    }
    return true;
}

/* Whether it is the last to use its set of slots before the numbers reach 2^31, or wrap. */
DEVICE bool ends_half_a_lap(uint32_t message)
{
    return (message & INT32_MAX) >= INT32_MAX - 1;
}

DEVICE bool receive(Endpoint &end, const Portion &portion)
{
    const uint32_t message = ++end.counts.messages;
    const bool matches = await_rts(end, portion);
    if (!end.agrees(matches && (!portion.is_eager || receive_eagerly(end, portion))) ||
        (!portion.is_eager && !receive_by_rendezvous(end, portion)))
        return false;
    if (ends_half_a_lap(message)) {
        reset_slots(end.eager_slots(end.peer).local, EAGER_SLOTS_BYTES, message, end.crew);
        end.agrees(true);
    }
    if (end.leads())
        store_relaxed(end.ack_in(end.theirs), message);
    return true;
}

/* ---- A team's work -------------------------------------------------------------------------- */

DEVICE bool run_transfer(Endpoint &end, uint32_t role, const kernel_transfer &transfer)
{
    const uint64_t bytes = transfer.envelope >> ENVELOPE_TAG_BITS;
    const uint64_t start = block_index() * transfer.portion;
    if (start >= bytes && block_index() > 0)
        return true;
    const Portion portion = {transfer.local + start,
                             transfer.other == UNREACHABLE ? transfer.other
                                                           : transfer.other + start,
                             smaller(transfer.portion, bytes - start), transfer.envelope,
                             transfer.portion <= EAGER_BYTES};
    if (role == SENDS)
        return send(end, portion);
    if (role == RECEIVES)
        return receive(end, portion);
    copy(portion.local, portion.other, portion.bytes, end.crew);
    return true;
}

DEVICE symmetric_address channel_head_for(Call call, uint32_t peer)
{
    return in_head(call, offsetof(block_head, channels) + peer * sizeof(channel_head));
}

DEVICE bool run_channel(const exchange_arguments &exchange, uint32_t index)
{
    Call call = exchange.call;
    const kernel_channel &channel = exchange.channels[index];
    const Address own = channel_head_for(call, channel.peer).local;
    const Address kept = own + offsetof(channel_head, counters) + channel.role % 2 * sizeof(Pack);
    Endpoint end = {exchange,
                    call,
                    channel.peer,
                    index + 1,
                    {thread_index() - channel.first_warp * WARP_THREADS,
                     uint32_t(channel.warps * WARP_THREADS)},
                    own,
                    on_rank(call, channel_head_for(call, call.rank), channel.peer),
                    same_bits<channel_counters>(load_pack(kept))};

    const uint32_t earlier = end.counts.messages;
    kernel_transfer transfer = channel.first;
    ROLLED
    for (uint32_t next = channel.backlog_start;; next++) {
        if (!run_transfer(end, channel.role, transfer))
            return false;
        if (next == channel.backlog_end)
            break;
        const Address entry = exchange.backlog + next * sizeof(kernel_transfer);
        const Pack addresses = load_pack(entry), lengths = load_pack(entry + PACK_BYTES);
        transfer = {addresses.low, addresses.high, lengths.low, lengths.high};
    }
    /* A message syncs the team, so all of it has read the counters. */
    if (end.leads() && end.counts.messages != earlier)
        store_pack(kept, same_bits<Pack>(end.counts));
    return true;
}

/* The ranks' grids differ, so in a collective only their first blocks greet. The last warp does
 * that, and is in no team. */
DEVICE bool run_exchange(const exchange_arguments &exchange, Counters &counters)
{
    Call call = exchange.call;
    const bool greets = exchange.is_collective && block_index() == 0;
    counters.calls += greets;
    bool well = true;
    if (thread_index() < thread_count() - WARP_THREADS) {
        well = run_channel(exchange, exchange.channel_of_warp[thread_index() / WARP_THREADS]);
    } else if (greets) {
        Spin spin;
        greet(call, counters, call.signature);
        well = await_greeting(call, counters, spin);
    }
    return block_agrees(well);
}

/* Runs ahead of an exchange whose transfers do not fit in its argument. */
DEVICE void fill_backlog(const backlog_arguments &part)
{
    if (thread_index() >= part.count)
        return;
    const kernel_transfer &transfer = part.transfers[thread_index()];
    const Address entry = part.first_entry + thread_index() * sizeof(kernel_transfer);
    store_pack(entry, {transfer.local, transfer.other});
    store_pack(entry + PACK_BYTES, {transfer.envelope, transfer.portion});
}

#endif
