/* A call ends with a reset in place of the handshake's last packet, so it never reaches the
 * listener's queue and leaves no state on either host. */
#include "patrol.h"

#include "clock.h"
#include "settings.h"
#include "unshared.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>

/* Short enough to try all of a host's addresses within the default timeout. */
#define LEAST_PATIENCE (500 * MILLISECOND)

enum { ROUNDS_A_TIMEOUT = 3 };

static void hang_up(patrol *p)
{
    unshared_close(p->socket);
    p->socket = -1;
}

/* Strangers would fill the queue in the end, and then the kernel answers nobody. */
static void turn_strangers_away(const patrol *p)
{
    for (int caller = 0; p->listener >= 0 && (caller = unshared_accept(p->listener)) >= 0;)
        unshared_close(caller);
}

static void move_on(patrol *p)
{
    hang_up(p);
    p->failures = 0;
    if (++p->stop >= p->rounds.stop_count)
        p->stop = 0;
    p->due = now() + (p->stop == 0 ? p->timeout / ROUNDS_A_TIMEOUT : 0);
}

/* A refusal is no more final than silence: the rank may have left with a verdict that is still on
 * its way here. */
static const round_stop *note_failure(patrol *p, int error)
{
    const round_stop *stop = &p->rounds.stops[p->stop];
    hang_up(p);
    if (p->due > now() + LEAST_PATIENCE)
        p->due = now() + LEAST_PATIENCE;
    errno = error;
    p->failures++;
    return p->is_last_call && now() - p->first_call >= p->timeout ? stop : NULL;
}

/* A link that is slow would miss every short call, so they grow with the silence. */
static int64_t patience(const patrol *p)
{
    const int64_t silence = now() - p->first_call;
    const int64_t share = silence / p->rounds.stops[p->stop].route_count;
    const int64_t until_last_call = p->timeout - LEAST_PATIENCE - silence;
    const int64_t longest = share < until_last_call ? share : until_last_call;
    return longest > LEAST_PATIENCE ? longest : LEAST_PATIENCE;
}

static bool prepare(int socket, const round_stop *stop)
{
    const struct linger reset = {.l_onoff = 1};
    (void)setsockopt(socket, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    /* On the calling side, this holds the last packet back for 0.2 s. */
    (void)setsockopt(socket, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){1}, sizeof(int));
    if (!stop->follows_ucx)
        return true;
    /* Where a host has several networks, the source decides which carries the answer. */
    const socket_address source = routes_socket_address(&stop->source, 0);
    (void)setsockopt(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){1}, sizeof(int));
    return bind(socket, &source.any, sizeof source) == 0;
}

/* The others may never answer, so an outage is judged by the route that has. */
static int route_of_call(const patrol *p, const round_stop *stop)
{
    const int known = stop->answered > 0 ? stop->answered - 1 : p->route[stop->follows_ucx];
    return (known + (p->is_last_call ? 0 : p->failures)) % stop->route_count;
}

static const round_stop *call(patrol *p)
{
    const round_stop *stop = &p->rounds.stops[p->stop];
    if (p->failures == 0)
        p->first_call = now();
    p->is_last_call =
        p->failures >= stop->route_count && now() - p->first_call >= p->timeout - LEAST_PATIENCE;
    const socket_end *end = &stop->routes[route_of_call(p, stop)];
    const socket_address address = routes_socket_address(&end->address, end->port);
    p->due = now() + patience(p);
    p->socket = unshared_socket(address.any.sa_family);
    if (p->socket < 0 && errno != EAFNOSUPPORT) /* a shortage here says nothing of the link */
        return NULL;
    if (p->socket >= 0 && prepare(p->socket, stop) &&
        (connect(p->socket, &address.any, sizeof address) == 0 || errno == EINPROGRESS))
        return NULL;
    return note_failure(p, errno);
}

static const round_stop *call_next(patrol *p)
{
    if (p->stop == 0 && p->failures == 0) {
        turn_strangers_away(p);
        rounds_update(&p->rounds);
    }
    if (p->rounds.stop_count > 0)
        return call(p);
    move_on(p);
    return NULL;
}

const round_stop *patrol_step(patrol *p)
{
    if (p->socket < 0)
        return now() < p->due ? NULL : call_next(p);
    if (poll(&(struct pollfd){.fd = p->socket, .events = POLLOUT}, 1, 0) <= 0)
        return now() < p->due ? NULL : note_failure(p, ETIMEDOUT);

    int error = 0;
    (void)getsockopt(p->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error)
        return note_failure(p, error);
    round_stop *stop = &p->rounds.stops[p->stop];
    p->route[stop->follows_ucx] = route_of_call(p, stop);
    stop->answered = 1 + p->route[stop->follows_ucx];
    move_on(p);
    return NULL;
}

ferry_status patrol_open(roster *all, const port_list *ports, patrol *opened)
{
    *opened = (patrol){.timeout = all->view->instance->settings[SETTING_LINK_TIMEOUT].number,
                       .listener = roster_take_listener(all, FOR_PATROL),
                       .socket = -1};
    opened->due = opened->listener >= 0 ? now() : INT64_MAX;
    return rounds_plan(all, ports, &opened->rounds);
}

void patrol_close(patrol *p)
{
    hang_up(p);
    unshared_close(p->listener);
    rounds_free(&p->rounds);
}
