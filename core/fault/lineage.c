/* Keeps a world's lineage, and works its beacon: a datagram socket that leaves no file, takes no
 * thread, and ends with its process although a child of fork() lives on. */
#include "fault/lineage.h"

#include "base/error.h"
#include "base/hash.h"

#include <errno.h>
#include <inttypes.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

ferry_status lineage_create(world *w, const char *given_settings)
{
    w->lineage = malloc(sizeof *w->lineage);
    if (!w->lineage)
        return error_memory("a world");
    *w->lineage = (lineage){.settings = given_settings ? strdup(given_settings) : NULL,
                            .beacon.descriptor = -1};
    return given_settings && !w->lineage->settings ? error_memory("the settings") : FERRY_OK;
}

void lineage_free(world *w)
{
    if (!w->lineage)
        return;
    free(w->lineage->settings);
    free(w->lineage->old_ranks);
    free(w->lineage);
}

void lineage_name(const world *w, int rank, const char *use, char name[LINEAGE_NAME_BYTES])
{
    (void)snprintf(name, LINEAGE_NAME_BYTES, "@ferry-%s-%016" PRIx64, use,
                   hash_word(w->identity, (uint64_t)rank));
}

static socklen_t locate(const world *w, int rank, struct sockaddr_un *at)
{
    *at = (struct sockaddr_un){.sun_family = AF_UNIX};
    lineage_name(w, rank, "beacon", at->sun_path);
    const size_t length = strlen(at->sun_path);
    at->sun_path[0] = '\0';
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
}

ferry_status beacon_open(world *w)
{
    overlay_socket *const own = &w->lineage->beacon;
    struct sockaddr_un at;
    const socklen_t bytes = locate(w, w->rank, &at);
    if (w->size == 1 ||
        (overlay_open_socket(own, AF_UNIX, SOCK_DGRAM) &&
         setsockopt(own->descriptor, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0 &&
         bind(own->descriptor, (const void *)&at, bytes) == 0))
        return FERRY_OK;
    return error_system(FERRY_ERR_RESOURCE, "cannot open a local socket");
}

void beacon_close(world *w)
{
    if (w->lineage) {
        overlay_close_socket(&w->lineage->beacon);
        w->lineage->is_spent = true;
    }
}

/* Sends `successor` unless it is 0, and returns whether nothing has that name. Each call takes a
 * socket of its own, since unread datagrams count against their sender. */
static bool call(const world *w, int rank, uint64_t successor)
{
    struct sockaddr_un at;
    const socklen_t bytes = locate(w, rank, &at);
    const int caller = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (caller < 0)
        return false;
    const bool is_gone = connect(caller, (const void *)&at, bytes) != 0 && errno == ECONNREFUSED;
    if (successor != 0) /* a beacon that is full has a farewell already */
        (void)send(caller, &successor, sizeof successor, MSG_NOSIGNAL);
    (void)close(caller);
    return is_gone;
}

bool beacon_is_gone(const world *w, int rank)
{
    return call(w, rank, 0);
}

void beacon_say_farewell(const world *w, int rank, uint64_t successor)
{
    (void)call(w, rank, successor);
}

/* Any user can write to an abstract socket. */
uint64_t beacon_read_farewell(const world *w, uint64_t ignored)
{
    for (;;) {
        uint64_t successor = 0;
        alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))] = {0};
        struct msghdr header = {.msg_iov = &(struct iovec){&successor, sizeof successor},
                                .msg_iovlen = 1,
                                .msg_control = control,
                                .msg_controllen = sizeof control};
        if (recvmsg(w->lineage->beacon.descriptor, &header, 0) < 0)
            return 0;
        struct ucred sender;
        memcpy(&sender, control + CMSG_LEN(0), sizeof sender);
        if (sender.uid == geteuid() && successor != ignored && successor != 0)
            return successor;
    }
}
