/* Makes and frees plans. */
#include "comm/plan.h"

#include "base/error.h"
#include "collectives/call.h"
#include "collectives/collectives.h"
#include "comm/device.h"
#include "comm/internal.h"
#include "runtime/bootstrap.h"
#include "runtime/failure.h"
#include "runtime/wait.h"
#include "trace/describe.h"

#include <stdlib.h>
#include <string.h>

static void destroy(ferry_plan *self, bool in_step)
{
    ferry_comm *const comm = self->request.comm;
    list_remove(&self->in_world.link);
    region_free(&self->memory, comm->world, in_step);
    collective_forget(&self->request);
    free(self->capacities);
    free(self);
    comm_release(comm);
}

static void abandon(resource *in_world)
{
    destroy(CONTAINER_OF(in_world, ferry_plan, in_world), false);
}

void plan_set_counts(ferry_plan *self, const size_t *counts)
{
    const ferry_comm *const comm = self->request.comm;
    size_t offset = 0;
    for (int rank = 0; rank < comm->size; rank++) {
        self->counts[rank] = counts[rank];
        self->offsets[rank] = offset;
        offset += counts[rank];
    }
    self->request.call.count = counts[comm->rank];
}

static ferry_status keep_capacities(ferry_plan *self, const size_t *capacities)
{
    const size_t size = (size_t)self->request.comm->size;
    self->capacities = calloc(3 * size, sizeof(size_t));
    if (!self->capacities)
        return error_memory("a plan");
    memcpy(self->capacities, capacities, size * sizeof(size_t));
    self->request.call.out_counts = self->counts = self->capacities + size;
    self->request.call.out_offsets = self->offsets = self->capacities + 2 * size;
    plan_set_counts(self, capacities);
    return FERRY_OK;
}

typedef struct {
    uint64_t hash;
    char words[128];
} summary;

/* Collective, among ranks that all know that their plans differ. */
static ferry_status explain_mismatch(const ferry_plan *self, uint64_t hash)
{
    ferry_comm *const comm = self->request.comm;
    summary mine = {.hash = hash};
    text words = text_in(mine.words, sizeof mine.words);
    text_add(&words, "an %s of up to %zu ", ferry_collective_name(self->request.call.collective),
             self->capacity);
    describe_elements(&words, &self->request.call);

    summary *const plans = calloc((size_t)comm->size, sizeof *plans);
    if (!plans)
        return error_memory("comparing the ranks' plans");
    bootstrap_group all = bootstrap_group_of(comm_host(comm));
    ferry_status status = bootstrap_allgather(&all, &mine, plans, sizeof mine);
    int rank = 0;
    while (rank < comm->size - 1 && plans[rank].hash == hash)
        rank++;
    if (status == FERRY_OK)
        status = error_set(FERRY_ERR_MISMATCH,
                           "it plans %s, but rank %d plans %s; all must give the same collective, "
                           "capacities, type and operation",
                           mine.words, comm->world_ranks[rank], plans[rank].words);
    free(plans);
    return status;
}

static ferry_status expect_same_plan(const ferry_plan *self)
{
    ferry_comm *const comm = self->request.comm;
    const ferry_call *const call = &self->request.call;
    const uint64_t mine = hash_counts(call_signature(call, comm->size), self->capacities,
                                      self->capacities ? comm->size : 0);
    uint64_t other = 0;
    TRY(internal_compare(comm, mine, &other));
    return other == mine ? FERRY_OK : explain_mismatch(self, mine);
}

/* Nobody puts to it, so it is shared only for the sake of ranks that can read it in place: those of
 * one host. */
static ferry_status find_memory(ferry_plan *self, size_t bytes)
{
    ferry_comm *const comm = self->request.comm;
    ferry_comm *const sharers = comm->on_device || comm->host_count == 1 ? comm : comm->within_host;
    return sharers ? region_share(&self->memory, sharers, bytes)
                   : region_allocate(&self->memory, comm->world, bytes);
}

static ferry_status establish(ferry_plan *self, const plan_outline *outline)
{
    ferry_call *const call = &self->request.call;
    *call = outline->call;
    call->form = FERRY_PERSISTENT;
    call->count = self->capacity = outline->capacity;
    if (outline->capacities)
        TRY(keep_capacities(self, outline->capacities));
    TRY(expect_same_plan(self));
    self->memory.identity = self->request.comm->sequence;

    const size_t result_at = (outline->input_bytes / REGION_ALIGNMENT + 1) * REGION_ALIGNMENT;
    TRY(find_memory(self, result_at + outline->result_bytes));
    call->in = self->memory.face.base;
    call->out = (char *)self->memory.face.base + result_at;
    return collective_persist(&self->request);
}

ferry_status plan_create(ferry_comm *comm, const plan_outline *outline, ferry_plan **created)
{
    ferry_plan *const self = calloc(1, sizeof *self);
    if (!self)
        return fail_world_on_error(comm, "making a plan", error_memory("a plan"));
    request_init(&self->request, comm_retain(comm));
    self->in_world.destroy = abandon;
    list_init(&self->in_world.link);

    const ferry_status status =
        fail_world_on_error(comm, "making a plan", establish(self, outline));
    if (status != FERRY_OK) {
        destroy(self, false);
        return status;
    }
    /* Only now, so that it is freed ahead of any window that a plugin has made for it. */
    list_append(&comm->world->resources, &self->in_world.link);
    *created = self;
    return FERRY_OK;
}

ferry_status plan_free(ferry_plan *self)
{
    ferry_status status = self->started ? wait_for(&self->request) : FERRY_OK;
    if (status == FERRY_OK)
        status = region_fence(&self->memory, self->request.comm);
    if (status != FERRY_ERR_UNSUPPORTED || has_failed(self->request.comm->world))
        destroy(self, status == FERRY_OK);
    return status;
}
