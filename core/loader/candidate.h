/* One attempt to load a plugin, and how it went. */
#ifndef LOADER_CANDIDATE_H
#define LOADER_CANDIDATE_H

#include "base/first_error.h"
#include "base/list.h"
#include "loader/plugins.h"

#include <limits.h>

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

#endif
