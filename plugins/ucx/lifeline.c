/* Linux lets a TCP socket be mapped since 4.18, for receiving without a copy. */
#include "lifeline.h"

#include "routes.h"
#include "unshared.h"

#include <errno.h>
#include <sys/mman.h>

enum { MAPPED_BYTES = 1 };

lifeline lifeline_hold(int listener)
{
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

int lifeline_grasp(int link, uint16_t port)
{
    socket_end theirs;
    if (!routes_far_end(link, &theirs))
        return -1;
    const socket_address address = routes_socket_address(&theirs.address, port);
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
