/* What every kernel does around its own work, and the macros that make their entry points. */
#ifndef CUDASYM_ENTRY_CUH
#define CUDASYM_ENTRY_CUH

#include "bulk.cuh"
#include "exchange.cuh"
#include "low_latency.cuh"

/* `work` syncs the block before it returns, and says whether it finished. A block that gave up
 * stays silent, or a late peer would take its next call for this one. */
template <typename Work> DEVICE void run_kernel(Call call, Work work)
{
    Counters counters = load_counters(call);
    if (counters.ll == 0)
        return;
    const bool finished = work(counters);
    if (thread_index() == 0)
        store_counters(call, finished ? counters : Counters{});
}

#define RUN_LOW_LATENCY run_low_latency
#define RUN_BARRIERS run_bulk
#define DEFINE_KERNEL(collective, name, pattern, protocol, reach)       \
    KERNEL(ferry_##collective##_##name)                                 \
    {                                                                   \
        run_kernel(arguments, [&](Counters &counters) {                 \
            return RUN_##protocol<pattern, reach>(arguments, counters); \
        });                                                             \
    }

#define DEFINE_EXCHANGE                                                                    \
    KERNEL_OF(ferry_exchange, exchange_arguments)                                          \
    {                                                                                      \
        run_kernel(arguments.call,                                                         \
                   [&](Counters &counters) { return run_exchange(arguments, counters); }); \
    }

#endif
