/* A whole transport, over TCP, that fills only the required slots. It moves bytes; the core matches
 * messages, runs the collectives and windows, and tells the peers when this rank leaves.
 *
 * Each stream runs one way. Closing a socket that holds unread data would discard what it has yet
 * to deliver, and a socket that is only written to never holds any.
 *
 * What it leaves out to stay short: IPv6, a bound on early messages, and noticing a peer whose link
 * is cut or whose forked child keeps its sockets open. The `timeout` setting ends those waits. */
#include "mesh.h"

#include <errno.h>
#include <linux/sockios.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* On the wire, `length` bytes follow it. A receipt says that a synchronous send was matched. */
typedef struct {
    ferry_envelope envelope;
    uint32_t is_receipt;
    uint64_t length;
    ferry_transfer *synchronous; /* in the sender's memory, where the receipt takes it back to */
} header;

/* Something to write. A send's lies in its task's room. */
typedef struct parcel {
    struct parcel *next;
    header head;
    size_t written;
    ferry_transfer *send;  /* NULL for a receipt */
    struct arrival *owner; /* of a receipt: freed once that is written */
} parcel;
_Static_assert(sizeof(parcel) <= FERRY_ROOM_BYTES, "a parcel must fit in a task's room");

/* A message that is being read, or waits for its receive. */
typedef struct arrival {
    ferry_early early; /* first, so that the matching queue's entry leads here */
    parcel receipt;
    int peer;
    ferry_transfer *receive;
    char *target; /* the receive's buffer if that was there and is long enough, else `data` */
    char data[];
} arrival;

typedef struct {
    parcel *first, *last;
    header head;      /* being read while `message` is NULL */
    arrival *message; /* being read */
    size_t read;      /* of the one or the other */
} channel;

/* Each has an entry a peer. Once a peer has gone, its `from` is -1. */
typedef struct {
    int *to, *from;
    struct pollfd *ready;
    channel *channels;
} network;

/* Writes what fits. A broken stream is reported by the reading side, after the peer's last data. */
static bool write_parcels(ferry_instance *instance, int peer)
{
    const network *net = instance->state;
    channel *c = &net->channels[peer];
    bool moved = false;
    for (parcel *p; (p = c->first); moved = true) {
        const size_t head = p->written < sizeof p->head ? p->written : sizeof p->head;
        const size_t body = p->written - head;
        struct iovec parts[2] = {{(char *)&p->head + head, sizeof p->head - head}};
        if (p->head.length)
            parts[1] = (struct iovec){(char *)p->send->buffer + body, p->head.length - body};
        const struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
        const ssize_t n = sendmsg(net->to[peer], &message, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (n <= 0)
            break;
        p->written += (size_t)n;
        if (p->written < sizeof p->head + p->head.length)
            return true;
        c->first = p->next;
        if (!p->send)
            free(p->owner);
        else if (!p->send->synchronous)
            instance->core->complete(&p->send->task, FERRY_OK);
    }
    return moved;
}

static void enqueue(ferry_instance *instance, int peer, parcel *p)
{
    channel *c = &((network *)instance->state)->channels[peer];
    *(c->first ? &c->last->next : &c->first) = p;
    c->last = p;
    write_parcels(instance, peer);
}

/* Ends a receive whose message is whole. The core reports it if that was too long. */
static void deliver(ferry_instance *instance, arrival *message, ferry_transfer *receive)
{
    if (message->target == message->data && receive->length && receive->length <= receive->bytes)
        memcpy(receive->buffer, message->data, receive->length);
    if (message->receipt.head.synchronous)
        enqueue(instance, message->peer, &message->receipt);
    else
        free(message);
    instance->core->complete(&receive->task, FERRY_OK);
}

/* Returns NULL if there is no memory for it. */
static arrival *begin_message(ferry_instance *instance, int peer, const header *head)
{
    ferry_transfer *receive = instance->core->match(instance, &head->envelope, head->length);
    const bool direct = receive && head->length <= receive->bytes;
    arrival *message = malloc(sizeof *message + (direct ? 0 : head->length));
    if (!message)
        return NULL;
    *message = (arrival){
        .early = {.envelope = head->envelope, .length = head->length},
        .receipt = {.head = {.is_receipt = 1, .synchronous = head->synchronous}, .owner = message},
        .peer = peer,
        .receive = receive,
        .target = direct ? receive->buffer : message->data};
    return message;
}

static void end_message(ferry_instance *instance, arrival *message)
{
    ferry_transfer *receive = message->receive;
    if (!receive) /* one may have been posted since the header came */
        receive = instance->core->match(instance, &message->early.envelope, message->early.length);
    if (receive)
        deliver(instance, message, receive);
    else
        instance->core->keep(instance, &message->early);
}

/* Reads up to the end of one message, so that a busy peer cannot keep the caller here. */
static void read_message(ferry_instance *instance, int peer)
{
    const network *net = instance->state;
    channel *c = &net->channels[peer];
    do {
        char *target = c->message ? c->message->target : (char *)&c->head;
        for (const size_t length = c->message ? c->head.length : sizeof c->head;
             c->read < length;) {
            const ssize_t n =
                recv(net->from[peer], target + c->read, length - c->read, MSG_DONTWAIT);
            if (n < 0 && (errno == EAGAIN || errno == EINTR))
                return;
            if (n <= 0) {
                instance->core->lost(instance, peer, n ? strerror(errno) : "its connection closed");
                close(net->from[peer]);
                net->from[peer] = -1;
                return;
            }
            c->read += (size_t)n;
        }
        c->read = 0;
        if (c->message) {
            end_message(instance, c->message);
            c->message = NULL;
        } else if (c->head.is_receipt) {
            instance->core->complete(&c->head.synchronous->task, FERRY_OK);
        } else if (!(c->message = begin_message(instance, peer, &c->head))) {
            const ferry_failure failure = {FERRY_ERR_RESOURCE,
                                           instance->world_ranks[instance->peer],
                                           "socket: out of memory for a message that came early"};
            instance->core->fail(instance, &failure);
            close(net->from[peer]);
            net->from[peer] = -1;
        }
    } while (c->message);
}

static bool socket_progress(ferry_instance *instance)
{
    const network *net = instance->state;
    bool moved = false;
    for (int peer = 0; peer < instance->peer_count; peer++) {
        moved |= write_parcels(instance, peer);
        net->ready[peer] = (struct pollfd){.fd = net->from[peer], .events = POLLIN};
    }
    if (poll(net->ready, (nfds_t)instance->peer_count, 0) <= 0)
        return moved;
    for (int peer = 0; peer < instance->peer_count; peer++)
        if (net->ready[peer].revents)
            read_message(instance, peer);
    return true;
}

static ferry_status socket_isend(ferry_transfer *send)
{
    parcel *p = send->task.room;
    *p = (parcel){.head = {send->envelope, 0, send->bytes, send->synchronous ? send : NULL},
                  .send = send};
    enqueue(send->task.view->instance, send->peer, p);
    return FERRY_AGAIN;
}

static ferry_status socket_irecv(ferry_transfer *receive)
{
    ferry_instance *instance = receive->task.view->instance;
    ferry_early *early = instance->core->post(receive);
    if (early)
        deliver(instance, (arrival *)early, receive);
    return FERRY_AGAIN;
}

static bool socket_probe(ferry_transfer *probe)
{
    return probe->task.view->instance->core->peek(probe);
}

static bool socket_cancel(ferry_transfer *receive)
{
    return receive->task.view->instance->core->withdraw(receive);
}

/* Has everything for the peers that are still there left this host's buffers? */
static bool all_sent(const network *net, int peer_count)
{
    for (int peer = 0; peer < peer_count; peer++) {
        int unsent = 0;
        ioctl(net->to[peer], SIOCOUTQNSD, &unsent);
        if (net->from[peer] >= 0 && (net->channels[peer].first || unsent))
            return false;
    }
    return true;
}

static ferry_status socket_close(ferry_instance *instance, bool failed)
{
    network *net = instance->state;
    if (!failed && !all_sent(net, instance->peer_count)) {
        socket_progress(instance);
        return FERRY_AGAIN;
    }
    for (int peer = 0; peer < instance->peer_count; peer++) {
        for (parcel *p = net->channels[peer].first, *next; p; p = next) {
            next = p->next;
            free(p->owner);
        }
        free(net->channels[peer].message);
        if (net->to[peer] >= 0)
            close(net->to[peer]);
        if (net->from[peer] >= 0)
            close(net->from[peer]);
    }
    for (ferry_early *early; (early = instance->core->leftover(instance));)
        free(early);
    free(net);
    return FERRY_OK;
}

static ferry_status socket_open(ferry_view *view)
{
    ferry_instance *instance = view->instance;
    const size_t n = (size_t)instance->peer_count;
    network *net =
        calloc(1, sizeof *net + n * (sizeof(channel) + sizeof(struct pollfd) + 2 * sizeof(int)));
    if (!net)
        return instance->core->error(FERRY_ERR_RESOURCE, "out of memory");
    net->channels = (channel *)(net + 1);
    net->ready = (struct pollfd *)(net->channels + n);
    net->to = (int *)(net->ready + n);
    net->from = net->to + n;
    for (size_t peer = 0; peer < n; peer++)
        net->to[peer] = net->from[peer] = -1;
    instance->state = net;
    const ferry_status status = mesh_connect(view, instance->settings[0].text, net->to, net->from);
    if (status)
        socket_close(instance, true);
    return status;
}

static const ferry_setting settings[] = {
    {.name = "interface",
     .default_value = "",
     .help = "The network interface to use between hosts; if empty, the first that is running.",
     .type = FERRY_SETTING_TEXT}};

const ferry_plugin_descriptor ferry_plugin = {
    .abi = FERRY_PLUGIN_ABI,
    .size = sizeof(ferry_plugin_descriptor),
    .name = "socket",
    .kind = FERRY_PLUGIN_TRANSPORT,
    .setting_count = sizeof settings / sizeof *settings,
    .settings = settings,
    .open = socket_open,
    .close = socket_close,
    .isend = socket_isend,
    .irecv = socket_irecv,
    .probe = socket_probe,
    .cancel = socket_cancel,
    .progress = socket_progress,
};
