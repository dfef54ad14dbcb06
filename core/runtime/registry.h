/* Memory that will be used again, of which every plugin that wants to is told. */
#ifndef RUNTIME_REGISTRY_H
#define RUNTIME_REGISTRY_H

#include "runtime/instance.h"

/* Whose a range is, so that the program cannot take back a window's or a plan's. */
typedef enum { REGISTERED_BY_PROGRAM, REGISTERED_BY_CORE, REGISTERED_BY_ALLOC } registrant;

/* After an error no plugin holds the range. */
ferry_status registry_add(world *w, registrant by, void *base, size_t bytes);
/* Adds a range of new memory, from the first plugin that gives it or else from the heap. The memory
 * is freed with the range. */
ferry_status registry_allocate(world *w, size_t bytes, void **base);
/* Takes back the latest range that starts at `base`, and returns whether there was one. */
bool registry_remove(world *w, registrant by, void *base);
void registry_clear(world *w);

/* Tells an instance that has just opened of every range, and takes them back before it closes. */
ferry_status registry_introduce(instance *self);
void registry_withdraw(instance *self);

#endif
