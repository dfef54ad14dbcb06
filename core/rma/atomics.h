/* Carries out atomic accesses on memory that this process has. */
#ifndef RMA_ATOMICS_H
#define RMA_ATOMICS_H

#include "rma/access.h"
#include "runtime/comm.h"

/* The parts of a window that ranks share. */
typedef struct {
    ferry_comm *comm; /* of those ranks; NULL if only its owner touches a part */
    void **locks;     /* for each of them, from window_part() */
} shared_parts;

/* `place` is where the access begins, in the part of that rank of the sharers. It may wait for one
 * of them, and fails only with the world. */
ferry_status atomics_apply(const shared_parts *parts, int part, char *place,
                           const window_access *access);

/* Whether its elements are integers or bytes. */
bool atomics_on_integers(const window_access *access);
/* What an update makes of one such element. */
uint64_t atomics_result(const window_access *update, uint64_t old, uint64_t operand);

#endif
