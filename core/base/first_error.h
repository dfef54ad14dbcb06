/* The first error of several steps that must all be taken. */
#ifndef BASE_FIRST_ERROR_H
#define BASE_FIRST_ERROR_H

#include "base/error.h"

#include <stdio.h>

typedef struct {
    ferry_status status;
    char text[ERROR_TEXT_BYTES];
} first_error;

/* Returns whether the steps can go on. Running out of resources ends them, and outranks the rest
 * because callers expect no result after it. */
static inline bool first_error_add(first_error *first, ferry_status status)
{
    if (status != FERRY_OK && (first->status == FERRY_OK || status == FERRY_ERR_RESOURCE)) {
        first->status = status;
        (void)snprintf(first->text, sizeof first->text, "%s", ferry_last_error());
    }
    return first->status != FERRY_ERR_RESOURCE;
}

/* Makes it this thread's last error again. */
static inline ferry_status first_error_return(const first_error *first)
{
    if (first->status != FERRY_OK)
        (void)error_set(first->status, "%s", first->text);
    return first->status;
}

#endif
