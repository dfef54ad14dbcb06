/* Times the links between ranks. */
#ifndef SURVEY_LINKS_H
#define SURVEY_LINKS_H

#include "runtime/comm.h"

/* As ferry_measure_links(), with the world entered. Its errors are those of fail_world_on_error().
 */
ferry_status links_measure(ferry_comm *comm, size_t bytes, double *latency, double *bandwidth);

#endif
