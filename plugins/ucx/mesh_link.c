/* Notices have one size, and may arrive in pieces. */
#include "mesh_link.h"

#include "clock.h"
#include "unshared.h"

#include <errno.h>
#include <netinet/tcp.h>

/* How far a neighbor's last words may lag behind its lifeline: TCP resends after 0.2 s. */
#define LAST_WORDS_PATIENCE (300 * MILLISECOND)

mesh_link mesh_link_to(rank_name neighbor)
{
    return (mesh_link){.socket = -1, .lifeline = NO_GRASP, .name = neighbor, .ends = INT64_MAX};
}

static void set_option(int socket, int level, int name, int64_t value)
{
    const int clamped = value < INT_MAX ? (int)value : INT_MAX;
    setsockopt(socket, level, name, &clamped, sizeof clamped);
}

/* The kernel answers keepalives, so a rank that computes or is stopped is never taken for lost. */
static void keep_alive(int socket, int64_t timeout)
{
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 1 + timeout / (4 * SECOND));
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 1);
    set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, 1 + timeout / MILLISECOND);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void mesh_link_keep_alive(const mesh_link *link, int64_t timeout)
{
    keep_alive(link->socket, timeout);
    if (link->lifeline.socket >= 0) /* its reset is sent only once, and may be lost */
        keep_alive(link->lifeline.socket, timeout);
}

void mesh_link_close(mesh_link *link)
{
    unshared_close(link->socket);
    lifeline_let_go(&link->lifeline);
    *link = mesh_link_to(link->name);
}

void mesh_link_tell(const mesh_link *link, const notice *news)
{
    if (link->socket >= 0)
        send(link->socket, news, sizeof *news, MSG_NOSIGNAL);
}

link_news mesh_link_read(mesh_link *link)
{
    char *const incoming = (char *)&link->incoming;
    ssize_t bytes = 0;
    while ((bytes = recv(link->socket, incoming + link->got, sizeof(notice) - link->got, 0)) > 0) {
        link->got = (link->got + (size_t)bytes) % sizeof(notice);
        if (link->got == 0)
            return LINK_HAS_NOTICE;
    }
    const int error = bytes < 0 ? errno : EPIPE;
    if (error == EAGAIN && now() < link->ends)
        return LINK_IS_QUIET;
    mesh_link_close(link);
    return error == EAGAIN || error == EPIPE || error == ECONNRESET ? LINK_HAS_ENDED : LINK_IS_CUT;
}

void mesh_link_read_lifeline(mesh_link *link)
{
    if (lifeline_was_dropped(&link->lifeline))
        link->ends = now() + LAST_WORDS_PATIENCE;
}
