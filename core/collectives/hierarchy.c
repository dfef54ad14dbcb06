/* The phases and the packing that the two-level algorithms are made of. */
#include "collectives/hierarchy.h"

void hierarchy_phase(schedule *s, level where, ferry_collective collective, place in, place out,
                     size_t count, int root)
{
    schedule_phase(s, (phase){.level = where,
                              .collective = collective,
                              .in = in,
                              .out = out,
                              .count = count,
                              .root = root});
}

/* A slice is long enough for the leaders to cut it into blocks and pipeline those. */
static size_t slice_length(const schedule *s)
{
    size_t length = 0;
    const size_t segments = (size_t)s->map->domain_count * PIPELINE_DEPTH;
    return __builtin_mul_overflow(s->segment, segments, &length) ? SIZE_MAX : length;
}

size_t hierarchy_slices(const schedule *s)
{
    return s->call->count == 0 ? 1 : (s->call->count - 1) / slice_length(s) + 1;
}

span hierarchy_slice(const schedule *s, size_t index)
{
    const size_t offset = index * slice_length(s);
    return (span){offset, smaller(slice_length(s), s->call->count - offset)};
}

static bool widens(const schedule *s)
{
    return s->partial_bytes != s->call->element_bytes;
}

bool hierarchy_finish_late(const schedule *s)
{
    return widens(s) || s->call->op == FERRY_AVG;
}

place hierarchy_scratch(schedule *s, size_t count)
{
    return hierarchy_finish_late(s) ? schedule_partials(s, count) : schedule_scratch(s, count);
}

place hierarchy_input(schedule *s, place from, place room, size_t count)
{
    if (!widens(s))
        return from;
    schedule_convert(s, from, room, count, 0);
    return room;
}

bool hierarchy_are_packed(const schedule *s, blocks all)
{
    size_t end = 0;
    for (int rank = 0; all.counts && rank < s->size; end += all.counts[rank++])
        if (all.offsets[rank] != end)
            return false;
    return s->map->contiguous;
}

/* The elements of the ranks from one position in the domains' order to another. */
static size_t elements(const schedule *s, blocks all, int first, int end)
{
    if (!all.counts)
        return (size_t)(end - first) * all.count;
    size_t total = 0;
    for (int position = first; position < end; position++)
        total += all.counts[s->map->order[position]];
    return total;
}

span hierarchy_domain_span(const schedule *s, blocks all, int domain)
{
    const int *first = s->map->first;
    return (span){elements(s, all, 0, first[domain]),
                  elements(s, all, first[domain], first[domain + 1])};
}

void hierarchy_pack(schedule *s, blocks all, place from, place packed)
{
    for (int position = 0; position < s->size; position++) {
        const span block = block_of(all, s->map->order[position]);
        schedule_copy(s, at(s, from, block.offset), packed, block.count);
        packed = at(s, packed, block.count);
    }
}

void hierarchy_unpack(schedule *s, blocks all, place packed, place to)
{
    for (int position = 0; position < s->size; position++) {
        const span block = block_of(all, s->map->order[position]);
        schedule_copy(s, packed, at(s, to, block.offset), block.count);
        packed = at(s, packed, block.count);
    }
}

/* Turns a phase into its twin for `length` blocks that differ. Returns their list, to be filled, or
 * NULL if this rank has none. */
static size_t *make_uneven(schedule *s, phase *next, size_t length, int own_position)
{
    static const ferry_collective twins[] = {[FERRY_REDUCE_SCATTER] = FERRY_REDUCE_SCATTERV,
                                             [FERRY_ALLGATHER] = FERRY_ALLGATHERV,
                                             [FERRY_GATHER] = FERRY_GATHERV,
                                             [FERRY_SCATTER] = FERRY_SCATTERV};
    const bool rooted = next->collective == FERRY_GATHER || next->collective == FERRY_SCATTER;
    next->collective = twins[next->collective];
    return rooted && own_position != next->root ? NULL : schedule_list(s, next, length);
}

static void list_block(size_t *list, size_t length, size_t index, size_t count)
{
    size_t *offsets = list + length;
    list[index] = count;
    offsets[index] = index > 0 ? offsets[index - 1] + list[index - 1] : 0;
}

void hierarchy_phase_of_ranks(schedule *s, blocks all, phase next)
{
    const int *ranks = s->map->order + s->map->first[own_domain(s)];
    const size_t length = (size_t)domain_size(s->map, own_domain(s));
    next.level = WITHIN_DOMAIN;
    next.count = block_of(all, s->rank).count;
    size_t *list = all.counts ? make_uneven(s, &next, length, s->map->local_ranks[s->rank]) : NULL;
    for (size_t i = 0; list && i < length; i++)
        list_block(list, length, i, all.counts[ranks[i]]);
    schedule_phase(s, next);
}

void hierarchy_phase_of_domains(schedule *s, blocks all, phase next)
{
    const int *first = s->map->first;
    const size_t length = (size_t)s->map->domain_count;
    next.level = ACROSS_DOMAINS;
    next.count = hierarchy_domain_span(s, all, own_domain(s)).count;
    size_t *list =
        all.counts || !s->map->even ? make_uneven(s, &next, length, own_domain(s)) : NULL;
    for (size_t i = 0; list && i < length; i++)
        list_block(list, length, i, elements(s, all, first[i], first[i + 1]));
    schedule_phase(s, next);
}
