/* Allgathers of numbers, and of opaque records whose lengths differ: addresses and remote keys. */
#ifndef UCX_EXCHANGE_H
#define UCX_EXCHANGE_H

#include <ferry/plugin.h>

typedef struct {
    unsigned char *all; /* free it with free() */
    size_t stride;
} records;

/* Both are collective, where the core's allgather may be called. */
/* Replaces each rank's number with the greatest of them. */
ferry_status exchange_greatest(ferry_view *view, uint64_t *number);
/* After an error there is nothing to free. */
ferry_status exchange_records(ferry_view *view, const void *mine, size_t bytes, records *got);

static inline const void *record_of(const records *got, int rank)
{
    return got->all + (size_t)rank * got->stride;
}

/* A number that is equal for two processes that share the namespace at this path; 0 if unknown. */
uint64_t namespace_at(const char *path);

ferry_status out_of_memory(const ferry_instance *instance, const char *purpose);

#endif
