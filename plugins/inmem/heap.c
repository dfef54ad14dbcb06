/* Serves ferry_alloc(), with memory that the peers map and so reach by pointer.
 *
 * A rank's heap is a few arenas, at most one of each power of two. They are sparse ranges of the
 * control block's file, which every peer has open. So the owner needs no collective call to add
 * one: it writes the address to its mailbox, and then sets the bit in `arenas` (release). A peer
 * reads that (acquire), and maps the arena when it first needs it. Arenas stay until the instance
 * closes.
 *
 * Within them it is a buddy allocator (Knuth, 2.5). What that rounds up is never touched, and so
 * costs only addresses. */
#include "single_copy.h"

#include <sys/mman.h>
#include <unistd.h>

/* Freed memory goes back to the system once there is this much of it. */
#define FREED_KEPT (32 * KIB * KIB)

/* The start of a block of 2^order bytes. Only the owner touches it. */
typedef struct heap_block {
    alignas(LINE) struct heap_block *next, **link; /* while it is free; else `link` is NULL */
    size_t bytes;                                  /* asked for */
    unsigned order, arena;
    bool dirty; /* it may have pages besides its first */
} heap_block;

static size_t arena_bytes(unsigned arena)
{
    return (size_t)1 << (FIRST_ARENA_ORDER + arena);
}

static off_t arena_offset(int peer, unsigned arena)
{
    return (off_t)((size_t)(peer + 1) * arena_bytes(ARENAS) + arena_bytes(arena));
}

static char *map_arena(const inmem *self, int peer, unsigned arena)
{
    char *const base = mmap(NULL, arena_bytes(arena), PROT_READ | PROT_WRITE, MAP_SHARED,
                            self->segment->descriptor, arena_offset(peer, arena));
    if (base == MAP_FAILED)
        return NULL;
    (void)madvise(base, arena_bytes(arena), MADV_DONTDUMP); /* a dump would fill it */
    return self->peers[peer].arenas[arena] = base;
}

void *heap_find(const inmem *self, int peer, uintptr_t address, size_t bytes)
{
    const mailbox *const theirs = mailbox_of(self, peer);
    for (unsigned all = atomic_load_explicit(&theirs->arenas, memory_order_acquire); all;
         all &= all - 1) {
        const unsigned arena = (unsigned)__builtin_ctz(all);
        const uintptr_t offset = address - (uintptr_t)theirs->arena_bases[arena];
        if (offset >= arena_bytes(arena) || bytes > arena_bytes(arena) - offset)
            continue;
        char *here = self->peers[peer].same_process ? theirs->arena_bases[arena]
                                                    : self->peers[peer].arenas[arena];
        if (!here)
            here = map_arena(self, peer, arena);
        return here ? here + offset : NULL;
    }
    return NULL;
}

static void list_free(heap *own, heap_block *block)
{
    block->link = &own->free[block->order];
    block->next = *block->link;
    if (block->next)
        block->next->link = &block->next;
    *block->link = block;
}

static void unlist(heap_block *block)
{
    *block->link = block->next;
    if (block->next)
        block->next->link = block->link;
    block->link = NULL;
}

/* Past `ulimit -f` the kernel would not refuse, but kill the process. */
static heap_block *add_arena(inmem *self, unsigned order)
{
    const int peer = self->instance->peer;
    unsigned arena = order > FIRST_ARENA_ORDER ? order - FIRST_ARENA_ORDER : 0;
    while (arena < ARENAS && self->peers[peer].arenas[arena])
        arena++;
    const off_t last = arena_offset(peer, arena) + (off_t)arena_bytes(arena) - 1;
    if (arena == ARENAS || (size_t)last >= segment_limit(RLIMIT_FSIZE) ||
        pwrite(self->segment->descriptor, "", 1, last) != 1)
        return NULL;
    char *const base = map_arena(self, peer, arena);
    if (!base)
        return NULL;
    if (!exposure_open(self, &self->heap.exposures[arena], base, arena_bytes(arena),
                       self->segment->descriptor, arena_offset(peer, arena))) {
        (void)munmap(base, arena_bytes(arena));
        self->peers[peer].arenas[arena] = NULL;
        return NULL;
    }
    self->own->arena_bases[arena] = base;
    atomic_fetch_or_explicit(&self->own->arenas, 1U << arena, memory_order_release);
    heap_block *const whole = (heap_block *)base;
    *whole = (heap_block){.order = FIRST_ARENA_ORDER + arena, .arena = arena};
    return whole;
}

static heap_block *take_block(inmem *self, unsigned order)
{
    for (unsigned above = order; above < HEAP_ORDERS; above++) {
        heap_block *const block = self->heap.free[above];
        if (block) {
            unlist(block);
            return block;
        }
    }
    return add_arena(self, order);
}

/* Shared memory is given out whatever its size, and the process is killed later. The ordinary heap
 * refuses what the host cannot hold. */
static bool host_can_hold(size_t bytes)
{
    return bytes < FREED_KEPT ||
           (bytes < arena_bytes(ARENAS - 1) / 2 &&
            bytes / (size_t)sysconf(_SC_PAGESIZE) < (size_t)sysconf(_SC_PHYS_PAGES));
}

ferry_status inmem_allocate(ferry_instance *instance, size_t bytes, void **base)
{
    inmem *const self = instance->state;
    if ((self->one_process && self->single_copy) || self->halted || !host_can_hold(bytes))
        return FERRY_DECLINED;
    const unsigned order = 64U - (unsigned)__builtin_clzll(bytes + sizeof(heap_block) - 1);
    heap_block *const block = take_block(self, order);
    if (!block)
        return FERRY_DECLINED;
    while (block->order > order) {
        block->order--;
        heap_block *const half = (heap_block *)((char *)block + ((size_t)1 << block->order));
        *half = *block;
        list_free(&self->heap, half);
    }
    block->bytes = bytes;
    self->heap.freed -= smaller(bytes + sizeof *block, self->heap.freed);
    *base = block + 1;
    return FERRY_OK;
}

/* The kernel refuses this for a withdrawn arena, whose pages a stopped peer may yet read. */
static void return_pages(heap *own)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (unsigned order = (unsigned)__builtin_ctzll(page) + 1; order < HEAP_ORDERS; order++) {
        for (heap_block *block = own->free[order]; block; block = block->next) {
            if (block->dirty)
                (void)madvise((char *)block + page, ((size_t)1 << order) - page, MADV_REMOVE);
            block->dirty = false;
        }
    }
    own->freed = 0;
}

void inmem_free(ferry_instance *instance, void *base)
{
    inmem *const self = instance->state;
    heap_block *block = (heap_block *)base - 1;
    char *const arena = self->heap.exposures[block->arena].base;
    self->heap.freed += block->bytes + sizeof *block;
    for (; block->order < FIRST_ARENA_ORDER + block->arena; block->order++) {
        heap_block *const buddy =
            (heap_block *)(arena + ((size_t)((char *)block - arena) ^ (size_t)1 << block->order));
        if (!buddy->link || buddy->order != block->order)
            break;
        unlist(buddy);
        block = buddy < block ? buddy : block;
    }
    block->dirty = true;
    list_free(&self->heap, block);
    if (self->heap.freed > FREED_KEPT)
        return_pages(&self->heap);
}

/* The file lasts until the last peer has closed it. */
void heap_close(inmem *self)
{
    for (int peer = 0; self->peers && peer < self->instance->peer_count; peer++) {
        for (unsigned arena = 0; arena < ARENAS; arena++) {
            char *const base = self->peers[peer].arenas[arena];
            if (base && peer == self->instance->peer) {
                (void)madvise(base, arena_bytes(arena), MADV_REMOVE);
                exposure_close(&self->heap.exposures[arena]);
            }
            if (base)
                (void)munmap(base, arena_bytes(arena));
        }
    }
}
