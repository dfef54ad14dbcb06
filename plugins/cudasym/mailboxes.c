/* Runs the collectives of processes that get a GPU in time slices.
 *
 * A kernel that spun for such a peer would waste its whole slice. Here the stream does the waiting,
 * at gates, and that gives the GPU up. Each rank has a mailbox for every sender, itself included.
 * In a round it posts one piece to each rank, and then collects one from each. The first round has
 * a piece for all, if only an empty one, so that all compare their calls. */
#include "kernels/mailboxes.h"
#include "exchange.h"
#include "gates.h"
#include "settings.h"

#include <stdlib.h>

extern const unsigned char mailboxes_image[];

/* A round's two halves. */
enum { POST, COLLECT, HALVES };

typedef struct mailboxes {
    CUmodule module;
    CUfunction functions[HALVES];
    symmetric memory;
    size_t piece_bytes;
    gates *gates;
} mailboxes;

/* ---- The beginning and the end -------------------------------------------------------------- */

static bool are_wanted(const device *owner)
{
    const ferry_value *const settings = owner->view->instance->settings;
    if (settings[SETTING_MAILBOXES].number != CHOICE_AUTO)
        return settings[SETTING_MAILBOXES].number == CHOICE_ON;
    for (int pattern = 0; pattern < PATTERN_COUNT; pattern++)
        if (picker_forced_kernel(settings, (kernel_pattern)pattern) >= 0)
            return false;
    return topology_slices_a_gpu(&owner->all);
}

static ferry_status load(mailboxes *self)
{
    TRY(CUDA(cuModuleLoadData, &self->module, mailboxes_image));
    TRY(driver_load_kernel(self->module, "ferry_post", &self->functions[POST]));
    return driver_load_kernel(self->module, "ferry_collect", &self->functions[COLLECT]);
}

ferry_status mailboxes_open(device *owner)
{
    ferry_view *const view = owner->view;
    if (!are_wanted(owner))
        return FERRY_OK;
    mailboxes *const self = owner->mailboxes = calloc(1, sizeof *self);
    if (!self)
        return core->vote(view, core->error(FERRY_ERR_RESOURCE, "out of memory for mailboxes"));
    TRY(core->vote(view, load(self)));
    const size_t bytes = (size_t)view->instance->settings[SETTING_SCRATCH].number;
    self->piece_bytes = (bytes / (size_t)view->size / LABEL_BYTES - 1) * LABEL_BYTES;
    TRY(symmetric_create(&self->memory, &owner->all, bytes, 0));
    TRY(core->vote(view, bounce_zero(&owner->copier, self->memory.own, bytes)));
    return gates_create(&self->gates, owner);
}

void mailboxes_close(device *owner)
{
    mailboxes *const self = owner->mailboxes;
    if (!self)
        return;
    if (self->module)
        (void)driver.cuModuleUnload(self->module);
    gates_destroy(self->gates);
    symmetric_free(&self->memory);
    free(self);
    owner->mailboxes = NULL;
}

/* ---- A call --------------------------------------------------------------------------------- */

typedef struct {
    const device *owner;
    const call_turn *turn;
    uint64_t buffers[HALVES][RANKS_MAX], bytes[HALVES][RANKS_MAX];
    mailbox_arguments arguments;
    memory_operations batch; /* that is not yet enqueued */
} delivery;

/* Fills in the pieces that begin at `at`. Returns a bit for each peer that has one. */
static uint32_t cut_pieces(delivery *d, int half, size_t at, size_t *longest)
{
    const mailboxes *const self = d->owner->mailboxes;
    const int me = d->owner->view->rank;
    uint32_t peers = 0;
    for (int rank = 0; rank < d->owner->view->size; rank++) {
        const size_t whole = d->bytes[half][rank], left = whole > at ? whole - at : 0;
        const size_t bytes = left < self->piece_bytes ? left : self->piece_bytes;
        const CUdeviceptr mailbox =
            symmetric_part(&self->memory, half == POST ? rank : me) +
            (size_t)(half == POST ? me : rank) * (LABEL_BYTES + self->piece_bytes);
        const bool has_piece = at == 0 || bytes > 0;
        d->arguments.mailboxes[rank] = has_piece ? mailbox : 0;
        d->arguments.pieces[rank] = d->buffers[half][rank] + at;
        d->arguments.bytes[rank] = bytes;
        d->arguments.envelopes[rank] = whole << ENVELOPE_TAG_BITS;
        peers |= (uint32_t)(has_piece && rank != me) << rank;
        *longest = bytes > *longest ? bytes : *longest;
    }
    return peers;
}

static ferry_status enqueue_half(delivery *d, int half, size_t at)
{
    const mailboxes *const self = d->owner->mailboxes;
    size_t longest = 0;
    const uint32_t peers = cut_pieces(d, half, at, &longest);
    if (at > 0 && longest == 0)
        return FERRY_OK;
    const picker *const model = &d->owner->model;
    const unsigned forced = (unsigned)model->settings[SETTING_WARPS].number;
    const unsigned threads = (forced > 0 ? forced : WARPS_MAX) * WARP_THREADS;
    const size_t wanted = longest / (threads * (size_t)64) + 1, most = (size_t)model->max_blocks;

    gates_pass(self->gates, &d->batch, half == POST ? GATE_EMPTY : GATE_FULL, peers,
               &d->arguments.call);
    TRY(operations_enqueue(&d->batch, d->turn->stream));
    TRY(CUDA(cuLaunchKernel, self->functions[half], (unsigned)(wanted < most ? wanted : most), 1, 1,
             threads, 1, 1, 0, d->turn->stream, (void *[]){&d->arguments}, NULL));
    gates_open(self->gates, &d->batch, half == POST ? GATE_FULL : GATE_EMPTY, peers);
    return FERRY_OK;
}

ferry_status mailboxes_enqueue(const device *owner, const call_turn *turn, const ferry_call *call,
                               const kernel_arguments *common)
{
    delivery d = {
        .owner = owner, .turn = turn, .arguments = {.call = *common, .reduces = call->op != 0}};
    ferry_group_entry entries[2 * RANKS_MAX];
    const ferry_group_entry *const end = entries + exchange_entries_of(call, entries);
    size_t longest = 1;
    for (const ferry_group_entry *entry = entries; entry < end; entry++) {
        kernel_buffer found;
        TRY(buffer_locate(owner, turn, entry->buffer, entry->bytes,
                          entry->sends ? "input" : "output", 0, &found));
        d.buffers[entry->sends ? POST : COLLECT][entry->rank] = found.local;
        d.bytes[entry->sends ? POST : COLLECT][entry->rank] = entry->bytes;
        longest = entry->bytes > longest ? entry->bytes : longest;
    }
    for (size_t at = 0; at < longest; at += owner->mailboxes->piece_bytes) {
        TRY(enqueue_half(&d, POST, at));
        TRY(enqueue_half(&d, COLLECT, at));
    }
    return operations_enqueue(&d.batch, turn->stream);
}
