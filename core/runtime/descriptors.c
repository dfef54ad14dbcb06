/* Passes a descriptor from one rank to the others of its host, as datagrams on abstract Unix
 * sockets, which leave no file. The root sends, all meet, and the others read what is there: so
 * nothing here can block. */
#include "runtime/descriptors.h"

#include "base/error.h"
#include "runtime/bootstrap.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define NAME_AT offsetof(struct sockaddr_un, sun_path)

/* The kernel limits the descriptors that are on their way. */
enum { SENT_AT_ONCE = 64 };

/* Anyone on the host can list a socket's name and write to it. Only the ranks know its secret. */
typedef struct {
    uint64_t secret;
    uint32_t user;
    uint32_t name_length;
    char name[8];
} address;

typedef struct {
    uint64_t secret;
    struct iovec data;
    alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(int))];
    struct msghdr header;
} datagram;

static void datagram_init(datagram *self, uint64_t secret)
{
    *self = (datagram){.secret = secret};
    self->data = (struct iovec){.iov_base = &self->secret, .iov_len = sizeof self->secret};
    self->header = (struct msghdr){.msg_iov = &self->data,
                                   .msg_iovlen = 1,
                                   .msg_control = self->rights,
                                   .msg_controllen = CMSG_LEN(sizeof(int))};
}

/* Given no name, the kernel picks a free one of 6 bytes. On failure it sets errno. */
static bool bind_socket(int own, address *mine)
{
    struct sockaddr_un bound = {.sun_family = AF_UNIX};
    socklen_t length = sizeof bound;
    if (own < 0 || bind(own, (struct sockaddr *)&bound, NAME_AT) != 0 ||
        getsockname(own, (struct sockaddr *)&bound, &length) != 0 ||
        getrandom(&mine->secret, sizeof mine->secret, 0) != sizeof mine->secret)
        return false;
    mine->name_length = (uint32_t)(length - NAME_AT);
    memcpy(mine->name, bound.sun_path, sizeof mine->name);
    return true;
}

static ferry_status give(int own, const address *theirs, int rank, int descriptor)
{
    struct sockaddr_un to = {.sun_family = AF_UNIX};
    memcpy(to.sun_path, theirs->name, sizeof theirs->name);
    datagram sent;
    datagram_init(&sent, theirs->secret);
    sent.header.msg_name = &to;
    sent.header.msg_namelen = (socklen_t)(NAME_AT + theirs->name_length);
    const struct cmsghdr rights = {
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(sent.rights, &rights, sizeof rights);
    memcpy(sent.rights + CMSG_LEN(0), &descriptor, sizeof descriptor);
    return sendmsg(own, &sent.header, MSG_NOSIGNAL) >= 0
               ? FERRY_OK
               : error_system(FERRY_ERR_RESOURCE, "cannot pass a descriptor to rank %d", rank);
}

static ferry_status take(int own, uint64_t secret, int root, int *descriptor)
{
    datagram got;
    for (datagram_init(&got, ~secret); recvmsg(own, &got.header, MSG_CMSG_CLOEXEC) >= 0;
         datagram_init(&got, ~secret)) {
        int enclosed = -1;
        if (got.header.msg_controllen >= CMSG_LEN(sizeof(int)))
            memcpy(&enclosed, got.rights + CMSG_LEN(0), sizeof enclosed);
        if (got.secret == secret) {
            *descriptor = enclosed;
            errno = EMFILE; /* the one reason why it would have been dropped */
            break;
        }
        if (enclosed >= 0)
            (void)close(enclosed);
    }
    return *descriptor >= 0
               ? FERRY_OK
               : error_system(FERRY_ERR_RESOURCE, "cannot take a descriptor from rank %d", root);
}

/* `mine` says whether this rank has its socket. Every error goes through a vote. */
static ferry_status pass_round(ferry_view *view, int root, int own, const address *all,
                               ferry_status mine, int *descriptor)
{
    for (int rank = 0; rank < view->size; rank++)
        if (all[rank].user != all[root].user)
            return error_set(FERRY_DECLINED, "ranks %d and %d belong to different users", root,
                             rank);
    for (int first = 0; first < view->size; first += SENT_AT_ONCE) {
        const int end = first + SENT_AT_ONCE < view->size ? first + SENT_AT_ONCE : view->size;
        for (int rank = first; view->rank == root && rank < end && mine == FERRY_OK; rank++)
            if (rank != root && all[rank].name_length > 0)
                mine = give(own, &all[rank], rank, *descriptor);
        TRY(bootstrap_serve_vote(view, mine));
        if (view->rank != root && view->rank >= first && view->rank < end)
            mine = take(own, all[view->rank].secret, root, descriptor);
    }
    return bootstrap_serve_vote(view, mine);
}

static ferry_status exchange(ferry_view *view, int root, address *all, int *descriptor)
{
    address mine = {.user = geteuid()};
    const int own = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const int cause = bind_socket(own, &mine) ? 0 : errno;
    ferry_status status = bootstrap_serve_allgather(view, &mine, all, sizeof mine);
    if (status == FERRY_OK) {
        errno = cause;
        const ferry_status bound =
            cause ? error_system(FERRY_ERR_RESOURCE, "cannot open a local socket") : FERRY_OK;
        status = pass_round(view, root, own, all, bound, descriptor);
    }
    if (own >= 0)
        (void)close(own);
    return status;
}

ferry_status descriptors_share(ferry_view *view, int root, int *descriptor)
{
    if (view->rank != root)
        *descriptor = -1;
    if (root < 0 || root >= view->size || view->host_count > 1)
        return error_set(FERRY_ERR_PLUGIN,
                         "share_descriptor() needs a root among ranks on one host, but got root %d "
                         "of %d ranks on %d hosts",
                         root, view->size, view->host_count);
    if (view->size == 1)
        return FERRY_OK;
    address *const all = calloc((size_t)view->size, sizeof *all);
    if (!all)
        return error_memory("the ranks' addresses");
    const ferry_status status = exchange(view, root, all, descriptor);
    free(all);
    if (status != FERRY_OK && view->rank != root && *descriptor >= 0) {
        (void)close(*descriptor);
        *descriptor = -1;
    }
    return status;
}
