/* Staging buffers, which hold packed data on its way. Each would be fresh pages from malloc(), so
 * some are kept for the next message. */
#ifndef MPI_BASE_STAGING_H
#define MPI_BASE_STAGING_H

#include <stddef.h>

/* Aligned to a cache line, or NULL. */
void *staging_take(size_t bytes);
/* NULL is ignored. */
void staging_give_back(void *buffer);

/* Frees those that were kept. */
void staging_close(void);

#endif
