/* What the files of this folder share: the lines that were given and the sections declared. */
#ifndef SETTINGS_STORE_H
#define SETTINGS_STORE_H

#include "base/list.h"
#include "settings/settings.h"

/* One `name = value`, from any source. It is not parsed until its name is declared. */
typedef struct {
    list link;
    const char *key;  /* as store_key() gives it */
    const char *name; /* as written, with its section: "inmem.single_copy" */
    const char *value;
    const char *origin; /* as in ferry_setting_info */
    size_t line;        /* where the origin does not say it, else 0 */
    bool variable;      /* it came from the environment */
    bool headed;        /* it stood under a heading */
    bool declared;
} assignment;

typedef struct {
    const char *name, *key, *variable, *origin;
} setting_names;

typedef struct {
    list link;
    settings_section section;
    ferry_value *values;
    setting_names *names;
    bool parsed; /* without an error */
} declared_section;

struct settings {
    list assignments; /* a later one wins */
    list sections;    /* the core's is first */
    list blocks;
};

/* Zeroed memory and strings that last until settings_free(). NULL if memory has run out. */
void *store_allocate(settings *all, size_t bytes);
char *store_format(settings *all, const char *format, ...) FERRY_PRINTF(2);

/* The spelling by which names are matched: "inmem_single_copy" for "InMem.single-copy" and for
 * "FERRY_INMEM_SINGLE_COPY". NULL if `name` is, or if memory has run out. */
char *store_key(settings *all, const char *name);

/* Copies `given` and makes its key. Its strings are the store's, and NULL where memory ran out. */
ferry_status store_add(settings *all, const assignment *given);

/* Says where an assignment stands, for a message. */
enum { PLACE_BYTES = 512 };
const char *store_place(const assignment *given, char place[PLACE_BYTES]);

/* ---- sources.c ---- */

/* Each adds its assignments. They are listed from the weakest to the strongest. */
ferry_status sources_read_installed(settings *all);
ferry_status sources_read_user(settings *all);
ferry_status sources_read_named(settings *all);
ferry_status sources_read_environment(settings *all);

/* ---- lines.c: the config file's format ---- */

enum { LINES_BYTES_MAX = 1 << 20 };

/* Adds the assignments in `content`, which is the file at `path`, or with NULL the options' text.
 * It stops at the first line that cannot be read. */
ferry_status lines_read(settings *all, const char *content, size_t bytes, const char *path);

/* ---- table.c: the core's own settings ---- */

extern const ferry_setting table_declarations[SETTING_COUNT];

/* Rewrites the lists of plugins and the folders in their usual form. */
ferry_status table_tidy(settings *all, ferry_value values[SETTING_COUNT]);

#endif
