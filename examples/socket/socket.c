/* A whole transport, over TCP, that fills only the required slots. It connects the ranks and moves
 * bytes; the core makes messages, collectives and windows of them, and its failure detector notices
 * a cut link or the death of a rank whose forked child lives on. Left out: IPv6. */
#include <ferry/plugin.h>

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <unistd.h>

/* A socket from each peer (-1 once that has gone), and then one to each. They run one way, since
 * closing a socket that holds unread data would discard what it has yet to deliver. */
typedef struct {
    ferry_detector *detector;
    struct pollfd sockets[];
} state;

static struct pollfd *sockets_of(const ferry_instance *instance)
{
    return ((state *)instance->state)->sockets;
}

/* What a rank tells the others. Only they learn its secret, which tells them from strangers. */
typedef struct {
    struct sockaddr_in address;
    uint64_t secret;
} card;

/* A broken stream is reported by the reading side, after the peer's last data. */
static size_t write_some(ferry_instance *instance, int peer, const struct iovec *parts, int count)
{
    const struct pollfd *to = sockets_of(instance) + instance->peer_count + peer;
    const struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = (size_t)count};
    const ssize_t moved = sendmsg(to->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    return moved > 0 ? (size_t)moved : 0;
}

static size_t read_some(ferry_instance *instance, int peer, void *buffer, size_t bytes)
{
    struct pollfd *from = sockets_of(instance) + peer;
    if (!from->revents)
        return 0;
    const ssize_t moved = recv(from->fd, buffer, bytes, MSG_DONTWAIT);
    if (moved == 0 || (moved < 0 && errno != EAGAIN)) {
        instance->core->lost(instance, peer, moved ? strerror(errno) : "its connection closed");
        close(from->fd);
        *from = (struct pollfd){.fd = -1};
    }
    return moved > 0 ? (size_t)moved : 0;
}

/* The IPv4 address of the named interface, or 0. */
static in_addr_t find_address(const char *name)
{
    in_addr_t found = 0;
    struct ifaddrs *all = NULL;
    for (struct ifaddrs *at = getifaddrs(&all) ? NULL : all; at && !found; at = at->ifa_next)
        if (at->ifa_addr && at->ifa_addr->sa_family == AF_INET && strcmp(at->ifa_name, name) == 0)
            found = ((struct sockaddr_in *)(void *)at->ifa_addr)->sin_addr.s_addr;
    freeifaddrs(all);
    return found;
}

/* Its connect() and accept() give up in time. Deferring hides a silent stranger from accept(). */
static int make_socket(void)
{
    const struct timeval patience = {.tv_sec = 20};
    const int made = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (made < 0)
        return -1;
    setsockopt(made, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(made, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(made, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){20}, sizeof(int));
    setsockopt(made, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return made;
}

static ferry_status fail(const ferry_view *view, const char *what, const card *at)
{
    const bool exhausted = errno == EMFILE || errno == ENFILE || errno == ENOMEM;
    return view->instance->core->error(exhausted ? FERRY_ERR_RESOURCE : FERRY_ERR_TRANSPORT,
                                       "cannot %s %s: %s; check %s", what,
                                       inet_ntoa(at->address.sin_addr), strerror(errno),
                                       exhausted ? "ulimit -n" : "socket.interface");
}

/* The detector also tells which interfaces reach the other hosts, and none if loopback will do. */
static ferry_status start_listening(ferry_view *view, int listener, card *all)
{
    const ferry_services *core = view->instance->core;
    const char *wanted = view->instance->settings[0].text;
    ferry_detector_terms terms = {
        .interface = wanted, .link_timeout = 6000000000, .setting_names = "socket.interface"};
    const ferry_status status =
        core->detector_open(view, &terms, &((state *)view->instance->state)->detector);
    if (status)
        return status;
    in_addr_t address = *terms.usable ? 0 : htonl(INADDR_LOOPBACK);
    for (char *rest = terms.usable, *name = NULL; !address && (name = strsep(&rest, ","));)
        address = find_address(*wanted ? wanted : name);
    if (!address)
        return core->error(FERRY_ERR_CONFIG, "'%s' has no IPv4 address; check socket.interface",
                           *wanted ? wanted : terms.usable);

    card mine = {.address = {.sin_family = AF_INET, .sin_addr = {address}}};
    socklen_t length = sizeof mine.address;
    if (getrandom(&mine.secret, sizeof mine.secret, 0) < 0 ||
        bind(listener, (struct sockaddr *)&mine.address, length) || listen(listener, SOMAXCONN) ||
        getsockname(listener, (struct sockaddr *)&mine.address, &length))
        return fail(view, "listen at", &mine);
    return core->allgather(view, &mine, all, sizeof mine);
}

/* A caller greets with the listener's secret and its own rank. */
static ferry_status connect_all(ferry_view *view, int listener, const card *all)
{
    ferry_instance *instance = view->instance;
    struct pollfd *from = sockets_of(instance), *to = from + view->size;
    for (int peer = 0; peer < view->size; peer++) {
        const uint64_t hello[2] = {all[peer].secret, (uint64_t)view->rank};
        to[peer].fd = make_socket();
        if (to[peer].fd < 0 ||
            TEMP_FAILURE_RETRY(connect(to[peer].fd, (const struct sockaddr *)&all[peer].address,
                                       sizeof all->address)) ||
            send(to[peer].fd, hello, sizeof hello, MSG_NOSIGNAL) < 0)
            return fail(view, "reach", &all[peer]);
    }
    /* After this barrier, every connection waits in the listener's backlog. */
    const ferry_status status = instance->core->allgather(view, NULL, NULL, 0);
    for (int missing = view->size; !status && missing > 0;) {
        uint64_t hello[2];
        const int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (caller < 0 && errno != EINTR && errno != ECONNABORTED)
            return fail(view, "accept connections at", &all[view->rank]);
        /* Nothing is written to it, so a reset loses nothing, and it frees the port at once. */
        setsockopt(caller, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        if (recv(caller, hello, sizeof hello, MSG_DONTWAIT) == sizeof hello &&
            hello[0] == all[view->rank].secret && hello[1] < (uint64_t)view->size) {
            from[hello[1]].fd = caller;
            missing--;
        } else {
            close(caller);
        }
    }
    return status ? status : instance->core->streams_open(instance, write_some, read_some);
}

static ferry_status socket_isend(ferry_transfer *send)
{
    return send->task.view->instance->core->streams_send(send);
}

static ferry_status socket_irecv(ferry_transfer *receive)
{
    return receive->task.view->instance->core->streams_receive(receive);
}

static bool socket_probe(ferry_transfer *probe)
{
    return probe->task.view->instance->core->peek(probe);
}

static bool socket_cancel(ferry_transfer *receive)
{
    return receive->task.view->instance->core->withdraw(receive);
}

static bool socket_progress(ferry_instance *instance)
{
    const bool ready = poll(sockets_of(instance), (nfds_t)instance->peer_count, 0) > 0;
    return instance->core->streams_progress(instance) || ready;
}

/* It first waits until all that is for peers who are still there has left this host's buffers. */
static ferry_status socket_close(ferry_instance *instance, bool failed)
{
    state *own = instance->state;
    struct pollfd *from = own->sockets, *to = from + instance->peer_count;
    failed = failed || instance->core->detector_outcome(own->detector, false);
    for (int peer = 0, unsent = 0; !failed && peer < instance->peer_count; peer++) {
        ioctl(to[peer].fd, SIOCOUTQNSD, &unsent);
        if (from[peer].fd >= 0 && (unsent || instance->core->streams_queued(instance, peer))) {
            socket_progress(instance);
            return FERRY_AGAIN;
        }
    }
    for (int i = 0; i < 2 * instance->peer_count; i++)
        close(from[i].fd);
    instance->core->detector_close(own->detector, NULL);
    free(own);
    return FERRY_OK;
}

static ferry_status socket_open(ferry_view *view)
{
    const ferry_services *core = view->instance->core;
    if (core->size <= offsetof(ferry_services, detector_close))
        return core->error(FERRY_ERR_PLUGIN, "socket needs a Ferry that has a failure detector");
    state *own =
        calloc(1, sizeof *own + (size_t)view->size * (2 * sizeof *own->sockets + sizeof(card)));
    if (!own)
        return core->error(FERRY_ERR_RESOURCE, "out of memory");
    for (int i = 0; i < 2 * view->size; i++)
        own->sockets[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    view->instance->state = own;
    card *all = (card *)(own->sockets + 2 * view->size); /* needed only here */
    const int listener = make_socket();
    ferry_status status =
        listener < 0 ? fail(view, "listen at", all) : start_listening(view, listener, all);
    if (!status)
        status = connect_all(view, listener, all);
    close(listener);
    if (status)
        socket_close(view->instance, true);
    return status;
}

const ferry_plugin_descriptor ferry_plugin = {
    .abi = FERRY_PLUGIN_ABI,
    .size = sizeof(ferry_plugin_descriptor),
    .name = "socket",
    .kind = FERRY_PLUGIN_TRANSPORT,
    .setting_count = 1,
    .settings =
        &(const ferry_setting){
            .name = "interface",
            .default_value = "",
            .help = "The network interface to use between hosts; if empty, the first that reaches "
                    "them all."},
    .open = socket_open,
    .close = socket_close,
    .isend = socket_isend,
    .irecv = socket_irecv,
    .probe = socket_probe,
    .cancel = socket_cancel,
    .progress = socket_progress,
};
