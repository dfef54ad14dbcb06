/* Checks that the ranks have equal values of the settings that are declared `agreed`. */
#ifndef COMM_AGREE_H
#define COMM_AGREE_H

#include "runtime/bootstrap.h"

/* A token for a vote: equal where those values are. `section` may be NULL. */
uint64_t agree_token(uint64_t token, const settings_section *section);

/* Collective, after a vote whose tokens differed: FERRY_ERR_MISMATCH with the first of the
 * section's settings that differs, or FERRY_OK if none does. */
ferry_status agree_explain(bootstrap_group *all, const settings_section *section);

#endif
