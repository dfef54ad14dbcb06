/* Times one call at one size, and checks every result. All of it is collective. After an error the
 * world has failed, and ferry_last_error() says why. */
#ifndef TOOLS_BENCH_TIMER_H
#define TOOLS_BENCH_TIMER_H

#include "bench/calls.h"

typedef enum { MEMORY_HEAP, MEMORY_WINDOW, MEMORY_DEVICE } memory_kind;

/* Where calls are made. */
typedef struct {
    ferry_comm *world;
    memory_kind memory;
    ferry_comm *comm; /* the world, or the same on the device */
    void *stream;
} bench_site;

typedef struct {
    bench_call call;
    ferry_type type;
    size_t count;
} bench_cell;

ferry_status site_open(bench_site *site, ferry_comm *world, memory_kind memory);

enum { SITES_MAX = 2 };

/* Takes turns between the sites for about `duration` seconds, so that they meet the same noise, and
 * gives each one's seconds a call: the median over batches of the slowest rank's mean. */
ferry_status time_cell(const bench_site *sites, int count, bench_cell cell, double duration,
                       double *seconds);

/* ---- gpu.c: the CUDA driver, loaded at run time ---- */

/* Gives this thread a GPU, by its local rank, and a stream on it. Returns why not, or NULL. */
const char *gpu_open(int local_rank, void **stream);

/* Each waits for the stream. */
bool gpu_upload(void *stream, void *device, const void *host, size_t bytes);
bool gpu_download(void *stream, void *host, const void *device, size_t bytes);
bool gpu_wait(void *stream);

#endif
