/* Reads what a process uses from /proc. */
#ifndef USAGE_H
#define USAGE_H

#include "harness.h"

#include <stdio.h>
#include <stdlib.h>

/* The amount after `label`, in a file that counts in KiB. */
static inline size_t status_bytes(const char *path, const char *label)
{
    FILE *const status = fopen(path, "re");
    CHECK(status != NULL);
    char line[256];
    do
        CHECK(fgets(line, sizeof line, status) != NULL);
    while (strncmp(line, label, strlen(label)) != 0);
    fclose(status);
    return strtoul(line + strlen(label), NULL, 10) << 10;
}

#endif
