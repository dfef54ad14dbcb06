/* Wakes a sleeping rank. Each sleeps on a datagram socket with an abstract name, which leaves no
 * file, and needs no descriptor for each peer that it wakes. */
#include "inmem.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define NAME_AT offsetof(struct sockaddr_un, sun_path)

static int open_socket(void)
{
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static socklen_t address_of(const doorbell_name *name, struct sockaddr_un *address)
{
    address->sun_family = AF_UNIX;
    memcpy(address->sun_path, name->bytes, sizeof name->bytes);
    return (socklen_t)(NAME_AT + name->length);
}

int doorbell_open(doorbell_name *name)
{
    const int own = open_socket();
    if (own < 0)
        return -1;
    /* Given no name, the kernel picks a free one of 6 bytes. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t length = sizeof address;
    if (bind(own, (struct sockaddr *)&address, NAME_AT) != 0 ||
        getsockname(own, (struct sockaddr *)&address, &length) != 0) {
        const int cause = errno;
        (void)close(own);
        errno = cause;
        return -1;
    }
    name->length = (uint32_t)(length - NAME_AT);
    memcpy(name->bytes, address.sun_path, sizeof name->bytes);
    return own;
}

void doorbell_ring(int own, const doorbell_name *name)
{
    struct sockaddr_un address;
    const socklen_t length = address_of(name, &address);
    if (sendto(own, "", 1, MSG_NOSIGNAL, (struct sockaddr *)&address, length) >= 0 ||
        errno != EAGAIN)
        return;
    /* Unheard rings count against the socket that sent them, and a few hundred fill it. */
    const int fresh = open_socket();
    if (fresh >= 0) {
        (void)sendto(fresh, "", 1, MSG_NOSIGNAL, (struct sockaddr *)&address, length);
        (void)close(fresh);
    }
}

void doorbell_silence(int own)
{
    char ring = 0;
    for (int i = 0; i < 16 && recv(own, &ring, 1, 0) >= 0; i++) {
    }
}

void wake_all(const inmem *self)
{
    for (int peer = 0; peer < self->instance->peer_count; peer++)
        wake_peer(self, peer);
}
