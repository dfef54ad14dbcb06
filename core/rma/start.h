/* Starts each access on its way. */
#ifndef RMA_START_H
#define RMA_START_H

#include "rma/window.h"

/* With the world entered. Their errors are those of fail_world_on_error(). */
ferry_status window_start_copy(ferry_window *self,
                               const window_access *access); /* a put or a get */
ferry_status window_start_atomic(ferry_window *self, const window_access *access);

#endif
