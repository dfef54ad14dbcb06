/* What the suite learns from the list of settings: thresholds, and the algorithms to force. */
#include "frame/frame.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* ---- Thresholds ----------------------------------------------------------------------------- */

typedef struct {
    const char *backends[2];
    size_t max_bytes;
    size_t count, values[THRESHOLDS_MAX];
} threshold_search;

static bool in_section(const char *name, const char *section)
{
    const size_t length = strlen(section);
    return strncmp(name, section, length) == 0 && name[length] == '.';
}

static size_t parse_bytes(const char *text)
{
    static const char units[] = "KMG";
    char *end;
    const double number = strtod(text, &end);
    end += strspn(end, " ");
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    return (size_t)(number * (double)(unit ? 1ULL << (10 * (unit - units + 1)) : 1));
}

static void note_threshold(const ferry_setting_info *setting, void *arg)
{
    threshold_search *search = arg;
    const char *name = setting->name;
    if (strcmp(setting->type, "bytes") != 0 ||
        (strchr(name, '.') && !in_section(name, "algorithm") &&
         !in_section(name, search->backends[0]) && !in_section(name, search->backends[1])))
        return;
    const size_t value = parse_bytes(setting->value);
    for (size_t i = 0; i < search->count; i++)
        if (search->values[i] == value)
            return;
    if (value && value <= search->max_bytes && search->count < THRESHOLDS_MAX)
        search->values[search->count++] = value;
}

size_t trial_thresholds(trial *t, size_t thresholds[THRESHOLDS_MAX])
{
    ferry_comm *neighbors;
    EXPECT_OK(ferry_comm_split_host(t->host, &neighbors));
    threshold_search search = {.backends = {ferry_backend(t->comm), ferry_backend(neighbors)},
                               .max_bytes = t->max_bytes};
    const ferry_options options = {.size = sizeof options, .settings = t->settings};
    if (t->rank == 0)
        EXPECT_OK(ferry_list_settings(&options, note_threshold, &search));
    EXPECT_OK(ferry_comm_free(neighbors));
    EXPECT_OK(ferry_bcast(t->host, &search, sizeof search, FERRY_BYTE, 0));
    memcpy(thresholds, search.values, sizeof search.values);
    return search.count;
}

/* ---- Algorithms ----------------------------------------------------------------------------- */

/* A line "NAME=a|b|c" for each setting that picks an algorithm. */
static char algorithm_choices[SETTINGS_BYTES];

static void note_choices(const ferry_setting_info *setting, void *arg)
{
    (void)arg;
    if (in_section(setting->name, "algorithm") && setting->choices)
        settings_append(algorithm_choices, "%s=%s", setting->name, setting->choices);
}

bool force_algorithms(int round, char *settings)
{
    if (!*algorithm_choices && ferry_list_settings(NULL, note_choices, NULL) != FERRY_OK)
        return false;
    bool any = false;
    for (const char *line = algorithm_choices; *line; line += strcspn(line, "\n") + 1) {
        const size_t name_length = strcspn(line, "=");
        const char *choice = line + name_length; /* the first choice is the automatic one */
        for (int i = 0; i < round && *choice != '\n'; i++)
            choice += 1 + strcspn(choice + 1, "|\n");
        if (*choice != '\n')
            any |= settings_append(settings, "%.*s = %.*s", (int)name_length, line,
                                   (int)strcspn(choice + 1, "|\n"), choice + 1);
    }
    return any;
}
