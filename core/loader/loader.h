/* What the files of the loader share. */
#ifndef LOADER_LOADER_H
#define LOADER_LOADER_H

#include "base/first_error.h"
#include "base/list.h"
#include "loader/plugins.h"

#include <limits.h>

/* One attempt to load a plugin, and how it went. */
typedef struct {
    list link;
    plugin loaded; /* its path is NULL until it is found, and its kind 0 until it is read */
    bool tried;
    first_error problem;
    char path[PATH_MAX];
    char name[]; /* as it was asked for */
} candidate;

/* Finds, checks and redirects the plugin, declares its settings and asks whether it is available.
 * Later calls give the same answer, unless resources had run out. */
ferry_status candidate_load(candidate *wanted, settings *all, const ferry_services *services);

/* ---- descriptor.c: errors give the reason, without the path ---- */

/* Copies the descriptor into a full table, and checks all but its slots. */
ferry_status descriptor_read(const char *path, ferry_plugin_descriptor *table);
/* Checks that it has the slots that its kind, and its other slots, require. */
ferry_status descriptor_check_slots(const ferry_plugin_descriptor *table);

/* As in ferry_plugin_info; NULL for what is no kind. */
const char *descriptor_kind_name(ferry_plugin_kind kind);

/* ---- search.c: along `plugin_path`, then in ferry/ beside libferry ---- */

/* `name` is a path if it has a slash. The error says where it was looked for. */
ferry_status search_find(const settings *all, const char *name, char path[PATH_MAX]);

/* Visits the name of each plugin, a folder at a time and in alphabetical order, until a visit
 * fails. libferry-NAME-MORE.so beside libferry-NAME.so is left out, as a file that NAME redirects
 * to. */
ferry_status search_each(const settings *all, ferry_status (*visit)(const char *name, void *arg),
                         void *arg);

/* ---- signals.c: undoes what a library, such as UCX, does to the signals as it loads ---- */

/* One thread at a time is between these two, so none takes another's library for the program. */
void signals_save(void);
void signals_restore(void);

#endif
