/* Makes a world: settings, plugins, finding the ranks, and their first communicator. */
#include "comm/lifetime.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/first_error.h"
#include "base/hash.h"
#include "base/version.h"
#include "boot/boot.h"
#include "collectives/collectives.h"
#include "comm/agree.h"
#include "comm/create.h"
#include "comm/members.h"
#include "fault/inquiry.h"
#include "fault/lineage.h"
#include "fault/thread_exit.h"
#include "runtime/failure.h"
#include "runtime/progress_thread.h"
#include "runtime/services.h"
#include "trace/trace.h"

/* What ranks must agree on, whichever plugins they use. */
typedef struct {
    const settings_section *core, *algorithms;
} common_settings;

/* All that a rank can do alone. Unless memory ran out, it can then tell the others how that went.
 */
static ferry_status prepare(world *w, const ferry_options *options, common_settings *common)
{
    first_error first = {0};
    first_error_add(&first, settings_load(options->settings, &w->settings));
    if (!w->settings)
        return first_error_return(&first);

    common->core = settings_core(w->settings);
    const ferry_value *const values = common->core->values;
    w->log.level = (ferry_log_level)values[SETTING_LOG].number;
    w->timeout = values[SETTING_TIMEOUT].number;
    w->spin = values[SETTING_SPIN].number;
    w->yield = values[SETTING_YIELD].number;
    w->early_limit = (size_t)values[SETTING_EARLY_LIMIT].number;
    w->check = values[SETTING_CHECK].number;
    w->reproducible = values[SETTING_REPRODUCIBLE].number;
    w->thread_level = options->thread_level;
    w->adopt = options->adopt;
    w->services = &core_services;

    const settings_section *boot_section = NULL;
    first_error_add(&first, lock_init(&w->lock, options->thread_level == FERRY_THREAD_MULTIPLE ||
                                                    values[SETTING_PROGRESS].number));
    world_take_ownership(w);
    lock_take(&w->lock);
    first_error_add(&first, lineage_create(w, options->settings));
    first_error_add(&first, boot_declare(w->settings, &boot_section));
    first_error_add(&first, collectives_declare(w->settings, &common->algorithms));
    first_error_add(&first, plugin_list_create(w->settings, &w->log, &core_services, &w->plugins));
    if (first.status == FERRY_OK)
        first_error_add(&first, collectives_open(w));
    return first_error_return(&first);
}

static ferry_status agree(bootstrap_group *all, const first_error *prepared,
                          const common_settings *common)
{
    const uint64_t release = hash_word(FERRY_VERSION_MAJOR, FERRY_VERSION_MINOR);
    const uint64_t token = agree_token(agree_token(release, common->core), common->algorithms);
    TRY(bootstrap_vote(all, first_error_return(prepared), token));
    if (all->same_tokens)
        return FERRY_OK;
    TRY(agree_explain(all, common->core));
    TRY(agree_explain(all, common->algorithms));
    return error_set(FERRY_ERR_MISMATCH,
                     "the ranks have different releases of Ferry (%s on rank %d): install the same "
                     "on all hosts",
                     FERRY_VERSION_TEXT, all->rank);
}

/* What a rank does alone, once it knows who the others are. */
static ferry_status init_locally(bootstrap_group *all)
{
    world *const w = all->world;
    ferry_status status = inquiry_open(w);
    if (status == FERRY_OK)
        status = beacon_open(w);
    if (status == FERRY_OK)
        status = trace_open(w);
    const bool only_caller =
        w->thread_level == FERRY_THREAD_SINGLE || w->thread_level == FERRY_THREAD_FUNNELED;
    if (status == FERRY_OK && (w->is_thread || only_caller))
        status = thread_watch_begin(w);
    if (status == FERRY_OK) /* its context is the first, and so the same on every rank */
        status = comm_allocate(w, w->size, NULL, "world", &w->comm);
    const int64_t since = clock_now();
    TRY(bootstrap_vote(all, status, 0));
    if (w->trace)
        trace_meeting(w, since);
    return FERRY_OK;
}

static ferry_status join(world *w, ferry_boot *boot, const first_error *prepared,
                         const common_settings *common)
{
    if (boot->size > 1 << FERRY_RANK_BITS)
        return error_set(FERRY_ERR_UNSUPPORTED, "a world has %d ranks at most, not %d",
                         1 << FERRY_RANK_BITS, boot->size);
    w->rank = w->log.rank = boot->rank;
    w->size = boot->size;
    bootstrap_group all = {.world = w, .rank = w->rank, .size = w->size, .boot = boot};
    TRY(agree(&all, prepared, common));
    TRY(members_exchange(&all));
    TRY(init_locally(&all));
    TRY(comm_establish(&all, w->comm));
    w->stage = STAGE_RUNNING;
    if (w->members[w->rank].host == w->rank)
        plugin_list_warn_unknown(w->plugins);
    return common->core->values[SETTING_PROGRESS].number ? progress_thread_start(w) : FERRY_OK;
}

static ferry_status build(world *w, const ferry_options *options)
{
    common_settings common = {0};
    first_error prepared = {0};
    first_error_add(&prepared, prepare(w, options, &common));
    if (!common.core || !w->plugins)
        return first_error_return(&prepared);

    ferry_boot boot = {0};
    first_error outcome = prepared; /* a rank's own fault explains more than what follows from it */
    const ferry_status booted =
        boot_open(options, w->settings, w->plugins, &core_services, &w->log, &boot);
    first_error_add(&outcome, booted == FERRY_OK ? join(w, &boot, &prepared, &common) : booted);
    if (booted == FERRY_OK && boot.close)
        boot.close(&boot);
    w->adopt = NULL;
    return first_error_return(&outcome);
}

ferry_status world_start(const ferry_options *options, ferry_comm **created)
{
    world *const w = world_create();
    if (!w)
        return FERRY_ERR_RESOURCE;
    first_error outcome = {0};
    first_error_add(&outcome, build(w, options));
    if (outcome.status != FERRY_OK) {
        (void)failure_raise(w, outcome.status, w->rank, "rank %d could not start: %s", w->rank,
                            ferry_last_error());
        thread_watch_end(w);
        (void)world_end(w);
        return first_error_return(&outcome);
    }
    *created = w->comm;
    return world_leave(w, FERRY_OK);
}
