/* Warns of names that no section declares. */
#include "settings/spelling.h"
#include "settings/store.h"

#include <stdio.h>
#include <string.h>

/* Variables that launchers, tests and the build read. */
static bool is_other_variable(const assignment *given)
{
    const span key = span_of(given->key);
    const span first_word = {key.start, strchr(key.start, '_')};
    return given->variable &&
           (spelling_find(
                key, "config|rank|size|local_rank|rendezvous|run|appnum|mpirun|cc|cxx|fc") >= 0 ||
            (first_word.end && spelling_find(first_word, "run|test|with") >= 0));
}

static bool is_declared_section(const settings *all, const char *name)
{
    LIST_EACH (const declared_section, each, &all->sections, link)
        if (spelling_equal(span_of(each->section.name), span_of(name)))
            return true;
    return false;
}

static bool is_core_key(const settings *all, const char *key)
{
    const settings_section *core = settings_core(all);
    for (size_t i = 0; i < core->count; i++)
        if (strcmp(core->declarations[i].name, key) == 0)
            return true;
    return false;
}

bool settings_may_have_strayed(const settings *all, const char *section)
{
    const size_t length = strlen(section);
    LIST_EACH (const assignment, given, &all->assignments, link)
        if (!given->declared && strlen(given->key) > length && given->key[length] == '_' &&
            spelling_equal((span){given->key, given->key + length}, span_of(section)) &&
            is_core_key(all, given->key + length + 1))
            return true;
    return false;
}

/* A key does not show where its section ends, so each of its beginnings is tried. A name of the
 * core's under a heading has more likely strayed there. */
static bool may_be_declared_later(const settings *all, const assignment *given,
                                  bool (*is_plugin)(const char *name, void *arg), void *arg)
{
    const char *key = given->key;
    char section[64];
    for (const char *end = strchr(key, '_'); end && end - key < (ptrdiff_t)sizeof section;
         end = strchr(end + 1, '_')) {
        (void)snprintf(section, sizeof section, "%.*s", (int)(end - key), key);
        if (!is_declared_section(all, section) && !(given->headed && is_core_key(all, end + 1)) &&
            is_plugin(section, arg))
            return true;
    }
    return false;
}

/* Whether `whole` is `part` after a section's name. */
static bool ends_with_words(const char *whole, const char *part)
{
    const size_t length = strlen(whole), tail = strlen(part);
    return length > tail && whole[length - tail - 1] == '_' &&
           strcmp(whole + length - tail, part) == 0;
}

static const setting_names *nearest(const settings *all, const char *key)
{
    const setting_names *best = NULL;
    size_t best_distance = SIZE_MAX;
    LIST_EACH (const declared_section, each, &all->sections, link) {
        for (const setting_names *names = each->names; names < each->names + each->section.count;
             names++) {
            /* The right name under the wrong heading is as near as a small slip. */
            size_t distance = spelling_distance(key, names->key);
            if (distance > 2 &&
                (ends_with_words(key, names->key) || ends_with_words(names->key, key)))
                distance = 2;
            if (distance < best_distance) {
                best = names;
                best_distance = distance;
            }
        }
    }
    return best;
}

void settings_warn_unknown(const settings *all, const logger *log,
                           bool (*is_plugin)(const char *name, void *arg), void *arg)
{
    LIST_EACH (const assignment, given, &all->assignments, link) {
        if (given->declared || is_other_variable(given) ||
            (is_plugin && may_be_declared_later(all, given, is_plugin, arg)))
            continue;
        const setting_names *near = nearest(all, given->key);
        char place[PLACE_BYTES];
        log_write(
            log, FERRY_LOG_WARNING, "%s: %.80s is no setting and is ignored; the nearest is %s",
            store_place(given, place), given->name, given->variable ? near->variable : near->name);
    }
}
