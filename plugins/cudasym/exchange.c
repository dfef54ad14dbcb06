/* Turns a group of messages, or a collective that has no kernel of its own, into an exchange. */
#include "exchange.h"
#include "settings.h"
#include "shares.h"

_Static_assert((int)ENVELOPE_TAG_BITS == (int)FERRY_TAG_BITS, "an envelope has room for any tag");

size_t exchange_entries_of(const ferry_call *call, ferry_group_entry entries[2 * RANKS_MAX])
{
    const bool is_empty = call->count == 0 && !counts_differ_by_rank(call->collective);
    return is_empty ? 0 : shares_as_messages(call, entries);
}

/* ---- Messages as channels ------------------------------------------------------------------- */

typedef struct {
    device *self;
    const call_turn *turn;
    const ferry_group_entry *entries, *end;
    exchange_launch *launch;
    int channel_count;
    bool moves[CHANNELS_MAX]; /* its team moves data, and does not only wait for the sender's */
    backlog_arguments part;   /* those entries of the backlog that are not yet enqueued */
    uint16_t backlog_count;
} builder;

static ferry_status flush_backlog(builder *b)
{
    if (b->part.count == 0)
        return FERRY_OK;
    b->part.first_entry =
        b->launch->arguments.backlog + (b->backlog_count - b->part.count) * sizeof(kernel_transfer);
    const pick filler = {
        .kernel = BACKLOG_KERNEL, .blocks = 1, .warps = BACKLOG_PART / WARP_THREADS};
    TRY(device_launch(b->self, b->turn, &filler, &b->part));
    b->part.count = 0;
    return FERRY_OK;
}

/* A channel's transfers are added one after another. */
static ferry_status add_transfer(builder *b, channel_role role, int peer, kernel_transfer transfer)
{
    const uint64_t bytes = transfer.envelope >> ENVELOPE_TAG_BITS;
    const int blocks = (int)((bytes + transfer.portion - 1) / transfer.portion);
    if (blocks > b->launch->size.blocks)
        b->launch->size.blocks = blocks;

    kernel_channel *const channels = b->launch->arguments.channels;
    int last = b->channel_count - 1;
    if (last < 0 || channels[last].role != role || channels[last].peer != peer) {
        last = b->channel_count++;
        channels[last] = (kernel_channel){.first = transfer,
                                          .backlog_start = b->backlog_count,
                                          .role = (uint8_t)role,
                                          .peer = (uint8_t)peer};
    } else {
        b->part.transfers[b->part.count++] = transfer;
        b->backlog_count++;
    }
    channels[last].backlog_end = b->backlog_count;
    b->moves[last] |= role != RECEIVES || transfer.other == UNREACHABLE;
    return b->part.count == BACKLOG_PART ? flush_backlog(b) : FERRY_OK;
}

static ferry_status describe(const builder *b, const ferry_group_entry *entry,
                             kernel_transfer *transfer)
{
    const uint64_t portion = picker_portion(&b->self->model, entry->bytes);
    const bool is_offered =
        !entry->sends && portion > EAGER_BYTES && !b->launch->arguments.in_place;
    kernel_buffer found;
    TRY(buffer_locate(b->self, b->turn, entry->buffer, entry->bytes,
                      entry->sends ? "input" : "output", is_offered ? 1U << entry->rank : 0,
                      &found));
    *transfer = (kernel_transfer){.local = found.local,
                                  .other = is_offered ? found.seen_by[entry->rank] : UNREACHABLE,
                                  .envelope = (uint64_t)entry->bytes << ENVELOPE_TAG_BITS |
                                              (uint64_t)entry->tag,
                                  .portion = portion};
    return FERRY_OK;
}

/* The first such entry from `from` on, or NULL. */
static const ferry_group_entry *find(const builder *b, const ferry_group_entry *from, bool sends,
                                     int rank)
{
    while (from < b->end && (from->sends != sends || from->rank != rank))
        from++;
    return from < b->end ? from : NULL;
}

static ferry_status add_channel(builder *b, bool sends, int peer)
{
    for (const ferry_group_entry *entry = b->entries; (entry = find(b, entry, sends, peer));
         entry++) {
        kernel_transfer transfer;
        TRY(describe(b, entry, &transfer));
        TRY(add_transfer(b, sends ? SENDS : RECEIVES, peer, transfer));
    }
    return FERRY_OK;
}

/* What this rank sends to itself. */
static ferry_status add_copies(builder *b)
{
    const int rank = b->self->view->rank;
    const ferry_group_entry *from = b->entries, *to = b->entries;
    for (; (from = find(b, from, true, rank)) && (to = find(b, to, false, rank)); from++, to++) {
        kernel_transfer copy, destination;
        TRY(describe(b, from, &copy));
        TRY(describe(b, to, &destination));
        copy.other = destination.local;
        if (copy.local == copy.other)
            continue;
        TRY(device_only_copies(b->self->view)
                ? CUDA(cuMemcpyAsync, copy.other, copy.local, from->bytes, b->turn->stream)
                : add_transfer(b, COPIES, rank, copy));
    }
    return FERRY_OK;
}

/* Every channel gets a warp, and those that move data share the rest, as far as they have work for
 * them. One more warp greets. */
static void form_teams(const builder *b)
{
    exchange_arguments *const arguments = &b->launch->arguments;
    const int forced = (int)b->self->model.settings[SETTING_WARPS].number;
    const int spare = (forced > 0 ? forced : WARPS_MAX) - 1 - b->channel_count;
    int movers = 0, warps = 0;
    for (int i = 0; i < b->channel_count; i++)
        movers += b->moves[i];
    for (int i = 0; i < b->channel_count; i++) {
        kernel_channel *const channel = &arguments->channels[i];
        uint64_t more = b->moves[i] && spare > 0 ? (uint64_t)(spare / movers) : 0;
        const uint64_t wanted = (channel->first.portion - 1) / (WARP_THREADS * sizeof(uint64_t));
        if (channel->backlog_start == channel->backlog_end && wanted < more)
            more = wanted;
        channel->first_warp = (uint8_t)warps;
        channel->warps = (uint8_t)(1 + more);
        while (warps < channel->first_warp + channel->warps)
            arguments->channel_of_warp[warps++] = (uint8_t)i;
    }
    b->launch->size.warps = warps + 1;
}

ferry_status exchange_prepare(device *self, const call_turn *turn, const ferry_group_entry *entries,
                              size_t count, exchange_launch *launch)
{
    if (count > BACKLOG_MAX)
        return core->error(FERRY_ERR_ARGUMENT,
                           "a group on a GPU holds %d messages, and this has %zu: divide it",
                           BACKLOG_MAX, count);
    launch->arguments.eager_offset = self->eager_offset;
    launch->arguments.backlog = self->control.own + self->backlog_offset;
    launch->size = (pick){.kernel = EXCHANGE_KERNEL, .blocks = 1};
    builder b = {
        .self = self, .turn = turn, .entries = entries, .end = entries + count, .launch = launch};
    for (int peer = 0; peer < self->view->size; peer++) {
        if (peer == self->view->rank)
            continue;
        TRY(add_channel(&b, true, peer));
        TRY(add_channel(&b, false, peer));
    }
    TRY(add_copies(&b));
    form_teams(&b);
    return flush_backlog(&b);
}
