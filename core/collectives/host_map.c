/* Sorts a communicator's ranks by host. */
#include "collectives/host_map.h"

#include "base/error.h"

#include <stdlib.h>

/* Promise 7's tree has a subtree at every multiple of a power of two, and above those it is the
 * same tree over them. Only the last may be short of ranks. */
static bool hosts_are_subtrees(const host_map *map)
{
    const int full = host_map_host_size(map, 0);
    const int last = map->host_count - 1;
    for (int host = 1; host < last; host++)
        if (host_map_host_size(map, host) != full)
            return false;
    return map->contiguous && (full & (full - 1)) == 0 && host_map_host_size(map, last) <= full;
}

ferry_status host_map_init(host_map *map, int size, const int *hosts, const int *local_ranks,
                           int host_count)
{
    int *order = calloc((size_t)size + (size_t)host_count + 1, sizeof *order);
    if (!order)
        return error_memory("a communicator's map of hosts");
    *map = (host_map){.host_count = host_count,
                      .hosts = hosts,
                      .local_ranks = local_ranks,
                      .order = order,
                      .first = order + size,
                      .contiguous = true,
                      .even = true};

    for (int rank = 0; rank < size; rank++)
        map->first[hosts[rank] + 1]++;
    for (int host = 0; host < host_count; host++) {
        map->first[host + 1] += map->first[host];
        map->even &= host_map_host_size(map, host) == host_map_host_size(map, 0);
    }
    for (int rank = 0; rank < size; rank++) {
        const int position = map->first[hosts[rank]] + local_ranks[rank];
        order[position] = rank;
        map->contiguous &= position == rank;
    }
    map->subtrees = hosts_are_subtrees(map);
    return FERRY_OK;
}

void host_map_free(host_map *map)
{
    free(map->order);
}
