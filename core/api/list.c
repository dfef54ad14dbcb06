/* Lists the plugins and the settings, as ferry_init() would see them. */
#include "base/first_error.h"
#include "boot/boot.h"
#include "collectives/collectives.h"
#include "comm/options.h"
#include "runtime/services.h"

typedef struct {
    void (*visit_plugin)(const ferry_plugin_info *plugin, void *arg);
    void (*visit_setting)(const ferry_setting_info *setting, void *arg);
    void *arg;
} visitor;

static void pass_over(const ferry_plugin_info *info, void *arg)
{
    (void)info;
    (void)arg;
}

/* All that can be listed is, before a bad setting is reported: the list helps to mend it. */
static void survey(settings *all, const visitor *to, first_error *first)
{
    const logger log = {(ferry_log_level)settings_core(all)->values[SETTING_LOG].number, -1};
    const settings_section *section = NULL;
    if (!first_error_add(first, boot_declare(all, &section)) ||
        !first_error_add(first, collectives_declare(all, &section)))
        return;

    plugin_list *plugins = NULL;
    const ferry_status created = plugin_list_create(all, &log, &core_services, &plugins);
    /* A plugin's problem is part of the list. */
    if (first_error_add(first, created == FERRY_ERR_PLUGIN ? FERRY_OK : created) &&
        first_error_add(first, plugin_list_visit(plugins, to->visit_plugin, to->arg)) &&
        to->visit_setting) {
        plugin_list_warn_unknown(plugins);
        settings_visit(all, to->visit_setting, to->arg);
    }
    plugin_list_free(plugins);
}

static ferry_status list_for(const ferry_options *given, const visitor *to)
{
    ferry_options options;
    TRY(options_read(given, &options));
    settings *all = NULL;
    first_error first = {0};
    if (first_error_add(&first, settings_load(options.settings, &all)))
        survey(all, to, &first);
    settings_free(all);
    return first_error_return(&first);
}

ferry_status ferry_list_plugins(const ferry_options *options,
                                void (*visit)(const ferry_plugin_info *plugin, void *arg),
                                void *arg)
{
    if (!visit)
        return error_set(FERRY_ERR_ARGUMENT, "ferry_list_plugins: visit is NULL");
    return list_for(options, &(visitor){.visit_plugin = visit, .arg = arg});
}

ferry_status ferry_list_settings(const ferry_options *options,
                                 void (*visit)(const ferry_setting_info *setting, void *arg),
                                 void *arg)
{
    if (!visit)
        return error_set(FERRY_ERR_ARGUMENT, "ferry_list_settings: visit is NULL");
    return list_for(options,
                    &(visitor){.visit_plugin = pass_over, .visit_setting = visit, .arg = arg});
}
