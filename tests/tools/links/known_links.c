/* Preloaded in place of the measurement, so that the report's right text is known. Ranks 0 and 1
 * share a host, and rank 2 shares their switch. */
#include <ferry/ferry.h>

#include <string.h>

ferry_status ferry_measure_links(ferry_comm *comm, size_t bytes, double *latency, double *bandwidth)
{
    static const double seconds[4][4] = {{0, 1e-6, 5e-6, 9e-6},
                                         {1e-6, 0, 5e-6, 9e-6},
                                         {5e-6, 5e-6, 0, 9e-6},
                                         {9e-6, 50e-6, 9e-6, 0}};
    static const double rates[4][4] = {
        {0, 9e9, 2e9, 1e8}, {8e9, 0, 2e9, 1e8}, {5e8, 2e9, 0, 1e8}, {1e8, 1e8, 1e8, 0}};
    if (ferry_size(comm) != 4 || bytes != 1 << 20)
        return FERRY_ERR_ARGUMENT;
    memcpy(latency, seconds, sizeof seconds);
    memcpy(bandwidth, rates, sizeof rates);
    return FERRY_OK;
}
