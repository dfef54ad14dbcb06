/* The plugins that a world may use, in the order that the `backend` setting gives. */
#ifndef LOADER_PLUGINS_H
#define LOADER_PLUGINS_H

#include "settings/settings.h"

/* A plugin that is loaded and checked. It lives as long as its list; its code is never unmapped. */
typedef struct {
    ferry_plugin_descriptor slots; /* a full table, whatever the size of the plugin's own */
    const char *path;
    const settings_section *settings;
} plugin;

typedef struct plugin_list plugin_list;

typedef enum {
    PLUGINS_FOR_HOST,   /* offload plugins and transports */
    PLUGINS_FOR_DEVICE, /* device plugins */
    PLUGINS_FOR_BOOT    /* plugins that only find the ranks; there are no defaults */
} plugin_role;

/* Loads the plugins that the user named, and checks their order. `services` goes into the instances
 * that redirect(), available() and boot() are given. After an error other than FERRY_ERR_RESOURCE,
 * *created is still set, so that this rank can start and tell the others. */
ferry_status plugin_list_create(settings *all, const logger *log, const ferry_services *services,
                                plugin_list **created);
void plugin_list_free(plugin_list *plugins);

size_t plugin_list_count(const plugin_list *plugins, plugin_role role);
const char *plugin_list_name(const plugin_list *plugins, plugin_role role, size_t index);
/* Whether the user listed it, so that it is not a default. */
bool plugin_list_is_named(const plugin_list *plugins, plugin_role role, size_t index);
/* A default is loaded here, when first needed. FERRY_ERR_PLUGIN says that it is missing, broken or
 * not available; FERRY_ERR_CONFIG that a setting of its own is bad. */
ferry_status plugin_list_get(plugin_list *plugins, plugin_role role, size_t index,
                             const plugin **found);
/* The same for any plugin by name or path, listed or not. */
ferry_status plugin_list_load(plugin_list *plugins, const char *name, const plugin **found);

/* Calls settings_warn_unknown(), knowing which plugins exist. */
void plugin_list_warn_unknown(plugin_list *plugins);
/* Loads and visits each plugin that is listed or can be found. A plugin's problem is no error here,
 * unless it is a bad setting. */
ferry_status plugin_list_visit(plugin_list *plugins,
                               void (*visit)(const ferry_plugin_info *, void *arg), void *arg);

#endif
