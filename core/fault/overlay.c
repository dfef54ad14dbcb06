/* Makes the overlay: each rank dials down the ring, while a thread answers those from above. */
#include "fault/overlay.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "runtime/instance.h"
#include "trace/describe.h"

#include <errno.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* In milliseconds. Every address gets a short try before any gets a long one, since some swallow
 * all packets. */
enum { SHORT_TRY = 2000, LONG_TRY = 15000, GREETING_PATIENCE = 200 };

/* The first words on a link, each way. */
typedef struct {
    uint64_t secret; /* of the rank that they are for */
    uint64_t level;
} greeting;

typedef struct {
    ferry_view *view;
    ferry_detector_terms *terms;
    overlay *made;
    address_list own, *addresses;
    contact *contacts;
    unsigned own_sources, *sources; /* the addresses from which a rank has reached another host */
    overlay_socket listener;
    int answer_error; /* why the thread that answers gave up, or 0 */
} builder;

/* ---- Sockets. The lock is held across fork(), so the child's list is exact. ----------------- */

static pthread_mutex_t sockets_lock = PTHREAD_MUTEX_INITIALIZER;
static list sockets = {&sockets, &sockets};

static void lock_sockets(void)
{
    (void)pthread_mutex_lock(&sockets_lock);
}

static void unlock_sockets(void)
{
    (void)pthread_mutex_unlock(&sockets_lock);
}

static void close_in_child(void)
{
    LIST_EACH (const overlay_socket, each, &sockets, link)
        (void)close(each->descriptor);
    list_init(&sockets);
    unlock_sockets();
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(lock_sockets, unlock_sockets, close_in_child);
}

/* Accepts from `listener`, or makes a socket of `family` and `type` if that is -1. */
static bool open_socket(overlay_socket *opened, int listener, int family, int type)
{
    const int flags = SOCK_NONBLOCK | SOCK_CLOEXEC;
    lock_sockets();
    opened->descriptor =
        listener >= 0 ? accept4(listener, NULL, NULL, flags) : socket(family, type | flags, 0);
    if (opened->descriptor >= 0)
        list_append(&sockets, &opened->link);
    unlock_sockets();
    return opened->descriptor >= 0;
}

bool overlay_open_socket(overlay_socket *opened, int family, int type)
{
    return open_socket(opened, -1, family, type);
}

/* Closes `place`, and moves `other` there unless that is NULL. */
static void replace_socket(overlay_socket *place, overlay_socket *other)
{
    const int earlier_error = errno;
    lock_sockets();
    if (place->descriptor >= 0) {
        (void)close(place->descriptor);
        list_remove(&place->link);
    }
    place->descriptor = other ? other->descriptor : -1;
    if (other) {
        list_remove(&other->link);
        list_append(&sockets, &place->link);
    }
    unlock_sockets();
    errno = earlier_error;
}

void overlay_close_socket(overlay_socket *socket)
{
    replace_socket(socket, NULL);
}

static void set_option(int socket, int level, int name, int64_t value)
{
    const int clamped = value < INT_MAX ? (int)value : INT_MAX;
    (void)setsockopt(socket, level, name, &clamped, sizeof clamped);
}

/* ---- Greetings. These return false with errno set. ------------------------------------------ */

static int neighbor_at(const builder *b, int link)
{
    const int levels = b->made->levels;
    const int step = link < levels ? b->view->size - (1 << link) : 1 << (link - levels);
    return (b->view->rank + step) % b->view->size;
}

static bool await(const overlay_socket *socket, short event, int milliseconds)
{
    const int64_t deadline = clock_now() + milliseconds * MILLISECOND;
    struct pollfd watched = {.fd = socket->descriptor, .events = event};
    for (int64_t left = 0; (left = deadline - clock_now()) > 0;)
        if (poll(&watched, 1, 1 + (int)(left / MILLISECOND)) > 0)
            return true;
    errno = ETIMEDOUT;
    return false;
}

static bool greet(const builder *b, const overlay_socket *socket, int link)
{
    const greeting words = {b->contacts[neighbor_at(b, link)].secret,
                            (uint64_t)(link % b->made->levels)};
    return send(socket->descriptor, &words, sizeof words, MSG_NOSIGNAL) == sizeof words;
}

/* A greeting is far smaller than a packet, so it comes whole or not at all. */
static bool hear_greeting(const builder *b, const overlay_socket *socket, int patience, int *level)
{
    greeting words = {0};
    if (!await(socket, POLLIN, patience))
        return false;
    errno = ECONNRESET;
    if (recv(socket->descriptor, &words, sizeof words, 0) != sizeof words ||
        words.secret != b->contacts[b->view->rank].secret ||
        words.level >= (uint64_t)b->made->levels)
        return false;
    *level = (int)words.level;
    return true;
}

/* ---- Answering ------------------------------------------------------------------------------ */

/* Returns the port that the kernel chose, or 0. A later socket may listen at one that is shared. */
static int32_t bind_to(overlay_socket *bound, socket_address address, bool is_shared)
{
    if (!overlay_open_socket(bound, address.any.sa_family, SOCK_STREAM))
        return 0;
    if (address.any.sa_family == AF_INET6)
        set_option(bound->descriptor, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    set_option(bound->descriptor, SOL_SOCKET, SO_REUSEADDR, is_shared);
    if (bind(bound->descriptor, &address.any, sizeof address) == 0 &&
        getsockname(bound->descriptor, &address.any, &(socklen_t){sizeof address}) == 0)
        return ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
    overlay_close_socket(bound);
    return 0;
}

static int32_t take_port(overlay_socket *bound, bool local, bool is_shared)
{
    const socket_address v6 = {.v6 = {.sin6_family = AF_INET6}};
    socket_address v4 = {.v6 = {.sin6_family = AF_INET}};
    v4.v4.sin_addr.s_addr = htonl(local ? INADDR_LOOPBACK : INADDR_ANY);
    const int32_t port = local ? 0 : bind_to(bound, v6, is_shared);
    return port ? port : bind_to(bound, v4, is_shared);
}

/* Opens a port, on loopback alone if that will do, and tells the other ranks of it. */
static ferry_status open_port(builder *b)
{
    const ferry_instance *const face = b->view->instance;
    TRY(interfaces_list(b->terms, &b->own));
    TRY(face->core->allgather(b->view, &b->own, b->addresses, sizeof b->own));
    bool local = true;
    for (int rank = 0; rank < b->view->size; rank++)
        local &= interfaces_are_same(&b->own, &b->addresses[rank]);

    contact mine = {.timeout = face->timeout, .port = take_port(&b->listener, local, false)};
    if (mine.port && !local)
        mine.reserved_port = take_port(&b->made->reservation, false, true);
    /* A caller who says nothing stays out of the queue, and holds nobody up. */
    if (mine.port)
        set_option(b->listener.descriptor, IPPROTO_TCP, TCP_DEFER_ACCEPT, LONG_TRY / 1000);
    if (!mine.port || (!local && !mine.reserved_port) ||
        listen(b->listener.descriptor, SOMAXCONN) != 0 ||
        getrandom(&mine.secret, sizeof mine.secret, 0) != sizeof mine.secret)
        return error_system(FERRY_ERR_RESOURCE, "cannot open a port to watch other ranks");
    return face->core->allgather(b->view, &mine, b->contacts, sizeof mine);
}

/* Runs until the listener is shut down. It alone writes the links that lead up. */
static void *answer(void *argument)
{
    builder *const b = argument;
    for (;;) {
        overlay_socket caller;
        int level = 0;
        (void)await(&b->listener, POLLIN, LONG_TRY);
        if (!open_socket(&caller, b->listener.descriptor, AF_UNSPEC, 0)) {
            if (errno != EINVAL && !error_is_shortage(errno))
                continue;
            b->answer_error = errno == EINVAL ? 0 : errno;
            (void)shutdown(b->listener.descriptor, SHUT_RDWR);
            return NULL;
        }
        /* A second call for one link means that the caller gave up the first. */
        if (hear_greeting(b, &caller, GREETING_PATIENCE, &level) &&
            greet(b, &caller, b->made->levels + level))
            replace_socket(&b->made->links[b->made->levels + level].socket, &caller);
        else
            overlay_close_socket(&caller);
    }
}

/* ---- Dialing -------------------------------------------------------------------------------- */

static bool try_address(const builder *b, int level, socket_address address, int patience)
{
    overlay_socket *const socket = &b->made->links[level].socket;
    if (overlay_open_socket(socket, address.any.sa_family, SOCK_STREAM) &&
        (connect(socket->descriptor, &address.any, sizeof address) == 0 || errno == EINPROGRESS) &&
        await(socket, POLLOUT, patience) && greet(b, socket, level) &&
        hear_greeting(b, socket, LONG_TRY, &(int){0}))
        return true;
    overlay_close_socket(socket);
    return false;
}

static ferry_status dial(builder *b, int level)
{
    const overlay_link *const link = &b->made->links[level];
    const int rank = neighbor_at(b, level);
    const in_port_t port = htons((uint16_t)b->contacts[rank].port);
    interface_address chosen[ADDRESSES_MAX];
    const int count = interfaces_choose(&b->own, &b->addresses[rank], chosen);

    char bytes[256];
    text tried = text_in(bytes, sizeof bytes);
    for (int i = 0; i < 2 * count; i++) {
        if (try_address(b, level, interfaces_socket_address(&chosen[i % count], port),
                        i < count ? SHORT_TRY : LONG_TRY)) {
            b->own_sources |= interfaces_source_of(&b->own, link->socket.descriptor);
            return FERRY_OK;
        }
        if (error_is_shortage(errno))
            return error_system(FERRY_ERR_RESOURCE, "cannot make a socket to watch other ranks");
        if (i < count) {
            const int cause = errno;
            text_add(&tried, "%s", i > 0 ? ", " : "");
            interfaces_describe(&tried, &chosen[i]);
            text_add(&tried, " (%s)", strerror(cause));
        }
    }
    return error_set(FERRY_ERR_TRANSPORT,
                     "cannot connect to %s at TCP port %d; tried %s; if it is running, check %s",
                     link->name, ntohs(port), bytes, b->terms->setting_names);
}

/* ---- The whole ------------------------------------------------------------------------------ */

/* A rank that cannot dial goes on answering, and one that cannot answer has the truer reason. */
static ferry_status connect_links(builder *b)
{
    const ferry_services *const core = b->view->instance->core;
    pthread_t answerer;
    TRY(thread_start(&answerer, "failure detector's", answer, b));
    ferry_status dialed = FERRY_OK;
    for (int level = 0; level < b->made->levels && dialed == FERRY_OK; level++)
        dialed = dial(b, level);
    saved_error reason;
    error_save(&reason);
    const ferry_status met =
        core->allgather(b->view, &b->own_sources, b->sources, sizeof(unsigned));
    (void)shutdown(b->listener.descriptor, SHUT_RDWR);
    (void)pthread_join(answerer, NULL);
    TRY(error_restore(&reason, met));
    errno = b->answer_error;
    if (errno != 0)
        dialed = error_system(FERRY_ERR_RESOURCE, "cannot accept a rank that watches this one");
    return core->vote(b->view, dialed);
}

/* The kernel answers keepalives, so a rank that computes or is stopped is never taken for lost. */
void overlay_keep_alive(const overlay *net, int socket)
{
    const int64_t timeout = net->link_timeout;
    if (timeout == 0)
        return;
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 1 + timeout / (4 * SECOND));
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 1);
    set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, 1 + timeout / MILLISECOND);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
}

static void tune(const builder *b, int link)
{
    const int socket = b->made->links[link].socket.descriptor;
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    if (!interfaces_are_same(&b->own, &b->addresses[neighbor_at(b, link)]))
        overlay_keep_alive(b->made, socket);
}

static ferry_status build(builder *b)
{
    if (!b->addresses || !b->contacts || !b->sources)
        return error_memory("the ranks' addresses");
    TRY(open_port(b));
    TRY(connect_links(b));
    for (int link = 0; link < 2 * b->made->levels; link++)
        tune(b, link);

    unsigned proven = 0;
    for (int rank = 0; rank < b->view->size; rank++) {
        if (b->contacts[rank].timeout > b->made->timeout)
            b->made->timeout = b->contacts[rank].timeout;
        if (interfaces_are_same(&b->own, &b->addresses[rank]))
            proven |= b->sources[rank];
    }
    text usable = text_in(b->terms->usable, sizeof b->terms->usable);
    interfaces_name_usable(&b->own, b->addresses, b->view->size, proven, &usable);
    return FERRY_OK;
}

ferry_status overlay_connect(ferry_view *view, ferry_detector_terms *terms, overlay *made)
{
    const size_t size = (size_t)view->size;
    builder b = {.view = view,
                 .terms = terms,
                 .made = made,
                 .addresses = calloc(size, sizeof *b.addresses),
                 .contacts = calloc(size, sizeof *b.contacts),
                 .sources = calloc(size, sizeof *b.sources),
                 .listener = {.descriptor = -1}};
    made->reservation.descriptor = -1;
    made->link_timeout = terms->link_timeout;
    while (1 << made->levels < view->size)
        made->levels++;
    for (int i = 0; i < 2 * made->levels; i++) {
        overlay_link *const link = &made->links[i];
        link->socket.descriptor = -1;
        link->world_rank = view->instance->world_ranks[neighbor_at(&b, i)];
        text name = text_in(link->name, sizeof link->name);
        describe_rank(&name, instance_of(view->instance)->world, link->world_rank);
    }

    const ferry_status status = build(&b);
    overlay_close_socket(&b.listener);
    if (made->reservation.descriptor >= 0) {
        made->addresses = b.addresses;
        made->contacts = b.contacts;
    } else {
        free(b.addresses);
        free(b.contacts);
    }
    free(b.sources);
    return status;
}

void overlay_close(overlay *made)
{
    for (int i = 0; i < 2 * made->levels; i++)
        overlay_close_socket(&made->links[i].socket);
    if (made->addresses)
        overlay_close_socket(&made->reservation);
    free(made->addresses);
    free(made->contacts);
}
