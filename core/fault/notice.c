/* Notices of a goodbye or a failure.
 *
 * Every rank that learns of a failure passes it on before it closes. So on each connection the
 * first cause comes ahead of the end, and no rank is blamed for leaving a world that had failed. */
#include "fault/notice.h"

#include "base/clock.h"
#include "base/error.h"
#include "fault/departure.h"
#include "runtime/failure.h"
#include "runtime/message.h"
#include "runtime/progress.h"
#include "runtime/sleep.h"

#include <stdlib.h>

/* How long a failed rank tries to get its notices out. */
#define FAILURE_FLUSH (200 * MILLISECOND)

/* All that it takes is set aside at the start, since the failure may be a lack of memory. */
struct notices {
    ferry_request receive;
    ferry_failure heard, told;
    bool sent;
    ferry_request sends[];
};

static void hear(ferry_request *receive)
{
    instance *const self = instance_of(receive->task.view->instance);
    ferry_failure *const heard = &self->notices->heard;
    ferry_status status = receive->status;
    while (status == FERRY_OK) {
        if (receive->transfer.length > 0)
            failure_adopt(self->world, heard);
        else
            departure_left(&self->face, receive->transfer.envelope.source);
        status =
            message_receive(receive, TRAFFIC_NOTICE, heard, sizeof *heard, FERRY_ANY_SOURCE, 0);
    }
}

ferry_status notice_listen(instance *self)
{
    const ferry_plugin_descriptor *const slots = &self->plugin->slots;
    if (slots->kind != FERRY_PLUGIN_TRANSPORT || slots->announce || self->home->size == 1)
        return FERRY_OK;
    self->notices =
        calloc(1, sizeof *self->notices + (size_t)self->home->size * sizeof(ferry_request));
    if (!self->notices)
        return error_memory("the notices of failure");

    ferry_request *const receive = &self->notices->receive;
    request_init(receive, self->home);
    receive->then = hear;
    const ferry_status status = message_receive(receive, TRAFFIC_NOTICE, &self->notices->heard,
                                                sizeof(ferry_failure), FERRY_ANY_SOURCE, 0);
    if (status == FERRY_OK)
        hear(receive);
    return status == FERRY_AGAIN ? FERRY_OK : status;
}

/* A goodbye is a notice with nothing in it. A rank that has said it has no more to tell, but must
 * still be told: it may be waiting to deliver its micro messages. */
static void send_notices(instance *self, const ferry_failure *failure)
{
    struct notices *const notices = self->notices;
    if (!notices || notices->sent)
        return;
    notices->sent = true;
    if (failure)
        notices->told = *failure;
    for (int peer = 0; peer < self->home->size; peer++) {
        if (peer == self->home->rank || (failure && self->presence[peer] == PEER_LOST))
            continue;
        request_init(&notices->sends[peer], self->home);
        (void)message_send(&notices->sends[peer], TRAFFIC_NOTICE, &notices->told,
                           failure ? sizeof *failure : 0, peer, 0, false);
    }
}

static bool is_sending(const world *w, bool notices_only)
{
    LIST_EACH (const ferry_request, request, &w->pending, link)
        if (request->kind == REQUEST_SEND && request->transfer.rank != request->comm->rank &&
            (!notices_only || request_traffic(request) == TRAFFIC_NOTICE) &&
            instance_of(request->task.view->instance)->presence[request->transfer.peer] ==
                PEER_PRESENT)
            return true;
    return false;
}

/* ---- Early goodbyes -------------------------------------------------------------------------
 *
 * A plugin announces a goodbye only once all is delivered, but a micro message may wait for a rank
 * that will never read it. So its sender says goodbye ahead, as a notice. That is rare, and a
 * receive for it would slow all matching, so ranks look for one only when they are idle. */

static bool announces(const instance *self)
{
    const binding *const transport = self->home->transport;
    return self->plugin->slots.announce && self->plugin->slots.kind == FERRY_PLUGIN_TRANSPORT &&
           transport && transport->view.instance == &self->face;
}

static void pass_goodbye(instance *self, request_kind kind, int peer)
{
    world *const w = self->world;
    ferry_request *const request = request_create(self->home);
    if (!request) {
        (void)failure_raise(w, FERRY_ERR_RESOURCE, w->rank, "%s", ferry_last_error());
        return;
    }
    request->then = request_destroy;
    const ferry_status status = kind == REQUEST_SEND
                                    ? message_send(request, TRAFFIC_NOTICE, NULL, 0, peer, 0, false)
                                    : message_receive(request, TRAFFIC_NOTICE, NULL, 0, peer, 0);
    if (status != FERRY_AGAIN)
        request_destroy(request);
}

static void say_goodbye_early(instance *self)
{
    for (int peer = 0; peer < self->home->size && !has_failed(self->world); peer++)
        if (peer != self->home->rank && self->presence[peer] == PEER_PRESENT)
            pass_goodbye(self, REQUEST_SEND, peer);
}

bool notice_look(world *w)
{
    LIST_EACH (instance, each, &w->instances, link) {
        ferry_request look;
        request_init(&look, each->home);
        if (announces(each) &&
            message_probe(&look, TRAFFIC_NOTICE, FERRY_ANY_SOURCE, 0) == FERRY_OK) {
            departure_left(&each->face, look.transfer.envelope.source);
            pass_goodbye(each, REQUEST_RECEIVE, look.transfer.envelope.source);
            return true;
        }
    }
    return false;
}

/* ---- Ends ----------------------------------------------------------------------------------- */

void notice_goodbye(world *w)
{
    const bool early = is_sending(w, false);
    LIST_EACH (instance, each, &w->instances, link) {
        if (early && announces(each))
            say_goodbye_early(each);
        send_notices(each, NULL);
    }

    const int64_t start = clock_now();
    while (!has_failed(w) && is_sending(w, false)) {
        if (w->timeout > 0 && clock_now() - start > w->timeout)
            (void)failure_raise(w, FERRY_ERR_TIMEOUT, w->rank,
                                "rank %d could not deliver its last messages in time", w->rank);
        else if (!progress(w) && !notice_look(w))
            sleep_until_work(w, 10 * MILLISECOND);
    }
    if (has_failed(w))
        return;

    LIST_EACH (instance, each, &w->instances, link) {
        if (each->plugin->slots.announce)
            each->plugin->slots.announce(&each->face, NULL);
        else if (each->notices)
            (void)message_cancel(&each->notices->receive);
    }
}

void notice_failure(world *w)
{
    LIST_EACH (instance, each, &w->instances, link)
        if (each->plugin->slots.announce)
            each->plugin->slots.announce(&each->face, &w->failure);
    LIST_EACH (instance, each, &w->instances, link)
        send_notices(each, &w->failure);

    /* This keeps the lock: no other thread may return a buffer before the plugins let go of it. */
    const int64_t start = clock_now();
    while (is_sending(w, true) && clock_now() - start < FAILURE_FLUSH) {
        bool worked = false;
        LIST_EACH (instance, each, &w->instances, link)
            worked |= each->notices && progress_instance(each);
        const struct timespec nap = clock_timespec(100 * MICROSECOND);
        if (!worked)
            (void)nanosleep(&nap, NULL);
    }
}
