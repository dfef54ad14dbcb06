/* Whole reads and writes on a socket, up to a deadline. */
#include "boot/stream.h"

#include "boot/deadline.h"

#include <errno.h>
#include <sys/socket.h>

/* After a call that moved nothing: STREAM_DONE if it is worth making again. */
static stream_result await(int socket, short events, int64_t deadline)
{
    if (errno != EAGAIN && errno != EINTR)
        return STREAM_CLOSED;
    struct pollfd watched = {.fd = socket, .events = events};
    const int ready = deadline == AT_ONCE ? 0 : deadline_poll(&watched, 1, deadline);
    if (ready == 0)
        return STREAM_LATE;
    return ready > 0 ? STREAM_DONE : STREAM_CLOSED;
}

stream_result stream_send(int socket, const void *data, size_t bytes, int64_t deadline)
{
    stream_result result = STREAM_DONE;
    for (size_t sent = 0; sent < bytes && result == STREAM_DONE;) {
        const ssize_t moved =
            send(socket, (const char *)data + sent, bytes - sent, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (moved >= 0)
            sent += (size_t)moved;
        else
            result = await(socket, POLLOUT, deadline);
    }
    return result;
}

stream_result stream_receive(int socket, void *data, size_t bytes, size_t *received,
                             int64_t deadline)
{
    stream_result result = STREAM_DONE;
    while (*received < bytes && result == STREAM_DONE) {
        const ssize_t moved =
            recv(socket, (char *)data + *received, bytes - *received, MSG_DONTWAIT);
        if (moved > 0)
            *received += (size_t)moved;
        else
            result = moved == 0 ? STREAM_CLOSED : await(socket, POLLIN, deadline);
    }
    return result;
}
