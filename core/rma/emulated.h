/* Emulated RMA: the core carries puts and gets that no plugin serves as messages, at the fence. */
#ifndef RMA_EMULATED_H
#define RMA_EMULATED_H

#include "comm/region.h"

typedef struct emulated_window emulated_window;

ferry_status emulated_create(ferry_comm *comm, const region *memory, emulated_window **created);
/* NULL is ignored. */
void emulated_destroy(emulated_window *self);

/* Local: keeps an access for the next fence. */
ferry_status emulated_queue(emulated_window *self, const window_access *access);
/* Collective. An error fails the world. */
ferry_status emulated_fence(emulated_window *self);

#endif
