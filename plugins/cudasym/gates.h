/* A gate is a word of shared host memory at which a rank's stream waits until a peer's stream opens
 * it. Passing closes it again, so a graph can be replayed.
 *
 * Such a wait has no deadline and sees no alarm. A thread therefore keeps watch as a kernel's spin
 * would, and after any failure breaks this rank's gates, which then stay open. */
#ifndef CUDASYM_GATES_H
#define CUDASYM_GATES_H

#include "device.h"
#include "memory_operations.h"

/* A rank has one of each kind for each peer. */
typedef enum {
    GATE_FULL,  /* the peer has filled this rank's mailbox */
    GATE_EMPTY, /* the peer has emptied its own; open at first */
    GATE_KINDS
} gate_kind;

typedef struct gates gates;

/* Collective, with the same outcome on all ranks; after an error, close them. */
ferry_status gates_create(gates **made, const device *owner);
/* Local. Ignores NULL. */
void gates_destroy(gates *self);

/* `peers` has a bit for each. */
void gates_open(const gates *self, memory_operations *batch, gate_kind kind, uint32_t peers);
void gates_pass(gates *self, memory_operations *batch, gate_kind kind, uint32_t peers,
                const kernel_arguments *launch);

#endif
