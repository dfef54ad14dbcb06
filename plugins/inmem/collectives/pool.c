/* Gives each view the shared memory for its collectives: a part for each rank.
 *
 * The instance maps a pool of parts once, so a new view only tells its ranks which part each has
 * taken. If some rank has none left, the view gets a pool of its own, with one part a rank. All the
 * rings of slots lie together, away from the stages, so that a rank reads them through few page
 * tables. Nothing is cleared: a view numbers its calls on from those that its parts have seen. */
#include "collectives.h"

#include <stdlib.h>
#include <sys/mman.h>

#define STAGE_MIN (512 * KIB)
#define LANE_MIN (2 * KIB)

/* Programs' buffers tend to start near a page's start, so the stages do not: see copy_long(). */
#define GAP_BEFORE_STAGES (2 * KIB)

/* What the chunks of all inputs take together, so that each has half a lane; and the least that is
 * worth a system call. */
#define CHUNKS_TOGETHER (STAGE_MIN / 2)
#define CHUNK_MIN (32 * KIB)

/* The most that an instance's pool has: parts for each rank, and bytes of address space. */
#define POOLED_PARTS 32
#define POOLED_BYTES (3 * KIB * KIB * KIB)

/* What a rank tells the others of a new view. */
typedef struct {
    uint64_t index;  /* of its part, or the pool's `parts` if it has none */
    uint64_t number; /* of the last call in that part */
} taken_part;

static size_t stage_bytes_for(size_t ranks)
{
    return larger(STAGE_MIN, ranks * LANE_MIN);
}

static collective_pool pool_for(const ferry_view *view, size_t least_room)
{
    const size_t ranks = (size_t)view->size;
    return (collective_pool){
        .ranks = ranks, .parts = 1, .room = larger(least_room, 2 * stage_bytes_for(ranks))};
}

static size_t bytes_a_part_each(const collective_pool *pool)
{
    return pool->ranks * (sizeof(slot_ring) + pool->room);
}

static ferry_status share_pool(ferry_view *view, collective_pool *pool)
{
    if (pool->parts == 0)
        return FERRY_OK;
    TRY(segment_share(view, pool->parts * bytes_a_part_each(pool) + GAP_BEFORE_STAGES,
                      &pool->segment, NULL));
    (void)madvise(pool->segment->base, pool->segment->bytes, MADV_DONTDUMP);
    return FERRY_OK;
}

ferry_status pool_open(inmem *self, ferry_view *view)
{
    size_t bytes = POOLED_BYTES;
    for (int peer = 0; peer < view->size; peer++)
        bytes = smaller(bytes, mailbox_of(self, peer)->memory_limit / 16);
    self->pool = pool_for(view, RING_BYTES);
    self->pool.parts = smaller(POOLED_PARTS, bytes / bytes_a_part_each(&self->pool));
    return share_pool(view, &self->pool);
}

static member part_in(const collective_pool *pool, size_t index, int owner)
{
    slot_ring *const rings = (slot_ring *)pool->segment->base;
    char *const stages = (char *)(rings + pool->parts * pool->ranks) + GAP_BEFORE_STAGES;
    const size_t at = index * pool->ranks + (size_t)owner;
    return (member){.ring = &rings[at], .stages = stages + at * pool->room};
}

/* The lowest that is free, since its pages are the likeliest to be there already. */
static taken_part take_part(const collective_pool *pool, int owner, int users)
{
    for (size_t index = 0; index < pool->parts; index++) {
        slot_ring *const ring = part_in(pool, index, owner).ring;
        if (atomic_load_explicit(&ring->users, memory_order_acquire) > 0)
            continue;
        atomic_store_explicit(&ring->users, users, memory_order_relaxed);
        atomic_store_explicit(&ring->bypassed.first, 0, memory_order_relaxed);
        atomic_store_explicit(&ring->bypassed.last, 0, memory_order_relaxed);
        return (taken_part){index, ring->last_number};
    }
    return (taken_part){.index = pool->parts};
}

static ferry_status find_parts(collective_state *self, ferry_view *view, taken_part *all)
{
    const collective_pool *const pool = &self->inmem->pool;
    const int peer = view->instance->peer;
    const taken_part mine = take_part(pool, peer, view->size);
    TRY(self->inmem->core->allgather(view, &mine, all, sizeof mine));
    bool pooled = true;
    for (int rank = 0; rank < view->size; rank++) {
        pooled &= all[rank].index < pool->parts;
        self->number = all[rank].number > self->number ? all[rank].number : self->number;
    }
    if (!pooled) {
        if (mine.index < pool->parts)
            atomic_store(&part_in(pool, mine.index, peer).ring->users, 0);
        self->own_pool = pool_for(view, 0);
        TRY(share_pool(view, &self->own_pool));
    }
    /* With room for four stages, the one at the ring's start never meets the one at its end. */
    self->may_rotate = pooled && !self->inmem->cores_shared && 4 * self->stage_bytes <= RING_BYTES;
    self->staged = pooled ? part_in(pool, mine.index, peer).ring->staged : 0;
    for (int rank = 0; rank < view->size; rank++) {
        self->members[rank] = pooled ? part_in(pool, all[rank].index, view->peers[rank])
                                     : part_in(&self->own_pool, 0, rank);
        self->members[rank].mailbox = mailbox_of(self->inmem, view->peers[rank]);
    }
    return FERRY_OK;
}

/* Now, so that no collective allocates. Pages that stay untouched cost nothing. */
static ferry_status reserve_scratch(inmem *self, size_t bytes)
{
    if (bytes <= self->scratch_bytes)
        return FERRY_OK;
    char *const scratch = aligned_alloc(APART, bytes);
    if (!scratch)
        return system_error(self->instance, "set aside memory for reductions");
    free(self->scratch);
    self->scratch = scratch;
    self->scratch_bytes = bytes;
    return FERRY_OK;
}

ferry_status inmem_attach(ferry_view *view)
{
    const size_t size = (size_t)view->size;
    const size_t chunk_bytes = round_up(larger(CHUNKS_TOGETHER / size, CHUNK_MIN), APART);
    TRY(reserve_scratch(view->instance->state, size * chunk_bytes));
    collective_state *const self =
        calloc(1, sizeof *self + size * (sizeof(member) + sizeof *self->inputs +
                                         sizeof *self->combined + sizeof(taken_part)));
    if (!self)
        return system_error(view->instance, "describe a communicator");
    self->way = STAGED;
    self->inmem = view->instance->state;
    self->view = view;
    self->rank = self->me.rank = view->rank;
    self->size = self->me.size = view->size;
    self->stage_bytes = stage_bytes_for(size);
    self->lane_bytes = self->stage_bytes / size / (2 * APART) * (2 * APART);
    self->chunk_bytes = chunk_bytes;
    self->inputs = (const void **)(self->members + size);
    self->combined = (size_t *)(self->inputs + size);
    self->number = RING_SLOTS;

    const ferry_status status = find_parts(self, view, (taken_part *)(self->combined + size));
    if (status != FERRY_OK) {
        free(self);
        return status;
    }
    self->entered = self->number;
    self->ring = self->members[self->rank].ring;
    self->next_slot = &self->ring->slots[(self->number + 1) % RING_SLOTS];
    view->state = self;
    return FERRY_OK;
}

void inmem_detach(ferry_view *view)
{
    collective_state *const self = view->state;
    self->ring->last_number = self->number;
    self->ring->staged = self->staged;
    for (int rank = 0; !self->own_pool.segment && rank < self->size; rank++)
        atomic_fetch_sub_explicit(&self->members[rank].ring->users, 1, memory_order_release);
    segment_release(self->own_pool.segment);
    while (self->held) { /* only a failed world leaves any */
        held_result *const first = self->held;
        self->held = first->next;
        free(first);
    }
    free(self->elements);
    free(self);
}
