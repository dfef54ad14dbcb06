/* What the stand-in offers a test beyond the driver's own calls. */
#ifndef STANDIN_PROBES_H
#define STANDIN_PROBES_H

#include <stdbool.h>
#include <stddef.h>

/* The exit status after a use of the driver or of memory that is undefined on a GPU. */
enum { STANDIN_VIOLATION = 70 };

#define STANDIN_PROBE __attribute__((visibility("default")))

/* For the stand-in of another library: a kernel that is a function, and returns a CUresult. It is
 * called round after round until it sets *finished, and returns whether it advanced. It calls no
 * entry point of the driver, and gets at device memory by standin_reach(). */
STANDIN_PROBE int standin_launch(void *stream, bool (*step)(void *argument, bool *finished),
                                 void *argument);
STANDIN_PROBE char *standin_reach(const void *address, size_t bytes);

/* Streams, events, modules, graphs, handles, allocations, reservations and mappings. */
STANDIN_PROBE size_t standin_living_objects(void);
/* The bytes that this process's kernels have stored so far. */
STANDIN_PROBE size_t standin_stored_bytes(void);
/* Makes the nth call from now that can run out of memory do so; 0 for none. Returns whether the
 * failure that was last asked for has happened. */
STANDIN_PROBE bool standin_fail_call(unsigned nth);
/* With `faulty`, the switch gives each multicast increment only to the last GPU of its group.
 * Returns how many it has treated so since the last call. */
STANDIN_PROBE unsigned standin_drop_increments(bool faulty);

#endif
