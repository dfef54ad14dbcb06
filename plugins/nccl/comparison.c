/* Compares a collective by an allreduce of its descriptions, and a group message by message. */
#include "comparison.h"

#include "../cudasym/driver.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OUT_OF_ORDER "on the GPU: two ranks must make their groups and collectives in one order"

static int world_rank(const ferry_view *view, int rank)
{
    return view->instance->world_ranks[view->peers[rank]];
}

static ferry_status refuse(const ferry_view *view, int rank)
{
    ferry_failure failure = {.status = FERRY_ERR_MISMATCH, .rank = world_rank(view, rank)};
    (void)snprintf(failure.text, sizeof failure.text, "%s", ferry_last_error());
    core->fail(view->instance, &failure);
    return FERRY_ERR_MISMATCH;
}

/* An empty message does not go to NCCL, and has no number. */
static uint64_t take_number(comparer *by, const ferry_group_entry *entry)
{
    return entry->bytes > 0 ? ++by->counts[entry->rank][entry->sends] : 0;
}

/* ---- Collectives ---------------------------------------------------------------------------- */

/* To NCCL, being captured is part of a call. */
static bool differ(const call_note *a, const call_note *b)
{
    return a->signature != b->signature || a->captured != b->captured;
}

static void merge_verdicts(const void *lefts, void *rights, size_t count, ferry_type type,
                           void *context)
{
    (void)type, (void)context;
    for (size_t at = 0; at < count * sizeof(verdict); at += sizeof(verdict)) {
        verdict left, right; /* an opaque element need not be aligned */
        memcpy(&left, (const char *)lefts + at, sizeof left);
        memcpy(&right, (char *)rights + at, sizeof right);
        left.lengths += right.lengths;
        left.numbers += right.numbers;
        if (!differ(&left.sides[0], &left.sides[1]))
            left.sides[1] = right.sides[differ(&left.sides[0], &right.sides[0]) ? 0 : 1];
        memcpy((char *)rights + at, &left, sizeof left);
    }
}

ferry_status comparer_open(comparer *self, int ranks)
{
    self->counts = calloc((size_t)ranks, sizeof *self->counts);
    if (!self->counts)
        return core->error(FERRY_ERR_RESOURCE, "out of memory for a device communicator");
    return ferry_op_create("compare calls", merge_verdicts, NULL, &self->merge);
}

void comparer_close(comparer *self)
{
    if (self->merge)
        (void)ferry_op_free(self->merge);
    free(self->counts);
}

/* The finaliser of SplitMix64. */
static uint64_t scramble(uint64_t x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27) * 0x94d049bb133111ebU;
    return x ^ x >> 31;
}

/* Only a share's two ends know of it. Where they agree on `value`, their terms cancel. */
static uint64_t term_of(const ferry_group_entry *share, int rank, uint64_t value)
{
    const uint64_t from = (uint64_t)(share->sends ? rank : share->rank);
    const uint64_t to = (uint64_t)(share->sends ? share->rank : rank);
    const uint64_t hash = scramble(scramble(from << 32 | to) + value);
    return share->sends ? hash : 0 - hash;
}

ferry_status comparison_start_call(comparison *self, comparer *by, const ferry_call *call,
                                   const ferry_group_entry *entries, size_t count, bool captured)
{
    const ferry_view *const view = call->task.view;
    call_note *const mine = &self->all.sides[0];
    *mine = (call_note){.signature = call->signature,
                        .sequence = call->sequence,
                        .count = call->count,
                        .collective = call->collective,
                        .form = call->form,
                        .type = call->type,
                        .op = call->op,
                        .root = call->root,
                        .rank = view->rank,
                        .captured = captured};
    memcpy(mine->op_name, call->op_name, sizeof mine->op_name);
    self->all.sides[1] = *mine;
    self->all.lengths = self->all.numbers = 0;
    for (size_t i = 0; i < count; i++) {
        self->all.numbers += term_of(&entries[i], view->rank, take_number(by, &entries[i]));
        self->all.lengths += term_of(&entries[i], view->rank, entries[i].bytes);
    }
    self->what = ferry_collective_name(call->collective);
    self->count = self->tested = 0;
    return ferry_iallreduce(view->host, &self->all, &self->all, 1, FERRY_OPAQUE(sizeof(verdict)),
                            by->merge, &self->request);
}

enum { SIDE_BYTES = 192 };

static void describe(const ferry_view *view, const call_note *note, char text[SIDE_BYTES])
{
    static const char *const forms[] = {"", "non-blocking ", "planned "};
    char op[FERRY_OP_NAME_MAX + 16] = "", root[32] = "";
    if (*note->op_name)
        (void)snprintf(op, sizeof op, " with \"%s\"", note->op_name);
    else if (note->op)
        (void)snprintf(op, sizeof op, " with %s", ferry_op_name(note->op));
    if (note->collective == FERRY_BCAST || note->collective == FERRY_REDUCE ||
        (note->collective >= FERRY_GATHER && note->collective <= FERRY_SCATTERV))
        (void)snprintf(root, sizeof root, ", root %d", note->root);
    (void)snprintf(text, SIDE_BYTES, "rank %d %s %s%s #%" PRIu64 " of %" PRIu64 " %s%s%s",
                   world_rank(view, note->rank), note->captured ? "captured" : "called",
                   forms[note->form], ferry_collective_name((ferry_collective)note->collective),
                   note->sequence, note->count, ferry_type_name(note->type), op, root);
}

static ferry_status judge_call(const comparison *self, const ferry_view *view)
{
    const call_note *const sides = self->all.sides;
    if (differ(&sides[0], &sides[1])) {
        char texts[2][SIDE_BYTES];
        describe(view, &sides[0], texts[0]);
        describe(view, &sides[1], texts[1]);
        const bool alike = strcmp(strchr(texts[0] + 5, ' '), strchr(texts[1] + 5, ' ')) == 0;
        (void)core->error(FERRY_ERR_MISMATCH, "the ranks disagree on the GPU: %s, but %s%s",
                          texts[0], texts[1], alike ? ", with other counts or sizes" : "");
        return refuse(view, sides[1].rank);
    }
    if (self->all.lengths != 0)
        (void)core->error(FERRY_ERR_MISMATCH,
                          "the ranks disagree on the GPU about the counts of %s #%" PRIu64
                          ": some rank sends another number of elements than its receiver expects",
                          self->what, sides[0].sequence);
    else if (self->all.numbers != 0)
        (void)core->error(FERRY_ERR_MISMATCH, "%s #%" PRIu64 " meets a group " OUT_OF_ORDER,
                          self->what, sides[0].sequence);
    else
        return FERRY_OK;
    return refuse(view, view->rank);
}

/* ---- Groups --------------------------------------------------------------------------------- */

ferry_status comparison_start_group(comparison *self, comparer *by, const ferry_view *view,
                                    const ferry_group_entry *entries, size_t count, bool captured)
{
    self->what = "group";
    self->count = self->tested = 0;
    if (count > self->capacity) {
        message_note *const grown = reallocarray(self->messages, count, sizeof *grown);
        if (!grown)
            return core->error(FERRY_ERR_RESOURCE, "out of memory for comparing a group");
        self->messages = grown;
        self->capacity = count;
    }
    for (const ferry_group_entry *entry = entries; entry < entries + count; entry++) {
        if (entry->rank == view->rank)
            continue;
        message_note *const note = &self->messages[self->count++];
        *note =
            (message_note){.rank = entry->rank,
                           .sends = entry->sends,
                           .mine = {entry->bytes, take_number(by, entry), entry->tag, captured}};
        TRY(note->sends ? ferry_isend(view->host, &note->mine, sizeof note->mine, FERRY_BYTE,
                                      note->rank, 0, &note->request)
                        : ferry_irecv(view->host, &note->theirs, sizeof note->theirs, FERRY_BYTE,
                                      note->rank, 0, &note->request));
    }
    return FERRY_OK;
}

static ferry_status judge_message(const message_note *note, const ferry_view *view)
{
    if (note->sends || memcmp(&note->mine, &note->theirs, sizeof note->mine) == 0)
        return FERRY_OK;
    if (note->mine.bytes == note->theirs.bytes && note->mine.number != note->theirs.number) {
        (void)core->error(FERRY_ERR_MISMATCH,
                          "a message from rank %d to rank %d meets a collective " OUT_OF_ORDER,
                          world_rank(view, note->rank), world_rank(view, view->rank));
        return refuse(view, note->rank);
    }
    (void)core->error(FERRY_ERR_MISMATCH,
                      "the groups disagree on the GPU: rank %d sent %" PRIu64 " bytes with tag "
                      "%d%s, but rank %d receives %" PRIu64 " bytes with tag %d%s",
                      world_rank(view, note->rank), note->theirs.bytes, note->theirs.tag,
                      note->theirs.captured ? " in a capture" : "", world_rank(view, view->rank),
                      note->mine.bytes, note->mine.tag, note->mine.captured ? " in a capture" : "");
    return refuse(view, note->rank);
}

/* ---- Both ----------------------------------------------------------------------------------- */

ferry_status comparison_test(comparison *self, const ferry_view *view, int *awaited)
{
    *awaited = -1;
    if (self->request) {
        TRY(ferry_test(&self->request, NULL));
        TRY(judge_call(self, view));
    }
    for (; self->tested < self->count; self->tested++) {
        message_note *const note = &self->messages[self->tested];
        *awaited = world_rank(view, note->rank);
        TRY(ferry_test(&note->request, NULL));
        TRY(judge_message(note, view));
    }
    return FERRY_OK;
}

void comparison_free(comparison *self)
{
    (void)ferry_wait(&self->request, NULL);
    for (; self->tested < self->count; self->tested++)
        (void)ferry_wait(&self->messages[self->tested].request, NULL);
    free(self->messages);
}
