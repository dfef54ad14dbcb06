/* Start-up by a plugin: one that the user listed, or one that boot.plugins calls for. */
#include "base/error.h"
#include "boot/source.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ferry_status ask(const boot_request *request, const plugin *asked, bool may_start,
                        ferry_boot *boot)
{
    if (!asked->slots.boot)
        return FERRY_OK;
    const ferry_instance instance = {.core = request->services,
                                     .settings = asked->settings->values,
                                     .adopt = request->options->adopt,
                                     .thread_level = request->options->thread_level};
    ferry_boot offer = {.timeout = boot->timeout, .may_start = may_start};
    const ferry_status status = asked->slots.boot(&instance, &offer);
    if (status != FERRY_OK)
        return status == FERRY_DECLINED ? FERRY_OK : status;
    if (!offer.allgather || offer.rank < 0 || offer.rank >= offer.size) {
        if (offer.close)
            offer.close(&offer);
        return error_set(FERRY_ERR_PLUGIN, "plugin %s is broken: its boot() gave rank %d of %d%s",
                         asked->path, offer.rank, offer.size,
                         offer.allgather ? "" : " and no allgather");
    }
    log_write(request->log, FERRY_LOG_DEBUG, "start-up: plugin %s says rank %d of %d",
              asked->slots.name, offer.rank, offer.size);
    *boot = offer;
    return FERRY_OK;
}

/* NULL for a default, and for a plugin that did not load: the world reports that on every rank. */
static const plugin *listed(plugin_list *plugins, plugin_role role, size_t index)
{
    const plugin *found = NULL;
    if (!plugin_list_is_named(plugins, role, index) ||
        plugin_list_get(plugins, role, index, &found) != FERRY_OK)
        return NULL;
    return found;
}

static ferry_status ask_listed(const boot_request *request, plugin_role role, ferry_boot *boot)
{
    const size_t count = plugin_list_count(request->plugins, role);
    for (size_t i = 0; i < count && !boot->allgather; i++) {
        const plugin *candidate = listed(request->plugins, role, i);
        if (candidate)
            TRY(ask(request, candidate, false, boot));
    }
    return FERRY_OK;
}

/* By name or path, whether or not it loads: ranks that differ in that must still meet. */
static bool is_in_backend(const plugin_list *plugins, const char *name)
{
    for (size_t i = 0; i < plugin_list_count(plugins, PLUGINS_FOR_HOST); i++)
        if (plugin_list_is_named(plugins, PLUGINS_FOR_HOST, i) &&
            strstr(plugin_list_name(plugins, PLUGINS_FOR_HOST, i), name))
            return true;
    return false;
}

/* Ferry's own MPI library has MPI's functions, and is no sign of a real MPI. */
static bool has_function(const char *name)
{
    const bool is_own = strstr(name, "MPI_") && dlsym(RTLD_DEFAULT, "ferry_mpi_library");
    const bool found = !is_own && dlsym(RTLD_DEFAULT, name);
    (void)dlerror();
    return found;
}

/* An entry is "plugin", "plugin:VARIABLE" or "plugin:function()". The sign after the colon keeps a
 * plugin, and the libraries behind it, from being loaded where it has nothing to do. Without one,
 * the user wants the ranks from that plugin, whatever it must start to find them. */
static ferry_status ask_hinted(const boot_request *request, const announcement *ranks, char *entry,
                               ferry_boot *boot, unasked_plugins *unasked)
{
    char *sign = strchr(entry, ':');
    char *parentheses = sign ? strstr(sign, "()") : NULL;
    if (sign)
        *sign++ = '\0';
    if (parentheses) {
        *parentheses = '\0';
        unasked->library_is_wanted |= is_in_backend(request->plugins, entry);
        /* What a program hands over comes from a library, even one that it has loaded privately. */
        if (!request->options->adopt && !has_function(sign))
            return FERRY_OK;
    } else if (sign && !launcher_own_variable(ranks, sign)) {
        return FERRY_OK;
    }

    const plugin *candidate = NULL;
    const ferry_status loaded = plugin_list_load(request->plugins, entry, &candidate);
    if (loaded == FERRY_OK)
        return ask(request, candidate, !sign, boot);
    if (loaded != FERRY_ERR_PLUGIN)
        return loaded;
    log_write(request->log, FERRY_LOG_INFO, "start-up: skipping %s: %s", entry, ferry_last_error());
    (void)snprintf(unasked->reason, sizeof unasked->reason, "%s", ferry_last_error());
    unasked->library_is_here |= parentheses != NULL;
    return FERRY_OK;
}

ferry_status delegate_open(const boot_request *request, const announcement *ranks, ferry_boot *boot,
                           unasked_plugins *unasked)
{
    *unasked = (unasked_plugins){0};
    TRY(ask_listed(request, PLUGINS_FOR_HOST, boot));
    TRY(ask_listed(request, PLUGINS_FOR_BOOT, boot));

    char *entries = strdup(request->hints);
    if (!entries)
        return error_memory("boot.plugins");
    ferry_status status = FERRY_OK;
    char *rest = entries;
    while (rest && status == FERRY_OK && !boot->allgather) {
        char *entry = strsep(&rest, ", \t");
        if (*entry)
            status = ask_hinted(request, ranks, entry, boot, unasked);
    }
    free(entries);
    return status;
}
