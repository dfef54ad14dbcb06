/* Gathers the assignments, and turns them into values as each section is declared. */
#include "settings/settings.h"

#include "base/first_error.h"
#include "settings/store.h"
#include "settings/value.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char by_default[] = "default";

static const char *default_of(const ferry_setting *declaration)
{
    return declaration->default_value ? declaration->default_value : "";
}

static ferry_status name_setting(settings *all, const char *section, const char *name,
                                 setting_names *names)
{
    names->name = store_format(all, "%s%s%s", section, *section ? "." : "", name);
    names->key = store_key(all, names->name);
    char *variable = names->key ? store_format(all, "FERRY_%s", names->key) : NULL;
    if (!variable)
        return error_memory("the settings");
    for (char *at = variable; *at; at++)
        *at = (char)(*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
    names->variable = variable;
    return FERRY_OK;
}

/* With `given` NULL or empty, sets the default. */
static ferry_status assign(settings *all, declared_section *in, size_t index,
                           const assignment *given)
{
    const ferry_setting *declaration = &in->section.declarations[index];
    const char *written = given && *given->value ? given->value : default_of(declaration);
    char note[VALUE_TEXT_BYTES], place[PLACE_BYTES];
    ferry_value value;
    if (!value_parse(declaration, written, &value, note))
        return error_set(FERRY_ERR_CONFIG, "%s: %s cannot be \"%.80s\": give %s",
                         given ? store_place(given, place) : "its default",
                         given && given->variable ? given->name : in->names[index].name, written,
                         note);
    value.text = store_format(all, "%s", value.text);
    if (!value.text)
        return error_memory("the settings");
    in->values[index] = value;
    in->names[index].origin = given ? given->origin : by_default;
    return FERRY_OK;
}

/* A bad value is an error even where a later one overrides it: it would strike on the next run. */
static ferry_status parse_section(settings *all, declared_section *in)
{
    first_error first = {0};
    for (size_t i = 0; i < in->section.count; i++) {
        (void)first_error_add(&first, assign(all, in, i, NULL));
        LIST_EACH (assignment, given, &all->assignments, link) {
            if (strcmp(given->key, in->names[i].key) != 0)
                continue;
            given->declared = true;
            (void)first_error_add(&first, assign(all, in, i, given));
        }
    }
    in->parsed = first.status == FERRY_OK;
    return first_error_return(&first);
}

static declared_section *add_section(settings *all, const char *name,
                                     const ferry_setting *declarations, size_t count)
{
    declared_section *added = store_allocate(all, sizeof *added);
    ferry_value *values = store_allocate(all, count * sizeof *values);
    setting_names *names = store_allocate(all, count * sizeof *names);
    if (!added || !values || !names)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        values[i].text = names[i].origin = "";
        if (name_setting(all, name, declarations[i].name, &names[i]) != FERRY_OK)
            return NULL;
    }
    added->section = (settings_section){
        .name = name, .count = count, .declarations = declarations, .values = values};
    added->values = values;
    added->names = names;
    list_append(&all->sections, &added->link);
    return added;
}

ferry_status settings_declare(settings *all, const char *name, const ferry_setting *declarations,
                              size_t count, const settings_section **section)
{
    /* Two plugins may share a name, and each must get the values of its own table. */
    declared_section *found = NULL;
    LIST_EACH (declared_section, each, &all->sections, link)
        if (strcmp(each->section.name, name) == 0 && each->section.declarations == declarations &&
            each->section.count == count)
            found = each;
    if (!found)
        found = add_section(all, name, declarations, count);
    if (!found)
        return error_memory("the settings");
    *section = &found->section;
    return found->parsed ? FERRY_OK : parse_section(all, found);
}

bool settings_is_given(const settings_section *section, size_t index)
{
    return CONTAINER_OF(section, const declared_section, section)->names[index].origin !=
           by_default;
}

static declared_section *core_section(const settings *all)
{
    return CONTAINER_OF(all->sections.next, declared_section, link);
}

const settings_section *settings_core(const settings *all)
{
    return &core_section(all)->section;
}

/* A file or socket that took the number of a closed stdin, stdout or stderr would get the program's
 * output, and libraries open theirs at any time. Reads and writes fail on these placeholders as on
 * a closed descriptor, and exec closes them. */
static void reserve_standard_descriptors(void)
{
    int placeholder = 0;
    while (placeholder >= 0 && placeholder <= STDERR_FILENO)
        placeholder = open("/", O_PATH | O_CLOEXEC);
    if (placeholder >= 0)
        (void)close(placeholder);
}

ferry_status settings_load(const char *overrides, settings **loaded)
{
    reserve_standard_descriptors();
    *loaded = NULL;
    settings *all = malloc(sizeof *all);
    if (!all)
        return error_memory("the settings");
    list_init(&all->assignments);
    list_init(&all->sections);
    list_init(&all->blocks);

    const char *lines = overrides ? overrides : "";
    const settings_section *core = NULL;
    first_error first = {0};
    if (first_error_add(&first, sources_read_installed(all)) &&
        first_error_add(&first, sources_read_user(all)) &&
        first_error_add(&first, sources_read_named(all)) &&
        first_error_add(&first, sources_read_environment(all)) &&
        first_error_add(&first, lines_read(all, lines, strlen(lines), NULL)) &&
        first_error_add(&first,
                        settings_declare(all, "", table_declarations, SETTING_COUNT, &core)) &&
        first_error_add(&first, table_tidy(all, core_section(all)->values)))
        *loaded = all;
    else
        settings_free(all);
    return first_error_return(&first);
}

void settings_visit(const settings *all, void (*visit)(const ferry_setting_info *, void *arg),
                    void *arg)
{
    static const char *const type_names[] = {
        [FERRY_SETTING_TEXT] = "text",         [FERRY_SETTING_SWITCH] = "switch",
        [FERRY_SETTING_INTEGER] = "integer",   [FERRY_SETTING_BYTES] = "bytes",
        [FERRY_SETTING_DURATION] = "duration", [FERRY_SETTING_CHOICE] = "choice",
        [FERRY_SETTING_REAL] = "real"};
    LIST_EACH (const declared_section, each, &all->sections, link) {
        for (size_t i = 0; i < each->section.count; i++) {
            const ferry_setting *declaration = &each->section.declarations[i];
            const ferry_setting_info info = {
                .name = each->names[i].name,
                .variable = each->names[i].variable,
                .value = each->values[i].text,
                .default_value = default_of(declaration),
                .origin = each->names[i].origin,
                .help = declaration->help ? declaration->help : "",
                .type = type_names[declaration->type],
                .choices = declaration->type == FERRY_SETTING_CHOICE ? declaration->choices : NULL};
            visit(&info, arg);
        }
    }
}
