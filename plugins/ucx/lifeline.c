/* Linux lets a TCP socket be mapped since 4.18, for receiving without a copy. */
#include "lifeline.h"

#include "unshared.h"

#include <errno.h>
#include <sys/mman.h>

enum { MAPPED_BYTES = 1 };

lifeline lifeline_hold(int listener)
{
    (void)listen(listener, LIFELINE_GRASPS_MAX);
    void *mapping = mmap(NULL, MAPPED_BYTES, PROT_NONE, MAP_SHARED, listener, 0);
    if (mapping != MAP_FAILED && madvise(mapping, MAPPED_BYTES, MADV_DONTFORK) == 0) {
        unshared_close(listener);
        return (lifeline){.mapping = mapping, .listener = -1};
    }
    if (mapping != MAP_FAILED)
        munmap(mapping, MAPPED_BYTES);
    return (lifeline){.listener = listener};
}

void lifeline_drop(lifeline *own)
{
    if (own->mapping)
        munmap(own->mapping, MAPPED_BYTES);
    unshared_close(own->listener);
    *own = NO_LIFELINE;
}

static bool dial(int socket, const socket_end *far)
{
    const socket_address address = routes_socket_address(&far->address, far->port);
    return connect(socket, &address.any, sizeof address) == 0 || errno == EINPROGRESS;
}

grasp lifeline_grasp(const struct in6_addr *host, uint16_t port)
{
    grasp made = {.socket = unshared_socket(routes_socket_address(host, port).any.sa_family)};
    if (made.socket >= 0 && !dial(made.socket, &(socket_end){*host, port}))
        lifeline_let_go(&made);
    return made;
}

void lifeline_let_go(grasp *held)
{
    unshared_close(held->socket);
    *held = NO_GRASP;
}

/* The same socket keeps its options, and cannot be refused for a shortage. */
static bool dial_again(int socket)
{
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    socket_end far;
    return routes_far_end(socket, &far) && connect(socket, &nowhere, sizeof nowhere) == 0 &&
           dial(socket, &far);
}

/* It takes a reset and then a refusal. A refusal alone may be a firewall's. A reset alone may come
 * from a kernel that answered with a SYN cookie, and missed the handshake's last packet. */
bool lifeline_was_dropped(grasp *held)
{
    int error = 0;
    (void)getsockopt(held->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error == ECONNRESET && dial_again(held->socket)) {
        held->was_reset = true;
        return false;
    }
    const bool dropped = error == ECONNRESET || (error == ECONNREFUSED && held->was_reset);
    lifeline_let_go(held);
    return dropped;
}
