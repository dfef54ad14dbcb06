/* How a communicator's ranks lie on its hosts, as the two-level algorithms need to know it. */
#ifndef COLLECTIVES_HOST_MAP_H
#define COLLECTIVES_HOST_MAP_H

#include <ferry/ferry.h>

typedef struct {
    int host_count;
    const int *hosts, *local_ranks; /* of each rank; borrowed */
    int *order;                     /* the ranks, host by host */
    int *first;                     /* where each host begins in `order`, and where the last ends */
    bool contiguous;                /* `order` is 0, 1, 2 and so on */
    bool even;                      /* all hosts have the same number of ranks */
    bool subtrees; /* combining on each host and then over the hosts is promise 7's order */
} host_map;

ferry_status host_map_init(host_map *map, int size, const int *hosts, const int *local_ranks,
                           int host_count);
void host_map_free(host_map *map);

static inline int host_map_host_size(const host_map *map, int host)
{
    return map->first[host + 1] - map->first[host];
}

/* A host's leader is its lowest rank. */
static inline int host_map_leader(const host_map *map, int host)
{
    return map->order[map->first[host]];
}

#endif
