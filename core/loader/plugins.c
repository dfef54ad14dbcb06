/* Turns the `backend` setting and the defaults into an ordered list for each role. */
#include "loader/plugins.h"

#include "loader/loader.h"
#include "settings/spelling.h"

#include <stdlib.h>
#include <string.h>

enum { ROLES = PLUGINS_FOR_BOOT + 1, LISTED_MAX = 32 };

typedef struct {
    candidate *listed[LISTED_MAX];
    size_t count;
    size_t named; /* the first so many are the user's, and the rest are defaults */
} lineup;

struct plugin_list {
    settings *settings;
    const logger *log;
    const ferry_services *services;
    list candidates; /* one for each name that was ever asked for */
    lineup roles[ROLES];
};

static const char *setting_text(const plugin_list *plugins, core_setting which)
{
    return settings_core(plugins->settings)->values[which].text;
}

static ferry_status load(plugin_list *plugins, candidate *wanted)
{
    return candidate_load(wanted, plugins->settings, plugins->services);
}

/* NULL if memory has run out. */
static candidate *candidate_for(plugin_list *plugins, span name)
{
    const size_t length = (size_t)(name.end - name.start);
    LIST_EACH (candidate, each, &plugins->candidates, link)
        if (strncmp(each->name, name.start, length) == 0 && each->name[length] == '\0')
            return each;
    candidate *added = calloc(1, sizeof *added + length + 1);
    if (added) {
        memcpy(added->name, name.start, length);
        list_append(&plugins->candidates, &added->link);
    }
    return added;
}

static ferry_status line_up(lineup *line, candidate *added)
{
    for (size_t i = 0; i < line->count; i++)
        if (line->listed[i] == added)
            return FERRY_OK;
    if (line->count == LISTED_MAX)
        return error_set(FERRY_ERR_CONFIG, "the settings list more than %d plugins of one kind",
                         LISTED_MAX);
    line->listed[line->count++] = added;
    return FERRY_OK;
}

/* One that could not be read stands among the transports, so that no default takes its place. */
static plugin_role role_of(const candidate *listed)
{
    if (listed->loaded.slots.kind == FERRY_PLUGIN_DEVICE)
        return PLUGINS_FOR_DEVICE;
    return listed->loaded.slots.kind == FERRY_PLUGIN_BOOT ? PLUGINS_FOR_BOOT : PLUGINS_FOR_HOST;
}

static ferry_status add_named(plugin_list *plugins, span name)
{
    candidate *named = candidate_for(plugins, name);
    if (!named)
        return error_memory("the list of plugins");
    const ferry_status status = load(plugins, named);
    lineup *line = &plugins->roles[role_of(named)];
    TRY(line_up(line, named));
    line->named = line->count;
    return status;
}

static ferry_status add_defaults(plugin_list *plugins, lineup *line, core_setting defaults)
{
    for (span rest = span_of(setting_text(plugins, defaults)), name;
         span_next(&rest, ",", &name);) {
        candidate *added = candidate_for(plugins, name);
        TRY(added ? line_up(line, added) : error_memory("the list of plugins"));
    }
    return FERRY_OK;
}

/* The list for hosts must end in a transport: the user's, or else the defaults. */
static ferry_status end_with_transport(plugin_list *plugins, lineup *line)
{
    size_t end = line->count;
    while (end > 0 && line->listed[end - 1]->loaded.slots.kind == FERRY_PLUGIN_OFFLOAD)
        end--;
    if (end == 0)
        return add_defaults(plugins, line, SETTING_DEFAULT_TRANSPORTS);
    if (end == line->count)
        return FERRY_OK;
    candidate *late = line->listed[end];
    (void)first_error_add(
        &late->problem, error_set(FERRY_ERR_PLUGIN,
                                  "an offload plugin after the last transport would never be used: "
                                  "in backend, list it before %s",
                                  line->listed[end - 1]->name));
    return load(plugins, late);
}

/* The defaults also stand behind device plugins that serve only some calls, as the last resort. */
static ferry_status end_with_device(plugin_list *plugins, lineup *line)
{
    for (size_t i = 0; i < line->count; i++)
        if (!(line->listed[i]->loaded.slots.traits & FERRY_SERVES_IN_PART))
            return FERRY_OK;
    return add_defaults(plugins, line, SETTING_DEFAULT_DEVICES);
}

ferry_status plugin_list_create(settings *all, const logger *log, const ferry_services *services,
                                plugin_list **created)
{
    *created = NULL;
    plugin_list *plugins = malloc(sizeof *plugins);
    if (!plugins)
        return error_memory("the list of plugins");
    *plugins = (plugin_list){.settings = all, .log = log, .services = services};
    list_init(&plugins->candidates);

    first_error first = {0};
    span rest = span_of(setting_text(plugins, SETTING_BACKEND)), name;
    while (span_next(&rest, ",", &name) && first_error_add(&first, add_named(plugins, name))) {
    }
    (void)first_error_add(&first, end_with_transport(plugins, &plugins->roles[PLUGINS_FOR_HOST]));
    (void)first_error_add(&first, end_with_device(plugins, &plugins->roles[PLUGINS_FOR_DEVICE]));
    if (first.status != FERRY_ERR_RESOURCE)
        *created = plugins;
    else
        plugin_list_free(plugins);
    return first_error_return(&first);
}

void plugin_list_free(plugin_list *plugins)
{
    if (!plugins)
        return;
    LIST_EACH (candidate, each, &plugins->candidates, link)
        free(each);
    free(plugins);
}

size_t plugin_list_count(const plugin_list *plugins, plugin_role role)
{
    return plugins->roles[role].count;
}

const char *plugin_list_name(const plugin_list *plugins, plugin_role role, size_t index)
{
    return plugins->roles[role].listed[index]->name;
}

bool plugin_list_is_named(const plugin_list *plugins, plugin_role role, size_t index)
{
    return index < plugins->roles[role].named;
}

ferry_status plugin_list_get(plugin_list *plugins, plugin_role role, size_t index,
                             const plugin **found)
{
    candidate *listed = plugins->roles[role].listed[index];
    *found = NULL;
    TRY(load(plugins, listed));
    if (role_of(listed) != role)
        return error_set(FERRY_ERR_PLUGIN, "plugin %s (%s): a %s plugin cannot be a default %s",
                         listed->name, listed->path,
                         descriptor_kind_name(listed->loaded.slots.kind),
                         role == PLUGINS_FOR_HOST ? "transport" : "device plugin");
    *found = &listed->loaded;
    return FERRY_OK;
}

ferry_status plugin_list_load(plugin_list *plugins, const char *name, const plugin **found)
{
    *found = NULL;
    candidate *wanted = candidate_for(plugins, span_of(name));
    if (!wanted)
        return error_memory("the list of plugins");
    TRY(load(plugins, wanted));
    *found = &wanted->loaded;
    return FERRY_OK;
}

static ferry_status stop_at_section(const char *name, void *section)
{
    return spelling_equal(span_of(name), *(const span *)section) ? FERRY_AGAIN : FERRY_OK;
}

/* A default counts even where it is not installed, so that one file can serve many machines. */
static bool is_plugin(const char *name, void *arg)
{
    const plugin_list *plugins = arg;
    span section = span_of(name);
    for (core_setting which = SETTING_DEFAULT_TRANSPORTS; which <= SETTING_DEFAULT_DEVICES; which++)
        for (span rest = span_of(setting_text(plugins, which)), each; span_next(&rest, ",", &each);)
            if (spelling_equal(each, section))
                return true;
    return search_each(plugins->settings, stop_at_section, &section) == FERRY_AGAIN;
}

/* Only the plugin can tell whether it has a setting with the name of one of the core's. */
static ferry_status load_if_in_doubt(const char *name, void *arg)
{
    plugin_list *plugins = arg;
    const plugin *unused = NULL;
    if (settings_may_have_strayed(plugins->settings, name))
        (void)plugin_list_load(plugins, name, &unused);
    return FERRY_OK;
}

void plugin_list_warn_unknown(plugin_list *plugins)
{
    (void)search_each(plugins->settings, load_if_in_doubt, plugins);
    settings_warn_unknown(plugins->settings, plugins->log, is_plugin, plugins);
}

static ferry_status add_found(const char *name, void *plugins)
{
    return candidate_for(plugins, span_of(name)) ? FERRY_OK : error_memory("the list of plugins");
}

ferry_status plugin_list_visit(plugin_list *plugins,
                               void (*visit)(const ferry_plugin_info *, void *arg), void *arg)
{
    TRY(search_each(plugins->settings, add_found, plugins));
    first_error first = {0};
    LIST_EACH (candidate, each, &plugins->candidates, link) {
        const ferry_status status = load(plugins, each);
        if (status != FERRY_ERR_PLUGIN && !first_error_add(&first, status))
            break;
        const ferry_plugin_info info = {.name = each->name,
                                        .path = each->loaded.path,
                                        .kind = descriptor_kind_name(each->loaded.slots.kind),
                                        .problem = status == FERRY_OK ? NULL : each->problem.text};
        visit(&info, arg);
    }
    return first_error_return(&first);
}
