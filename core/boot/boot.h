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

/* How long ranks wait for each other to make a world, in nanoseconds, or 0. */
ferry_status boot_patience(settings *all, int64_t *patience);

/* Under `ferry run --respawn`, gives the options its address and secret. */
void boot_launchers_address(ferry_options *options);
/* The same, if this process is a replacement and the options name no source of ranks. */
ferry_status boot_direct_replacement(ferry_options *options);
/* Tells `ferry run --keep-going` that this process is in a later world. */
void boot_note_generation(int generation);

/* Call it before any other rank can learn that this one has aborted. */
void boot_note_abort(void);

/* This rank's switch in the launcher's topology, or "". */
void boot_switch_name(char *name, size_t capacity);

#endif
