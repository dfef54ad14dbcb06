/* Makes the mesh: the ranks swap cards, and each dials down the ring while a thread of its own
 * answers those from above. */
#include "mesh.h"

#include "clock.h"
#include "exchange.h"
#include "routes.h"
#include "settings.h"
#include "unshared.h"

#include <errno.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Every address gets a short try before any gets a long one, since some swallow all packets. */
#define SHORT_TRY (2 * SECOND)
#define LONG_TRY (15 * SECOND)
#define GREETING_PATIENCE (200 * MILLISECOND)

/* What a rank tells all the others. */
typedef struct {
    uint64_t secret; /* known to the job alone, so it tells a neighbor from a stranger */
    uint64_t pid_namespace;
    int32_t pid;
    uint16_t port;        /* for neighbors, while the mesh is made */
    uint16_t patrol_port; /* or 0 */
    address_list offered;
} card;

/* The first words on a link, each way. */
typedef struct {
    uint64_t secret; /* of the rank that they are for */
    uint64_t level;
} greeting;

typedef struct {
    ferry_view *view;
    mesh *made;
    card *cards;
    int listener;
    atomic_int answer_error; /* why the thread that answers gave up, or 0 */
} builder;

static int neighbor_at(const builder *b, int link)
{
    const int levels = b->made->levels;
    const int step = link < levels ? b->view->size - (1 << link) : 1 << (link - levels);
    return (b->view->rank + step) % b->view->size;
}

static void set_option(int socket, int level, int name, int64_t value)
{
    const int clamped = value < INT_MAX ? (int)value : INT_MAX;
    setsockopt(socket, level, name, &clamped, sizeof clamped);
}

static ferry_status system_error(const builder *b, int error, const char *doing)
{
    b->view->instance->core->error(FERRY_ERR_RESOURCE, "cannot %s to watch other ranks: %s", doing,
                                   strerror(error));
    return FERRY_ERR_RESOURCE;
}

/* ---- Greetings. These return false with errno set. ------------------------------------------ */

static bool await(int socket, short event, int64_t deadline)
{
    struct pollfd watched = {.fd = socket, .events = event};
    int ready = 0;
    do
        ready = poll(&watched, 1, milliseconds_until(deadline));
    while (ready < 0 && errno == EINTR);
    if (ready == 0)
        errno = ETIMEDOUT;
    return ready > 0;
}

static bool greet(const builder *b, int socket, int link)
{
    const greeting words = {b->cards[neighbor_at(b, link)].secret,
                            (uint64_t)(link % b->made->levels)};
    return send(socket, &words, sizeof words, MSG_NOSIGNAL) == sizeof words;
}

/* A greeting is far smaller than a packet, so it comes whole or not at all. */
static bool hear_greeting(const builder *b, int socket, int64_t deadline, int *level)
{
    greeting words;
    if (!await(socket, POLLIN, deadline))
        return false;
    const ssize_t got = recv(socket, &words, sizeof words, 0);
    if (got == sizeof words && words.secret == b->cards[b->view->rank].secret &&
        words.level < (uint64_t)b->made->levels) {
        *level = (int)words.level;
        return true;
    }
    if (got >= 0)
        errno = ECONNRESET;
    return false;
}

/* ---- Answering ------------------------------------------------------------------------------ */

static int listen_on(socket_address address)
{
    const int listener = unshared_socket(address.any.sa_family);
    if (listener < 0)
        return -1;
    if (address.any.sa_family == AF_INET6)
        set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    /* A stranger who says nothing stays in the kernel, and holds nobody up. */
    set_option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, LONG_TRY / SECOND);
    if (bind(listener, &address.any, sizeof address) == 0 && listen(listener, SOMAXCONN) == 0)
        return listener;
    unshared_close(listener);
    return -1;
}

static ferry_status open_port(const builder *b, bool loopback_only, int *listener, uint16_t *port)
{
    if (!loopback_only)
        *listener = listen_on((socket_address){.v6 = {.sin6_family = AF_INET6}});
    if (*listener < 0) {
        const struct in_addr host = {htonl(loopback_only ? INADDR_LOOPBACK : INADDR_ANY)};
        *listener = listen_on((socket_address){.v4 = {.sin_family = AF_INET, .sin_addr = host}});
    }
    socket_address bound = {.v6 = {.sin6_port = 0}};
    socklen_t length = sizeof bound;
    if (*listener < 0 || getsockname(*listener, &bound.any, &length) != 0)
        return system_error(b, errno, "open a port");
    *port = ntohs(bound.any.sa_family == AF_INET ? bound.v4.sin_port : bound.v6.sin6_port);
    return FERRY_OK;
}

/* Runs until the listener is shut down. It alone writes the links that lead up. */
static void *answer_calls(void *argument)
{
    builder *b = argument;
    for (;;) {
        await(b->listener, POLLIN, now() + LONG_TRY);
        const int caller = unshared_accept(b->listener);
        if (caller < 0 && errno == EINVAL)
            return NULL;
        if (caller < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) {
            b->answer_error = errno;
            shutdown(b->listener, SHUT_RDWR);
        }
        int level = 0;
        if (caller >= 0 && hear_greeting(b, caller, now() + GREETING_PATIENCE, &level) &&
            greet(b, caller, b->made->levels + level)) {
            mesh_link *link = &b->made->links[b->made->levels + level];
            unshared_close(link->socket); /* an earlier try, which the caller gave up */
            link->socket = caller;
        } else {
            unshared_close(caller);
        }
    }
}

/* ---- Dialing -------------------------------------------------------------------------------- */

static int try_address(const builder *b, int level, socket_address address, int64_t deadline)
{
    const int socket = unshared_socket(address.any.sa_family);
    int their_level = 0;
    if (socket >= 0 &&
        (connect(socket, &address.any, sizeof address) == 0 || errno == EINPROGRESS) &&
        await(socket, POLLOUT, deadline) && greet(b, socket, level) &&
        hear_greeting(b, socket, now() + LONG_TRY, &their_level))
        return socket;
    unshared_close(socket);
    return -1;
}

static ferry_status dial(builder *b, int level)
{
    const int rank = neighbor_at(b, level);
    const card *theirs = &b->cards[rank];
    const address_list routes = routes_choose(&theirs->offered);
    mesh_link *link = &b->made->links[level];

    int first_error = 0;
    for (int i = 0; i < 2 * routes.count; i++) {
        const socket_address address =
            routes_socket_address(&routes.addresses[i % routes.count], theirs->port);
        link->socket =
            try_address(b, level, address, now() + (i < routes.count ? SHORT_TRY : LONG_TRY));
        if (link->socket >= 0)
            return FERRY_OK;
        if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)
            return system_error(b, errno, "make a socket");
        if (i == 0)
            first_error = errno;
    }
    char address[INET6_ADDRSTRLEN];
    routes_print(&routes.addresses[0], address);
    return b->view->instance->core->error(
        FERRY_ERR_TRANSPORT,
        "cannot connect to %s at %s port %d: %s; if it is running, set ucx.watch_interface to an "
        "interface on which the hosts reach each other over TCP",
        link->name.text, address, theirs->port, strerror(first_error));
}

/* ---- The patrol ----------------------------------------------------------------------------- */

/* The ring of ranks joins two hosts. */
static bool is_patrolled(const ferry_view *view)
{
    return view->host_count > 2 && view->instance->settings[SETTING_LINK_TIMEOUT].number != 0;
}

static int ranks_of_host_below(const ferry_view *view, int end)
{
    int count = 0;
    for (int rank = 0; rank < end; rank++)
        count += view->hosts[rank] == view->hosts[view->rank];
    return count;
}

static rank_name name_of(const builder *b, int rank)
{
    const ferry_instance *instance = b->view->instance;
    rank_name name = {.world_rank = instance->world_ranks[rank]};
    (void)snprintf(name.text, sizeof name.text, "rank %d (host %s, pid %d)", name.world_rank,
                   instance->core->host_name(b->view, rank), b->cards[rank].pid);
    return name;
}

/* Each rank begins with the hosts after its own, so that all do not call one at once. */
static ferry_status plan_patrol(const builder *b)
{
    const ferry_view *view = b->view;
    const int local_ranks = ranks_of_host_below(view, view->size);
    const int local_rank = ranks_of_host_below(view, view->rank);
    patrol *p = &b->made->patrol;
    p->timeout = view->instance->settings[SETTING_LINK_TIMEOUT].number;
    p->stops = calloc((size_t)(view->host_count / local_ranks) + 1, sizeof *p->stops);
    if (!p->stops)
        return out_of_memory(view->instance, "the hosts' addresses");
    for (int step = 1; step < view->size; step++) {
        const int rank = (view->rank + step) % view->size;
        const int distance =
            (view->hosts[rank] - view->hosts[view->rank] + view->host_count) % view->host_count;
        const card *theirs = &b->cards[rank];
        if (theirs->patrol_port != 0 && distance != 0 && (distance - 1) % local_ranks == local_rank)
            p->stops[p->stop_count++] = (patrol_stop){
                name_of(b, rank), routes_choose(&theirs->offered), theirs->patrol_port};
    }
    if (p->stop_count > 0)
        p->due = now();
    return FERRY_OK;
}

/* ---- The whole ------------------------------------------------------------------------------ */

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

static ferry_status swap_cards(builder *b)
{
    const ferry_instance *instance = b->view->instance;
    card mine;
    memset(&mine, 0, sizeof mine);
    mine.pid = getpid();
    mine.pid_namespace = namespace_at("/proc/self/ns/pid");
    if (getrandom(&mine.secret, sizeof mine.secret, 0) != sizeof mine.secret)
        return system_error(b, errno, "draw a secret");

    bool loopback_only = false;
    ferry_status status = share_one_network(b->view, &loopback_only);
    if (status == FERRY_OK && !loopback_only)
        status =
            routes_offer(instance, instance->settings[SETTING_WATCH_INTERFACE].text, &mine.offered);
    if (status == FERRY_OK)
        status = open_port(b, loopback_only, &b->listener, &mine.port);
    if (status == FERRY_OK && is_patrolled(b->view) &&
        ranks_of_host_below(b->view, b->view->rank) == 0)
        status = open_port(b, loopback_only, &b->made->patrol.listener, &mine.patrol_port);
    if (status == FERRY_OK)
        status = instance->core->allgather(b->view, &mine, b->cards, sizeof mine);
    return status;
}

static ferry_status connect_links(builder *b)
{
    pthread_t answerer;
    const int error = unshared_thread(&answerer, answer_calls, b);
    if (error)
        return system_error(b, error, "start a thread");

    ferry_status status = FERRY_OK;
    for (int level = 0; level < b->made->levels && status == FERRY_OK; level++)
        status = dial(b, level);
    if (status == FERRY_OK)
        status = b->view->instance->core->allgather(b->view, NULL, NULL, 0);
    shutdown(b->listener, SHUT_RDWR);
    pthread_join(answerer, NULL);
    return b->answer_error ? system_error(b, b->answer_error, "accept a connection") : status;
}

/* The kernel answers keepalives, so a rank that computes or is stopped is never taken for lost. The
 * pidfd sees through a child that was made behind libc's back and still holds the socket. */
static void arm_link(const builder *b, int index)
{
    const int rank = neighbor_at(b, index);
    const card *mine = &b->cards[b->view->rank];
    const card *theirs = &b->cards[rank];
    const int64_t timeout = b->view->instance->settings[SETTING_LINK_TIMEOUT].number;
    mesh_link *link = &b->made->links[index];

    set_option(link->socket, IPPROTO_TCP, TCP_NODELAY, 1);
    if (b->view->hosts[rank] != b->view->hosts[b->view->rank]) {
        if (timeout == 0)
            return;
        set_option(link->socket, IPPROTO_TCP, TCP_KEEPIDLE, 1 + timeout / (4 * SECOND));
        set_option(link->socket, IPPROTO_TCP, TCP_KEEPINTVL, 1);
        set_option(link->socket, IPPROTO_TCP, TCP_USER_TIMEOUT, 1 + timeout / MILLISECOND);
        set_option(link->socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    } else if (mine->pid_namespace != 0 && theirs->pid_namespace == mine->pid_namespace) {
        link->process = (int)syscall(SYS_pidfd_open, theirs->pid, 0);
    }
}

ferry_status mesh_connect(ferry_view *view, mesh *made)
{
    for (int i = 0; i < LINKS_MAX; i++)
        made->links[i].socket = made->links[i].process = -1;
    made->patrol = NO_PATROL;
    for (made->levels = 0; 1 << made->levels < view->size;)
        made->levels++;

    builder b = {.view = view, .made = made, .listener = -1};
    b.cards = calloc((size_t)view->size, sizeof *b.cards);
    if (!b.cards)
        return out_of_memory(view->instance, "the ranks' addresses");
    ferry_status status = swap_cards(&b);
    if (status == FERRY_OK && is_patrolled(view))
        status = plan_patrol(&b);
    if (status == FERRY_OK) {
        for (int i = 0; i < 2 * made->levels; i++)
            made->links[i].name = name_of(&b, neighbor_at(&b, i));
        status = connect_links(&b);
    }
    if (status == FERRY_OK)
        for (int i = 0; i < 2 * made->levels; i++)
            arm_link(&b, i);
    else
        mesh_close(made);
    unshared_close(b.listener);
    free(b.cards);
    return status;
}

void mesh_link_close(mesh_link *link)
{
    unshared_close(link->socket);
    if (link->process >= 0)
        close(link->process);
    link->socket = link->process = -1;
}

void mesh_close(mesh *made)
{
    for (int i = 0; i < 2 * made->levels; i++)
        mesh_link_close(&made->links[i]);
    patrol_close(&made->patrol);
}
