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

int lifeline_grasp(const struct in6_addr *host, uint16_t port)
{
    const socket_address address = routes_socket_address(host, port);
    const int socket = unshared_socket(address.any.sa_family);
    if (socket < 0 || connect(socket, &address.any, sizeof address) == 0 || errno == EINPROGRESS)
        return socket;
    unshared_close(socket);
    return -1;
}

bool lifeline_was_dropped(int socket)
{
    int error = 0;
    (void)getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return error == ECONNRESET;
}
