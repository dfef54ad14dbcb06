/* Finds out how the job ends. A thread in each rank sleeps on the overlay, and passes on the first
 * outcome that it hears of, whatever its rank is doing: a failure, or that all have finalized. The
 * links stay up after a failure, to tell the survivors who else is gone.
 * The core drives the detector as it does an offload plugin.
 *
 * Where ranks stay to the end, those that finalize are counted up a binomial tree, whose root
 * declares the outcome. Under a timeout, word that a rank waits for it goes round the ring. From
 * then on each rank that makes calls sends heartbeats down the ring, and one that misses them names
 * the rank above. So few notices are ever unread on a link, and no send finds its socket full. */
#include "fault/detector.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/thread.h"
#include "fault/lineage.h"
#include "runtime/failure.h"
#include "runtime/instance.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

/* How long the last notices may take to reach a neighbor before this rank hangs up. */
#define PARTING_PATIENCE (100 * MILLISECOND)

enum { HEARTBEATS_A_TIMEOUT = 4 };

typedef enum { OUTCOME, LEFT, SUBTREE_LEFT, AWAITED, HEARTBEAT, FAREWELL } notice_kind;

typedef struct {
    notice_kind kind;
    ferry_failure outcome;
    uint64_t successor;
} notice;

typedef struct {
    notice incoming; /* which may arrive in pieces */
    size_t got;
    bool left; /* it has finalized, so its link may end */
    fate known;
    uint64_t successor; /* that its farewell has named, or 0 */
} neighbor;

struct ferry_detector {
    /* Under the world's lock, and NULL once the world has closed the first. */
    instance *own;
    const instance *transport; /* which opened it */

    atomic_int references; /* the world's, and each transport's */
    ferry_detector_terms terms;
    pthread_t thread;
    int bell;   /* readable once there is an outcome */
    int parent; /* the link to it, or -1 at the root */

    atomic_bool active;  /* set by the rank's polls, and cleared by each heartbeat */
    atomic_bool decided; /* set with release once `outcome` is, which then never changes */
    ferry_failure outcome;

    pthread_mutex_t lock; /* over all below; the thread releases it only to sleep */
    const world *world;   /* NULL once it has closed `own` */
    unsigned entries;     /* the world's, at the last heartbeat */
    overlay net;
    neighbor neighbors[LINKS_MAX];
    int staying; /* of this rank and its children's subtrees, those that have not finalized */
    bool left, closing;
    uint64_t successor;
    int64_t heartbeat_heard, heartbeat_due; /* 0 until a rank waits */
};

static bool is_decided(const ferry_detector *self)
{
    return atomic_load_explicit(&self->decided, memory_order_acquire);
}

/* ---- Notices, all under the lock ------------------------------------------------------------ */

/* A link that cannot be written to has ended, which reading it tells. */
static void tell(const ferry_detector *self, int link, notice_kind kind)
{
    notice news;
    memset(&news, 0, sizeof news); /* its padding is sent too */
    news.kind = kind;
    news.outcome = self->outcome;
    news.successor = self->successor;
    if (self->net.links[link].socket.descriptor >= 0)
        (void)send(self->net.links[link].socket.descriptor, &news, sizeof news, MSG_NOSIGNAL);
}

static void tell_all(const ferry_detector *self, notice_kind kind)
{
    for (int link = 0; link < 2 * self->net.levels; link++)
        tell(self, link, kind);
}

FERRY_PRINTF(4)
static void decide(ferry_detector *self, ferry_status status, int rank, const char *format, ...)
{
    if (is_decided(self))
        return;
    self->outcome.status = status;
    self->outcome.rank = rank;
    text sentence = text_in(self->outcome.text, sizeof self->outcome.text);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&sentence, format, arguments);
    va_end(arguments);
    tell_all(self, OUTCOME);
    atomic_store_explicit(&self->decided, true, memory_order_release);
    (void)eventfd_write(self->bell, 1);
}

static void adopt(ferry_detector *self, const ferry_failure *outcome)
{
    decide(self, outcome->status, outcome->rank, "%.*s", (int)sizeof outcome->text, outcome->text);
}

static void count_departure(ferry_detector *self)
{
    if (--self->staying > 0)
        return;
    if (self->parent >= 0)
        tell(self, self->parent, SUBTREE_LEFT);
    else
        decide(self, FERRY_OK, -1, "every rank has finalized");
}

static void start_heartbeats(ferry_detector *self)
{
    if (self->heartbeat_heard != 0 || self->net.timeout == 0 || self->net.levels == 0)
        return;
    self->heartbeat_heard = self->heartbeat_due = clock_now();
    tell(self, self->net.levels, AWAITED);
}

/* A call that ends at once polls nothing, and a long one enters only once. */
static bool has_been_active(ferry_detector *self)
{
    const unsigned before = self->entries;
    if (self->world)
        self->entries = atomic_load_explicit(&self->world->entries, memory_order_relaxed);
    return atomic_exchange_explicit(&self->active, false, memory_order_relaxed) ||
           self->entries != before;
}

static void keep_heartbeat(ferry_detector *self)
{
    const int64_t timeout = self->net.timeout;
    const int64_t now = clock_now();
    if (self->heartbeat_heard == 0 || is_decided(self) || now < self->heartbeat_due)
        return;
    self->heartbeat_due = now + timeout / HEARTBEATS_A_TIMEOUT;
    if (has_been_active(self) || self->left)
        tell(self, 0, HEARTBEAT);
    /* A call just after one heartbeat shows only in the next. */
    const overlay_link *const above = &self->net.links[self->net.levels];
    if (now - self->heartbeat_heard >= timeout + 2 * (timeout / HEARTBEATS_A_TIMEOUT))
        decide(self, FERRY_ERR_TIMEOUT, above->world_rank,
               "finalize: %s is awaited, and has made no call for %g s; if that can be right, "
               "raise `timeout`",
               above->name, (double)timeout / (double)SECOND);
}

static void obey(ferry_detector *self, neighbor *from)
{
    switch (from->incoming.kind) {
    case OUTCOME:
        adopt(self, &from->incoming.outcome);
        break;
    case LEFT:
        from->left = true;
        break;
    case SUBTREE_LEFT:
        count_departure(self);
        break;
    case AWAITED:
        start_heartbeats(self);
        break;
    case HEARTBEAT:
        self->heartbeat_heard = clock_now();
        break;
    case FAREWELL:
        from->successor = from->incoming.successor;
        break;
    }
}

/* Then its end proves no death: it may have timed out, with a send taking the error, or have been
 * reset by a rank that has gone on, and whose farewell was lost. */
static bool may_have_been_cut(const ferry_detector *self, const overlay_link *link)
{
    struct tcp_info facts = {0};
    const int socket = link->socket.descriptor;
    return getsockopt(socket, IPPROTO_TCP, TCP_INFO, &facts, &(socklen_t){sizeof facts}) != 0 ||
           facts.tcpi_retransmits > 0 ||
           (self->terms.link_timeout != 0 &&
            facts.tcpi_last_ack_recv * MILLISECOND > self->terms.link_timeout / 4 * 3);
}

/* A neighbor says why before it hangs up, so an end with no reason is a loss. */
static void read_link(ferry_detector *self, overlay_link *link, neighbor *from)
{
    ssize_t bytes = 0;
    while ((bytes = recv(link->socket.descriptor, (char *)&from->incoming + from->got,
                         sizeof(notice) - from->got, 0)) > 0) {
        from->got = (from->got + (size_t)bytes) % sizeof(notice);
        if (from->got == 0)
            obey(self, from);
    }
    const int cause = bytes < 0 ? errno : ECONNRESET;
    if (cause == EAGAIN)
        return;
    const bool was_closed = cause == ECONNRESET || cause == EPIPE;
    from->known = was_closed && !may_have_been_cut(self, link) ? FATE_GONE : FATE_SUSPECTED;
    overlay_close_socket(&link->socket);
    if (from->left || self->closing)
        return;
    if (was_closed)
        decide(self, FERRY_ERR_PEER_LOST, link->world_rank,
               "%s is lost: it ended without finalizing", link->name);
    else
        decide(self, FERRY_ERR_PEER_LOST, link->world_rank,
               "%s is lost: its host or the link to it is down (%s); if not, check %s", link->name,
               strerror(cause), self->terms.setting_names);
}

/* ---- The thread ----------------------------------------------------------------------------- */

/* Returns false if no link is left. Nothing wakes it when its own rank begins to wait. */
static bool sleep_and_read(ferry_detector *self)
{
    const int count = 2 * self->net.levels;
    struct pollfd watched[LINKS_MAX];
    bool any = false;
    for (int i = 0; i < count; i++) {
        watched[i] = (struct pollfd){.fd = self->net.links[i].socket.descriptor, .events = POLLIN};
        any |= watched[i].fd >= 0;
    }
    if (!any)
        return false;

    const int64_t left = self->heartbeat_due ? self->heartbeat_due - clock_now()
                                             : self->net.timeout / HEARTBEATS_A_TIMEOUT;
    const struct timespec limit = clock_timespec(left > 0 ? left : 0);
    const bool is_timed = self->net.timeout != 0 && self->terms.stays && !is_decided(self);
    (void)pthread_mutex_unlock(&self->lock);
    (void)ppoll(watched, (nfds_t)count, is_timed ? &limit : NULL, NULL);
    (void)pthread_mutex_lock(&self->lock);

    for (int i = 0; i < count; i++)
        if (watched[i].revents)
            read_link(self, &self->net.links[i], &self->neighbors[i]);
    return true;
}

static void *keep_watch(void *argument)
{
    ferry_detector *const self = argument;
    (void)pthread_mutex_lock(&self->lock);
    while (sleep_and_read(self))
        keep_heartbeat(self);
    (void)pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void hang_up(ferry_detector *self, int how)
{
    (void)pthread_mutex_lock(&self->lock);
    self->closing = true;
    for (int i = 0; i < 2 * self->net.levels; i++)
        if (self->net.links[i].socket.descriptor >= 0)
            (void)shutdown(self->net.links[i].socket.descriptor, how);
    (void)pthread_mutex_unlock(&self->lock);
}

static void destroy(ferry_detector *self)
{
    overlay_close(&self->net);
    if (self->bell >= 0)
        (void)close(self->bell);
    (void)pthread_mutex_destroy(&self->lock);
    free(self);
}

/* The thread ends once every neighbor has hung up in turn, and so has read all. Closing a socket
 * sooner may reset it, and drop a notice that is still on its way. */
static void release(ferry_detector *self)
{
    if (--self->references > 0)
        return;
    hang_up(self, SHUT_WR);
    struct timespec limit;
    (void)clock_gettime(CLOCK_REALTIME, &limit);
    limit = clock_timespec(limit.tv_sec * SECOND + limit.tv_nsec + PARTING_PATIENCE);
    if (pthread_timedjoin_np(self->thread, NULL, &limit) != 0) {
        hang_up(self, SHUT_RDWR);
        (void)pthread_join(self->thread, NULL);
    }
    destroy(self);
}

/* ---- The slots ------------------------------------------------------------------------------ */

/* Until the world has accepted the transport, a peer that hangs up may only have declined. */
static bool is_in_force(const ferry_detector *self)
{
    return !list_is_empty(&self->transport->link);
}

static bool detector_progress(ferry_instance *face)
{
    const ferry_failure *const outcome = detector_outcome(face->state, false);
    if (!outcome || outcome->status == FERRY_OK || !is_in_force(face->state))
        return false;
    failure_adopt(instance_of(face)->world, outcome);
    return true;
}

static bool detector_wait(ferry_instance *face, ferry_wakeup *wakeup)
{
    const ferry_detector *const self = face->state;
    if (is_in_force(self))
        wakeup->descriptor = self->bell;
    if (self->terms.stays && self->net.timeout != 0) /* a rank that sleeps in a call is active */
        wakeup->nanoseconds = self->net.timeout / 2;
    return true;
}

static void detector_announce(ferry_instance *face, ferry_failure *failure)
{
    ferry_detector *const self = face->state;
    (void)pthread_mutex_lock(&self->lock);
    if (failure)
        adopt(self, failure);
    else if (self->terms.stays)
        count_departure(self);
    else
        tell_all(self, LEFT);
    self->left |= !failure;
    if (failure && self->outcome.status != FERRY_OK && is_in_force(self))
        *failure = self->outcome;
    (void)pthread_mutex_unlock(&self->lock);
}

/* It holds no buffers, and stays until the world ends. */
static void detector_abort(ferry_instance *face)
{
    (void)face;
}

/* The world must close this instance before its transport's, which is later in the list. A
 * transport that stays may then hand the detector to a thread, and that must find no world here. */
static ferry_status detector_leave_world(ferry_instance *face, bool failed)
{
    (void)failed;
    ferry_detector *const self = face->state;
    self->own = NULL;
    self->transport = NULL;
    (void)pthread_mutex_lock(&self->lock);
    self->world = NULL;
    (void)pthread_mutex_unlock(&self->lock);
    release(self);
    return FERRY_OK;
}

static const plugin detector_plugin = {.slots = {.name = "detector",
                                                 .kind = FERRY_PLUGIN_OFFLOAD,
                                                 .close = detector_leave_world,
                                                 .announce = detector_announce,
                                                 .abort = detector_abort,
                                                 .progress = detector_progress,
                                                 .wait = detector_wait}};

/* ---- The services --------------------------------------------------------------------------- */

/* All ranks agree on the one that was opened with the world. */
ferry_detector *detector_of(world *w)
{
    LIST_EACH (const instance, each, &w->instances, link) {
        ferry_detector *const found = each->plugin == &detector_plugin ? each->face.state : NULL;
        if (found && found->transport->home == w->comm && is_in_force(found))
            return found;
    }
    return NULL;
}

static ferry_status start(ferry_detector *self, ferry_view *view)
{
    world *const w = self->transport->world;
    self->bell = eventfd(0, EFD_CLOEXEC);
    if (self->bell < 0)
        return error_system(FERRY_ERR_RESOURCE, "cannot watch other ranks");
    TRY(overlay_connect(view, &self->terms, &self->net));

    /* A rank's parent is the rank without its lowest set bit. */
    self->parent = ffs(view->rank) - 1;
    self->staying = 1;
    for (int level = 0; level != self->parent && view->rank + (1 << level) < view->size; level++)
        self->staying++;

    TRY(instance_create(&detector_plugin, w->comm, &self->own));
    const ferry_status status = thread_start(&self->thread, "failure detector's", keep_watch, self);
    if (status != FERRY_OK) {
        instance_destroy(self->own);
        return status;
    }
    self->own->face.state = self;
    self->own->open = true;
    list_append(&w->instances, &self->own->link);
    return FERRY_OK;
}

ferry_status detector_open(ferry_view *view, ferry_detector_terms *terms, ferry_detector **opened)
{
    const instance *const transport = instance_of(view->instance);
    if (transport->plugin->slots.kind != FERRY_PLUGIN_TRANSPORT || transport->open)
        return error_set(FERRY_ERR_PLUGIN, "%s called detector_open outside a transport's open",
                         transport->plugin->slots.name);
    ferry_detector *self = terms->stays ? NULL : detector_of(transport->world);
    if (!self) {
        self = calloc(1, sizeof *self);
        if (!self)
            return error_memory("watching other ranks");
        self->transport = transport;
        self->world = transport->world;
        self->terms = *terms;
        self->references = 1;
        (void)pthread_mutex_init(&self->lock, NULL);
        const ferry_status status = start(self, view);
        if (status != FERRY_OK) {
            destroy(self);
            return status;
        }
    }
    self->references++;
    memcpy(terms->usable, self->terms.usable, sizeof terms->usable);
    *opened = self;
    return FERRY_OK;
}

const ferry_failure *detector_outcome(ferry_detector *self, bool awaited)
{
    atomic_store_explicit(&self->active, true, memory_order_relaxed);
    if (awaited && self->terms.stays) {
        (void)pthread_mutex_lock(&self->lock);
        start_heartbeats(self);
        (void)pthread_mutex_unlock(&self->lock);
    }
    return is_decided(self) ? &self->outcome : NULL;
}

void detector_close(ferry_detector *self, const ferry_failure *failure)
{
    if (!self)
        return;
    if (failure) {
        (void)pthread_mutex_lock(&self->lock);
        adopt(self, failure);
        (void)pthread_mutex_unlock(&self->lock);
    }
    if (self->own && !is_in_force(self)) {
        instance_destroy(self->own);
        self->references--;
    }
    release(self);
}

/* ---- For the survivors ---------------------------------------------------------------------- */

const overlay *detector_overlay(const ferry_detector *self)
{
    return &self->net;
}

uint64_t detector_survey(ferry_detector *self, unsigned char *fates, uint64_t ignored)
{
    uint64_t successor = 0;
    (void)pthread_mutex_lock(&self->lock);
    for (int i = 0; i < 2 * self->net.levels; i++) {
        const neighbor *const other = &self->neighbors[i];
        unsigned char *const known = &fates[self->net.links[i].world_rank];
        if (other->known > *known)
            *known = (unsigned char)other->known;
        if (other->successor != 0 && other->successor != ignored)
            successor = other->successor;
    }
    (void)pthread_mutex_unlock(&self->lock);
    return successor;
}

void detector_say_farewell(ferry_detector *self, uint64_t successor)
{
    (void)pthread_mutex_lock(&self->lock);
    self->successor = successor;
    tell_all(self, FAREWELL);
    (void)pthread_mutex_unlock(&self->lock);
}
