/* An instance: a plugin opened on a set of ranks. One that serves host communicators stays open
 * until its world ends, and serves every later communicator whose ranks it has. */
#ifndef RUNTIME_INSTANCE_H
#define RUNTIME_INSTANCE_H

#include "runtime/request.h"

typedef enum { PEER_PRESENT, PEER_LEFT, PEER_LOST } presence;

typedef struct instance {
    ferry_instance face; /* what the plugin sees; first, so that it leads here */
    const plugin *plugin;
    world *world;
    ferry_comm *home;  /* the communicator that it was opened for, whose ranks are its peers */
    uint64_t identity; /* equal on all its peers */
    bool open;
    bool busy; /* inside its progress(), which must not be entered again */

    int *peer_of;            /* for each world rank, its peer or -1 */
    unsigned char *presence; /* for each peer */
    char loss[160];          /* the reason that the last lost() gave */
    struct notices *notices; /* of a transport */
    flow *flow;              /* for a transport that does not hold senders back itself */
    struct framing *framing; /* for a transport that has asked for them */
    match_queue queue;
    list link;
} instance;

static inline instance *instance_of(const ferry_instance *face)
{
    return (instance *)face;
}

/* Whether it carries the messages of the communicator that it was opened for. */
static inline bool instance_is_transport(const instance *self)
{
    const binding *const transport = self->home->transport;
    return !self->home->on_device && transport && transport->view.instance == &self->face;
}

static inline bool instance_progress(instance *self)
{
    if (UNLIKELY(self->busy || !self->plugin->slots.progress))
        return false;
    self->busy = true;
    const bool worked = self->plugin->slots.progress(&self->face);
    self->busy = false;
    return worked;
}

/* An instance that is not yet open, for the ranks of `home`. */
ferry_status instance_create(const plugin *source, ferry_comm *home, instance **created);
void instance_destroy(instance *self);

/* The first open instance of the plugin that has all the ranks of `comm`, or NULL. */
instance *instance_find(const plugin *source, const ferry_comm *comm);

/* Asks it once to close, unless it is closed, and returns whether it now is. */
bool instance_try_close(instance *self, bool failed);
/* Closes one instance, or with NULL all the world's, taking as long as they need. */
void instance_close(world *w, instance *only, bool failed);

#endif
