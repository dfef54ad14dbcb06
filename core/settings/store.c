/* Keeps the assignments, in memory that is freed all at once. */
#include "settings/store.h"

#include "base/error.h"
#include "settings/spelling.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    list link;
    max_align_t bytes[];
} block;

void *store_allocate(settings *all, size_t bytes)
{
    block *made = calloc(1, sizeof *made + bytes);
    if (!made)
        return NULL;
    list_append(&all->blocks, &made->link);
    return made->bytes;
}

char *store_format(settings *all, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *string = length < 0 ? NULL : store_allocate(all, (size_t)length + 1);
    if (string) {
        va_start(arguments, format);
        (void)vsnprintf(string, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    return string;
}

char *store_key(settings *all, const char *name)
{
    static const char prefix[] = "ferry_";
    char *key = name ? store_format(all, "%s", name) : NULL;
    if (!key)
        return NULL;
    for (char *at = key; *at; at++)
        *at = spelling_fold(*at);
    return strncmp(key, prefix, strlen(prefix)) == 0 ? key + strlen(prefix) : key;
}

ferry_status store_add(settings *all, const assignment *given)
{
    const char *key = store_key(all, given->name);
    assignment *added = store_allocate(all, sizeof *added);
    if (!added || !key || !given->value || !given->origin)
        return error_memory("the settings");
    *added = *given;
    added->key = key;
    list_append(&all->assignments, &added->link);
    return FERRY_OK;
}

const char *store_place(const assignment *given, char place[PLACE_BYTES])
{
    if (given->variable)
        return "the environment";
    if (given->line == 0)
        return given->origin;
    (void)snprintf(place, PLACE_BYTES, "%s:%zu", given->origin, given->line);
    return place;
}

void settings_free(settings *all)
{
    if (!all)
        return;
    LIST_EACH (block, each, &all->blocks, link)
        free(each);
    free(all);
}
