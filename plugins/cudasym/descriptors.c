/* Passes descriptors between the ranks of a host, as datagrams on abstract Unix sockets, which
 * leave no file. All send, meet, and then read what is there, so nothing here can block. */
#include "team.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Anyone on the host can list a socket's name and write to it. Only the ranks know its secret. */
typedef struct {
    uint64_t name[2], secret;
    uint64_t gives; /* whether this rank has a descriptor to send */
} mailbox;

typedef struct {
    uint64_t secret, sender;
} letter;

typedef struct {
    letter content;
    struct iovec part;
    _Alignas(struct cmsghdr) char enclosure[CMSG_SPACE(sizeof(int))];
    struct msghdr header;
} parcel;

static void parcel_init(parcel *p)
{
    memset(p, 0, sizeof *p);
    p->part = (struct iovec){&p->content, sizeof p->content};
    p->header = (struct msghdr){.msg_iov = &p->part,
                                .msg_iovlen = 1,
                                .msg_control = p->enclosure,
                                .msg_controllen = CMSG_LEN(sizeof(int))};
}

static struct sockaddr_un address_of(const mailbox *box)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
                   "ferry-cudasym-%016" PRIx64 "%016" PRIx64, box->name[0], box->name[1]);
    return address;
}

static ferry_status open_mailbox(mailbox *box, int *socket_out)
{
    if (getrandom(box, offsetof(mailbox, gives), 0) != offsetof(mailbox, gives))
        return core->error(FERRY_ERR_RESOURCE, "getrandom failed: %s", strerror(errno));
    const struct sockaddr_un address = address_of(box);
    *socket_out = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*socket_out < 0 || bind(*socket_out, (const struct sockaddr *)&address, sizeof address) < 0)
        return core->error(FERRY_ERR_RESOURCE, "cannot open a Unix socket: %s", strerror(errno));
    return FERRY_OK;
}

static ferry_status send_to_all(const team *all, int from, const mailbox *boxes, int descriptor)
{
    for (int rank = 0; rank < all->size && descriptor >= 0; rank++) {
        if (rank == all->rank)
            continue;
        struct sockaddr_un address = address_of(&boxes[rank]);
        parcel p;
        parcel_init(&p);
        p.content = (letter){boxes[rank].secret, (uint64_t)all->rank};
        p.header.msg_name = &address;
        p.header.msg_namelen = sizeof address;
        const struct cmsghdr rights = {
            .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(p.enclosure, &rights, sizeof rights);
        memcpy(p.enclosure + CMSG_LEN(0), &descriptor, sizeof descriptor);
        if (sendmsg(from, &p.header, MSG_NOSIGNAL) < 0)
            return core->error(FERRY_ERR_TRANSPORT,
                               "cannot pass a descriptor to rank %d (%s): do they share a network "
                               "namespace?",
                               rank, strerror(errno));
    }
    return FERRY_OK;
}

static ferry_status receive_from_all(const team *all, int at, const mailbox *boxes, int *theirs)
{
    parcel p;
    for (parcel_init(&p); recvmsg(at, &p.header, MSG_CMSG_CLOEXEC) >= 0; parcel_init(&p)) {
        if (p.header.msg_controllen < CMSG_LEN(sizeof(int)))
            continue;
        int descriptor = -1;
        memcpy(&descriptor, p.enclosure + CMSG_LEN(0), sizeof descriptor);
        const uint64_t sender = p.content.sender;
        if (p.content.secret == boxes[all->rank].secret && sender < RANKS_MAX && theirs[sender] < 0)
            theirs[sender] = descriptor;
        else
            close(descriptor);
    }
    for (int rank = 0; rank < all->size; rank++)
        if (rank != all->rank && boxes[rank].gives && theirs[rank] < 0)
            return core->error(FERRY_ERR_RESOURCE,
                               "rank %d's descriptor did not arrive: raise the limit on open files",
                               rank);
    return FERRY_OK;
}

static ferry_status exchange(const team *all, int mine, int *theirs, int *own_socket)
{
    mailbox box = {.gives = mine >= 0}, boxes[RANKS_MAX];
    TRY(team_vote(all, open_mailbox(&box, own_socket)));
    TRY(core->allgather(all->view, &box, boxes, sizeof box));
    TRY(team_vote(all, send_to_all(all, *own_socket, boxes, mine)));
    return team_vote(all, receive_from_all(all, *own_socket, boxes, theirs));
}

ferry_status team_share_descriptors(const team *all, int mine, int theirs[RANKS_MAX])
{
    for (int rank = 0; rank < RANKS_MAX; rank++)
        theirs[rank] = -1;
    int own_socket = -1;
    const ferry_status status = exchange(all, mine, theirs, &own_socket);
    if (own_socket >= 0)
        close(own_socket);
    if (status != FERRY_OK)
        team_close_descriptors(theirs);
    return status;
}

void team_close_descriptors(int descriptors[RANKS_MAX])
{
    for (int rank = 0; rank < RANKS_MAX; rank++) {
        if (descriptors[rank] >= 0)
            close(descriptors[rank]);
        descriptors[rank] = -1;
    }
}
