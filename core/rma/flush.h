/* Completes a window's accesses: flushes and fences. */
#ifndef RMA_FLUSH_H
#define RMA_FLUSH_H

#include "rma/window.h"

/* As in ferry.h, with the world entered. Their errors are those of fail_world_on_error(). */
ferry_status window_flush(ferry_window *self, int rank, bool only_local);
ferry_status window_iflush_local(ferry_window *self, int rank, ferry_request **request);
ferry_status window_fence(ferry_window *self);

#endif
