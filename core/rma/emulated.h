/* A window that no plugin serves: the core carries its puts and gets as messages, at the fence. */
#ifndef RMA_EMULATED_H
#define RMA_EMULATED_H

#include "comm/region.h"

typedef struct carried carried;

ferry_status carried_create(ferry_comm *comm, const region *memory, carried **created);
/* NULL is ignored. */
void carried_destroy(carried *self);

/* Local: keeps an access for the next fence. */
ferry_status carried_note(carried *self, const window_access *access);
/* Collective. An error fails the world. */
ferry_status carried_fence(carried *self);

#endif
