/* Stores a word in each rank's memory, as the other kernels do their flags, and does not wait. */
#include "link_check.h"

#include <machine.cuh>

KERNEL_OF(ferry_link_check, link_check_arguments)
{
    store_relaxed(arguments.words[thread_index()], 1);
}
