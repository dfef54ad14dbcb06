/* Runs kernels. Every GPU thread is a fiber, and the seed decides when each runs: blocks and single
 * threads fall behind for long stretches, and any access may hand over to another thread. */
#include "standin.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

enum { STACK_BYTES = 1 << 15, BARRIERS_IN_A_BLOCK = 16 };

typedef struct fiber {
    void *resume[5];
    struct fiber *next_spare;
    enum { READY, POLLING, AT_BARRIER, DONE } state;
    uint32_t stall, barrier;
} fiber;

typedef struct {
    uint32_t waiting, expected;
    bool any_false, verdict;
} barrier;

typedef struct {
    fiber *fibers[THREADS_MAX]; /* NULL until the block has a multiprocessor */
    barrier barriers[BARRIERS_IN_A_BLOCK];
    uint32_t done, stall;
    bool finished;
    uint64_t memory[SIMULATED_BLOCK_BYTES / sizeof(uint64_t)];
    store_buffer stores;
} block;

struct grid {
    uint32_t finished;
    block blocks[];
};

simulated_position simulated_now;
static struct {
    const operation *launch;
    CUdevice gpu;
    block *block;
    fiber *fiber;
} running;
static void *scheduler[5];
static fiber *spares;

/* ---- Fibers. swapcontext() would make a system call each time. ------------------------------- */

/* Other code runs inside these, so their callers must assume nothing about registers. */
#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif

static OPAQUE void jump(void **to)
{
    __builtin_longjmp(to, 1);
}

static OPAQUE void transfer(void **from, void **to)
{
    if (__builtin_setjmp(from) == 0)
        jump(to);
}

static void yield(int state)
{
    running.fiber->state = state;
    transfer(running.fiber->resume, scheduler);
}

static void fiber_main(void)
{
    for (;;) {
        yield(DONE);
        running.launch->function->kernel(&running.launch->arguments);
    }
}

static OPAQUE void enter_context(const ucontext_t *context)
{
    if (__builtin_setjmp(scheduler) == 0)
        setcontext(context);
}

static fiber *fiber_take(void)
{
    if (!spares) {
        static ucontext_t context;
        getcontext(&context);
        context.uc_stack.ss_size = STACK_BYTES;
        context.uc_stack.ss_sp = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
        if (context.uc_stack.ss_sp == MAP_FAILED)
            violation("out of host memory");
        /* Stacks of one size would all compete for the same sets of the cache. */
        context.uc_stack.ss_size -= 64 * random_below(128);
        makecontext(&context, fiber_main, 0);
        spares = running.fiber = must_allocate(sizeof *spares);
        enter_context(&context);
    }
    fiber *const taken = spares;
    spares = taken->next_spare;
    taken->state = READY;
    return taken;
}

/* ---- What a kernel's thread calls ------------------------------------------------------------ */

CUdevice running_gpu(void)
{
    return running.gpu;
}

store_buffer *running_stores(void)
{
    return &running.block->stores;
}

void running_may_yield(void)
{
    const uint32_t draw = random_below(1024);
    if (draw < 2)
        running.fiber->stall = random_below(12);
    if (draw < 32)
        yield(READY);
}

void simulated_pause(void)
{
    yield(POLLING);
}

bool simulated_agrees(uint32_t number, uint32_t threads, bool mine)
{
    if (number >= BARRIERS_IN_A_BLOCK || threads % WARP_THREADS != 0)
        violation("there is no barrier %u of %u threads", number, threads);
    barrier *const at = &running.block->barriers[number];
    at->any_false |= !mine;
    at->expected = threads;
    at->waiting++;
    running.fiber->barrier = number;
    yield(AT_BARRIER);
    return at->verdict;
}

void *simulated_block_memory(void)
{
    return running.block->memory;
}

uint64_t simulated_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(
        variable_is("STANDIN_CLOCK", "engine") ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* ---- The scheduler -------------------------------------------------------------------------- */

/* Stands for nearly 2^32 epochs that used none of the slots which a test looks at. Every rank's
 * block makes the same jump at the same launch, and parity is kept. */
static void skip_a_lap(const operation *launch, uint32_t index)
{
    const CUdeviceptr at = launch->arguments.control.local + index * sizeof(block_head);
    block_head *const head = (block_head *)memory_reach(running.gpu, at, sizeof *head);
    if (head->ll_epoch >= 4 && head->ll_epoch < INT32_MAX)
        head->ll_epoch = UINT32_MAX - 1 - head->ll_epoch % 2;
}

static void start_block(block *b, const operation *launch, uint32_t index)
{
    if (variable_is("STANDIN_LAPS", "on") && launch->argument_bytes == sizeof(kernel_arguments))
        skip_a_lap(launch, index);
    b->stores.needs_acquire = variable_is("STANDIN_CACHES", "stale");
    for (uint32_t thread = 0; thread < launch->threads; thread++)
        b->fibers[thread] = fiber_take();
}

static void end_block(block *b, uint32_t threads)
{
    stores_flush(&b->stores);
    free(b->stores.stores);
    for (uint32_t thread = 0; thread < threads; thread++) {
        b->fibers[thread]->next_spare = spares;
        spares = b->fibers[thread];
    }
    b->finished = true;
}

static void open_if_full(block *b, uint32_t number, uint32_t threads)
{
    barrier *const at = &b->barriers[number];
    if (at->waiting > at->expected ||
        (at->waiting < at->expected && at->waiting + b->done == threads))
        violation("barrier %u is for %u threads, and %u come", number, at->expected, at->waiting);
    if (at->waiting < at->expected)
        return;
    *at = (barrier){.verdict = !at->any_false};
    for (uint32_t thread = 0; thread < threads; thread++)
        if (b->fibers[thread]->state == AT_BARRIER && b->fibers[thread]->barrier == number)
            b->fibers[thread]->state = READY;
}

/* Gives every thread a turn. Returns false if all that they did was poll again. */
static bool run_threads(block *b, uint32_t threads)
{
    bool advanced = false;
    running.block = b;
    for (uint32_t turn = 0, thread = random_below(threads); turn < threads; turn++) {
        thread = thread + 1 < threads ? thread + 1 : 0;
        fiber *const f = b->fibers[thread];
        if (f->state == AT_BARRIER || f->state == DONE)
            continue;
        if (f->stall > 0) {
            f->stall--;
            continue;
        }
        running.fiber = f;
        simulated_now.thread = thread;
        transfer(scheduler, f->resume);
        b->done += f->state == DONE;
        advanced |= f->state == DONE || f->state == AT_BARRIER;
    }
    for (uint32_t number = 0; number < BARRIERS_IN_A_BLOCK; number++)
        if (b->barriers[number].waiting > 0)
            open_if_full(b, number, threads);
    return advanced;
}

static bool advance_block(block *b, uint32_t threads)
{
    const bool had_stores = b->stores.count > 0;
    bool advanced = false;
    if (b->stall > 0)
        b->stall--;
    else if (random_below(16) == 0)
        b->stall = random_below(12);
    else
        advanced = run_threads(b, threads);
    stores_trickle(&b->stores);
    return advanced || had_stores;
}

bool grid_advance(operation *launch, CUcontext context, bool *finished)
{
    if (!launch->grid) {
        object_check(launch->function->module, MODULE);
        launch->grid = must_allocate(sizeof *launch->grid + launch->blocks * sizeof(block));
    }
    struct grid *const grid = launch->grid;
    running.launch = launch;
    running.gpu = context->gpu;
    bool advanced = false;
    for (uint32_t index = 0; index < launch->blocks; index++) {
        block *const b = &grid->blocks[index];
        if (!b->fibers[0] && context->busy_blocks < MULTIPROCESSORS) {
            context->busy_blocks++;
            start_block(b, launch, index);
        }
        if (!b->fibers[0] || b->finished)
            continue;
        simulated_now = (simulated_position){0, launch->threads, index, launch->blocks};
        advanced |= advance_block(b, launch->threads);
        if (b->done == launch->threads) {
            end_block(b, launch->threads);
            context->busy_blocks--;
            grid->finished++;
        }
    }
    *finished = grid->finished == launch->blocks;
    if (*finished)
        free(grid);
    return advanced;
}
