/* Sends and hears the notices of flow control. */
#include "runtime/flow.h"

#include "base/error.h"
#include "runtime/control.h"

#include <stdlib.h>

/* With many peers, a smaller unit would cost more in reports than it saves in memory. */
enum { KIB = 1024, LEAST_UNIT = 256 * KIB };

flow *flow_create(world *w, int peer_count)
{
    flow *const self = calloc(1, sizeof *self + (size_t)peer_count * sizeof(flow_peer));
    if (!self) {
        (void)error_memory("flow control");
        return NULL;
    }
    const size_t share = w->early_limit / 4 / (size_t)peer_count;
    const size_t least = w->early_limit < LEAST_UNIT ? w->early_limit + KIB : LEAST_UNIT;
    self->world = w;
    self->unit = share > least ? share : least;
    self->room_again = (int64_t)(w->early_limit / 4 * 3);
    return self;
}

static void serve_peer(instance *self, int peer)
{
    flow *const accounts = self->flow;
    flow_peer *const other = &accounts->peers[peer];
    while (other->unreported >= accounts->unit) {
        const size_t whole = other->unreported / KIB;
        const size_t reported = whole < NOTICE_VALUE_MAX ? whole : NOTICE_VALUE_MAX;
        other->unreported -= reported * KIB;
        control_send(self, peer, NOTICE_SENT, (int)reported);
    }
    if (other->held_back && accounts->held <= accounts->room_again) {
        other->held_back = false;
        accounts->held_back_count--;
        control_send(self, peer, NOTICE_CROWDED, false);
    }
}

void flow_progress(world *w)
{
    w->flow_due = false;
    LIST_EACH (instance, each, &w->instances, link)
        for (int peer = 0; each->flow && peer < each->face.peer_count; peer++)
            serve_peer(each, peer);
}

void flow_hear_report(instance *self, int peer, int kibibytes)
{
    flow *const accounts = self->flow;
    accounts->held += (int64_t)kibibytes * KIB;
    if (accounts->held <= (int64_t)self->world->early_limit || accounts->peers[peer].held_back)
        return;
    accounts->peers[peer].held_back = true;
    accounts->held_back_count++;
    control_send(self, peer, NOTICE_CROWDED, true);
}
