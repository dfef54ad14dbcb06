/* Agrees on the next world, and makes it.
 *
 * The invariant: of the ranks that live, all that leave a world for a next one get the same one.
 *
 * An attempt has three steps, and a death in any of them leads to another attempt.
 *   1. A meeting gives a verdict. A rank attends one at a time, and accepts only a quorum: most of
 *      the ranks that are not known to be gone. Any two quorums share a living rank.
 *   2. The ranks of the verdict start a world. A rank that has it holds it, and does not use it.
 *   3. A barrier shows that all hold it. A rank that passes commits: it says farewell to those that
 *      watch it, naming that world, and returns it.
 *
 * A farewell arrives ahead of its sender's end, so nobody counts a rank that went on as gone.
 * Whoever hears one commits too if it holds that world, and else has been given up. So a commit
 * spreads although the leader dies in the barrier. A rank that holds a world and hears nothing
 * cannot tell whether someone beyond a cut has committed. It accepts only a verdict that is a
 * quorum of the held world too, which leaves that someone without one, and drops the world once all
 * have accepted.
 *
 * Newcomers have no vote. They commit after all survivors have, or else they call again. */
#include "recovery/recovery.h"

#include "base/error.h"
#include "base/first_error.h"
#include "base/hash.h"
#include "boot/boot.h"
#include "boot/deadline.h"
#include "comm/lifetime.h"
#include "recovery/meeting.h"
#include "runtime/comm.h"
#include "runtime/failure.h"

#include <stdlib.h>

typedef struct {
    meeting met;
    ferry_options options; /* of the next world */
    ferry_comm *held;
    first_error exchanged; /* why the start-up's exchange broke off */
    int failed_size;       /* of the last attempt without newcomers that failed, or 0 */
} recovery;

/* ---- The steps that newcomers take too ------------------------------------------------------ */

static int exchange(const void *mine, void *all, size_t bytes, void *context)
{
    recovery *const self = context;
    ferry_boot *const boot = &self->met.boot;
    if (self->exchanged.status == FERRY_OK)
        first_error_add(&self->exchanged, boot->allgather(boot, mine, all, bytes));
    return self->exchanged.status != FERRY_OK;
}

static ferry_status barrier(recovery *self)
{
    char *const all = malloc((size_t)self->met.boot.size);
    if (!all)
        return error_memory("a barrier");
    (void)exchange("", all, 1, self);
    free(all);
    return first_error_return(&self->exchanged);
}

static int count_survivors(const meeting *met)
{
    int count = 0;
    for (int rank = 0; rank < met->decided.old_size; rank++)
        count += met->fates[rank] == FATE_PRESENT;
    return count;
}

static ferry_status start_and_hold(recovery *self)
{
    const verdict *const decided = &self->met.decided;
    int *const old_ranks = calloc((size_t)decided->size, sizeof *old_ranks);
    if (!old_ranks)
        return error_memory("the list of survivors");
    for (int rank = 0, old = 0; rank < decided->size; rank++, old++) {
        while (old < decided->old_size && self->met.fates[old] != FATE_PRESENT)
            old++;
        old_ranks[rank] = old < decided->old_size ? old : NEWCOMER;
    }
    self->options.rank = decided->rank;
    self->options.ranks = decided->size;
    self->options.exchange = exchange;
    self->options.exchange_context = self;
    const ferry_status status = world_start(&self->options, &self->held);
    if (status != FERRY_OK) {
        free(old_ranks);
        return self->exchanged.status ? first_error_return(&self->exchanged) : status;
    }
    self->held->world->lineage->old_ranks = old_ranks;
    self->held->world->lineage->generation = decided->generation;
    return FERRY_OK;
}

static void end_attempt(recovery *self)
{
    self->met.boot.close(&self->met.boot);
    free(self->met.fates);
    self->exchanged.status = FERRY_OK;
}

/* It first says farewell, if `successor` is not 0. */
static void drop_held(recovery *self, uint64_t successor)
{
    world *const w = self->held ? self->held->world : NULL;
    self->held = NULL;
    saved_error reason;
    error_save(&reason);
    if (w && world_enter_unwatched(w) == FERRY_OK) {
        const census watchers = census_of(w);
        if (successor)
            census_say_farewell(&watchers, successor);
        (void)failure_raise(w, FERRY_ERR_PEER_LOST, -1, "a rank was lost as this world was made");
        (void)world_end(w);
    }
    (void)error_restore(&reason, FERRY_OK);
}

static ferry_status hand_over(recovery *self, ferry_status status, ferry_comm **next)
{
    if (status != FERRY_OK) {
        drop_held(self, 0);
        return status;
    }
    boot_note_generation(self->held->world->lineage->generation);
    *next = self->held;
    return FERRY_OK;
}

static ferry_status read_invitation(const ferry_options *options, invitation *invited)
{
    if (!address_parse(options->address, &invited->at))
        return error_set(FERRY_ERR_ARGUMENT,
                         "the options' address is '%s'; give host:port, [IPv6 address]:port or "
                         "@name",
                         options->address);
    invited->secret = hash_text(0, options->secret);
    return FERRY_OK;
}

/* ---- Survivors ------------------------------------------------------------------------------ */

static ferry_status check_verdict(const recovery *self)
{
    const meeting *const met = &self->met;
    const ferry_comm *const held = self->held;
    const ferry_failure *const objection = &met->decided.objection;
    if (objection->status != FERRY_OK)
        return error_set(FERRY_ERR_CONFIG, "%.*s", (int)sizeof objection->text, objection->text);
    if (census_has_quorum(met->fates, NULL, met->decided.old_size) &&
        (!held || census_has_quorum(met->fates, held->world->lineage->old_ranks, held->size)))
        return FERRY_OK;
    int missing = 0;
    int first = -1;
    for (int rank = met->decided.old_size - 1; rank >= 0; rank--) {
        if (met->fates[rank] < FATE_GONE) {
            missing++;
            first = rank;
        }
    }
    return error_set(FERRY_ERR_PEER_LOST,
                     "the survivors here, %d, are no majority: %d more, from rank %d on, may be "
                     "alive and have not come in %g s; if they are only late, raise boot.timeout",
                     count_survivors(met), missing, first, deadline_seconds(met->patience));
}

/* An old world that lacks a rank could not be finalized in peace. */
static ferry_status commit(const recovery *self)
{
    world *const old = self->met.known->world;
    census_say_farewell(self->met.known, self->held->world->identity);
    const int *const old_ranks = self->held->world->lineage->old_ranks;
    if (self->held->size >= old->size && old_ranks[old->size - 1] == old->size - 1)
        return FERRY_OK;
    TRY(world_enter_anyway(old));
    (void)failure_raise(old, FERRY_ERR_PEER_LOST, -1, "the job has gone on without some ranks");
    return world_leave(old, FERRY_OK);
}

static ferry_status build(recovery *self)
{
    census *const known = self->met.known;
    TRY(barrier(self)); /* all have accepted the verdict */
    if (self->held)
        known->ignored = self->held->world->identity;
    drop_held(self, known->world->identity);
    TRY(start_and_hold(self));
    TRY(barrier(self));
    TRY(commit(self));
    if (self->met.decided.size > count_survivors(&self->met))
        (void)barrier(self);
    return FERRY_OK;
}

/* A rank that died is in no later verdict. So if the same survivors fail twice with no newcomer to
 * blame, the cause will stay. */
static ferry_status attempt(recovery *self)
{
    /* Those that the verdict takes for gone may have said farewell first. */
    if (!census_update(self->met.known))
        return FERRY_AGAIN;
    TRY(check_verdict(self));
    const int size = self->met.decided.size;
    const bool has_newcomers = size > count_survivors(&self->met);
    const ferry_status status = build(self);
    if (status == FERRY_OK || (size == self->failed_size && !has_newcomers))
        return status;
    log_write(&self->met.known->world->log, FERRY_LOG_INFO, "trying again for the next world: %s",
              ferry_last_error());
    self->failed_size = has_newcomers ? 0 : size;
    return FERRY_AGAIN;
}

static ferry_status agree(recovery *self)
{
    census *const known = self->met.known;
    while (census_update(known)) {
        ferry_status status = meeting_attend(&self->met);
        if (status == FERRY_OK) {
            status = attempt(self);
            end_attempt(self);
        }
        if (status != FERRY_AGAIN)
            return status;
    }
    if (self->held && known->successor == self->held->world->identity)
        return commit(self);
    if (!known->successor)
        return error_set(FERRY_ERR_ABORTED, "this rank aborted while it waited for the others");
    return error_set(FERRY_ERR_PEER_LOST,
                     "rank %d was given up for lost, and the others have gone on without it",
                     known->world->rank);
}

/* With the world entered. */
static ferry_status begin(world *old, recovery *self, census *known)
{
    const ferry_plugin_descriptor *const transport = old->comm->transport->slots;
    *known = census_of(old);
    if (!known->detector && transport->boot)
        return error_set(FERRY_ERR_UNSUPPORTED,
                         "%s cannot go on with other ranks: its library and launcher keep the "
                         "list of ranks, and end the job at a loss; use inmem or ucx",
                         transport->name);
    if (!known->detector && old->comm->host_count > 1)
        return error_set(FERRY_ERR_UNSUPPORTED,
                         "%s does not use the core's failure detector, through which the survivors "
                         "on several hosts find each other",
                         transport->name);
    if (old->lineage->is_spent)
        return error_set(FERRY_ERR_ARGUMENT,
                         "this rank has left this world already, or was lost to it: finalize it");
    TRY(boot_patience(old->settings, &self->met.patience));
    known->fates = calloc((size_t)old->size, 1);
    known->redials = calloc((size_t)old->size, sizeof *known->redials);
    if (!known->fates || !known->redials)
        return error_memory("the list of survivors");
    self->options = (ferry_options){.size = sizeof self->options,
                                    .settings = old->lineage->settings,
                                    .thread_level = old->thread_level};
    old->lineage->is_spent = true;
    old->lineage->abandoned = false;
    return FERRY_OK;
}

/* After a bad address the survivors may try again. Any other error is the end of this rank. */
static void give_up(world *old, const recovery *self, ferry_status why)
{
    if (world_enter_anyway(old) != FERRY_OK)
        return;
    if (why == FERRY_ERR_CONFIG && self->met.decided.objection.status != FERRY_OK && !self->held) {
        old->lineage->is_spent = false;
    } else {
        beacon_close(old);
        (void)failure_raise(old, FERRY_ERR_PEER_LOST, old->rank, "rank %d could not go on: %s",
                            old->rank, ferry_last_error());
    }
    (void)world_leave(old, FERRY_OK);
}

ferry_status recovery_go_on(world *old, const ferry_options *options, int ranks, int64_t wait,
                            ferry_comm **next)
{
    census known;
    recovery self = {.met = {.known = &known}};
    if (options->address) {
        self.met.invited = (invitation){.ranks = ranks, .wait = wait};
        TRY(read_invitation(options, &self.met.invited));
    }
    first_error outcome = {0};
    TRY(world_enter_anyway(old));
    first_error_add(&outcome, begin(old, &self, &known));
    (void)world_leave(old, FERRY_OK);
    if (outcome.status == FERRY_OK) {
        first_error_add(&outcome, agree(&self));
        if (outcome.status != FERRY_OK)
            give_up(old, &self, outcome.status);
    }
    free(known.fates);
    free(known.redials);
    return hand_over(&self, first_error_return(&outcome), next);
}

/* ---- Newcomers ------------------------------------------------------------------------------ */

static ferry_status build_as_newcomer(recovery *self)
{
    TRY(barrier(self));
    TRY(start_and_hold(self));
    TRY(barrier(self));
    return barrier(self); /* all survivors have committed */
}

static ferry_status read_patience(const ferry_options *options, int64_t *patience)
{
    settings *all = NULL;
    ferry_status status = settings_load(options->settings, &all);
    if (status == FERRY_OK)
        status = boot_patience(all, patience);
    if (all)
        settings_free(all);
    return status;
}

ferry_status recovery_join(const ferry_options *options, ferry_comm **joined)
{
    recovery self = {.options = *options};
    TRY(read_invitation(options, &self.met.invited));
    TRY(read_patience(options, &self.met.patience));
    const int64_t deadline = deadline_after(self.met.patience);
    for (;;) {
        ferry_status status = follower_run_as_newcomer(&self.met, deadline);
        if (status == FERRY_AGAIN)
            continue;
        TRY(status);
        status = build_as_newcomer(&self);
        end_attempt(&self);
        if (status != FERRY_ERR_PEER_LOST && status != FERRY_ERR_TRANSPORT)
            return hand_over(&self, status, joined);
        drop_held(&self, 0);
    }
}
