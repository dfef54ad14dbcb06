/* Exchanges and votes among the ranks that set something up. */
#include "runtime/bootstrap.h"

#include "base/error.h"
#include "runtime/failure.h"
#include "runtime/message.h"
#include "runtime/wait.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The token of a rank whose slot has returned. One in the allgather gives its number of bytes. */
#define SLOT_RETURNED UINT64_MAX
#define SLOT_VOTES (UINT64_MAX - 1)

typedef struct {
    uint64_t token;
    int32_t status;
    int32_t world_rank;
} ballot;

typedef struct {
    char text[448];
} reason;

static int carrier_rank(const bootstrap_group *all, int distance)
{
    const int rank = (all->rank + distance + all->size) % all->size;
    return all->carrier_ranks ? all->carrier_ranks[rank] : rank;
}

static ferry_status shift(const bootstrap_group *all, const void *out, void *in, size_t bytes,
                          int distance)
{
    ferry_request send;
    ferry_request receive;
    request_init(&send, all->carrier);
    request_init(&receive, all->carrier);
    (void)message_receive(&receive, all->kind, in, bytes, carrier_rank(all, distance), all->tag);
    (void)message_send(&send, all->kind, out, bytes, carrier_rank(all, -distance), all->tag, false);
    const ferry_status sent = wait_for(&send);
    const ferry_status received = wait_for(&receive);
    if (has_failed(all->world)) /* the plugins may have been aborted, so no slot may go on */
        return failure_report(all->world);
    if (received == FERRY_OK && receive.transfer.length == bytes)
        return sent;
    return failure_raise(all->world, FERRY_ERR_MISMATCH, all->world->rank,
                         "the ranks of %s are setting up different things", all->carrier->name);
}

/* Bruck's algorithm: a rank gathers the shares from its own onwards, doubling them each round. */
static ferry_status allgather_by_messages(const bootstrap_group *all, const void *mine,
                                          char *everyones, size_t bytes)
{
    char *const turned = reallocarray(NULL, (size_t)all->size, bytes);
    if (!turned)
        return error_memory("an exchange between ranks");
    memcpy(turned, mine, bytes);
    ferry_status status = FERRY_OK;
    for (int have = 1; have < all->size && status == FERRY_OK; have *= 2) {
        const int wanted = have < all->size - have ? have : all->size - have;
        status = shift(all, turned, turned + (size_t)have * bytes, (size_t)wanted * bytes, have);
    }
    const size_t before = (size_t)all->rank * bytes;
    const size_t onwards = (size_t)(all->size - all->rank) * bytes;
    memcpy(everyones + before, turned, onwards);
    memcpy(everyones, turned + onwards, before);
    free(turned);
    return status;
}

ferry_status bootstrap_allgather(bootstrap_group *all, const void *mine, void *everyones,
                                 size_t bytes)
{
    if (all->size == 1) {
        memmove(everyones, mine, bytes);
        return FERRY_OK;
    }
    return all->boot ? all->boot->allgather(all->boot, mine, everyones, bytes)
                     : allgather_by_messages(all, mine, everyones, bytes);
}

/* A rank that runs out of something drops what it was doing, and other errors follow from that. */
static int weight(int32_t status)
{
    return status == FERRY_ERR_RESOURCE ? 2 : status != FERRY_DECLINED;
}

/* Returns the rank whose objection counts, or -1. */
static int tally(bootstrap_group *all, const ballot *ballots)
{
    int objector = -1;
    all->in_favor = 0;
    all->same_tokens = true;
    for (int rank = 0; rank < all->size; rank++) {
        const ferry_status status = (ferry_status)ballots[rank].status;
        all->same_tokens &= ballots[rank].token == ballots[0].token;
        if (status == FERRY_OK)
            all->in_favor++;
        else if (objector < 0 || weight(ballots[rank].status) > weight(ballots[objector].status))
            objector = rank;
    }
    return objector;
}

static ferry_status share_objection(bootstrap_group *all, const reason *mine, int objector,
                                    ballot objection)
{
    reason *const reasons = calloc((size_t)all->size, sizeof *reasons);
    if (!reasons)
        return error_memory("a vote");
    ferry_status status = bootstrap_allgather(all, mine, reasons, sizeof *mine);
    if (status == FERRY_OK) {
        const int length = sizeof mine->text;
        status = (ferry_status)objection.status;
        if (all->in_favor == 0 && strncmp(mine->text, reasons[objector].text, sizeof *mine) == 0)
            (void)error_set(status, "%s", mine->text);
        else
            (void)error_set(status, "on rank %d: %.*s", objection.world_rank, length,
                            reasons[objector].text);
    }
    free(reasons);
    return status;
}

ferry_status bootstrap_vote(bootstrap_group *all, ferry_status status, uint64_t token)
{
    if (all->size == 1) {
        all->in_favor = status == FERRY_OK;
        all->same_tokens = true;
        return status;
    }
    reason why = {0};
    if (status != FERRY_OK)
        (void)snprintf(why.text, sizeof why.text, "%s", ferry_last_error());
    const ballot mine = {.token = token, .status = (int32_t)status, .world_rank = all->world->rank};
    ballot *const ballots = reallocarray(NULL, (size_t)all->size, sizeof *ballots);
    if (!ballots)
        return error_memory("a vote");

    ferry_status outcome = bootstrap_allgather(all, &mine, ballots, sizeof mine);
    const int objector = outcome == FERRY_OK ? tally(all, ballots) : -1;
    if (objector >= 0)
        outcome = share_objection(all, &why, objector, ballots[objector]);
    free(ballots);
    return outcome;
}

static ferry_status vote_in_slot(const binding *by, bootstrap_group *all, ferry_status status,
                                 uint64_t token)
{
    if (all->slot_error.status != FERRY_OK)
        return error_set(all->slot_error.status, "%s", all->slot_error.text);
    TRY(bootstrap_vote(all, status, token));
    if (!all->same_tokens)
        return error_set(FERRY_ERR_PLUGIN, "%s does not make the same exchanges on all ranks",
                         by->slots->name);
    return FERRY_OK;
}

ferry_status bootstrap_begin_slot(bootstrap_group *all, binding *by)
{
    all->slot_error.status = FERRY_OK;
    by->group = all;
    error_preset("it gave no reason");
    return has_failed(all->world) ? failure_report(all->world) : FERRY_OK;
}

ferry_status bootstrap_end_slot(binding *by, ferry_status status)
{
    bootstrap_group *const all = by->group;
    by->group = NULL;
    return vote_in_slot(by, all, status, SLOT_RETURNED);
}

static ferry_status refuse_outside_slot(const binding *by, const char *service)
{
    return error_set(FERRY_ERR_PLUGIN, "%s called %s outside open, attach and window_create",
                     by->slots->name, service);
}

/* The other ranks have left the slot, so it can make no more exchanges. */
static ferry_status end_exchanges(bootstrap_group *members, ferry_status status)
{
    members->slot_error.status = status;
    (void)snprintf(members->slot_error.text, sizeof members->slot_error.text, "%s",
                   ferry_last_error());
    return status;
}

ferry_status bootstrap_serve_allgather(ferry_view *view, const void *mine, void *all, size_t bytes)
{
    const binding *const by = binding_of(view);
    if (!by->group)
        return refuse_outside_slot(by, "allgather");
    ferry_status status = vote_in_slot(by, by->group, FERRY_OK, bytes);
    if (status == FERRY_OK && bytes > 0)
        status = bootstrap_allgather(by->group, mine, all, bytes);
    return status == FERRY_OK ? status : end_exchanges(by->group, status);
}

ferry_status bootstrap_serve_vote(ferry_view *view, ferry_status mine)
{
    const binding *const by = binding_of(view);
    if (!by->group)
        return refuse_outside_slot(by, "vote");
    by->group->same_tokens = false;
    const ferry_status status = vote_in_slot(by, by->group, mine, SLOT_VOTES);
    return by->group->same_tokens ? status : end_exchanges(by->group, status);
}
