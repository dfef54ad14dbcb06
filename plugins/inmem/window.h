/* Windows: memory that every rank has mapped, so that a put or a get is a plain copy. */
#ifndef INMEM_WINDOW_H
#define INMEM_WINDOW_H

#include "hub.h"

/* Where bytes of a peer's lie in this process, if that is in a window; else NULL. */
void *window_find(const hub *self, int peer, uintptr_t address, size_t bytes);
/* Whether bytes of this rank's lie in a window that all ranks of the view have. */
bool window_is_shared(const hub *self, const ferry_view *view, const void *buffer, size_t bytes);
/* After a failure: other processes see no more of what this rank writes to its windows, and it sees
 * no more of what that peer writes under its claim. Returns false if the system refuses. */
bool window_withdraw(const hub *self, int peer, uintptr_t claim);

ferry_status inmem_window_create(ferry_region *region);
void inmem_window_free(ferry_region *region, bool failed);
ferry_status inmem_put(ferry_access *access);
ferry_status inmem_get(ferry_access *access);
ferry_status inmem_flush(ferry_access *access);

#endif
