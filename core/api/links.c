/* The entry point that times the links between ranks. */
#include "survey/links.h"
#include "api/check.h"
#include "fault/timeout.h"

ferry_status ferry_measure_links(ferry_comm *comm, size_t bytes, double *latency, double *bandwidth)
{
    WAITING_IN("measure_links");
    TRY(check_given("measure_links", comm, "the communicator"));
    TRY(check_size("measure_links", bytes, 1, &bytes));
    TRY(check_given("measure_links", latency, "the matrix of latencies"));
    TRY(check_given("measure_links", bandwidth, "the matrix of bandwidths"));
    TRY(world_enter(comm->world));
    return world_leave(comm->world, links_measure(comm, bytes, latency, bandwidth));
}
