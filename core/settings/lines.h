/* The config file's format. */
#ifndef SETTINGS_LINES_H
#define SETTINGS_LINES_H

#include "settings/store.h"

enum { LINES_BYTES_MAX = 1 << 20 };

/* Adds the assignments in `content`, which is the file at `path`, or with NULL the options' text.
 * It stops at the first line that cannot be read. */
ferry_status lines_read(settings *all, const char *content, size_t bytes, const char *path);

#endif
