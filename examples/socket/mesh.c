/* The socket plugin's start-up: ranks swap addresses through the core, and then connect. */
#include "mesh.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 20 }; /* for the network alone: by then, every rank is known to listen */

/* What a rank tells the others. Only they learn the secret, so it tells them from strangers. */
typedef struct {
    struct sockaddr_in address;
    uint64_t secret;
} card;

typedef struct {
    uint64_t secret, peer;
} greeting;

static bool set_option(int descriptor, int level, int name, int value)
{
    return setsockopt(descriptor, level, name, &value, sizeof value) == 0;
}

/* The address of the named interface, or with "" of the first that leads off this host. */
static bool find_address(const char *interface, struct in_addr *address)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return false;
    const struct ifaddrs *at = all;
    for (; at; at = at->ifa_next) {
        bool outward = (at->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING;
        if (at->ifa_addr && at->ifa_addr->sa_family == AF_INET &&
            (*interface ? strcmp(at->ifa_name, interface) == 0 : outward)) {
            *address = ((const struct sockaddr_in *)(const void *)at->ifa_addr)->sin_addr;
            break;
        }
    }
    freeifaddrs(all);
    return at != NULL;
}

/* Ranks that all have one address share a host, whatever it is called, and stay on loopback. */
static ferry_status choose_address(ferry_view *view, const char *interface, card *mine, card *all)
{
    const ferry_services *core = view->instance->core;
    const struct in_addr loopback = {htonl(INADDR_LOOPBACK)};
    mine->address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = loopback};
    if (!find_address(interface, &mine->address.sin_addr) && *interface)
        return core->error(FERRY_ERR_CONFIG, "socket.interface: no interface '%s' has an address",
                           interface);
    ferry_status status = core->allgather(view, mine, all, sizeof *mine);
    for (int peer = 0; peer < view->size; peer++)
        if (all[peer].address.sin_addr.s_addr != mine->address.sin_addr.s_addr)
            return status;
    mine->address.sin_addr = loopback;
    return status;
}

/* Deferring hides a connection until it has sent something, so a silent stranger delays nobody. */
static bool start_listening(int listener, card *mine)
{
    const struct timeval second = {.tv_sec = 1};
    socklen_t length = sizeof mine->address;
    return listener >= 0 && getrandom(&mine->secret, sizeof mine->secret, 0) > 0 &&
           bind(listener, (struct sockaddr *)&mine->address, length) == 0 &&
           getsockname(listener, (struct sockaddr *)&mine->address, &length) == 0 &&
           setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &second, sizeof second) == 0 &&
           set_option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, PATIENCE_SECONDS) &&
           listen(listener, SOMAXCONN) == 0;
}

static bool dial(const card *theirs, int me, int *stream)
{
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    const greeting hello = {theirs->secret, (uint64_t)me};
    *stream = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*stream < 0 || !set_option(*stream, IPPROTO_TCP, TCP_NODELAY, 1) ||
        setsockopt(*stream, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0)
        return false;
    while (connect(*stream, (const struct sockaddr *)&theirs->address, sizeof theirs->address) &&
           errno != EISCONN)
        if (errno != EINTR)
            return false;
    return send(*stream, &hello, sizeof hello, MSG_NOSIGNAL) == sizeof hello;
}

static bool answer_all(int listener, uint64_t secret, int size, int *from)
{
    const time_t deadline = time(NULL) + PATIENCE_SECONDS;
    for (int missing = size; missing > 0;) {
        int stream = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (stream < 0) {
            if (time(NULL) > deadline ||
                (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED))
                return false;
            continue;
        }
        greeting hello;
        if (recv(stream, &hello, sizeof hello, MSG_DONTWAIT) == sizeof hello &&
            hello.secret == secret && hello.peer < (uint64_t)size && from[hello.peer] < 0) {
            /* Nothing is written here, so a reset loses nothing, and it frees the port at once. */
            setsockopt(stream, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                       sizeof(struct linger));
            from[hello.peer] = stream;
            missing--;
        } else {
            close(stream);
        }
    }
    return true;
}

static ferry_status system_error(const ferry_view *view, const char *what, int peer, const card *at)
{
    const int cause = errno;
    const bool exhausted = cause == EMFILE || cause == ENFILE || cause == ENOMEM;
    char address[INET_ADDRSTRLEN];
    return view->instance->core->error(
        exhausted ? FERRY_ERR_RESOURCE : FERRY_ERR_TRANSPORT, "cannot %s rank %d at %s: %s; %s",
        what, view->instance->world_ranks[view->peers[peer]],
        inet_ntop(AF_INET, &at->address.sin_addr, address, sizeof address), strerror(cause),
        exhausted ? "check ulimit -n" : "set socket.interface to one that all hosts reach");
}

ferry_status mesh_connect(ferry_view *view, const char *interface, int *to, int *from)
{
    const ferry_services *core = view->instance->core;
    card mine = {0};
    card *all = calloc((size_t)view->size, sizeof *all);
    if (!all)
        return core->error(FERRY_ERR_RESOURCE, "out of memory");
    ferry_status status = choose_address(view, interface, &mine, all);
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!status && !start_listening(listener, &mine))
        status = system_error(view, "listen as", view->rank, &mine);
    if (!status)
        status = core->allgather(view, &mine, all, sizeof mine);
    for (int peer = 0; !status && peer < view->size; peer++)
        if (!dial(&all[peer], view->rank, &to[peer]))
            status = system_error(view, "reach", peer, &all[peer]);
    /* After this barrier, every connection waits in the listener's backlog. */
    if (!status)
        status = core->allgather(view, NULL, NULL, 0);
    if (!status && !answer_all(listener, mine.secret, view->size, from))
        status = system_error(view, "accept connections as", view->rank, &mine);
    if (listener >= 0)
        close(listener);
    free(all);
    return status;
}
