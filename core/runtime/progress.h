/* Moves a world's work along. */
#ifndef RUNTIME_PROGRESS_H
#define RUNTIME_PROGRESS_H

#include "runtime/instance.h"

/* Does what can be done without waiting, and returns whether that was anything. In a failed world
 * it leaves no request running. */
bool progress(world *w);

#endif
