/* Ferry's windows as MPI's. */
#ifndef MPI_WINDOWS_H
#define MPI_WINDOWS_H

#include <ferry/plugin.h>

/* The slots of the same names. */
ferry_status windows_create(ferry_region *region);
void windows_free(ferry_region *region, bool failed);
ferry_status windows_put(ferry_access *access);
ferry_status windows_get(ferry_access *access);
ferry_status windows_flush(ferry_access *access);

#endif
