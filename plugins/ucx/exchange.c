/* Records are padded to the longest, since each knows its own length. */
#include "exchange.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

uint64_t namespace_at(const char *path)
{
    struct stat found;
    return stat(path, &found) == 0 ? found.st_ino : 0;
}

ferry_status out_of_memory(const ferry_instance *instance, const char *purpose)
{
    instance->core->error(FERRY_ERR_RESOURCE, "out of memory for %s", purpose);
    return FERRY_ERR_RESOURCE;
}

ferry_status exchange_greatest(ferry_view *view, uint64_t *number)
{
    uint64_t *all = calloc((size_t)view->size, sizeof *all);
    if (!all)
        return out_of_memory(view->instance, "what the ranks tell each other");
    const ferry_status status = view->instance->core->allgather(view, number, all, sizeof *all);
    for (int rank = 0; rank < view->size; rank++)
        if (all[rank] > *number)
            *number = all[rank];
    free(all);
    return status;
}

ferry_status exchange_records(ferry_view *view, const void *mine, size_t bytes, records *got)
{
    uint64_t stride = bytes;
    ferry_status status = exchange_greatest(view, &stride);
    if (status != FERRY_OK)
        return status;

    unsigned char *padded = calloc(1, stride);
    unsigned char *all = calloc((size_t)view->size, stride);
    if (padded && all) {
        memcpy(padded, mine, bytes);
        status = view->instance->core->allgather(view, padded, all, stride);
    } else {
        status = out_of_memory(view->instance, "UCX's addresses");
    }
    free(padded);
    if (status == FERRY_OK)
        *got = (records){.all = all, .stride = stride};
    else
        free(all);
    return status;
}
