/* Finds that memory or descriptors are short, if it can before UCX does: UCX may then end the
 * process, or try again for ever, and tells only its log. */
#ifndef UCX_SHORTAGE_H
#define UCX_SHORTAGE_H

#include <stdatomic.h>
#include <stdbool.h>

typedef enum { NO_SHORTAGE, OF_DESCRIPTORS, OF_MEMORY } shortage;

/* UCX ends the process if it lacks a descriptor for its thread, or to activate a transport. */
enum { DESCRIPTORS_TO_START = 16, DESCRIPTORS_TO_CONNECT = 4 };
/* And if it cannot grow its largest pool, by 128 of TCP's segments. */
enum { SPARE_MEBIBYTES = 80 };

/* Which is short, if any, of that many descriptors and the spare memory. */
shortage shortage_find(int descriptors);
/* Whether a limit of the process's may refuse it memory. */
bool shortage_is_memory_limited(void);

/* For one that UCX has met, from any thread. Its log names no worker, so this concerns them all. */
void shortage_note(shortage kind);
extern atomic_uint shortage_count;
extern _Atomic shortage shortage_latest;

#endif
