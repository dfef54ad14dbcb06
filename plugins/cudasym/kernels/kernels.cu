/* The entry points of the kernels. */
#include "entry.cuh"

EACH_KERNEL(DEFINE_KERNEL)
DEFINE_EXCHANGE

KERNEL_OF(ferry_fill_backlog, backlog_arguments)
{
    fill_backlog(arguments);
}
