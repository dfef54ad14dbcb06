/* Any text is read as settings or refused with a reason, and a value's usual spelling means the
 * same as the value. */
#include "settings/settings.h"
#include "settings/value.h"

#include <stdlib.h>
#include <string.h>

static const ferry_setting declarations[] = {
    {.name = "size", .default_value = "1K", .type = FERRY_SETTING_BYTES},
    {.name = "count", .default_value = "3", .type = FERRY_SETTING_INTEGER},
    {.name = "ratio", .default_value = "0.5", .type = FERRY_SETTING_REAL}};

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void check_section(ferry_status status, const settings_section *section)
{
    require(status == FERRY_OK || (status == FERRY_ERR_CONFIG && *ferry_last_error()));
    for (size_t i = 0; i < section->count; i++) {
        const ferry_value *value = &section->values[i];
        ferry_value again;
        char note[VALUE_TEXT_BYTES];
        require(value_parse(&section->declarations[i], value->text, &again, note));
        require(value->number >= 0 && again.number == value->number);
        require(value->real >= 0 && again.real == value->real);
    }
}

static bool is_plugin(const char *name, void *arg)
{
    (void)arg;
    return strcmp(name, "ucx") == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *lines = strndup((const char *)data, size);
    settings *all = NULL;
    ferry_status status = settings_load(lines, &all);
    free(lines);
    check_section(status, settings_core(all));

    const settings_section *section = NULL;
    status = settings_declare(all, "net", declarations, sizeof declarations / sizeof *declarations,
                              &section);
    check_section(status, section);
    settings_warn_unknown(all, &(logger){FERRY_LOG_ERROR, -1}, is_plugin, NULL);
    settings_free(all);
    return 0;
}
