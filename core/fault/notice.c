/* Hears all notices, and sends those of a goodbye or a failure.
 *
 * Every rank that learns of a failure passes it on before it closes. So on each connection the
 * first cause comes ahead of the end, and no rank is blamed for leaving a world that had failed. */
#include "fault/notice.h"

#include "base/clock.h"
#include "base/error.h"
#include "fault/departure.h"
#include "fault/inquiry.h"
#include "runtime/control.h"
#include "runtime/failure.h"
#include "runtime/message.h"

#include <stdlib.h>

/* How long a failed rank tries to get its notices out. */
#define FAILURE_FLUSH (200 * MILLISECOND)

/* The requests for a goodbye or a failure are set aside at the start, since the failure may be a
 * lack of memory. A plugin with announce() needs none. */
struct notices {
    ferry_request receive;
    union {
        ferry_failure failure;
        question question;
        answer answer;
    } heard;
    ferry_failure told;
    bool sent;
    ferry_request sends[];
};

static void act_on(instance *self, int peer, int tag)
{
    const int value = tag / NOTICE_KINDS;
    switch (tag % NOTICE_KINDS) {
    case NOTICE_GOODBYE:
        departure_left(&self->face, peer);
        break;
    case NOTICE_FAILURE:
        failure_adopt(self->world, &self->notices->heard.failure);
        break;
    case NOTICE_QUESTION:
        inquiry_hear_question(self, peer, &self->notices->heard.question);
        break;
    case NOTICE_ANSWER:
        inquiry_hear_answer(self, peer, &self->notices->heard.answer);
        break;
    case NOTICE_SENT:
        flow_hear_report(self, peer, value);
        break;
    case NOTICE_CROWDED:
        self->flow->peers[peer].crowded = value;
        break;
    default:
        break;
    }
}

static ferry_status post(instance *self)
{
    struct notices *const notices = self->notices;
    return message_receive(&notices->receive, TRAFFIC_NOTICE, &notices->heard,
                           sizeof notices->heard, FERRY_ANY_SOURCE, FERRY_ANY_TAG);
}

static void hear(ferry_request *receive)
{
    instance *const self = instance_of(receive->task.view->instance);
    for (ferry_status status = receive->status; status == FERRY_OK; status = post(self))
        act_on(self, receive->transfer.envelope.source, receive->transfer.envelope.tag);
}

ferry_status notice_listen(instance *self)
{
    const ferry_plugin_descriptor *const slots = &self->plugin->slots;
    if (!instance_is_transport(self) || self->home->size == 1)
        return FERRY_OK;
    if (!(slots->traits & FERRY_HOLDS_SENDERS_BACK) &&
        !(self->flow = flow_create(self->world, self->home->size)))
        return FERRY_ERR_RESOURCE;
    const size_t sends = slots->announce ? 0 : (size_t)self->home->size;
    self->notices = calloc(1, sizeof *self->notices + sends * sizeof(ferry_request));
    if (!self->notices)
        return error_memory("the notices of failure");
    /* The pool then has requests for notices, also while a plan runs, which must not allocate. */
    ferry_request *const spare = request_create(self->home);
    if (!spare)
        return FERRY_ERR_RESOURCE;
    request_destroy(spare);

    ferry_request *const receive = &self->notices->receive;
    request_init(receive, self->home);
    receive->then = hear;
    const ferry_status status = post(self);
    if (status == FERRY_OK)
        hear(receive);
    return status == FERRY_AGAIN ? FERRY_OK : status;
}

/* A rank that has said goodbye has no more to tell, but must still be told: it may be waiting to
 * deliver its micro messages. */
static void tell_all(instance *self, const ferry_failure *failure)
{
    struct notices *const notices = self->notices;
    if (!notices || notices->sent || self->plugin->slots.announce)
        return;
    notices->sent = true;
    if (failure)
        notices->told = *failure;
    for (int peer = 0; peer < self->home->size; peer++) {
        if (peer == self->home->rank || (failure && self->presence[peer] == PEER_LOST))
            continue;
        request_init(&notices->sends[peer], self->home);
        (void)message_send(&notices->sends[peer], TRAFFIC_NOTICE, &notices->told,
                           failure ? sizeof *failure : 0, peer,
                           failure ? NOTICE_FAILURE : NOTICE_GOODBYE, false);
    }
}

/* Whether it is a send that a rank which is still there has yet to get. */
static bool is_undelivered(const ferry_request *request)
{
    return request->kind == REQUEST_SEND && request->transfer.rank != request->comm->rank &&
           instance_of(request->task.view->instance)->presence[request->transfer.peer] ==
               PEER_PRESENT;
}

static bool is_last_word(const ferry_request *send)
{
    return request_traffic(send) == TRAFFIC_NOTICE && send->transfer.envelope.tag <= NOTICE_FAILURE;
}

/* The other notices, and the steps of a closing, are of no use to a rank that is leaving. */
bool notice_is_sending(const world *w)
{
    LIST_EACH (const ferry_request, request, &w->pending, link)
        if (is_undelivered(request) && request_whole(request)->kind != REQUEST_CLOSING &&
            (request_traffic(request) != TRAFFIC_NOTICE || is_last_word(request)))
            return true;
    return false;
}

/* A plugin announces a goodbye only once all is delivered, but a micro message may wait for a rank
 * that will never read it. So a rank that is still sending also says goodbye ahead, as a notice. */
void notice_begin_goodbye(world *w)
{
    const bool ahead = notice_is_sending(w);
    LIST_EACH (instance, each, &w->instances, link) {
        tell_all(each, NULL);
        if (ahead && each->notices && each->plugin->slots.announce)
            for (int peer = 0; peer < each->home->size; peer++)
                if (peer != each->home->rank)
                    control_send(each, peer, NOTICE_GOODBYE, 0);
    }
    w->stage = STAGE_GONE;
}

void notice_end_goodbye(world *w)
{
    LIST_EACH (instance, each, &w->instances, link) {
        if (each->notices)
            (void)message_cancel(&each->notices->receive);
        if (each->plugin->slots.announce)
            each->plugin->slots.announce(&each->face, NULL);
    }
}

static bool is_telling(const world *w)
{
    LIST_EACH (const ferry_request, request, &w->pending, link)
        if (is_undelivered(request) && is_last_word(request) &&
            !binding_of(request->task.view)->slots->announce)
            return true;
    return false;
}

void notice_failure(world *w)
{
    LIST_EACH (instance, each, &w->instances, link)
        if (each->plugin->slots.announce)
            each->plugin->slots.announce(&each->face, &w->failure);
    LIST_EACH (instance, each, &w->instances, link)
        tell_all(each, &w->failure);

    /* This keeps the lock: no other thread may return a buffer before the plugins let go of it. */
    const int64_t start = clock_now();
    while (is_telling(w) && clock_now() - start < FAILURE_FLUSH) {
        bool worked = false;
        LIST_EACH (instance, each, &w->instances, link)
            worked |= each->notices && each->notices->sent && instance_progress(each);
        const struct timespec nap = clock_timespec(100 * MICROSECOND);
        if (!worked)
            (void)nanosleep(&nap, NULL);
    }
}
