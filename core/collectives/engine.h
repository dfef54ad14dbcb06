/* A communicator's state for collectives. */
#ifndef COLLECTIVES_ENGINE_H
#define COLLECTIVES_ENGINE_H

#include "collectives/queue.h"
#include "collectives/table.h"

typedef struct engine {
    bool checked;        /* calls are compared */
    bool runs_ahead;     /* the transport's collectives may need a closing */
    bool prefers_levels; /* to the transport's collectives, for some calls */
    bool withholds;      /* some calls from the transport: for that reason, or as `forced` */
    bool is_direct;      /* each call goes straight to its transport, the only plugin */
    uint32_t forced;     /* a bit for each collective that is not offered to plugins */
    uint64_t agreed;  /* on a device, the signature of the last blocking call that was compared */
    list comparisons; /* those that are running for the device communicator above this one */
    queue checks, work, closing;
    domain_map map; /* zero where there cannot be two levels */
} engine;

/* Where the algorithms for this communicator run. */
setup engine_setup(const ferry_comm *comm);

#endif
