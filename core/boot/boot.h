/* How the ranks of a new world find each other. */
#ifndef BOOT_BOOT_H
#define BOOT_BOOT_H

#include "loader/plugins.h"

/* Declares the [boot] settings. */
ferry_status boot_declare(settings *all, const settings_section **section);

/* Fills `boot` from the first source that applies. `options` is whole, and checked for what needs
 * no launcher. `services` goes to the plugins' boot(). The caller ends it with its close(). */
ferry_status boot_open(const ferry_options *options, settings *all, plugin_list *plugins,
                       const ferry_services *services, const logger *log, ferry_boot *boot);

/* Call it before any other rank can learn that this one has aborted. */
void boot_note_abort(void);

/* This rank's switch in the launcher's topology, or "". */
void boot_switch_name(char *name, size_t capacity);

#endif
