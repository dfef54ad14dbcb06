/* Takes a plugin from its name to a table that is ready to be opened. */
#include "loader/loader.h"

#include "base/text.h"

#include <string.h>

/* Whatever a slot returned, the plugin is of no use; and it may have given no reason. */
static ferry_status answer(ferry_status status, const char *slot)
{
    if (status == FERRY_OK)
        return FERRY_OK;
    const ferry_status kept =
        status == FERRY_ERR_CONFIG || status == FERRY_ERR_RESOURCE ? status : FERRY_ERR_PLUGIN;
    if (*ferry_last_error())
        return error_set(kept, "%s", ferry_last_error());
    return error_set(kept, "its %s() returned %s", slot, ferry_status_name(status));
}

static ferry_status redirect(candidate *wanted, const ferry_instance *instance)
{
    ferry_plugin_descriptor *slots = &wanted->loaded.slots;
    const char *file = NULL;
    TRY(answer(slots->redirect(instance, &file), "redirect"));
    if (!file)
        return FERRY_OK;

    char path_bytes[PATH_MAX];
    text path = text_in(path_bytes, sizeof path_bytes);
    if (*file != '/')
        text_add(&path, "%.*s", (int)(strrchr(wanted->path, '/') + 1 - wanted->path), wanted->path);
    text_add(&path, "%s", file);

    ferry_plugin_descriptor target;
    const ferry_status status = descriptor_read(path.bytes, &target);
    if (status != FERRY_OK)
        return error_set(status, "it needs %s, but %s", path.bytes, ferry_last_error());
    const size_t head = offsetof(ferry_plugin_descriptor, redirect);
    memcpy((char *)slots + head, (const char *)&target + head, sizeof target - head);
    memcpy(wanted->path, path.bytes, path.length + 1);
    return FERRY_OK;
}

static ferry_status load_file(candidate *wanted, settings *all, const ferry_services *services)
{
    plugin *loaded = &wanted->loaded;
    ferry_plugin_descriptor table;
    TRY(descriptor_read(wanted->path, &table));
    loaded->slots = table;
    TRY(settings_declare(all, table.name, table.settings, table.setting_count, &loaded->settings));

    const ferry_instance instance = {.core = services, .settings = loaded->settings->values};
    error_preset("");
    if (loaded->slots.redirect)
        TRY(redirect(wanted, &instance));
    TRY(descriptor_check_slots(&loaded->slots));
    if (loaded->slots.available)
        TRY(answer(loaded->slots.available(&instance), "available"));
    return FERRY_OK;
}

static ferry_status find_and_load(candidate *wanted, settings *all, const ferry_services *services)
{
    TRY(search_find(all, wanted->name, wanted->path));
    wanted->loaded.path = wanted->path;
    signals_save();
    const ferry_status status = load_file(wanted, all, services);
    signals_restore();
    return status;
}

ferry_status candidate_load(candidate *wanted, settings *all, const ferry_services *services)
{
    if (!wanted->tried) {
        /* A load that succeeds leaves the caller's last error as it was. */
        first_error earlier = {0};
        (void)first_error_add(&earlier, FERRY_AGAIN);
        wanted->problem.status = FERRY_OK;
        wanted->tried = first_error_add(&wanted->problem, find_and_load(wanted, all, services));
        (void)first_error_return(&earlier);
    }

    const first_error *problem = &wanted->problem;
    if (problem->status == FERRY_OK)
        return FERRY_OK;
    if (!wanted->loaded.path || strcmp(wanted->path, wanted->name) == 0)
        return error_set(problem->status, "plugin %s: %s", wanted->name, problem->text);
    return error_set(problem->status, "plugin %s (%s): %s", wanted->name, wanted->path,
                     problem->text);
}
