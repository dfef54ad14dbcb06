/* Copies a long message straight from the sender's buffer to the receiver's. */
#ifndef INMEM_COPY_H
#define INMEM_COPY_H

#include "protocol.h"

/* The receiver's side. The passage's `out` is ready to say DONE; `source` is the sender's buffer.
 */
void copy_start(hub *self, passage *receive, uintptr_t source);
bool copy_progress(hub *self);

/* The sender's side, on a HELP. */
void copy_help(hub *self, const label *about, const terms *said);

#endif
