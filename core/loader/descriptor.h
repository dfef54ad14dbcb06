/* Opens a plugin's file and checks its descriptor. Errors give the reason, without the path. */
#ifndef LOADER_DESCRIPTOR_H
#define LOADER_DESCRIPTOR_H

#include <ferry/plugin.h>

/* Copies the descriptor into a full table, and checks all but its slots. */
ferry_status descriptor_read(const char *path, ferry_plugin_descriptor *table);
/* Checks that it has the slots that its kind, and its other slots, require. */
ferry_status descriptor_check_slots(const ferry_plugin_descriptor *table);

/* As in ferry_plugin_info; NULL for what is no kind. */
const char *descriptor_kind_name(ferry_plugin_kind kind);

#endif
