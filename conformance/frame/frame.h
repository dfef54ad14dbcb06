/* What the files of the suite's frame share. */
#ifndef CONFORMANCE_FRAME_H
#define CONFORMANCE_FRAME_H

#include "driver.h"

/* Runs `body` and frees what it allocated. Returns false if a check failed. */
bool trial_attempt(trial *t, void (*body)(trial *t, void *arg), void *arg);
/* As trial_allocate(), and calls `cleanup` before the memory is freed. */
void *trial_allocate_with(trial *t, size_t bytes, void (*cleanup)(trial *t, void *memory));

/* Returns false, having said why, if the command line is wrong. */
bool options_parse(suite *s, int argc, char **argv, bool *help);
/* Appends a line to a text of SETTINGS_BYTES. Returns false if it does not fit. */
bool settings_append(char *settings, const char *format, ...) SUITE_PRINTF(2);

/* Appends lines that force the round-th algorithm, from 1, of each collective that has so many.
 * Returns whether any has. */
bool force_algorithms(int round, char *settings);

/* The memory of a library that defines ferry_memory; or NULL, once it has said why not. */
const suite_memory *device_memory_load(const char *path);

#endif
