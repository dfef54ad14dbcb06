/* A rank says hello through each endpoint that it makes, and makes one to whoever says hello. Once
 * it has finalized it says goodbye to all that have said hello, and stays for latecomers. So a
 * rank hears of every peer that it waits for, behind that peer's last message, and strangers never
 * connect. */
#include "greetings.h"

#include "messages.h"
#include "operation.h"
#include "peers.h"

/* Its context is of the last kind of traffic, which the core leaves to plugins. */
#define GREETING_TAG UINT64_MAX

static void say(transport *t, int peer, greeting_word word)
{
    t->own_greetings[word] = (greeting){.peer = t->instance->peer, .word = word};
    const ucp_request_param_t plain = {.op_attr_mask = 0};
    void *request = ucp_tag_send_nbx(t->peers[peer].endpoint, &t->own_greetings[word],
                                     sizeof(greeting), GREETING_TAG, &plain);
    if (UCS_PTR_IS_ERR(request))
        peers_suspect(t, peer, UCS_PTR_STATUS(request), "");
    else if (request)
        ucp_request_free(request);
}

void greetings_meet(transport *t, int peer)
{
    if (peers_connect(t, peer) && peer != t->instance->peer)
        say(t, peer, HELLO);
}

void greetings_leave(transport *t)
{
    if (t->leaving)
        return;
    t->leaving = true;
    for (int peer = 0; peer < t->instance->peer_count; peer++)
        if (t->peers[peer].ready && peer != t->instance->peer)
            say(t, peer, GOODBYE);
    watch_leave(t->watch);
}

/* A wildcard is hopeless only when all other ranks have gone, so it follows one that has not. */
void greetings_expect(transport *t, const ferry_transfer *receive)
{
    if (receive->rank != FERRY_ANY_SOURCE) {
        endpoint_to(t, receive->peer);
        return;
    }
    const ferry_view *view = receive->task.view;
    for (int step = 1; step < view->size; step++) {
        const int peer = view->peers[(view->rank + step) % view->size];
        if (!t->peers[peer].gone) {
            endpoint_to(t, peer);
            return;
        }
    }
}

static void hear_hello(transport *t, int peer)
{
    if (!endpoint_to(t, peer))
        return;
    if (t->leaving)
        say(t, peer, GOODBYE);
    else
        messages_release(t, peer);
}

static void hear_goodbye(transport *t, int peer)
{
    t->peers[peer].gone = true;
    t->instance->core->left(t->instance, peer);
    for (const operation *pending = t->operations; pending; pending = pending->next)
        if (pending->peer == FERRY_ANY_SOURCE)
            greetings_expect(t, (const ferry_transfer *)pending->task);
}

static void on_greeting(void *request, ucs_status_t status, const ucp_tag_recv_info_t *message,
                        void *argument)
{
    (void)request, (void)message;
    transport *t = argument;
    t->greeted = status == UCS_OK;
    if (status != UCS_OK)
        peers_suspect(t, FERRY_ANY_SOURCE, status, "");
}

void greetings_listen(transport *t)
{
    const ucp_request_param_t parameters = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                            UCP_OP_ATTR_FIELD_USER_DATA |
                                                            UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
                                            .cb.recv = on_greeting,
                                            .user_data = t};
    t->greeted = false;
    void *request = ucp_tag_recv_nbx(t->worker, &t->heard, sizeof t->heard, GREETING_TAG,
                                     UINT64_MAX, &parameters);
    t->listening = UCS_PTR_IS_PTR(request) ? request : NULL;
    if (!t->listening)
        peers_suspect(t, FERRY_ANY_SOURCE, UCS_PTR_STATUS(request), "");
}

/* A rank that is leaving has no views any more, and its tasks are only there to be dropped. */
void greetings_read(transport *t)
{
    for (; t->greeted; greetings_listen(t)) {
        ucp_request_free(t->listening);
        const int peer = t->heard.peer;
        if (t->heard.word == HELLO)
            hear_hello(t, peer);
        else if (!t->leaving)
            hear_goodbye(t, peer);
    }
}

void greetings_stop(transport *t)
{
    if (!t->listening)
        return;
    ucp_request_cancel(t->worker, t->listening);
    ucp_request_free(t->listening);
    t->listening = NULL;
}
