/* A world's settings: read from files, the environment and the options, and parsed as declared. */
#ifndef SETTINGS_SETTINGS_H
#define SETTINGS_SETTINGS_H

#include "base/log.h"

typedef struct settings settings;

/* The settings declared under one name. It lives as long as the settings do. Equal values have
 * equal texts, however they were written, except for reals. */
typedef struct {
    const char *name; /* "" for the core's own */
    size_t count;
    const ferry_setting *declarations;
    const ferry_value *values;
} settings_section;

/* Positions in the core's section. */
typedef enum {
    SETTING_BACKEND, /* like the two lists of defaults: "name,name,/a/path", or "" */
    SETTING_PLUGIN_PATH,
    SETTING_TIMEOUT,
    SETTING_CHECK,
    SETTING_REPRODUCIBLE,
    SETTING_PROGRESS, /* 0 for "caller", 1 for "thread" */
    SETTING_TRACE,
    SETTING_LOG, /* a ferry_log_level */
    SETTING_HOST,
    SETTING_SWITCH,
    SETTING_NUMA_NODE,
    SETTING_L3_CACHE,
    SETTING_LEVELS,
    SETTING_FLAT_RANKS,
    SETTING_EARLY_LIMIT,
    SETTING_SPIN,
    SETTING_YIELD,
    SETTING_DEFAULT_TRANSPORTS,
    SETTING_DEFAULT_DEVICES,
    SETTING_COUNT
} core_setting;

/* `overrides` is the options' text, or NULL. After an error other than FERRY_ERR_RESOURCE, *loaded
 * is still set, with defaults for what was bad, so that this rank can tell the others. Whatever
 * opens files or plugins begins with this call, so it also fills descriptors 0 to 2 if they are
 * closed. */
ferry_status settings_load(const char *overrides, settings **loaded);
void settings_free(settings *all);

const settings_section *settings_core(const settings *all);

/* Parses a section, whose name and declarations must outlive the settings. Declaring it again gives
 * the same one. A bad value is an error, and *section is still set as by settings_load(). */
ferry_status settings_declare(settings *all, const char *name, const ferry_setting *declarations,
                              size_t count, const settings_section **section);

/* Whether any source names that setting of the section. */
bool settings_is_given(const settings_section *section, size_t index);

/* Warns of each name that was given and is not declared, with the nearest that is. `is_plugin` says
 * whether an undeclared section belongs to a plugin that exists but is not loaded. */
void settings_warn_unknown(const settings *all, const logger *log,
                           bool (*is_plugin)(const char *name, void *arg), void *arg);

/* Whether a name of the core's was given under this section, and is not known to belong there. A
 * line that is added at the end of a file falls under its last heading. */
bool settings_may_have_strayed(const settings *all, const char *section);

/* The folder that libferry was loaded from, or NULL if that cannot be told. */
const char *settings_library_folder(void);

/* Visits every setting declared so far. */
void settings_visit(const settings *all, void (*visit)(const ferry_setting_info *, void *arg),
                    void *arg);

#endif
