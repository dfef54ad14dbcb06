/* Making, finding and closing instances. */
#include "runtime/instance.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/hash.h"
#include "runtime/framing.h"

#include <stdlib.h>

ferry_status instance_create(const plugin *source, ferry_comm *home, instance **created)
{
    world *const w = home->world;
    instance *const self = calloc(1, sizeof *self);
    if (!self)
        return error_memory("a plugin's instance");
    match_init(&self->queue);
    list_init(&self->link);
    self->peer_of = calloc((size_t)w->size, sizeof *self->peer_of);
    self->presence = calloc((size_t)home->size, sizeof *self->presence);
    if (!self->peer_of || !self->presence) {
        instance_destroy(self);
        return error_memory("a plugin's instance");
    }

    self->plugin = source;
    self->world = w;
    self->home = home;
    self->face = (ferry_instance){
        .core = w->services,
        .settings = source->settings ? source->settings->values : NULL,
        .peer = home->rank,
        .peer_count = home->size,
        .world_ranks = home->world_ranks,
        .timeout = w->timeout,
        .reproducible = w->reproducible,
        .threads = w->threads,
        .adopt = w->adopt,
        .thread_level = w->thread_level,
    };
    if (w->lock.needed && w->thread_level < FERRY_THREAD_SERIALIZED)
        self->face.thread_level = FERRY_THREAD_SERIALIZED;
    for (int rank = 0; rank < w->size; rank++)
        self->peer_of[rank] = -1;
    for (int peer = 0; peer < home->size; peer++) {
        self->peer_of[home->world_ranks[peer]] = peer;
        self->identity = hash_word(hash_word(self->identity, (uint64_t)home->world_ranks[peer]),
                                   home->contexts[peer] + 1);
    }
    *created = self;
    return FERRY_OK;
}

void instance_destroy(instance *self)
{
    list_remove(&self->link);
    framing_close(&self->face);
    match_destroy(&self->queue);
    free(self->notices);
    free(self->flow);
    free(self->presence);
    free(self->peer_of);
    free(self);
}

instance *instance_find(const plugin *source, const ferry_comm *comm)
{
    LIST_EACH (instance, candidate, &comm->world->instances, link) {
        if (candidate->plugin != source)
            continue;
        int rank = 0;
        while (rank < comm->size && candidate->peer_of[comm->world_ranks[rank]] >= 0)
            rank++;
        if (rank == comm->size)
            return candidate;
    }
    return NULL;
}

bool instance_try_close(instance *self, bool failed)
{
    if (!self->open)
        return true;
    const ferry_status status = self->plugin->slots.close(&self->face, failed);
    self->open = status == FERRY_AGAIN;
    if (status != FERRY_OK && status != FERRY_AGAIN)
        log_write(&self->world->log, FERRY_LOG_WARNING, "%s did not close cleanly: %s",
                  self->plugin->slots.name, ferry_last_error());
    return !self->open;
}

/* All are asked in turn, since a peer may be closing them in another order. */
static bool try_close_all(world *w, bool failed)
{
    bool closed = true;
    LIST_EACH (instance, each, &w->instances, link)
        closed &= instance_try_close(each, failed);
    return closed;
}

void instance_close(world *w, instance *only, bool failed)
{
    const int64_t start = clock_now();
    while (!(only ? instance_try_close(only, failed) : try_close_all(w, failed))) {
        const int64_t waited = clock_now() - start;
        failed |= w->failure.status != FERRY_OK || (w->timeout > 0 && waited > w->timeout);
        const struct timespec nap =
            clock_timespec(waited < 16 * MILLISECOND ? waited / 8 : 2 * MILLISECOND);
        (void)nanosleep(&nap, NULL);
    }
}
