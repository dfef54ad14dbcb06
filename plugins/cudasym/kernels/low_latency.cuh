/* The low-latency kernels: every rank pushes flagged words into the others' slots, and polls its
 * own. Peers never touch the program's buffers, which may therefore lie anywhere.
 *
 * The flag is an epoch, whose parity picks one of two sets of slots. Two are enough because every
 * rank hears from every rank in every epoch, if only its greeting: nobody sends e + 2 before all
 * have sent e + 1, which they do only once they have consumed e. So in a bcast or a reduce too,
 * every rank sends to all. */
#ifndef CUDASYM_LOW_LATENCY_CUH
#define CUDASYM_LOW_LATENCY_CUH

#include "combine.cuh"
#include "greeting.cuh"

DEVICE symmetric_address slot_at(Call call, uint32_t epoch, uint32_t sender, uint32_t slot)
{
    const uint32_t half = 2 * block_index() + epoch % 2;
    return call.control +
           (HEADS_BYTES + (half * call.ranks + sender) * SENDER_BYTES + slot * SLOT_BYTES);
}

DEVICE void send_to(Call call, uint32_t rank, uint32_t epoch, uint64_t word)
{
    post_word(on_rank(call, slot_at(call, epoch, call.rank, thread_index()), rank), word, epoch);
}

template <kernel_reach Reach> DEVICE void send_to_all(Call call, uint32_t epoch, uint64_t word)
{
    if constexpr (Reach == MULTICAST) {
        const Address at = slot_at(call, epoch, call.rank, thread_index()).multicast;
        const Pack pack = flagged(word, epoch);
        multicast_store_relaxed(at, pack.low);
        multicast_store_relaxed(at + WORD_BYTES, pack.high);
    } else {
        ROLLED
        for (uint32_t n = 0; n < call.ranks; n++)
            send_to(call, nth_peer(call, n), epoch, word);
    }
}

/* Sends each rank the word at `offset` of its share. */
DEVICE void send_shares(Call call, uint32_t epoch, uint64_t offset, uint32_t bytes)
{
    Words words = {};
    UNROLLED
    for (uint32_t n = 0; n < RANKS_MAX; n++)
        if (n < call.ranks)
            words.of[n] = load_word(call.in.local + nth_peer(call, n) * call.bytes + offset, bytes);
    UNROLLED
    for (uint32_t n = 0; n < RANKS_MAX; n++)
        if (n < call.ranks)
            send_to(call, nth_peer(call, n), epoch, words.of[n]);
}

/* Polls this thread's slots of all senders at once. */
DEVICE bool receive_from_all(Call call, uint32_t epoch, Words &words)
{
    const Address first = slot_at(call, epoch, 0, thread_index()).local;
    for (Spin spin;;) {
        Pack slots[RANKS_MAX] = {};
        UNROLLED
        for (uint32_t rank = 0; rank < RANKS_MAX; rank++)
            if (rank < call.ranks)
                slots[rank] = load_pack_relaxed(first + rank * SENDER_BYTES);
        uint32_t missing = RANKS_MAX;
        UNROLLED
        for (uint32_t rank = 0; rank < RANKS_MAX; rank++) {
            words.of[rank] = unflagged(slots[rank]);
            if (rank < call.ranks && !has_arrived(slots[rank], epoch))
                missing = rank;
        }
        if (missing == RANKS_MAX)
            return true;
        if (!spin.again(call, missing))
            return false;
    }
}

/* The last epoch of each half resets its slots to 0, and the next is 2. */
DEVICE uint32_t next_epoch(Call call, uint32_t epoch)
{
    if (epoch < UINT32_MAX - 1)
        return epoch + 1;
    reset_slots(slot_at(call, epoch, 0, 0).local, call.ranks * SENDER_BYTES, 0, whole_block());
    block_agrees(true);
    return epoch == UINT32_MAX ? 2 : epoch + 1;
}

/* In a bcast, all ranks but the root send zeros. */
DEVICE uint64_t only_word(const Words &words)
{
    uint64_t word = 0;
    UNROLLED
    for (uint32_t rank = 0; rank < RANKS_MAX; rank++)
        word |= words.of[rank];
    return word;
}

template <kernel_pattern Pattern>
DEVICE bool receive_and_store(Call call, uint32_t epoch, uint64_t offset, uint32_t bytes)
{
    Words words;
    if (!receive_from_all(call, epoch, words))
        return false;
    const Address out = call.out.local + offset;
    if constexpr (Pattern == ALLGATHER) {
        UNROLLED
        for (uint32_t rank = 0; rank < RANKS_MAX; rank++)
            if (rank < call.ranks)
                store_word(out + rank * call.bytes, words.of[rank], bytes);
    } else if (gets_result<Pattern>(call)) {
        store_word(out, Pattern == BCAST ? only_word(words) : combine(call, words), bytes);
    }
    return true;
}

/* An epoch moves one word for each thread. */
template <kernel_pattern Pattern, kernel_reach Reach>
DEVICE bool run_low_latency(Call call, Counters &counters)
{
    const uint64_t portion = ((call.bytes - 1) / WORD_BYTES / block_count() + 1) * WORD_BYTES;
    uint64_t start = block_index() * portion;
    const uint64_t end = smaller(start + portion, call.bytes);
    const bool has_input = Pattern != BCAST || call.rank == call.root;
    counters.calls++;
    greet(call, counters, call.signature);
    bool greeted = false;
    do {
        const uint64_t offset = start + thread_index() * WORD_BYTES;
        const bool works = offset < end;
        const uint32_t bytes = word_bytes_at(offset, end);
        if (works && Pattern == REDUCE_SCATTER)
            send_shares(call, counters.ll, offset, bytes);
        else if (works)
            send_to_all<Reach>(call, counters.ll,
                               has_input ? load_word(call.in.local + offset, bytes) : 0);

        Spin spin;
        bool well = greeted || await_greeting(call, counters, spin);
        well = well && (!works || receive_and_store<Pattern>(call, counters.ll, offset, bytes));
        if (!block_agrees(well))
            return false;
        counters.ll = next_epoch(call, counters.ll);
        greeted = true;
    } while ((start += thread_count() * WORD_BYTES) < end);
    return true;
}

#endif
