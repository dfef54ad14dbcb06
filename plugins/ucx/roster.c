/* Each rank opens its ports, on loopback alone if that will do, and the ranks swap cards. */
#include "roster.h"

#include "exchange.h"
#include "settings.h"
#include "unshared.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

enum { SILENT_CALLER_SECONDS = 15 };

ferry_status roster_refusal(const roster *all, int error, const char *doing)
{
    all->view->instance->core->error(FERRY_ERR_RESOURCE, "cannot %s to watch other ranks: %s",
                                     doing, strerror(error));
    return FERRY_ERR_RESOURCE;
}

static int listen_on(socket_address address, purpose which)
{
    const int listener = unshared_socket(address.any.sa_family);
    if (listener < 0)
        return -1;
    if (address.any.sa_family == AF_INET6)
        setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    /* A caller who says nothing stays out of the queue, and holds nobody up. */
    if (which != FOR_LIFELINE)
        setsockopt(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){SILENT_CALLER_SECONDS},
                   sizeof(int));
    if (bind(listener, &address.any, sizeof address) == 0 && listen(listener, SOMAXCONN) == 0)
        return listener;
    unshared_close(listener);
    return -1;
}

static ferry_status open_port(roster *all, purpose which, bool loopback_only, card *mine)
{
    int *listener = &all->listeners[which];
    if (!loopback_only)
        *listener = listen_on((socket_address){.v6 = {.sin6_family = AF_INET6}}, which);
    if (*listener < 0) {
        const struct in_addr host = {htonl(loopback_only ? INADDR_LOOPBACK : INADDR_ANY)};
        *listener =
            listen_on((socket_address){.v4 = {.sin_family = AF_INET, .sin_addr = host}}, which);
    }
    socket_end bound;
    if (*listener < 0 || !routes_near_end(*listener, &bound))
        return roster_refusal(all, errno, "open a port");
    mine->ports[which] = bound.port;
    return FERRY_OK;
}

/* Ranks on one host can still be in containers with a network each. */
static ferry_status share_one_network(ferry_view *view, bool *shared)
{
    *shared = view->host_count == 1;
    if (!*shared)
        return FERRY_OK;
    const uint64_t mine = namespace_at("/proc/thread-self/ns/net");
    uint64_t *all = calloc((size_t)view->size, sizeof *all);
    if (!all)
        return out_of_memory(view->instance, "the ranks' addresses");
    const ferry_status status = view->instance->core->allgather(view, &mine, all, sizeof mine);
    for (int rank = 0; rank < view->size; rank++)
        *shared = *shared && all[rank] == mine;
    free(all);
    return status;
}

ferry_status roster_open(ferry_view *view, roster *opened)
{
    const ferry_instance *instance = view->instance;
    *opened = (roster){view, calloc((size_t)view->size, sizeof(card)), {-1, -1, -1}};
    if (!opened->cards)
        return out_of_memory(instance, "the ranks' addresses");
    card mine;
    memset(&mine, 0, sizeof mine);
    mine.pid = getpid();
    if (getrandom(&mine.secret, sizeof mine.secret, 0) != sizeof mine.secret)
        return roster_refusal(opened, errno, "draw a secret");

    bool loopback_only = false;
    ferry_status status = share_one_network(view, &loopback_only);
    if (status == FERRY_OK && !loopback_only)
        status =
            routes_offer(instance, instance->settings[SETTING_WATCH_INTERFACE].text, &mine.offered);
    const bool is_patrolled =
        view->host_count > 1 && instance->settings[SETTING_LINK_TIMEOUT].number != 0;
    for (purpose which = 0; which < PURPOSES && status == FERRY_OK; which++)
        if (which != FOR_PATROL || is_patrolled)
            status = open_port(opened, which, loopback_only, &mine);
    if (status == FERRY_OK)
        status = instance->core->allgather(view, &mine, opened->cards, sizeof mine);
    return status;
}

void roster_close(roster *all)
{
    for (purpose which = 0; which < PURPOSES; which++)
        unshared_close(roster_take_listener(all, which));
    free(all->cards);
}

int roster_take_listener(roster *all, purpose which)
{
    const int listener = all->listeners[which];
    all->listeners[which] = -1;
    return listener;
}

rank_name roster_name(const roster *all, int rank)
{
    const ferry_instance *instance = all->view->instance;
    rank_name name = {.world_rank = instance->world_ranks[rank]};
    (void)snprintf(name.text, sizeof name.text, "rank %d (host %s, pid %d)", name.world_rank,
                   instance->core->host_name(all->view, rank), all->cards[rank].pid);
    return name;
}
