/* UCX tells nothing of its connections, and chooses their two ends by itself. So the ranks tell
 * each other their workers' ports, and each looks among its sockets for those that lead to one.
 * Every connection has a side that dialed it, so the other need not look. */
#include "rounds.h"

#include "exchange.h"

#include <dirent.h>
#include <errno.h>
#include <ifaddrs.h>
#include <stdlib.h>
#include <string.h>

typedef struct ucx_port {
    socket_end end; /* first, so that one can be looked up by it */
    uint16_t patrol_port;
    int rank;
} ucx_port;

static int compare_ends(const void *left, const void *right)
{
    const socket_end *a = left;
    const socket_end *b = right;
    return a->port != b->port ? a->port - b->port
                              : memcmp(&a->address, &b->address, sizeof a->address);
}

static bool add_stop(rounds *r, const round_stop *stop)
{
    round_stop *grown = realloc(r->stops, ((size_t)r->stop_count + 1) * sizeof *grown);
    if (!grown)
        return false;
    r->stops = grown;
    grown[r->stop_count++] = *stop;
    return true;
}

/* ---- Planning ------------------------------------------------------------------------------- */

static int ranks_of_host_below(const ferry_view *view, int end)
{
    int count = 0;
    for (int rank = 0; rank < end; rank++)
        count += view->hosts[rank] == view->hosts[view->rank];
    return count;
}

/* Each rank begins with the hosts after its own, so that all do not call one at once. */
static ferry_status share_out_hosts(const roster *all, rounds *r)
{
    const ferry_view *view = all->view;
    const int local_ranks = ranks_of_host_below(view, view->size);
    for (int distance = 1 + ranks_of_host_below(view, view->rank); distance < view->host_count;
         distance += local_ranks) {
        const int host = (view->hosts[view->rank] + distance) % view->host_count;
        int first = 0;
        while (view->hosts[first] != host)
            first++;
        const card *theirs = &all->cards[first];
        const address_list chosen = routes_choose(&theirs->offered);
        round_stop stop = {.name = r->names[first], .route_count = chosen.count};
        for (int i = 0; i < chosen.count; i++)
            stop.routes[i] = (socket_end){chosen.addresses[i], theirs->ports[FOR_PATROL]};
        if (theirs->ports[FOR_PATROL] != 0 && !add_stop(r, &stop))
            return out_of_memory(view->instance, "the hosts' addresses");
    }
    r->share_count = r->stop_count;
    return FERRY_OK;
}

/* Each rank's record has its ports, and then at least one that is 0. */
static ferry_status exchange_ports(ferry_view *view, const port_list *ports, records *got)
{
    socket_end *mine = calloc(ports->count + 1, sizeof *mine);
    if (!mine)
        return out_of_memory(view->instance, "the list of ports");
    size_t count = 0;
    for (size_t i = 0; i < ports->count; i++)
        count += routes_near_end(ports->all[i].descriptor, &mine[count]);
    const ferry_status status = exchange_records(view, mine, (count + 1) * sizeof *mine, got);
    free(mine);
    return status;
}

static ferry_status list_ucx_ports(const roster *all, const records *got, rounds *r)
{
    const ferry_view *view = all->view;
    r->ucx_ports = calloc((size_t)view->size, got->stride / sizeof(socket_end) * sizeof(ucx_port));
    if (!r->ucx_ports)
        return out_of_memory(view->instance, "the list of ports");
    struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) != 0)
        return roster_refusal(all, errno, "list the network interfaces");
    for (int rank = 0; rank < view->size; rank++) {
        const uint16_t patrol_port = all->cards[rank].ports[FOR_PATROL];
        if (patrol_port == 0 || view->hosts[rank] == view->hosts[view->rank])
            continue;
        for (const socket_end *end = record_of(got, rank); end->port != 0; end++)
            if (routes_leads_away(&end->address, interfaces))
                r->ucx_ports[r->ucx_port_count++] = (ucx_port){*end, patrol_port, rank};
    }
    freeifaddrs(interfaces);
    qsort(r->ucx_ports, r->ucx_port_count, sizeof *r->ucx_ports, compare_ends);
    return FERRY_OK;
}

ferry_status rounds_plan(const roster *all, const port_list *ports, rounds *planned)
{
    ferry_view *view = all->view;
    if (view->host_count == 1)
        return FERRY_OK;
    planned->names = calloc((size_t)view->size, sizeof *planned->names);
    if (!planned->names)
        return out_of_memory(view->instance, "the ranks' names");
    for (int rank = 0; rank < view->size; rank++)
        planned->names[rank] = roster_name(all, rank);

    records got = {.all = NULL};
    ferry_status status = exchange_ports(view, ports, &got);
    if (status == FERRY_OK)
        status = list_ucx_ports(all, &got, planned);
    free(got.all);
    /* The ring of ranks joins two hosts. */
    return status == FERRY_OK && view->host_count > 2 ? share_out_hosts(all, planned) : status;
}

/* ---- Following UCX -------------------------------------------------------------------------- */

static void follow(rounds *r, int descriptor)
{
    socket_end near;
    socket_end far;
    socket_end again;
    if (!routes_far_end(descriptor, &far))
        return;
    const ucx_port *port =
        bsearch(&far, r->ucx_ports, r->ucx_port_count, sizeof *r->ucx_ports, compare_ends);
    /* Another thread may give the descriptor to another socket meanwhile. */
    if (!port || !routes_near_end(descriptor, &near) || !routes_far_end(descriptor, &again) ||
        compare_ends(&far, &again) != 0)
        return;
    for (int i = r->share_count; i < r->stop_count; i++)
        if (IN6_ARE_ADDR_EQUAL(&r->stops[i].routes[0].address, &far.address) &&
            IN6_ARE_ADDR_EQUAL(&r->stops[i].source, &near.address))
            return;
    /* A firewall may admit only UCX's port, and that alone is silent when its queue is full. */
    (void)add_stop(r, &(round_stop){.name = r->names[port->rank],
                                    .routes = {{far.address, port->patrol_port}, far},
                                    .route_count = 2,
                                    .follows_ucx = true,
                                    .source = near.address});
}

void rounds_update(rounds *r)
{
    DIR *folder = r->ucx_port_count > 0 ? opendir("/proc/thread-self/fd") : NULL;
    if (!folder)
        return;
    r->stop_count = r->share_count;
    for (const struct dirent *entry = NULL; (entry = readdir(folder));)
        follow(r, (int)strtol(entry->d_name, NULL, 10));
    closedir(folder);
}

void rounds_free(rounds *r)
{
    free(r->stops);
    free(r->ucx_ports);
    free(r->names);
    *r = (rounds){.stops = NULL};
}
