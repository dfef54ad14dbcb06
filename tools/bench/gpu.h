/* The little of the CUDA driver that timing device memory needs, loaded at run time. */
#ifndef TOOLS_BENCH_GPU_H
#define TOOLS_BENCH_GPU_H

#include <stdbool.h>
#include <stddef.h>

/* Gives this thread a GPU, by its local rank, and a stream on it. Returns why not, or NULL. */
const char *gpu_open(int local_rank, void **stream);

/* Each waits for the stream. */
bool gpu_upload(void *stream, void *device, const void *host, size_t bytes);
bool gpu_download(void *stream, void *host, const void *device, size_t bytes);
bool gpu_wait(void *stream);

#endif
