/* Times calls in batches. Every call of a batch has buffers of its own, which are filled before the
 * clock starts and checked after it stops. */
#include "bench/timer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    BATCH_BYTES = 128 << 10,
    BATCH_CALLS_MAX = 256,
    BATCH_PLANS_MAX = 16,
    WARMING_CALLS = 8, /* in which a backend may try its ways, and touch its memory */
    BATCHES_MIN = 3,
    BATCHES_MAX = 1000,
    LINE = 64
};

typedef struct {
    const bench_site *site;
    bench_turn turn;
    size_t *counts;                     /* an entry a rank for the turn, and then for each holder */
    size_t in_bytes, call_bytes, calls; /* a call's input, that with its output, and a batch */
    char *host;                         /* where the data is filled and checked */
    char *buffers;                      /* what the calls are given */
    char *heap;
    ferry_window *window;
    bench_holder holders[BATCH_CALLS_MAX];
    double batches[BATCHES_MAX];
} timer;

static double now(void)
{
    struct timespec time;
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static ferry_status give_up(const bench_site *site, const char *why)
{
    (void)ferry_abort(site->world, why);
    return ferry_comm_status(site->world, NULL);
}

ferry_status site_open(bench_site *site, ferry_comm *world, memory_kind memory)
{
    *site = (bench_site){.world = world, .memory = memory, .comm = world};
    if (memory != MEMORY_DEVICE)
        return FERRY_OK;
    const char *const problem = gpu_open(ferry_local_rank(world, ferry_rank(world)), &site->stream);
    return problem ? give_up(site, problem)
                   : ferry_comm_on_device(world, site->stream, &site->comm);
}

static size_t in_lines(size_t bytes)
{
    return (bytes / LINE + 1) * LINE;
}

static bench_turn turn_of(timer *self, size_t call)
{
    bench_turn turn = self->turn;
    turn.turn += (unsigned)call;
    turn.holder = &self->holders[call];
    return turn;
}

static ferry_status timer_open(timer *self, const bench_site *site, bench_cell cell)
{
    const int ranks = ferry_size(site->world);
    const size_t share = cell.count * ferry_type_size(cell.type);
    self->site = site;
    self->in_bytes = in_lines(share * call_in_shares(cell.call, ranks));
    self->call_bytes = self->in_bytes + in_lines(share * call_out_shares(cell.call, ranks));
    self->calls = BATCH_BYTES / self->call_bytes + 1;
    const size_t most = cell.call.form == PLANNED ? BATCH_PLANS_MAX : BATCH_CALLS_MAX;
    self->calls = self->calls < most ? self->calls : most;

    const size_t bytes = self->calls * self->call_bytes;
    self->counts = calloc((1 + self->calls) * (size_t)ranks, sizeof *self->counts);
    const memory_kind memory =
        site->memory == MEMORY_HEAP && call_needs_window(cell.call) ? MEMORY_WINDOW : site->memory;
    if (memory != MEMORY_WINDOW)
        self->heap = aligned_alloc(LINE, bytes);
    if (!self->counts || (memory != MEMORY_WINDOW && !self->heap))
        return give_up(site, "there is no memory for the buffers");
    if (memory != MEMORY_HEAP)
        TRY(ferry_window_create(site->comm, bytes, &self->window));
    self->buffers = self->window ? ferry_window_base(self->window) : self->heap;
    self->host = self->heap ? self->heap : self->buffers;
    for (int rank = 0; rank < ranks; rank++)
        self->counts[rank] = cell.count;
    self->turn = (bench_turn){site->comm,   cell.call, cell.type,    cell.count,
                              self->counts, NULL,      self->window, 0};
    for (size_t call = 0; call < self->calls; call++) {
        self->holders[call].counts = self->counts + (1 + call) * (size_t)ranks;
        const bench_turn turn = turn_of(self, call);
        TRY(call_prepare(&turn));
    }
    return FERRY_OK;
}

/* Between the host's memory and the kind that the site times. */
static ferry_status carry(const bench_site *site, bool to_site, void *to, const void *from,
                          size_t bytes)
{
    if (site->memory == MEMORY_DEVICE)
        return (to_site ? gpu_upload : gpu_download)(site->stream, to, from, bytes)
                   ? FERRY_OK
                   : give_up(site,
                             to_site ? "a copy to the GPU failed" : "a copy from the GPU failed");
    if (to != from)
        memcpy(to, from, bytes);
    return FERRY_OK;
}

static ferry_status fill(timer *self)
{
    for (size_t call = 0; call < self->calls; call++) {
        const bench_turn turn = turn_of(self, call);
        char *const in = self->host + call * self->call_bytes;
        call_fill(&turn, in, in + self->in_bytes);
        if (turn.holder->plan)
            TRY(carry(self->site, true, ferry_plan_input(turn.holder->plan), in,
                      turn.count * ferry_type_size(turn.type)));
    }
    return carry(self->site, true, self->buffers, self->host, self->calls * self->call_bytes);
}

/* Brings a result that the call holds elsewhere to its output on the host. */
static ferry_status collect(const timer *self, const bench_turn *turn, void *out)
{
    const size_t bytes = call_out_shares(turn->call, ferry_size(turn->comm)) * turn->count *
                         ferry_type_size(turn->type);
    bench_holder *const holder = turn->holder;
    if (holder->allocated)
        memcpy(out, holder->allocated, bytes);
    free(holder->allocated);
    holder->allocated = NULL;
    return holder->plan ? carry(self->site, false, out, ferry_plan_result(holder->plan), bytes)
                        : FERRY_OK;
}

static ferry_status check(timer *self)
{
    TRY(carry(self->site, false, self->host, self->buffers, self->calls * self->call_bytes));
    TRY(ferry_comm_status(self->site->comm, NULL));
    for (size_t call = 0; call < self->calls; call++) {
        const bench_turn turn = turn_of(self, call);
        char *const out = self->host + call * self->call_bytes + self->in_bytes;
        if (turn.call.form == ALLOCATING && !call_allocated_rightly(&turn))
            return give_up(self->site, "a result's length is wrong");
        TRY(collect(self, &turn, out));
        if (!call_is_right(&turn, out))
            return give_up(self->site, "a result is wrong");
    }
    return FERRY_OK;
}

static ferry_status time_batch(timer *self, double *seconds)
{
    const bench_site *const site = self->site;
    TRY(fill(self));
    if (call_needs_window(self->turn.call))
        TRY(ferry_fence(self->window));
    /* The second finds all ranks awake. */
    TRY(ferry_barrier(site->world));
    TRY(ferry_barrier(site->world));
    const double start = now();
    for (size_t call = 0; call < self->calls; call++) {
        const bench_turn turn = turn_of(self, call);
        char *const in = self->buffers + call * self->call_bytes;
        TRY(call_make(&turn, in, in + self->in_bytes));
    }
    if (site->memory == MEMORY_DEVICE && !gpu_wait(site->stream))
        return give_up(site, "the GPU's stream failed");
    *seconds =
        (now() - start) / (double)self->calls / (call_is_round_trip(self->turn.call) ? 2 : 1);

    /* Before the check, which would take a core from a rank that is still being timed. */
    TRY(ferry_allreduce(site->world, seconds, seconds, 1, FERRY_FLOAT64, FERRY_MAX));
    TRY(check(self));
    self->turn.turn += (unsigned)self->calls;
    return FERRY_OK;
}

static int by_value(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

static ferry_status take_turns(ferry_comm *world, timer *timers, int count, double duration,
                               double *seconds)
{
    for (int i = 0; i < count; i++)
        while (timers[i].turn.turn < (duration > 0 ? WARMING_CALLS : 1))
            TRY(time_batch(&timers[i], &seconds[i]));
    const double end = now() + duration;
    size_t batches = 0;
    for (int going = 1; going; batches++) {
        for (int i = 0; i < count; i++)
            TRY(time_batch(&timers[i], &timers[i].batches[batches]));
        going = batches + 1 < BATCHES_MIN || (batches + 1 < BATCHES_MAX && now() < end);
        TRY(ferry_bcast(world, &going, 1, FERRY_TYPE_OF(&going), 0));
    }
    for (int i = 0; i < count; i++) {
        qsort(timers[i].batches, batches, sizeof(double), by_value);
        seconds[i] = timers[i].batches[batches / 2];
    }
    return FERRY_OK;
}

/* A failed world has let go of the buffers, and frees its windows and plans when it ends. */
static ferry_status timer_close(timer *self, ferry_status status)
{
    for (size_t call = 0; call < self->calls; call++) {
        free(self->holders[call].allocated);
        if (status == FERRY_OK)
            status = ferry_plan_free(self->holders[call].plan);
    }
    free(self->heap);
    free(self->counts);
    return status == FERRY_OK ? ferry_window_free(self->window) : status;
}

ferry_status time_cell(const bench_site *sites, int count, bench_cell cell, double duration,
                       double *seconds)
{
    timer timers[SITES_MAX] = {0};
    ferry_status status = FERRY_OK;
    for (int i = 0; i < count && status == FERRY_OK; i++)
        status = timer_open(&timers[i], &sites[i], cell);
    if (status == FERRY_OK)
        status = take_turns(sites->world, timers, count, duration, seconds);

    for (int i = 0; i < count && status != FERRY_OK; i++) {
        char why[512];
        (void)snprintf(why, sizeof why, "%s", ferry_last_error());
        (void)give_up(&sites[i], why);
    }
    for (int i = 0; i < count; i++)
        status = timer_close(&timers[i], status);
    return status;
}
