/* Start-up through an allgather that the caller supplies. */
#include "base/error.h"
#include "boot/source.h"

static ferry_status exchange_allgather(ferry_boot *boot, const void *mine, void *all, size_t bytes)
{
    const ferry_options *options = boot->state;
    const int result = options->exchange(mine, all, bytes, options->exchange_context);
    if (result != 0)
        return error_set(FERRY_ERR_TRANSPORT,
                         "start-up: the options' exchange function returned %d on rank %d", result,
                         boot->rank);
    return FERRY_OK;
}

ferry_status exchange_open(const ferry_options *options, ferry_boot *boot)
{
    boot->rank = options->rank;
    boot->size = options->ranks;
    boot->state = (void *)options; /* only read, and only during ferry_init() */
    boot->allgather = exchange_allgather;
    return FERRY_OK;
}
