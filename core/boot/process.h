/* A launcher's rank is one process, which makes one world at a time. */
#ifndef BOOT_PROCESS_H
#define BOOT_PROCESS_H

#include "boot/launcher.h"

/* The turn orders threads that make worlds at once, whose exchanges would otherwise mix. */
bool process_try_turn(void);
void process_take_turn(void);
void process_end_turn(void);

/* Claims the rank for this process until it exits or execs. Children inherit the launcher's
 * variables and connections, and would otherwise speak in their parent's name. Needs the turn. */
ferry_status process_claim_rank(const announcement *ranks, const char *token);

#endif
