/* Moves a long message, directly or in fragments.
 *
 * A direct copy is made from both ends. The receiver reads chunks from the front. The sender, who
 * is usually waiting anyway, writes them from the back; if it is away, the receiver reads them all.
 *
 *   taken   a generation in its upper half, which keeps a late sender out of the next message; in
 *           its lower, how many chunks either side has taken, with compare-and-swap
 *   helped  the sender adds each chunk that it has written (release); the receiver waits for them
 *           (acquire)
 *
 * A sender whose copy the kernel refuses hands its chunk back, and stops helping. A receiver takes
 * the remaining chunks without reading them, and then asks for the whole message in fragments. */
#include "message.h"

/* Below this the sender's help would come too late to save anything. */
#define HELPED_FROM (16 * KIB)
#define CHUNK_MAX (512 * KIB)

/* Nanoseconds without a FRAGMENT, after which the senders are taken to be away. Between these two,
 * it is about what the kernel's copy of the awaited bytes would lose against staging. */
enum { PATIENCE_MIN = 20000, PATIENCE_MAX = 2000000, BYTES_A_NANOSECOND = 8 };

/* The most receives that are timed together, so that a stream without a pause is tuned too. */
enum { OVERLAPPED_MAX = 64 };

/* Two ranks exchange long messages while one has sent no more than this since it last got one. */
enum { EXCHANGE_SENDS = 16 };

static size_t chunk_bytes(size_t length)
{
    return smaller(round_up((length + 1) / 2, 4 * KIB), CHUNK_MAX);
}

static uint32_t chunk_count(size_t length)
{
    return (uint32_t)((length + chunk_bytes(length) - 1) / chunk_bytes(length));
}

static remote chunk_of(remote whole, uint32_t index)
{
    const size_t offset = index * chunk_bytes(whole.bytes);
    return (remote){whole.peer, whole.address + offset,
                    smaller(chunk_bytes(whole.bytes), whole.bytes - offset), whole.nontemporal};
}

static uint32_t generation_of(uint64_t taken)
{
    return (uint32_t)(taken >> 32);
}

static bool take_chunk(shared_copy *shared, uint32_t generation, uint32_t chunks)
{
    uint64_t taken = atomic_load_explicit(&shared->taken, memory_order_relaxed);
    while (generation_of(taken) == generation && (uint32_t)taken < chunks)
        if (atomic_compare_exchange_weak(&shared->taken, &taken, taken + 1))
            return true;
    return false;
}

/* What no FRAGMENT has brought. */
static size_t remaining(const request_state *receive)
{
    return receive->out.transfer->length - receive->out.moved;
}

static char *first_missing(const request_state *receive)
{
    return (char *)receive->out.transfer->buffer + receive->out.moved;
}

static void ask_for_help(inmem *self, request_state *receive)
{
    const int free_copy = __builtin_ctz(~self->copies_in_use);
    if (remaining(receive) < HELPED_FROM || free_copy >= SHARED_COPIES ||
        receive->out.peer == self->instance->peer)
        return;

    shared_copy *const shared = &self->own->copies[free_copy];
    const uint32_t generation =
        generation_of(atomic_load_explicit(&shared->taken, memory_order_relaxed)) + 1;
    atomic_store_explicit(&shared->helped, 0, memory_order_relaxed);
    atomic_store_explicit(&shared->taken, (uint64_t)generation << 32, memory_order_relaxed);
    /* A HELP has no envelope, and names the copy in that place. */
    cell_header header = {.kind = HELP,
                          .bytes = sizeof(rendezvous_header),
                          .envelope = {.context = generation, .tag = free_copy}};
    const rendezvous_header control = {.send = receive->out.control.send,
                                       .address = (uintptr_t)first_missing(receive),
                                       .length = remaining(receive),
                                       .nontemporal = receive->out.control.nontemporal};
    if (outbox_try(self, receive->out.peer, &header, &control)) {
        receive->copy = free_copy;
        self->copies_in_use |= 1U << free_copy;
    }
}

void rendezvous_help(inmem *self, const cell_header *header, const rendezvous_header *control)
{
    const remote whole = {header->peer, control->address, control->length, control->nontemporal};
    if (single_copy_method(self, whole) == NO_ACCESS)
        return;
    shared_copy *const shared = &mailbox_of(self, header->peer)->copies[header->envelope.tag];
    const uint32_t chunks = chunk_count(whole.bytes);
    const char *const rest =
        (const char *)control->send->buffer + control->send->bytes - whole.bytes;
    for (uint32_t index = chunks - 1; take_chunk(shared, header->envelope.context, chunks);
         index--) {
        const remote to = chunk_of(whole, index);
        if (single_copy_write(self, to, rest + (to.address - whole.address)) != FERRY_OK) {
            atomic_fetch_sub(&shared->taken, 1);
            wake_peer(self, header->peer);
            return;
        }
        atomic_fetch_add_explicit(&shared->helped, 1, memory_order_release);
        wake_peer(self, header->peer);
    }
}

static void start_copy(inmem *self, request_state *receive)
{
    receive->copy = -1;
    receive->chunks = chunk_count(remaining(receive));
    receive->chunks_read = 0;
    receive->next = self->copying;
    self->copying = receive;
    ask_for_help(self, receive);
}

static bool take_own_chunk(const inmem *self, const request_state *receive)
{
    if (receive->copy < 0)
        return receive->chunks_read < receive->chunks;
    shared_copy *const shared = &self->own->copies[receive->copy];
    const uint64_t taken = atomic_load_explicit(&shared->taken, memory_order_relaxed);
    return take_chunk(shared, generation_of(taken), receive->chunks);
}

/* Returns whether it read anything. */
static bool read_chunks(inmem *self, request_state *receive)
{
    const ferry_transfer *const transfer = receive->out.transfer;
    const remote whole = {receive->out.peer, receive->source + receive->out.moved,
                          remaining(receive), transfer->length > self->cached_limit};
    const uint32_t before = receive->chunks_read;
    while (take_own_chunk(self, receive)) {
        const remote from = chunk_of(whole, receive->chunks_read);
        char *const to = first_missing(receive) + (from.address - whole.address);
        const ferry_status status = single_copy_read(self, to, from);
        if (status == WORLD_FAILING)
            break;
        if (status == COPY_REFUSED)
            receive->out.kind = CTS;
        receive->chunks_read++;
    }
    return receive->chunks_read != before;
}

static bool is_whole(const inmem *self, const request_state *receive)
{
    uint32_t chunks = receive->chunks_read;
    if (receive->copy >= 0)
        chunks +=
            atomic_load_explicit(&self->own->copies[receive->copy].helped, memory_order_acquire);
    return chunks == receive->chunks;
}

/* Receives that overlap share the cores, so each is charged with the time a byte of all together.
 */
static void start_timing(inmem *self, request_state *receive, autotuner *of, route_set open)
{
    const size_t bytes = receive->out.transfer->length;
    receive->timing = sample_start(self->core, of, bytes, open, autotune_choose(of, bytes, open));
    receive->timing.rewriting = 2; /* more than for a collective, whose time includes its rounds */
    if (receive->timing.of && self->timed++ == 0)
        self->overlap = (overlap){.start = receive->timing.start};
}

static void stop_timing(inmem *self, request_state *receive)
{
    if (!receive->timing.of)
        return;
    const int64_t now = self->core->now();
    overlap *const all = &self->overlap;
    all->bytes += receive->timing.bytes;
    autotune_record(
        &receive->timing,
        (int64_t)((double)(now - all->start) * (double)receive->timing.bytes / (double)all->bytes));
    receive->timing.of = NULL;
    self->timed--;
    if (++all->ended == OVERLAPPED_MAX)
        *all = (overlap){.start = now};
}

/* Takes over all the receives that wait for senders who may be away, once it seems that they are.
 */
static void revoke_if_silent(inmem *self)
{
    const int64_t now = self->core->now();
    if (self->silent_since == 0)
        self->silent_since = now;
    const size_t patience =
        self->cores_shared /* where a silent sender is usually just waiting for its turn */
            ? PATIENCE_MAX
            : smaller(PATIENCE_MIN + self->revocable_bytes / BYTES_A_NANOSECOND, PATIENCE_MAX);
    if ((size_t)(now - self->silent_since) < patience)
        return;
    self->revocable_bytes = 0;
    self->own->epoch = epoch_of(self->own) % INT32_MAX + 1;
    while (self->revocable) {
        request_state *const receive = self->revocable;
        self->revocable = receive->next;
        start_copy(self, receive);
        peer_record *const sender = &self->peers[receive->out.peer];
        sender->is_away = true;
        sender->away_mark = inbox_mark(sender->inbox);
    }
}

OUT_OF_LINE bool rendezvous_progress(inmem *self)
{
    if (self->revocable && !inbox_first(self->inbox))
        revoke_if_silent(self);
    bool worked = false;
    for (request_state **link = &self->copying; *link && !self->halted;) {
        request_state *const receive = *link;
        worked |= read_chunks(self, receive);
        if (!is_whole(self, receive)) {
            link = &receive->next;
            continue;
        }
        *link = receive->next;
        if (receive->copy >= 0)
            self->copies_in_use &= ~(1U << receive->copy);
        stop_timing(self, receive);
        receive->out.moved = 0; /* for a CTS */
        outbox_send(self, &receive->out);
        worked = true;
    }
    return worked;
}

/* After a revocation, a sender is not waited for again until it has caught up with its inbox. */
static void ask_revocably(inmem *self, request_state *receive)
{
    peer_record *const sender = &self->peers[receive->out.peer];
    sender->is_away = sender->is_away && !inbox_has_passed(sender->inbox, sender->away_mark);
    cell_header header = {.kind = CTS, .bytes = sizeof(rendezvous_header)};
    rendezvous_header control = receive->out.control;
    control.epoch = epoch_of(self->own);
    if (sender->is_away || !outbox_try(self, receive->out.peer, &header, &control)) {
        receive->timing.taken = DIRECT;
        start_copy(self, receive);
        return;
    }
    receive->next = self->revocable;
    receive->link = &self->revocable;
    if (receive->next)
        receive->next->link = &receive->next;
    else
        self->silent_since = 0;
    self->revocable = receive;
    self->revocable_bytes += remaining(receive);
    wake_to_arm(self);
}

/* In an exchange both ranks take the route that the lower one is timing. Left to themselves, each
 * would find a direct copy faster, since that only holds up its own FRAGMENTs for the other. */
void rendezvous_advise(inmem *self, int peer, rendezvous_header *rts)
{
    peer_record *const other = &self->peers[peer];
    if (other->advice_left == 0)
        return;
    other->advice_left--;
    const bool by_pointer = other->last_by_pointer;
    const route_set open = single_copy_routes(self, by_pointer ? BY_POINTER : BY_KERNEL);
    rts->advice[by_pointer] =
        (uint8_t)ONLY(autotune_choose(&other->received[by_pointer], other->last_received, open));
}

static route_set routes_for(inmem *self, int peer, access_method how, const rendezvous_header *rts)
{
    const route_set open = single_copy_routes(self, how);
    if (how == NO_ACCESS)
        return open;
    if (peer > self->instance->peer && rts->length >= AUTOTUNED_FROM) {
        peer_record *const other = &self->peers[peer];
        other->last_received = rts->length;
        other->last_by_pointer = how == BY_POINTER;
        other->advice_left = EXCHANGE_SENDS;
    }
    const route_set advised = open & rts->advice[how == BY_POINTER];
    return advised ? advised : open;
}

void rendezvous_answer(inmem *self, ferry_transfer *receive, const cell_header *header,
                       const rendezvous_header *rts)
{
    const int peer = header->peer;
    request_state *const mine = state_of(receive);
    mine->out = (outgoing){.transfer = receive,
                           .kind = FIN,
                           .peer = peer,
                           .control = {.send = rts->send, .address = (uintptr_t)receive}};
    const bool fits = receive->length <= receive->bytes;
    if (!fits || header->bytes - sizeof *rts == receive->length) {
        copy_bytes(receive->buffer, rts + 1, fits ? receive->length : 0);
        outbox_send(self, &mine->out);
        return;
    }
    const access_method how = single_copy_method(
        self, (remote){.peer = peer, .address = rts->address, .bytes = rts->length});
    start_timing(self, mine, &self->peers[peer].received[how == BY_POINTER],
                 routes_for(self, peer, how, rts));
    mine->source = rts->address;
    mine->out.control.nontemporal = mine->timing.taken & NONTEMPORAL;
    if (!(mine->timing.taken & STAGED)) {
        start_copy(self, mine);
    } else if (how != NO_ACCESS && !rts->awaited) {
        ask_revocably(self, mine);
    } else {
        mine->out.kind = CTS;
        outbox_send(self, &mine->out);
    }
}

void rendezvous_take_fragment(inmem *self, const cell_header *header, const void *payload)
{
    const uint32_t epoch = (uint32_t)header->envelope.tag;
    if (epoch != 0 && epoch != epoch_of(self->own))
        return;
    ferry_transfer *const receive = outbox_receive_of(header);
    request_state *const mine = state_of(receive);
    copy_as(receive->length > self->cached_limit, first_missing(mine), payload, header->bytes);
    mine->out.moved += header->bytes;
    if (epoch != 0) {
        self->silent_since = 0;
        self->revocable_bytes -= header->bytes;
    }
    if (remaining(mine) > 0)
        return;
    stop_timing(self, mine);
    if (epoch == 0) {
        self->core->complete(&receive->task, FERRY_OK);
        return;
    }
    *mine->link = mine->next;
    if (mine->next)
        mine->next->link = mine->link;
    outbox_send(self, &mine->out);
}

/* After a refusal, a second CTS may find the FRAGMENTs for a revoked one still queued. */
void rendezvous_send_fragments(inmem *self, const rendezvous_header *cts)
{
    outgoing *const out = &state_of(cts->send)->out;
    out->kind = FRAGMENT;
    out->control = *cts;
    out->moved = 0;
    if (!out->queued)
        outbox_send(self, out);
}

void rendezvous_end_send(const inmem *self, ferry_transfer *send)
{
    outgoing *const out = &state_of(send)->out;
    if (!out->queued) {
        self->core->complete(&send->task, FERRY_OK);
        return;
    }
    /* The outbox then finds nothing more to send, and completes it. */
    out->moved = send->bytes;
    out->control.epoch = 0;
}
