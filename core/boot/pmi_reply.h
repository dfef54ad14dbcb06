/* The text of PMI-1: replies of "key=value" fields, and data as hexadecimal values. */
#ifndef BOOT_PMI_REPLY_H
#define BOOT_PMI_REPLY_H

#include <stdbool.h>
#include <stddef.h>

/* Copies a field's value. False if there is no such field, or it does not fit. */
bool pmi_reply_field(const char *reply, const char *key, char *value, size_t capacity);

/* Whether the reply is `command` and reports success. Some servers leave out rc=0. */
bool pmi_reply_is(const char *reply, const char *command);

/* Writes 2 * bytes digits and a terminator. */
void pmi_encode(const void *data, size_t bytes, char *digits);
/* False unless `digits` holds just that many bytes. */
bool pmi_decode(const char *digits, void *data, size_t bytes);

#endif
