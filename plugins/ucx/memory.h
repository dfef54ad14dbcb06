/* Registered memory: ranges that UCX pins once, and not for each transfer. */
#ifndef UCX_MEMORY_H
#define UCX_MEMORY_H

#include "transport.h"

typedef struct pin {
    uintptr_t start;
    size_t bytes;
    ucp_mem_h handle;
    unsigned references; /* its registration's, and one for each pending operation that uses it */
} pin;

ferry_status memory_register(ferry_instance *instance, void *base, size_t bytes);
void memory_deregister(ferry_instance *instance, void *base, size_t bytes);
void memory_deregister_all(transport *t);

/* A pin that holds the whole buffer, or NULL. Among ranges that overlap it may miss one. */
pin *memory_find(const transport *t, const void *buffer, size_t bytes);
void memory_release(transport *t, pin *used);

#endif
