/* Peers that have gone, and the waits that they leave without hope. */
#include "fault/departure.h"

#include "fault/awaited.h"
#include "runtime/failure.h"
#include "runtime/instance.h"
#include "runtime/route.h"
#include "trace/describe.h"

#include <stdio.h>

void departure_left(ferry_instance *face, int peer)
{
    instance *const self = instance_of(face);
    self->presence[peer] = PEER_LEFT;
    self->world->last_departure = clock_now();
}

void departure_lost(ferry_instance *face, int peer, const char *reason)
{
    instance *const self = instance_of(face);
    if (self->presence[peer] != PEER_PRESENT)
        return;
    self->presence[peer] = PEER_LOST;
    (void)snprintf(self->loss, sizeof self->loss, "%s", reason ? reason : "it cannot be reached");
    self->world->losses = true;
}

void departure_confirm_losses(world *w)
{
    w->losses = false;
    LIST_EACH (instance, each, &w->instances, link) {
        for (int peer = 0; peer < each->face.peer_count; peer++) {
            if (each->presence[peer] != PEER_LOST)
                continue;
            const int rank = each->face.world_ranks[peer];
            char bytes[160];
            text who = text_in(bytes, sizeof bytes);
            describe_rank(&who, w, rank);
            (void)failure_raise(w, FERRY_ERR_PEER_LOST, rank, "%s is lost: %s", bytes, each->loss);
            return;
        }
    }
}

/* The transport that reaches it knows, whichever plugin has the request. */
static bool has_left(const ferry_comm *comm, int rank)
{
    if (comm->on_device)
        comm = comm->transport->view.host;
    const route way = route_to(comm, rank);
    return instance_of(way.by->view.instance)->presence[way.peer] == PEER_LEFT;
}

static bool all_others_have_left(const ferry_comm *comm)
{
    for (int rank = 0; rank < comm->size; rank++)
        if (rank != comm->rank && !has_left(comm, rank))
            return false;
    return true;
}

/* A rank that has left, and without which the request cannot end; or -1. */
static int missing_rank(const ferry_request *request)
{
    const ferry_comm *const comm = request->comm;
    for (int rank = 0; request->kind == REQUEST_CALL && rank < comm->size; rank++)
        if (has_left(comm, rank) && awaited_by(request, rank))
            return rank;
    if (!request_is_transfer(request))
        return -1;
    if (request->transfer.rank != FERRY_ANY_SOURCE)
        return has_left(comm, request->transfer.rank) ? request->transfer.rank : -1;

    /* A thread that listens for any rank is often stopped by a message from its own. */
    if (comm->size == 1 || !all_others_have_left(comm) ||
        comm->world->thread_level == FERRY_THREAD_MULTIPLE)
        return -1;
    return comm->rank == 0 ? 1 : 0;
}

bool departure_leaves_to_self(const ferry_request *request)
{
    const int rank = request->transfer.rank;
    return rank == FERRY_ANY_SOURCE ? all_others_have_left(request->comm)
                                    : rank == request->comm->rank;
}

bool departure_lets_closings_end(const world *w)
{
    LIST_EACH (const ferry_request, step, &w->pending, link)
        if (step->parent && step->parent->kind == REQUEST_CLOSING && missing_rank(step) < 0)
            return true;
    return false;
}

static void give_up(const ferry_request *request, int missing)
{
    world *const w = request->comm->world;
    const int rank = request->comm->world_ranks[missing];
    char bytes[400];
    text sentence = text_in(bytes, sizeof bytes);
    describe_request(&sentence, request);
    text_add(&sentence, ": rank %d waits for ", w->rank);
    describe_rank(&sentence, w, rank);
    (void)failure_raise(w, FERRY_ERR_PEER_LOST, rank, "%s, which has finalized", bytes);
}

/* Or else the compound itself, which misses no rank. */
static const ferry_request *hopeless_step(const ferry_request *whole)
{
    LIST_EACH (const ferry_request, step, &whole->comm->world->pending, link)
        if (request_is_part_of(step, whole) && missing_rank(step) >= 0)
            return step;
    return whole;
}

void departure_check(world *w, size_t n, ferry_request *const *requests)
{
    if (has_failed(w))
        return;
    /* A collective cannot be cancelled, and may hold up the ones after it. */
    LIST_EACH (const ferry_request, request, &w->pending, link) {
        const int missing =
            request_whole(request)->kind == REQUEST_CALL ? missing_rank(request) : -1;
        if (missing >= 0) {
            give_up(request, missing);
            return;
        }
    }

    const ferry_request *hopeless = NULL;
    int missing = -1;
    for (size_t i = 0; i < n; i++) {
        if (!requests[i])
            continue;
        hopeless = requests[i]->kind == REQUEST_COMPOUND ? hopeless_step(requests[i]) : requests[i];
        missing = missing_rank(hopeless);
        if (missing < 0)
            return;
    }
    if (hopeless)
        give_up(hopeless, missing);
}
