/* Chooses the source of a world's ranks: the first that applies. */
#include "boot/boot.h"

#include "base/clock.h"
#include "base/error.h"
#include "boot/deadline.h"
#include "boot/source.h"

#include <string.h>

enum { BOOT_TIMEOUT, BOOT_TOKEN, BOOT_PLUGINS, BOOT_SETTING_COUNT };

static const ferry_setting declarations[BOOT_SETTING_COUNT] = {
    [BOOT_TIMEOUT] =
        {.name = "timeout",
         .type = FERRY_SETTING_DURATION,
         .default_value = "120s",
         .help = "How long ferry_init and ferry_shrink wait for the other ranks. Unless it is "
                 "given, a shorter timeout lowers it, to 10s at the least."},
    [BOOT_TOKEN] = {.name = "token",
                    .type = FERRY_SETTING_TEXT,
                    .default_value = "",
                    .help = "The job's name at a rendezvous; ranks with another are refused."},
    [BOOT_PLUGINS] = {.name = "plugins",
                      .type = FERRY_SETTING_TEXT,
                      .default_value = "mpi:PMPI_Initialized(),pmix:PMIX_NAMESPACE",
                      .help = "Plugins that may know the ranks, each tried if the process has the "
                              "function() or the variable after its colon. One with no colon may "
                              "start its library to find them."},
};

ferry_status boot_declare(settings *all, const settings_section **section)
{
    return settings_declare(all, "boot", declarations, BOOT_SETTING_COUNT, section);
}

static ferry_status alone_allgather(ferry_boot *boot, const void *mine, void *all, size_t bytes)
{
    (void)boot;
    memmove(all, mine, bytes);
    return FERRY_OK;
}

static ferry_status alone_open(ferry_boot *boot)
{
    boot->rank = 0;
    boot->size = 1;
    boot->allgather = alone_allgather;
    return FERRY_OK;
}

static ferry_status exchange_allgather(ferry_boot *boot, const void *mine, void *all, size_t bytes)
{
    const ferry_options *options = boot->state;
    const int result = options->exchange(mine, all, bytes, options->exchange_context);
    if (result != 0)
        return error_set(FERRY_ERR_TRANSPORT,
                         "start-up: the options' exchange function returned %d on rank %d", result,
                         boot->rank);
    return FERRY_OK;
}

static ferry_status exchange_open(const ferry_options *options, ferry_boot *boot)
{
    boot->rank = options->rank;
    boot->size = options->ranks;
    boot->state = (void *)options; /* only read, and only during ferry_init() */
    boot->allgather = exchange_allgather;
    return FERRY_OK;
}

static ferry_status adopted_open(const boot_request *request, ferry_boot *boot)
{
    unasked_plugins unasked;
    TRY(delegate_open(request, &(announcement){.by = LAUNCHER_NONE}, boot, &unasked));
    if (boot->allgather)
        return FERRY_OK;
    return error_set(FERRY_ERR_PLUGIN, "no plugin can adopt the options' communicator: %s",
                     unasked.reason[0] ? unasked.reason : "list its transport in `backend`");
}

/* Whether the variables say where the ranks meet, so that no launcher need be asked. */
static bool names_rendezvous(const announcement *ranks)
{
    return ranks->by == LAUNCHER_FERRY ||
           (ranks->by == LAUNCHER_TORCHRUN && launcher_variable("MASTER_ADDR")) ||
           (ranks->by != LAUNCHER_NONE && launcher_own_variable(ranks, "FERRY_RENDEZVOUS"));
}

/* Nothing has announced a size. That is one rank, unless something shows that there are more. */
static ferry_status unannounced_open(ferry_boot *boot)
{
    const char *world_size = launcher_variable("WORLD_SIZE");
    if (launcher_variable("PMI_PORT"))
        return error_set(FERRY_ERR_CONFIG, "the launcher offers PMI at PMI_PORT, and Ferry needs "
                                           "PMI_FD; start it without -pmi-port");
    if (launcher_variable("FERRY_RENDEZVOUS"))
        return error_set(
            FERRY_ERR_CONFIG,
            "FERRY_RENDEZVOUS is set, but not FERRY_RANK and FERRY_SIZE; set all three");
    if (world_size && !launcher_says("WORLD_SIZE", 1) && launcher_variable("MASTER_ADDR"))
        return error_set(FERRY_ERR_CONFIG,
                         "WORLD_SIZE is %s and MASTER_ADDR is set, but RANK is not; set it too",
                         world_size);
    return alone_open(boot);
}

static ferry_status check_plugin_ranks(const announcement *ranks, ferry_boot *boot)
{
    if (boot->size > 1 || ranks->size == 1)
        return FERRY_OK;
    if (boot->close)
        boot->close(boot);
    return error_set(FERRY_ERR_CONFIG,
                     "%s announces %d ranks, but the library behind the plugin sees this process "
                     "alone; use the launcher that belongs to that library",
                     ranks->size_variable, ranks->size);
}

/* PMI_FD has room for one client at a time, and under srun for only one ever. */
static bool is_pmi_free(const announcement *ranks, const unasked_plugins *unasked)
{
    return ranks->by == LAUNCHER_PMI && launcher_variable("PMI_FD") && !unasked->library_is_here &&
           !(unasked->library_is_wanted && launcher_is_srun(ranks));
}

/* The ranks that could load the plugin wait in it for this one, which cannot tell them. A launcher
 * ends a job at its first failure, so this rank says why at once, but stays until they give up. */
static ferry_status unreached_open(const boot_request *request, const announcement *ranks,
                                   const unasked_plugins *unasked, int64_t timeout)
{
    const ferry_status status = error_set(
        FERRY_ERR_PLUGIN,
        "start-up: no plugin can reach the other ranks that the launcher started (%s). Mend that, "
        "or give all ranks FERRY_RENDEZVOUS=host:port%s",
        unasked->reason[0] ? unasked->reason : "none in boot.plugins knows them",
        unasked->library_is_here
            ? ""
            : ", or FERRY_BOOT_PLUGINS=mpi to meet inside MPI, with no deadline");
    if (unasked->reason[0] && ranks->size > 1 && timeout > 0) {
        const logger log = {request->log->level, ranks->rank};
        log_write(&log, FERRY_LOG_ERROR, "%s. Staying for boot.timeout, %g s, as other ranks may",
                  ferry_last_error(), deadline_seconds(timeout));
        (void)deadline_poll(NULL, 0, deadline_after(timeout));
    }
    return status;
}

static ferry_status launched_open(const boot_request *request, const announcement *ranks,
                                  ferry_boot *boot, unasked_plugins *unasked)
{
    if (ranks->size > 1 || (!names_rendezvous(ranks) && launcher_own_variable(ranks, "PMIX_RANK")))
        TRY(process_claim_rank(ranks, request->token));
    if (names_rendezvous(ranks))
        return ranks->size == 1 ? alone_open(boot) : rendezvous_open(request, ranks, boot);

    TRY(delegate_open(request, ranks, boot, unasked));
    if (boot->allgather)
        return check_plugin_ranks(ranks, boot);
    if (ranks->by != LAUNCHER_NONE && ranks->size == 1)
        return alone_open(boot);
    if (is_pmi_free(ranks, unasked))
        return pmi_open(ranks, boot);
    if (rendezvous_is_implied(ranks))
        return rendezvous_open(request, ranks, boot);
    if (launcher_own_variable(ranks, "PMIX_RANK") ||
        (ranks->by != LAUNCHER_NONE && unasked->reason[0]))
        return unreached_open(request, ranks, unasked, boot->timeout);
    return ranks->by == LAUNCHER_NONE ? unannounced_open(boot)
                                      : rendezvous_open(request, ranks, boot);
}

/* For the thread that has the turn: the source's own slots, and what was passed over for it. */
static struct {
    ferry_boot source;
    unasked_plugins unasked;
} turn;

/* Ranks that could load what this one could not are waiting elsewhere. */
static ferry_status explain_timeout(ferry_status status)
{
    if (status != FERRY_ERR_TIMEOUT || !turn.unasked.reason[0])
        return status;
    return error_set(status, "%s. Or they are using a plugin that this rank cannot: %s",
                     ferry_last_error(), turn.unasked.reason);
}

static ferry_status allgather_in_turn(ferry_boot *boot, const void *mine, void *all, size_t bytes)
{
    return explain_timeout(turn.source.allgather(boot, mine, all, bytes));
}

static void close_and_end_turn(ferry_boot *boot)
{
    if (turn.source.close)
        turn.source.close(boot);
    process_end_turn();
}

static ferry_status open_in_turn(const boot_request *request, ferry_boot *boot)
{
    announcement ranks;
    TRY(launcher_announcement(&ranks));
    process_take_turn();
    turn.unasked = (unasked_plugins){0};
    const ferry_status status =
        explain_timeout(launched_open(request, &ranks, boot, &turn.unasked));
    if (status != FERRY_OK) {
        process_end_turn();
        return status;
    }
    turn.source = *boot;
    boot->allgather = allgather_in_turn;
    boot->close = close_and_end_turn;
    return FERRY_OK;
}

/* Whoever bounds every wait means this one too. But ranks take longer to start than to answer. */
static int64_t start_timeout(const settings *all, const settings_section *section)
{
    const int64_t least = 10 * SECOND;
    const int64_t own = section->values[BOOT_TIMEOUT].number;
    const int64_t general = settings_core(all)->values[SETTING_TIMEOUT].number;
    if (settings_is_given(section, BOOT_TIMEOUT) || general == 0 || general > own)
        return own;
    return general > least ? general : least;
}

ferry_status boot_patience(settings *all, int64_t *patience)
{
    const settings_section *section = NULL;
    TRY(boot_declare(all, &section));
    *patience = start_timeout(all, section);
    return FERRY_OK;
}

ferry_status boot_open(const ferry_options *options, settings *all, plugin_list *plugins,
                       const ferry_services *services, const logger *log, ferry_boot *boot)
{
    /* The caller has heard of a bad value already, and tells the other ranks once they have met. */
    const settings_section *section = NULL;
    const ferry_status declared = boot_declare(all, &section);
    if (!section)
        return declared;
    const boot_request request = {.options = options,
                                  .plugins = plugins,
                                  .services = services,
                                  .log = log,
                                  .token = section->values[BOOT_TOKEN].text,
                                  .hints = section->values[BOOT_PLUGINS].text};
    *boot = (ferry_boot){.timeout = start_timeout(all, section)};
    if (options->group)
        return group_open(options, boot);
    if (options->exchange)
        return exchange_open(options, boot);
    /* Plugins decline and connections are refused on the way to success. */
    saved_error earlier;
    error_save(&earlier);
    return error_restore(&earlier, options->adopt ? adopted_open(&request, boot)
                                                  : open_in_turn(&request, boot));
}
