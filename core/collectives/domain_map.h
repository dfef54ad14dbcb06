/* How a communicator's ranks lie in its domains, as the two-level algorithms need to know it. The
 * domains are its hosts or, on one host, its NUMA nodes or caches. */
#ifndef COLLECTIVES_DOMAIN_MAP_H
#define COLLECTIVES_DOMAIN_MAP_H

#include <ferry/ferry.h>

typedef struct {
    int domain_count;
    const int *domains; /* of each rank, numbered in the order of their lowest ranks; borrowed */
    const int *local_ranks; /* how many lower ranks share a rank's domain */
    int *order;             /* the ranks, domain by domain */
    int *first;             /* where each domain begins in `order`, and where the last ends */
    bool contiguous;        /* `order` is 0, 1, 2 and so on */
    bool even;              /* all domains have the same number of ranks */
    bool subtrees; /* combining in each domain and then over them is the reproducible order */
} domain_map;

ferry_status domain_map_init(domain_map *map, int size, const int *domains);
void domain_map_free(domain_map *map);

static inline int domain_size(const domain_map *map, int domain)
{
    return map->first[domain + 1] - map->first[domain];
}

/* A domain's leader is its lowest rank. */
static inline int domain_leader(const domain_map *map, int domain)
{
    return map->order[map->first[domain]];
}

#endif
