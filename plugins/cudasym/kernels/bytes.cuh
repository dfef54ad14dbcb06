/* Loads and stores of up to 16 bytes at any address, which touch no byte beyond those. */
#ifndef CUDASYM_BYTES_CUH
#define CUDASYM_BYTES_CUH

#include <machine.cuh>

enum : uint32_t { PACK_BYTES = sizeof(Pack), WORD_BYTES = sizeof(uint64_t) };

template <typename Number> DEVICE Number smaller(Number a, Number b)
{
    return a < b ? a : b;
}

/* The pack without its first `bytes` bytes, of which there are fewer than 16. */
DEVICE Pack drop_bytes(Pack pack, uint32_t bytes)
{
    if (bytes >= WORD_BYTES)
        return {pack.high >> 8 * (bytes - WORD_BYTES), 0};
    if (bytes == 0)
        return pack;
    return {pack.low >> 8 * bytes | pack.high << (64 - 8 * bytes), pack.high >> 8 * bytes};
}

/* Unrolled, so that all the loads are in flight at once. */
template <typename Unit> DEVICE Pack load_units(Address at, uint32_t bytes)
{
    Pack pack = {};
    UNROLLED
    for (uint32_t i = 0; i < PACK_BYTES; i += sizeof(Unit)) {
        const uint64_t unit = i < bytes ? load<Unit>(at + i) : 0;
        (i < WORD_BYTES ? pack.low : pack.high) |= unit << 8 * (i % WORD_BYTES);
    }
    return pack;
}

template <typename Unit> DEVICE void store_units(Address at, Pack pack, uint32_t bytes)
{
    ROLLED
    for (uint32_t i = 0; i < bytes; i += sizeof(Unit), pack = drop_bytes(pack, sizeof(Unit)))
        store(at + i, Unit(pack.low));
}

OUTLINED Pack load_ragged(Address at, uint32_t bytes)
{
    return (at | bytes) % 4 == 0 ? load_units<uint32_t>(at, bytes) : load_units<uint8_t>(at, bytes);
}

OUTLINED void store_ragged(Address at, Pack pack, uint32_t bytes)
{
    if ((at | bytes) % 4 == 0)
        store_units<uint32_t>(at, pack, bytes);
    else if ((at | bytes) % 2 == 0)
        store_units<uint16_t>(at, pack, bytes);
    else
        store_units<uint8_t>(at, pack, bytes);
}

DEVICE bool is_whole_pack(Address at, uint32_t bytes)
{
    return bytes == PACK_BYTES && at % PACK_BYTES == 0;
}

DEVICE Pack load_bytes(Address at, uint32_t bytes)
{
    return is_whole_pack(at, bytes) ? load_pack(at) : load_ragged(at, bytes);
}

DEVICE void store_bytes(Address at, Pack pack, uint32_t bytes)
{
    if (is_whole_pack(at, bytes))
        store_pack(at, pack);
    else
        store_ragged(at, pack, bytes);
}

/* Of 1, 2, 4 or 8 bytes, and aligned to that. */
DEVICE uint64_t load_element(Address at, uint32_t bytes)
{
    if (bytes <= 2)
        return bytes == 1 ? load<uint8_t>(at) : load<uint16_t>(at);
    return bytes == 4 ? load<uint32_t>(at) : load<uint64_t>(at);
}

/* ---- Words, of up to 8 bytes ---- */

/* The length of the one at `offset` of a range that ends at `end`. */
DEVICE uint32_t word_bytes_at(uint64_t offset, uint64_t end)
{
    return uint32_t(smaller<uint64_t>(end - offset, WORD_BYTES));
}

DEVICE uint64_t load_word(Address at, uint32_t bytes)
{
    const bool whole = bytes == WORD_BYTES && at % WORD_BYTES == 0;
    return whole ? load<uint64_t>(at) : load_ragged(at, bytes).low;
}

DEVICE void store_word(Address at, uint64_t word, uint32_t bytes)
{
    if (bytes == WORD_BYTES && at % WORD_BYTES == 0)
        store(at, word);
    else
        store_ragged(at, {word, 0}, bytes);
}

#endif
