/* The kernels that the benchmark compares with. */
#include <machine.cuh>

KERNEL(baseline_empty)
{
    (void)arguments;
}

/* Adds up `ranks` vectors of floats that lie one after another. */
KERNEL(baseline_sum)
{
    const uint64_t step = uint64_t(block_count()) * thread_count() * sizeof(float);
    uint64_t at = (uint64_t(block_index()) * thread_count() + thread_index()) * sizeof(float);
    for (; at < arguments.bytes; at += step) {
        float sum = 0;
        for (uint32_t rank = 0; rank < arguments.ranks; rank++)
            sum += load<float>(arguments.in.local + rank * arguments.bytes + at);
        store(arguments.out.local + at, sum);
    }
}
