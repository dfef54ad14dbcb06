/* Finds plugins' files: along `plugin_path`, then in ferry/ beside libferry. */
#ifndef LOADER_SEARCH_H
#define LOADER_SEARCH_H

#include "settings/settings.h"

#include <limits.h>

/* `name` is a path if it has a slash. The error says where it was looked for. */
ferry_status search_find(const settings *all, const char *name, char path[PATH_MAX]);

/* Visits the name of each plugin, a folder at a time and in alphabetical order, until a visit
 * fails. libferry-NAME-MORE.so beside libferry-NAME.so is left out, as a file that NAME redirects
 * to. */
ferry_status search_each(const settings *all, ferry_status (*visit)(const char *name, void *arg),
                         void *arg);

#endif
