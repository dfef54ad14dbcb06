/* A verdict floods the mesh. Departures are counted up the binomial tree inside it, whose root then
 * gives the verdict that all have finalized.
 *
 * Under a timeout, word that a rank waits for that verdict goes round the ring. From then on each
 * rank that shows life sends pulses down the ring, and one that misses them names the rank above.
 * So few notices are ever unread on a link, and a send never finds its socket full. */
#include "watch.h"

#include "clock.h"
#include "exchange.h"
#include "mesh.h"
#include "patrol.h"
#include "unshared.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>

/* How long a verdict may take to reach a neighbor before this rank hangs up. */
#define PARTING_PATIENCE (100 * MILLISECOND)

enum { PULSES_A_TIMEOUT = 4 };

struct watch {
    watch_terms terms;
    pthread_t thread;
    int parent; /* the link to it, or -1 at the root */

    pthread_mutex_t lock; /* over all below; the thread releases it only to sleep */
    mesh mesh;
    patrol patrol;
    int staying; /* of this rank and its children's subtrees, those that have not left */
    bool left, closing, decided;
    int64_t pulse_heard, pulse_due; /* 0 until a rank waits */
    ferry_failure verdict;          /* never changes once decided */
};

static void hang_up(const watch *w, int how)
{
    for (int i = 0; i < 2 * w->mesh.levels; i++)
        if (w->mesh.links[i].socket >= 0)
            shutdown(w->mesh.links[i].socket, how);
}

static void decide(watch *w, const ferry_failure *verdict)
{
    if (w->decided)
        return;
    w->decided = true;
    /* Bytes past the text's end are not the peers' business. */
    w->verdict = (ferry_failure){.status = verdict->status, .rank = verdict->rank};
    memcpy(w->verdict.text, verdict->text, strnlen(verdict->text, sizeof verdict->text - 1));

    const notice news = {.kind = VERDICT, .verdict = w->verdict};
    for (int i = 0; i < 2 * w->mesh.levels; i++)
        mesh_link_tell(&w->mesh.links[i], &news);
    hang_up(w, SHUT_WR);
    w->terms.wake(w->terms.argument);
}

static void count_departure(watch *w)
{
    if (--w->staying > 0)
        return;
    if (w->parent >= 0)
        mesh_link_tell(&w->mesh.links[w->parent], &(notice){.kind = SUBTREE_LEFT});
    else
        decide(w, &(ferry_failure){.status = FERRY_OK, .rank = -1});
}

static void start_pulses(watch *w)
{
    if (w->pulse_heard != 0 || w->terms.timeout == 0)
        return;
    w->pulse_heard = w->pulse_due = now();
    mesh_link_tell(&w->mesh.links[w->mesh.levels], &(notice){.kind = AWAITED});
}

static void keep_pulse(watch *w)
{
    const int64_t timeout = w->terms.timeout;
    if (w->pulse_heard == 0 || w->decided || now() < w->pulse_due)
        return;
    w->pulse_due = now() + timeout / PULSES_A_TIMEOUT;
    if (atomic_exchange_explicit(w->terms.active, false, memory_order_relaxed) || w->left)
        mesh_link_tell(&w->mesh.links[0], &(notice){.kind = PULSE});
    /* A call just after one pulse shows only in the next. */
    if (now() - w->pulse_heard < timeout + 2 * (timeout / PULSES_A_TIMEOUT))
        return;
    const rank_name *above = &w->mesh.links[w->mesh.levels].name;
    ferry_failure stall = {.status = FERRY_ERR_TIMEOUT, .rank = above->world_rank};
    (void)snprintf(stall.text, sizeof stall.text,
                   "finalize: %s is awaited, and has made no call for %g s; if that can be right, "
                   "raise `timeout`",
                   above->text, (double)timeout / (double)SECOND);
    decide(w, &stall);
}

static void obey(watch *w, const notice *news)
{
    switch (news->kind) {
    case SUBTREE_LEFT:
        count_departure(w);
        break;
    case VERDICT:
        decide(w, &news->verdict);
        break;
    case AWAITED:
        start_pulses(w);
        break;
    case PULSE:
        w->pulse_heard = now();
        break;
    }
}

static void lose_link(watch *w, const rank_name *name, int error)
{
    ferry_failure loss = {.status = FERRY_ERR_PEER_LOST, .rank = name->world_rank};
    (void)snprintf(loss.text, sizeof loss.text,
                   "%s is lost: its host or the link to it is down (%s); if not, check "
                   "ucx.watch_interface and ucx.link_timeout",
                   name->text, strerror(error));
    decide(w, &loss);
}

static void lose_process(watch *w, const rank_name *name)
{
    ferry_failure loss = {.status = FERRY_ERR_PEER_LOST, .rank = name->world_rank};
    (void)snprintf(loss.text, sizeof loss.text, "%s is lost: it ended without finalizing",
                   name->text);
    decide(w, &loss);
}

static void lose_route(watch *w, const round_stop *stop, int error)
{
    char address[INET6_ADDRSTRLEN];
    routes_print(&stop->routes[0].address, address);
    ferry_failure loss = {.status = FERRY_ERR_PEER_LOST, .rank = stop->name.world_rank};
    (void)snprintf(loss.text, sizeof loss.text,
                   "%s is lost: the link on which UCX reaches it, at %s, is down (%s); if not, "
                   "check ucx.devices and ucx.link_timeout",
                   stop->name.text, address, strerror(error));
    decide(w, &loss);
}

static void keep_patrol(watch *w)
{
    const round_stop *silent = w->decided ? NULL : patrol_step(&w->patrol);
    if (silent && silent->follows_ucx)
        lose_route(w, silent, errno);
    else if (silent)
        lose_link(w, &silent->name, errno);
}

/* A neighbor sends its verdict before it hangs up, so an end without one is a loss. */
static void read_link(watch *w, mesh_link *link)
{
    link_news news = LINK_IS_QUIET;
    while ((news = mesh_link_read(link)) == LINK_HAS_NOTICE)
        obey(w, &link->incoming);
    if (news == LINK_HAS_ENDED)
        lose_process(w, &link->name);
    if (news == LINK_IS_CUT)
        lose_link(w, &link->name, errno);
}

/* Returns false if no link is left. */
static bool sleep_and_read(watch *w, int milliseconds)
{
    const int count = 2 * w->mesh.levels;
    struct pollfd watched[2 * LINKS_MAX + 1];
    bool any = false;
    for (int i = 0; i < count; i++) {
        watched[i] = (struct pollfd){.fd = w->mesh.links[i].socket, .events = POLLIN};
        watched[count + i] =
            (struct pollfd){.fd = w->mesh.links[i].lifeline.socket, .events = POLLIN};
        any = any || watched[i].fd >= 0;
    }
    if (!any)
        return false;
    watched[count + count] =
        (struct pollfd){.fd = w->decided ? -1 : w->patrol.socket, .events = POLLOUT};

    pthread_mutex_unlock(&w->lock);
    poll(watched, 2 * (nfds_t)count + 1, milliseconds);
    pthread_mutex_lock(&w->lock);

    for (int i = 0; i < count && !w->closing; i++) {
        mesh_link *link = &w->mesh.links[i];
        if (watched[i].revents || now() >= link->ends)
            read_link(w, link);
        if (watched[count + i].revents && link->socket >= 0)
            mesh_link_read_lifeline(link);
    }
    return true;
}

/* In milliseconds. Nothing wakes the thread when its own rank begins to wait. */
static int longest_sleep(const watch *w)
{
    int64_t due = w->patrol.due;
    if (w->terms.timeout != 0) {
        const int64_t pulse =
            w->pulse_due ? w->pulse_due : now() + w->terms.timeout / PULSES_A_TIMEOUT;
        due = pulse < due ? pulse : due;
    }
    for (int i = 0; i < 2 * w->mesh.levels; i++)
        due = w->mesh.links[i].ends < due ? w->mesh.links[i].ends : due;
    return w->decided || due == INT64_MAX ? -1 : milliseconds_until(due);
}

static void *keep_watch(void *argument)
{
    watch *w = argument;
    pthread_mutex_lock(&w->lock);
    while (!w->closing && sleep_and_read(w, longest_sleep(w))) {
        keep_pulse(w);
        keep_patrol(w);
    }
    pthread_mutex_unlock(&w->lock);
    return NULL;
}

/* A peer's parent is the peer without its lowest set bit. */
static void join_tree(watch *w, int peer, int peer_count)
{
    w->parent = ffs(peer) - 1;
    w->staying = 1;
    for (int level = 0; level != w->parent && peer + (1 << level) < peer_count; level++)
        w->staying++;
}

static ferry_status start(watch *w, roster *all)
{
    ferry_status status = patrol_open(all, w->terms.ports, &w->patrol);
    if (status == FERRY_OK)
        status = mesh_connect(all, &w->mesh);
    const int error = status == FERRY_OK ? unshared_thread(&w->thread, keep_watch, w) : 0;
    if (error)
        status = roster_refusal(all, error, "start a thread");
    if (status != FERRY_OK) {
        mesh_close(&w->mesh);
        patrol_close(&w->patrol);
    }
    return status;
}

ferry_status watch_open(ferry_view *view, const watch_terms *terms, watch **opened)
{
    watch *w = calloc(1, sizeof *w);
    if (!w)
        return out_of_memory(view->instance, "watching other ranks");
    w->terms = *terms;
    w->mesh.lifeline = NO_LIFELINE;
    pthread_mutex_init(&w->lock, NULL);
    join_tree(w, view->rank, view->size);

    roster all;
    ferry_status status = roster_open(view, &all);
    if (status == FERRY_OK)
        status = start(w, &all);
    roster_close(&all);
    if (status == FERRY_OK)
        *opened = w;
    else
        free(w);
    return status;
}

void watch_close(watch *w)
{
    if (!w)
        return;
    pthread_mutex_lock(&w->lock);
    const bool decided = w->decided;
    pthread_mutex_unlock(&w->lock);

    /* The thread ends once every neighbor has hung up in turn, and so has the verdict. Closing a
     * socket sooner may reset it, and drop a verdict that is still on its way. */
    const struct timespec limit = time_of_day_in(decided ? PARTING_PATIENCE : 0);
    if (pthread_timedjoin_np(w->thread, NULL, &limit) != 0) {
        pthread_mutex_lock(&w->lock);
        w->closing = true;
        hang_up(w, SHUT_RDWR); /* which wakes the thread */
        pthread_mutex_unlock(&w->lock);
        pthread_join(w->thread, NULL);
    }
    mesh_close(&w->mesh);
    patrol_close(&w->patrol);
    pthread_mutex_destroy(&w->lock);
    free(w);
}

void watch_leave(watch *w)
{
    pthread_mutex_lock(&w->lock);
    if (!w->left)
        count_departure(w);
    w->left = true;
    pthread_mutex_unlock(&w->lock);
}

void watch_await(watch *w)
{
    pthread_mutex_lock(&w->lock);
    start_pulses(w);
    pthread_mutex_unlock(&w->lock);
}

void watch_fail(watch *w, ferry_failure *failure)
{
    pthread_mutex_lock(&w->lock);
    decide(w, failure);
    if (w->verdict.status != FERRY_OK)
        *failure = w->verdict;
    pthread_mutex_unlock(&w->lock);
}

const ferry_failure *watch_verdict(const watch *w)
{
    return &w->verdict;
}
