/* A communicator's state for collectives, and what the files of this folder ask of the dispatch. */
#ifndef COLLECTIVES_ENGINE_H
#define COLLECTIVES_ENGINE_H

#include "collectives/queue.h"
#include "collectives/table.h"

typedef struct engine {
    bool checked;     /* calls are compared */
    uint32_t forced;  /* a bit for each collective that is not offered to plugins */
    uint64_t agreed;  /* on a device, the signature of the last blocking call that was compared */
    list comparisons; /* those that are running for the device communicator above this one */
    queue checks, work;
    host_map map; /* zero where there cannot be two levels */
} engine;

/* As collective_start(), for a phase on a hidden communicator: its whole has been checked. */
ferry_status collective_start_phase(ferry_request *request);

/* Where the algorithms for this communicator run. */
setup engine_setup(const ferry_comm *comm);

#endif
