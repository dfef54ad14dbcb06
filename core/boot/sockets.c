/* Start-up's sockets: addresses, connections, and reads and writes with a deadline. */
#include "boot/sockets.h"

#include "base/error.h"
#include "boot/deadline.h"
#include "boot/launcher.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* An address that swallows packets must not keep the host's other addresses from being tried. */
#define LONGEST_CONNECT (4 * SECOND)

enum { SOCKET_TYPE = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, LONGEST_LOCAL_NAME = 100 };

bool address_parse(const char *written, address *parsed)
{
    const char *name = written;
    size_t length = 0;
    *parsed = (address){0};
    if (written[0] == '@') {
        length = strlen(++name);
        if (length > LONGEST_LOCAL_NAME)
            return false;
    } else {
        const char *colon = strrchr(written, ':');
        if (!colon || !launcher_parse_number(colon + 1, 1, UINT16_MAX, &parsed->port))
            return false;
        length = (size_t)(colon - written);
        if (length >= 2 && written[0] == '[' && colon[-1] == ']') {
            name++;
            length -= 2;
        } else if (memchr(name, ':', length)) {
            return false;
        }
        if (strcspn(name, "[]/ \t\n") < length)
            return false;
    }
    if (length == 0 || length >= sizeof parsed->name)
        return false;
    memcpy(parsed->name, name, length);
    (void)snprintf(parsed->shown, sizeof parsed->shown, "%s", written);
    return true;
}

static socklen_t local_address(const address *at, struct sockaddr_un *local)
{
    const size_t length = strlen(at->name);
    *local = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(local->sun_path + 1, at->name, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

static int resolve(const char *host, int port, int flags, struct addrinfo **found)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags | AI_NUMERICSERV};
    char service[16];
    (void)snprintf(service, sizeof service, "%d", port);
    return getaddrinfo(host, service, &hints, found);
}

static void set_option(int socket, int level, int option, int value)
{
    (void)setsockopt(socket, level, option, &value, sizeof value);
}

/* Returns -1, with errno as it was. */
static int discard(int socket)
{
    const int cause = errno;
    (void)close(socket);
    errno = cause;
    return -1;
}

/* Any user can reach an abstract socket, so each end checks the other. */
static int admit(const address *at, int connection)
{
    struct ucred peer = {0};
    socklen_t bytes = sizeof peer;
    if (at->port != 0) {
        set_option(connection, IPPROTO_TCP, TCP_NODELAY, 1);
    } else if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) != 0 ||
               peer.uid != geteuid()) {
        errno = EACCES;
        return discard(connection);
    }
    return connection;
}

static int listen_at(const void *where, socklen_t bytes)
{
    const int family = ((const struct sockaddr *)where)->sa_family;
    const int listener = socket(family, SOCKET_TYPE, 0);
    if (listener < 0)
        return -1;
    set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
    if (family == AF_INET6)
        set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(listener, where, bytes) != 0 || listen(listener, SOMAXCONN) != 0)
        return discard(listener);
    return listener;
}

/* Rank 0 listens on the very address that it is given, if it has it. A name says too little: here
 * it may stand for loopback, or for a service that forwards to this host. */
static int listen_on_network(const address *at)
{
    const char *host = strcmp(at->name, "localhost") == 0 ? "127.0.0.1" : at->name;
    struct addrinfo *found = NULL;
    if (resolve(host, at->port, AI_NUMERICHOST, &found) == 0) {
        const int listener = listen_at(found->ai_addr, found->ai_addrlen);
        const int cause = errno;
        freeaddrinfo(found);
        errno = cause;
        if (listener >= 0 || cause != EADDRNOTAVAIL)
            return listener;
    }
    const in_port_t port = htons((uint16_t)at->port);
    const struct sockaddr_in6 both = {.sin6_family = AF_INET6, .sin6_port = port};
    const struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = port};
    const int listener = listen_at(&both, sizeof both);
    return listener >= 0 || errno == EADDRINUSE ? listener : listen_at(&ipv4, sizeof ipv4);
}

ferry_status address_listen(const address *at, int *listener)
{
    struct sockaddr_un local;
    *listener = at->port ? listen_on_network(at) : listen_at(&local, local_address(at, &local));
    if (*listener >= 0)
        return FERRY_OK;
    if (errno == EADDRINUSE)
        return error_set(FERRY_ERR_CONFIG,
                         "start-up: rank 0 cannot listen at %s, which another program or another "
                         "rank 0 is using; give all ranks a free port in FERRY_RENDEZVOUS",
                         at->shown);
    return error_system(FERRY_ERR_CONFIG, "start-up: rank 0 cannot listen at %s", at->shown);
}

int address_reserve(const address *at)
{
    struct sockaddr_un local;
    const socklen_t bytes = local_address(at, &local);
    const int holder = socket(AF_UNIX, SOCKET_TYPE, 0);
    return holder < 0 || bind(holder, (const void *)&local, bytes) == 0 ? holder : discard(holder);
}

ino_t socket_inode(int descriptor)
{
    struct stat facts;
    return fstat(descriptor, &facts) == 0 && S_ISSOCK(facts.st_mode) ? facts.st_ino : 0;
}

static bool is_shortage(int cause)
{
    return cause == EMFILE || cause == ENFILE || cause == ENOMEM || cause == ENOBUFS;
}

ferry_status address_accept(const address *at, int listener, int *connection)
{
    *connection = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (*connection >= 0)
        *connection = admit(at, *connection);
    if (*connection >= 0)
        return FERRY_OK;
    if (is_shortage(errno))
        return error_system(FERRY_ERR_RESOURCE,
                            "start-up: rank 0 needs a descriptor for each rank (see ulimit -n)");
    return FERRY_AGAIN;
}

static int connect_to(const void *where, socklen_t bytes, int64_t deadline)
{
    const int connection = socket(((const struct sockaddr *)where)->sa_family, SOCKET_TYPE, 0);
    if (connection < 0 || connect(connection, where, bytes) == 0)
        return connection;
    if (errno != EINPROGRESS)
        return discard(connection);
    struct pollfd watched = {.fd = connection, .events = POLLOUT};
    int cause = ETIMEDOUT;
    socklen_t cause_bytes = sizeof cause;
    if (deadline_poll(&watched, 1, deadline_earlier(deadline, deadline_after(LONGEST_CONNECT))) > 0)
        (void)getsockopt(connection, SOL_SOCKET, SO_ERROR, &cause, &cause_bytes);
    errno = cause;
    return cause == 0 ? connection : discard(connection);
}

ferry_status address_connect(const address *at, int64_t deadline, int *connection)
{
    *connection = -1;
    if (at->port == 0) {
        struct sockaddr_un local;
        *connection = connect_to(&local, local_address(at, &local), deadline);
    } else {
        /* A container's name often resolves only some time after it starts. */
        struct addrinfo *found = NULL;
        const int problem = resolve(at->name, at->port, 0, &found);
        if (problem != 0)
            return error_set(problem == EAI_MEMORY ? FERRY_ERR_RESOURCE : FERRY_AGAIN,
                             "cannot look up %s: %s", at->name, gai_strerror(problem));
        for (const struct addrinfo *each = found; each && *connection < 0; each = each->ai_next)
            *connection = connect_to(each->ai_addr, each->ai_addrlen, deadline);
        const int cause = errno;
        freeaddrinfo(found);
        errno = cause;
    }
    if (*connection >= 0)
        *connection = admit(at, *connection);
    if (*connection >= 0)
        return FERRY_OK;
    return error_system(FERRY_AGAIN, "%s",
                        is_shortage(errno) ? "start-up: cannot make a socket" : "cannot connect");
}

/* After a call that moved nothing: SOCKET_DONE if it is worth making again. */
static socket_result await(int socket, short events, int64_t deadline)
{
    if (errno != EAGAIN && errno != EINTR)
        return SOCKET_CLOSED;
    struct pollfd watched = {.fd = socket, .events = events};
    const int ready = deadline == AT_ONCE ? 0 : deadline_poll(&watched, 1, deadline);
    if (ready == 0)
        return SOCKET_TIMED_OUT;
    return ready > 0 ? SOCKET_DONE : SOCKET_CLOSED;
}

socket_result socket_send(int socket, const void *data, size_t bytes, int64_t deadline)
{
    socket_result result = SOCKET_DONE;
    for (size_t sent = 0; sent < bytes && result == SOCKET_DONE;) {
        const ssize_t moved =
            send(socket, (const char *)data + sent, bytes - sent, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (moved >= 0)
            sent += (size_t)moved;
        else
            result = await(socket, POLLOUT, deadline);
    }
    return result;
}

socket_result socket_receive(int socket, void *data, size_t bytes, size_t *received,
                             int64_t deadline)
{
    socket_result result = SOCKET_DONE;
    while (*received < bytes && result == SOCKET_DONE) {
        const ssize_t moved =
            recv(socket, (char *)data + *received, bytes - *received, MSG_DONTWAIT);
        if (moved > 0)
            *received += (size_t)moved;
        else
            result = moved == 0 ? SOCKET_CLOSED : await(socket, POLLIN, deadline);
    }
    return result;
}
