/* Makes the mesh: each rank dials down the ring, while a thread answers those from above. */
#include "mesh.h"

#include "clock.h"
#include "settings.h"
#include "unshared.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>

/* Every address gets a short try before any gets a long one, since some swallow all packets. */
#define SHORT_TRY (2 * SECOND)
#define LONG_TRY (15 * SECOND)
#define GREETING_PATIENCE (200 * MILLISECOND)

/* The first words on a link, each way. */
typedef struct {
    uint64_t secret; /* of the rank that they are for */
    uint64_t level;
} greeting;

typedef struct {
    const roster *all;
    mesh *made;
    int listener;
    atomic_int answer_error; /* why the thread that answers gave up, or 0 */
} builder;

static int neighbor_at(const builder *b, int link)
{
    const int levels = b->made->levels;
    const int step = link < levels ? b->all->view->size - (1 << link) : 1 << (link - levels);
    return (b->all->view->rank + step) % b->all->view->size;
}

static bool is_shortage(int error)
{
    return error == EMFILE || error == ENFILE || error == ENOMEM;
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
    const greeting words = {b->all->cards[neighbor_at(b, link)].secret,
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
    if (got == sizeof words && words.secret == b->all->cards[b->all->view->rank].secret &&
        words.level < (uint64_t)b->made->levels) {
        *level = (int)words.level;
        return true;
    }
    if (got >= 0)
        errno = ECONNRESET;
    return false;
}

/* ---- Answering ------------------------------------------------------------------------------ */

/* Runs until the listener is shut down. It alone writes the links that lead up. */
static void *answer_calls(void *argument)
{
    builder *b = argument;
    for (;;) {
        await(b->listener, POLLIN, now() + LONG_TRY);
        const int caller = unshared_accept(b->listener);
        if (caller < 0 && errno == EINVAL)
            return NULL;
        if (caller < 0 && is_shortage(errno)) {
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
    const card *theirs = &b->all->cards[rank];
    const address_list routes = routes_choose(&theirs->offered);
    mesh_link *link = &b->made->links[level];

    int first_error = 0;
    for (int i = 0; i < 2 * routes.count; i++) {
        const struct in6_addr *route = &routes.addresses[i % routes.count];
        link->socket = try_address(b, level, routes_socket_address(route, theirs->ports[FOR_MESH]),
                                   now() + (i < routes.count ? SHORT_TRY : LONG_TRY));
        if (link->socket >= 0) {
            link->lifeline = lifeline_grasp(route, theirs->ports[FOR_LIFELINE]);
            if (link->lifeline.socket >= 0 || !is_shortage(errno))
                return FERRY_OK;
        }
        if (is_shortage(errno))
            return roster_refusal(b->all, errno, "make a socket");
        if (i == 0)
            first_error = errno;
    }
    char address[INET6_ADDRSTRLEN];
    routes_print(&routes.addresses[0], address);
    return b->all->view->instance->core->error(
        FERRY_ERR_TRANSPORT,
        "cannot connect to %s at %s port %d: %s; if it is running, set ucx.watch_interface to an "
        "interface on which the hosts reach each other over TCP",
        link->name.text, address, theirs->ports[FOR_MESH], strerror(first_error));
}

/* ---- The whole ------------------------------------------------------------------------------ */

static ferry_status connect_links(builder *b)
{
    pthread_t answerer;
    const int error = unshared_thread(&answerer, answer_calls, b);
    if (error)
        return roster_refusal(b->all, error, "start a thread");

    ferry_status status = FERRY_OK;
    for (int level = 0; level < b->made->levels && status == FERRY_OK; level++)
        status = dial(b, level);
    if (status == FERRY_OK)
        status = b->all->view->instance->core->allgather(b->all->view, NULL, NULL, 0);
    shutdown(b->listener, SHUT_RDWR);
    pthread_join(answerer, NULL);
    return b->answer_error ? roster_refusal(b->all, b->answer_error, "accept a connection")
                           : status;
}

static void arm_link(const builder *b, int index)
{
    const ferry_view *view = b->all->view;
    const int64_t timeout = view->instance->settings[SETTING_LINK_TIMEOUT].number;
    const mesh_link *link = &b->made->links[index];
    setsockopt(link->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (view->hosts[neighbor_at(b, index)] != view->hosts[view->rank] && timeout != 0)
        mesh_link_keep_alive(link, timeout);
}

ferry_status mesh_connect(roster *all, mesh *made)
{
    builder b = {.all = all, .made = made, .listener = all->listeners[FOR_MESH]};
    made->lifeline = lifeline_hold(roster_take_listener(all, FOR_LIFELINE));
    for (made->levels = 0; 1 << made->levels < all->view->size;)
        made->levels++;
    for (int i = 0; i < 2 * made->levels; i++)
        made->links[i] = mesh_link_to(roster_name(all, neighbor_at(&b, i)));

    const ferry_status status = connect_links(&b);
    for (int i = 0; i < 2 * made->levels && status == FERRY_OK; i++)
        arm_link(&b, i);
    return status;
}

void mesh_close(mesh *made)
{
    for (int i = 0; i < 2 * made->levels; i++)
        mesh_link_close(&made->links[i]);
    lifeline_drop(&made->lifeline);
}
