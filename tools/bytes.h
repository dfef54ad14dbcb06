/* Reads a number of bytes. */
#ifndef TOOLS_BYTES_H
#define TOOLS_BYTES_H

#include <stdbool.h>
#include <stddef.h>

/* Such as 8, 64K or 1MiB, and 1024G at most. */
bool bytes_parse(const char *text, size_t *bytes);

#endif
