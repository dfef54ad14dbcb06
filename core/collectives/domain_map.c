/* Sorts a communicator's ranks by domain. */
#include "collectives/domain_map.h"

#include "base/error.h"

#include <stdlib.h>

/* The reproducible order has a subtree at every multiple of a power of two, and above those it is
 * the same tree over them. Only the last may be short of ranks. */
static bool domains_are_subtrees(const domain_map *map)
{
    const int full = domain_size(map, 0);
    const int last = map->domain_count - 1;
    for (int domain = 1; domain < last; domain++)
        if (domain_size(map, domain) != full)
            return false;
    return map->contiguous && (full & (full - 1)) == 0 && domain_size(map, last) <= full;
}

ferry_status domain_map_init(domain_map *map, int size, const int *domains)
{
    int domain_count = 0;
    for (int rank = 0; rank < size; rank++)
        domain_count += domains[rank] == domain_count;
    int *const order = calloc(2 * (size_t)size + (size_t)domain_count + 1, sizeof *order);
    if (!order)
        return error_memory("a communicator's map of domains");
    int *const local_ranks = order + size;
    *map = (domain_map){.domain_count = domain_count,
                        .domains = domains,
                        .local_ranks = local_ranks,
                        .order = order,
                        .first = local_ranks + size,
                        .contiguous = true,
                        .even = true};

    for (int rank = 0; rank < size; rank++)
        local_ranks[rank] = map->first[domains[rank] + 1]++;
    for (int domain = 0; domain < domain_count; domain++) {
        map->first[domain + 1] += map->first[domain];
        map->even &= domain_size(map, domain) == domain_size(map, 0);
    }
    for (int rank = 0; rank < size; rank++) {
        const int position = map->first[domains[rank]] + local_ranks[rank];
        order[position] = rank;
        map->contiguous &= position == rank;
    }
    map->subtrees = domains_are_subtrees(map);
    return FERRY_OK;
}

void domain_map_free(domain_map *map)
{
    free(map->order);
}
