/* The slots for windows, on UCP's remote memory access. */
#ifndef UCX_WINDOWS_H
#define UCX_WINDOWS_H

#include "transport.h"

ferry_status windows_create(ferry_region *region);
void windows_free(ferry_region *region, bool failed);
ferry_status windows_put(ferry_access *access);
ferry_status windows_get(ferry_access *access);
ferry_status windows_flush(ferry_access *access);

/* Remote keys belong to the worker, so they go before it does. The memory goes after it. */
void windows_forget_keys(transport *t);
void windows_free_all(transport *t);

#endif
