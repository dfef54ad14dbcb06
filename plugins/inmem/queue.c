/* Puts cells into a rank's inbox, and takes them out. */
#include "queue.h"

_Static_assert(sizeof(cell) == APART, "a cell fills one pair of cache lines");

static uint32_t cells_at(uint64_t position)
{
    return (uint32_t)(position >> 32);
}

/* A payload is never split: one that would pass the ring's end starts at its beginning. That
 * must stay a branch: a processor that predicts it fetches the payload while the header is still on
 * its way. */
static uint32_t payload_start(uint64_t position, uint32_t bytes)
{
    const uint32_t start = (uint32_t)position;
    const uint32_t room = RING_BYTES - start % RING_BYTES;
    if (LIKELY(bytes <= room))
        return start;
    __asm__ volatile("");
    return start + room;
}

static INLINED uint64_t position_after(uint64_t position, uint32_t bytes)
{
    const uint32_t end = fits_cell(bytes)
                             ? (uint32_t)position
                             : payload_start(position, bytes) + (uint32_t)spaced(bytes);
    return (uint64_t)(cells_at(position) + 1) << 32 | end;
}

static bool fits_before(uint64_t end, uint64_t head)
{
    return cells_at(end) - cells_at(head) <= INBOX_CELLS &&
           (uint32_t)end - (uint32_t)head <= INBOX_BYTES;
}

static INLINED bool has_room(inbox *to, uint64_t end)
{
    uint64_t seen = atomic_load_explicit(&to->head_seen, memory_order_acquire);
    if (LIKELY(fits_before(end, seen)))
        return true;
    const uint64_t head = atomic_load_explicit(&to->head, memory_order_acquire);
    if (head != seen)
        (void)atomic_compare_exchange_strong(&to->head_seen, &seen, head);
    return fits_before(end, head);
}

static INLINED bool reserve(inbox *to, uint32_t bytes, uint64_t *position)
{
    uint64_t tail = atomic_load_explicit(&to->tail, memory_order_relaxed);
    for (;;) {
        const uint64_t end = position_after(tail, bytes);
        *position = tail;
        if (has_room(to, end)) {
            if (LIKELY(atomic_compare_exchange_weak(&to->tail, &tail, end)))
                return true;
        } else {
            /* It also seems full if the owner has passed a tail that is out of date. */
            tail = atomic_load(&to->tail);
            if (tail == *position)
                return false;
        }
    }
}

/* The owner polls both lines, and a store that spanned them would have to win both at once. */
static INLINED void fill_cell(cell *mine, const char *payload, uint32_t bytes)
{
    enum { FIRST = LINE - offsetof(cell, payload) };
    if (bytes <= FIRST) {
        copy_bytes(mine->payload, payload, bytes);
        return;
    }
    memcpy(mine->payload + FIRST, payload + FIRST, bytes - FIRST);
    memcpy(mine->payload, payload, FIRST);
}

INLINED bool inbox_put(inbox *to, byte_ring *ring, const cell_header *header, const void *payload)
{
    uint64_t position = 0;
    if (!reserve(to, header->bytes, &position))
        return false;
    cell *const mine = &to->cells[cells_at(position) % INBOX_CELLS];
    if (fits_cell(header->bytes))
        fill_cell(mine, payload, header->bytes);
    else
        copy_as(header->nontemporal,
                &ring->bytes[payload_start(position, header->bytes) % RING_BYTES], payload,
                header->bytes);
    mine->header.kind = header->kind;
    mine->header.nontemporal = header->nontemporal;
    mine->header.bytes = header->bytes;
    mine->header.peer = header->peer;
    envelope_copy(&mine->header.envelope, &header->envelope);
    atomic_store_explicit(&mine->stamp, cells_at(position) + 1, memory_order_release);
    /* The next compare-and-swap waits for these stores, so later ones had better not miss. */
    prefetch_to_write((const char *)&to->cells[(cells_at(position) + 2) % INBOX_CELLS],
                      cell_is_long(header->bytes) ? sizeof(cell) : 1);
    if (!fits_cell(header->bytes) && !header->nontemporal) {
        const uint32_t next = payload_start(position_after(position, header->bytes), header->bytes);
        prefetch_to_write(&ring->bytes[next % RING_BYTES], header->bytes);
    }
    return true;
}

const void *inbox_payload(const inbox *own, const byte_ring *ring, const cell *first)
{
    if (fits_cell(first->header.bytes))
        return first->payload;
    const uint64_t head = atomic_load_explicit(&own->head, memory_order_relaxed);
    return &ring->bytes[payload_start(head, first->header.bytes) % RING_BYTES];
}

INLINED void inbox_drop(inbox *own, const cell *first)
{
    const uint64_t head = atomic_load_explicit(&own->head, memory_order_relaxed);
    atomic_store_explicit(&own->head, position_after(head, first->header.bytes),
                          memory_order_release);
}

void inbox_prefetch_payload(const inbox *own, const byte_ring *ring, uint32_t bytes)
{
    const uint64_t head = atomic_load_explicit(&own->head, memory_order_relaxed);
    if (fits_cell(bytes))
        prefetch_to_read((const char *)&own->cells[cells_at(head) % INBOX_CELLS] + LINE, 1);
    else
        prefetch_to_read(&ring->bytes[payload_start(head, bytes) % RING_BYTES], bytes);
}

INLINED void inbox_prefetch_cell(const inbox *own, uint32_t later)
{
    const uint64_t head = atomic_load_explicit(&own->head, memory_order_relaxed);
    prefetch_to_read((const char *)&own->cells[(cells_at(head) + later) % INBOX_CELLS],
                     sizeof(cell));
}

uint32_t inbox_mark(const inbox *own)
{
    return cells_at(atomic_load(&own->tail));
}

bool inbox_has_passed(const inbox *own, uint32_t mark)
{
    return cells_at(atomic_load_explicit(&own->head, memory_order_relaxed)) - mark < 1U << 31;
}
