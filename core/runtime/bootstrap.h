/* The ranks that set something up together, before they have a communicator that could serve.
 *
 * Each step is a vote, so a rank that fails at any point takes the others with it, and all of them
 * give its reason. */
#ifndef RUNTIME_BOOTSTRAP_H
#define RUNTIME_BOOTSTRAP_H

#include "runtime/request.h"

typedef struct bootstrap_group {
    world *world;
    int rank, size;
    /* They talk through the boot, or else by messages on `carrier`, where they have these ranks
     * (NULL if the same). */
    ferry_boot *boot;
    ferry_comm *carrier;
    const int *carrier_ranks;
    traffic kind; /* of those messages */
    int tag;

    /* Of the last vote. */
    int in_favor;
    bool same_tokens;
    /* A vote inside the plugin's slot has already ended it, for this reason. */
    ferry_failure slot_error;
} bootstrap_group;

static inline bootstrap_group bootstrap_group_of(ferry_comm *comm)
{
    return (bootstrap_group){.world = comm->world,
                             .rank = comm->rank,
                             .size = comm->size,
                             .carrier = comm,
                             .kind = TRAFFIC_SETUP};
}

ferry_status bootstrap_allgather(bootstrap_group *all, const void *mine, void *everyones,
                                 size_t bytes);

/* FERRY_OK if every rank's status is. Else the first lack of resources, error or FERRY_DECLINED,
 * in that order, with that rank's ferry_last_error(). */
ferry_status bootstrap_vote(bootstrap_group *all, ferry_status status, uint64_t token);

/* Put these round a slot that may call the core's allgather: open, attach or window_create. The
 * slot is called only if the first returns FERRY_OK. The second is given what the slot returned,
 * and votes on it. */
ferry_status bootstrap_begin_slot(bootstrap_group *all, binding *by);
ferry_status bootstrap_end_slot(binding *by, ferry_status status);
/* The services allgather() and vote() of plugin.h. */
ferry_status bootstrap_serve_allgather(ferry_view *view, const void *mine, void *all, size_t bytes);
ferry_status bootstrap_serve_vote(ferry_view *view, ferry_status mine);

#endif
