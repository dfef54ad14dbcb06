/* A rank's inbox is a lock-free queue in shared memory that any rank writes to and its owner
 * reads. One queue for all senders keeps memory and polling independent of the number of ranks.
 *
 * It is a ring of cells and a ring of bytes, for the payloads that do not fit their cell. A
 * position counts both, in its upper and lower 32 bits, and each half wraps by itself.
 *
 *   tail       senders reserve by moving it on, with compare-and-swap
 *   stamp      a cell's sender writes it last (release); the owner waits for it (acquire)
 *   head       the owner writes it when it has finished with a cell (release)
 *   head_seen  senders' copy of head (acquire and release), so that they touch the owner's cache
 *              line only when the queue seems full */
#ifndef INMEM_QUEUE_H
#define INMEM_QUEUE_H

#include "common.h"

#define INBOX_CELLS 512U
#define INBOX_BYTES (256U * 1024U) /* the most of its ring that is in use at once */
#define INBOX_PAYLOAD_MAX (32 * KIB)

/* What a cell says of its payload. */
typedef struct {
    uint16_t kind;
    bool nontemporal; /* it is written past the cache */
    uint32_t bytes;
    int peer; /* who sent it */
    ferry_envelope envelope;
} cell_header;

/* A header is copied field by field. One load that spans several fresh stores waits until all
 * earlier stores have landed, and those to a cell miss the cache. */
static inline void envelope_copy(ferry_envelope *to, const ferry_envelope *from)
{
    to->context = from->context;
    to->source = from->source;
    to->tag = from->tag;
}

typedef struct {
    alignas(APART) _Atomic uint32_t stamp; /* the cell's own position, plus 1 */
    cell_header header;
    alignas(8) char payload[APART - 32];
} cell;

typedef struct {
    alignas(APART) _Atomic uint64_t tail;
    _Atomic uint64_t head_seen;
    alignas(APART) _Atomic uint64_t head;
    cell cells[INBOX_CELLS];
} inbox;

/* It lies apart, so that short messages to many ranks need few page tables. */
typedef struct {
    char bytes[RING_BYTES];
} byte_ring;

/* Returns false if there is no room now. */
bool inbox_put(inbox *to, byte_ring *ring, const cell_header *header, const void *payload);

/* The owner's side: the oldest cell or NULL, where its payload is, and being done with it. */
static inline const cell *inbox_first(const inbox *own)
{
    const uint32_t at = (uint32_t)(atomic_load_explicit(&own->head, memory_order_relaxed) >> 32);
    const cell *const first = &own->cells[at % INBOX_CELLS];
    return atomic_load_explicit(&first->stamp, memory_order_acquire) == at + 1 ? first : NULL;
}
const void *inbox_payload(const inbox *own, const byte_ring *ring, const cell *first);
void inbox_drop(inbox *own, const cell *first);
/* Fetches the payload that is to come, if it has so many bytes, so that it arrives together with
 * the stamp. */
void inbox_prefetch_payload(const inbox *own, const byte_ring *ring, uint32_t bytes);
/* Fetches the cell that is so many after the oldest. */
void inbox_prefetch_cell(const inbox *own, uint32_t later);

static inline bool fits_cell(uint32_t bytes)
{
    return bytes <= sizeof((cell *)0)->payload;
}

/* With its cell's header. */
static inline bool fits_line(uint32_t bytes)
{
    return bytes <= LINE - offsetof(cell, payload);
}

static inline bool cell_is_long(uint32_t bytes)
{
    return !fits_line(bytes) && fits_cell(bytes);
}

/* A mark after all that has been put so far, and whether the owner has dropped all that. */
uint32_t inbox_mark(const inbox *own);
bool inbox_has_passed(const inbox *own, uint32_t mark);

#endif
