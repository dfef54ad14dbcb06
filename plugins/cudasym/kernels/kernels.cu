/* The entry points of the eleven kernels. */
#include "bulk.cuh"
#include "low_latency.cuh"

template <kernel_pattern Pattern, kernel_protocol Protocol, kernel_reach Reach>
DEVICE void run_kernel(Call call)
{
    /* A block that gave up stays silent, or a late peer would take its next call for this one. */
    Counters counters = load_counters(call);
    if (counters.ll == 0)
        return;
    counters.calls++;
    bool finished;
    if constexpr (Protocol == LOW_LATENCY)
        finished = run_low_latency<Pattern, Reach>(call, counters);
    else
        finished = run_bulk<Pattern, Reach>(call, counters);
    if (thread_index() == 0)
        store_counters(call, finished ? counters : Counters{});
}

#define DEFINE_KERNEL(collective, name, pattern, protocol, reach) \
    KERNEL(ferry_##collective##_##name)                           \
    {                                                             \
        run_kernel<pattern, protocol, reach>(arguments);          \
    }
EACH_KERNEL(DEFINE_KERNEL)
