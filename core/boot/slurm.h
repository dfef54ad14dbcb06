/* Reads Slurm's lists of hosts. */
#ifndef BOOT_SLURM_H
#define BOOT_SLURM_H

#include <stdbool.h>
#include <stddef.h>

/* The first host of a list such as "rack[1-2]n[07-09,12],login". False if the list is malformed or
 * the name does not fit. */
bool slurm_first_host(const char *hosts, char *name, size_t capacity);

#endif
