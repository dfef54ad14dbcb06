/* gpu-bench [--try] RANKS BYTES...
 * gpu-bench --describe
 *
 * Times each contender, and then each kernel, on all ranks at once: replayed from a graph and
 * called directly. It prints rows of `what <tab> result`, with a column for each length. A time is
 * the best of several batches, each as long as its slowest rank. With --try there is one batch of
 * one call: enough to see that it works, and no measurement. */
#include "contenders.h"

enum { LENGTHS_MAX = 8 };

typedef struct {
    const char *name, *setting;
    const contender *who;
    kernel_pattern pattern; /* those before REDUCE have a contender */
    kernel_reach reach;
} forced_kernel;

#define FORCE(collective, name, pattern, protocol, reach)                                        \
    {#collective " " #name, "cudasym." #collective " = " #name, &contenders[FERRYS + (pattern)], \
     pattern, reach},
static const forced_kernel kernels[] = {EACH_KERNEL(FORCE)};

static struct {
    bool only_try;
    int gpus; /* in use */
    size_t lengths[LENGTHS_MAX], length_count, longest;
    player players[RANKS_MAX];
} run;

static char *allocate(size_t bytes)
{
    CUdeviceptr memory = 0;
    CHECK_CUDA(cuMemAlloc(&memory, bytes));
    return (char *)(uintptr_t)memory;
}

static void load_baselines(player *self)
{
    static _Thread_local uint64_t image[1 << 13];
    FILE *const file = fopen(BASELINES, "rb");
    if (!file || fread(image, 1, sizeof image, file) == sizeof image) {
        fprintf(stderr, "cannot read %s\n", BASELINES);
        _Exit(1);
    }
    fclose(file);
    CUmodule module = NULL;
    CHECK_CUDA(cuModuleLoadData(&module, image));
    CHECK_CUDA(cuModuleGetFunction(&self->empty, module, "baseline_empty"));
    CHECK_CUDA(cuModuleGetFunction(&self->sum, module, "baseline_sum"));
    CHECK_CUDA(cuFuncLoad(self->empty));
    CHECK_CUDA(cuFuncLoad(self->sum));
}

static const uint32_t ONE = 0x3f800000;

static void set_up_once(player *self)
{
    load_baselines(self);
    CHECK_CUDA(cuEventCreate(&self->ready, CU_EVENT_DISABLE_TIMING));
    CHECK_CUDA(cuEventCreate(&self->copied, CU_EVENT_DISABLE_TIMING));
    self->plain_in = allocate(run.longest);
    self->plain_out = allocate(run.longest);
    self->gathered = allocate(run.longest * (size_t)self->size);
    CHECK_CUDA(cuMemsetD32Async((uintptr_t)self->plain_in, ONE, run.longest / 4, self->stream));
    /* Without peer access, the plain collective's copies would go through the host. A GPU that
     * is this one, or is enabled already, refuses. */
    CHECK_CUDA(cuCtxGetCurrent(&self->context));
    must_work(ferry_barrier(self->world));
    for (int rank = 0; rank < self->size; rank++)
        (void)cuCtxEnablePeerAccess(self->all[rank].context, 0);
}

static void make_window(player *self)
{
    ferry_window *window = NULL;
    must_work(ferry_window_create(self->comm, 2 * run.longest, &window));
    self->window_in = ferry_window_base(window);
    self->window_out = self->window_in + run.longest;
    CHECK_CUDA(cuMemsetD32Async((uintptr_t)self->window_in, ONE, run.longest / 4, self->stream));
}

static void settle(const player *self)
{
    CHECK_CUDA(cuStreamSynchronize(self->stream));
    must_work(ferry_barrier(self->world));
}

/* The inputs are all 1. As bfloat16 they are 0 and 1 by turns, whose sums have the same bits. */
static void check_result(player *self, const contender *who, size_t bytes)
{
    const size_t shares = who->collective == FERRY_ALLGATHER ? (size_t)self->size : 1;
    char *const last = (who->result == IN_WINDOW ? self->window_out : self->plain_out) +
                       (count_for(self, who, bytes) * shares - 1) * sizeof(float);
    const float right = who->sums ? (float)self->size : 1;
    float result = 0;
    CHECK_CUDA(cuMemsetD32Async((uintptr_t)last, 0, 1, self->stream));
    settle(self);
    who->enqueue(self, who, bytes);
    settle(self);
    copy_in_stream(&result, last, sizeof result, self->stream);
    settle(self);
    if (who->result != NO_RESULT && result != right) {
        fprintf(stderr, "%s gave %g, not %g\n", who->name, result, right);
        _Exit(1);
    }
}

static CUgraphExec capture(player *self, const contender *who, size_t bytes, int calls)
{
    CHECK_CUDA(cuStreamBeginCapture(self->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    for (int i = 0; i < calls; i++)
        who->enqueue(self, who, bytes);
    return end_capture(self->stream);
}

static double microseconds(player *self, const contender *who, size_t bytes, bool replayed)
{
    const int calls = run.only_try ? 1 : bytes <= 1 << 20 ? 500 : 4;
    CUgraphExec graph = replayed ? capture(self, who, bytes, calls) : NULL;
    double best = 0;
    for (int batch = 0; batch < (run.only_try ? 1 : 5); batch++) {
        settle(self);
        const double start = seconds();
        if (graph)
            CHECK_CUDA(cuGraphLaunch(graph, self->stream));
        for (int i = 0; i < calls && !graph; i++)
            who->enqueue(self, who, bytes);
        CHECK_CUDA(cuStreamSynchronize(self->stream));
        double taken = seconds() - start;
        must_work(ferry_allreduce(self->world, &taken, &taken, 1, FERRY_FLOAT64, FERRY_MAX));
        best = batch == 0 || taken < best ? taken : best;
    }
    if (graph)
        CHECK_CUDA(cuGraphExecDestroy(graph));
    settle(self);
    return best / calls * 1e6;
}

/* Prints a row, and leaves the times under replay in `replayed`. */
static void time_row(player *self, const char *name, const contender *who, double *replayed)
{
    double called[LENGTHS_MAX];
    for (size_t i = 0; i < run.length_count; i++) {
        check_result(self, who, run.lengths[i]);
        called[i] = microseconds(self, who, run.lengths[i], false);
        replayed[i] = who->uncapturable ? 0 : microseconds(self, who, run.lengths[i], true);
    }
    if (self->rank > 0)
        return;
    printf("  %s\t", name);
    for (size_t i = 0; i < run.length_count; i++) {
        char cell[48] = "";
        if (!who->uncapturable)
            snprintf(cell, sizeof cell, "%.2f ", replayed[i]);
        snprintf(cell + strlen(cell), sizeof cell / 2, "(%.2f)", called[i]);
        printf("%-20s", cell);
    }
    putchar('\n');
}

static void print_picks(const player *self, const contender *who)
{
    printf("    the model picks\t");
    for (size_t i = 0; i < run.length_count; i++) {
        ferry_choice choice;
        must_work(ferry_explain(self->comm, who->collective, count_for(self, who, run.lengths[i]),
                                FERRY_FLOAT32, FERRY_SUM, &choice));
        printf("%-20.*s", (int)strcspn(choice.algorithm, " "), choice.algorithm);
    }
    putchar('\n');
}

/* On one GPU, an allreduce and a copy by every rank read and write the same number of bytes. */
static void judge(size_t bytes, double allreduce, double empty, double copy)
{
    const double extra = allreduce - empty, share = 100 * copy / allreduce;
    if (bytes == 1024)
        printf("target: 1 KiB within 3 us of an empty kernel\t%s, %.2f us\n",
               extra <= 3 ? "met" : "MISSED", extra);
    if (bytes == 256 << 20)
        printf("target: 256 MiB at 80%% of a copy's rate\t%s, %.0f%%\n",
               share >= 80 ? "met" : "MISSED", share);
}

static void time_contenders(player *self)
{
    double replayed[CONTENDER_COUNT][LENGTHS_MAX];
    for (int i = 0; i < CONTENDER_COUNT; i++) {
        time_row(self, contenders[i].name, &contenders[i], replayed[i]);
        if (self->rank == 0 && i >= FERRYS && i < FERRYS + REDUCE)
            print_picks(self, &contenders[i]);
    }
    for (size_t i = 0; self->rank == 0 && self->size == 4 && run.gpus == 1 && i < run.length_count;
         i++)
        judge(run.lengths[i], replayed[FERRYS + ALLREDUCE][i], replayed[EMPTY_KERNEL][i],
              replayed[DEVICE_COPY][i]);
}

/* A kernel is forced by a setting, so each has a world of its own. The contenders' comes first. */
static int play(ferry_comm *world, void *argument)
{
    const forced_kernel *const kernel = argument;
    player *const self = &run.players[ferry_rank(world)];
    self->world = world;
    self->rank = ferry_rank(world);
    self->size = ferry_size(world);
    self->all = run.players;
    self->stream = use_gpu(self->rank);
    if (!kernel)
        set_up_once(self);
    const ferry_status made = ferry_comm_on_device(world, self->stream, &self->comm);
    if (kernel && made == FERRY_ERR_CONFIG && strstr(ferry_last_error(), "a GPU lacks it")) {
        if (self->rank == 0)
            printf("  %s\tskipped: a GPU lacks multicast\n", kernel->name);
    } else {
        must_work(made);
        make_window(self);
        if (kernel)
            time_row(self, kernel->name, kernel->who, (double[LENGTHS_MAX]){0});
        else
            time_contenders(self);
    }
    CHECK_CUDA(cuStreamDestroy(self->stream));
    return 0;
}

static void play_all(int ranks)
{
    printf("%d ranks on %d GPU%s: us replayed (and called)\t", ranks, run.gpus,
           run.gpus > 1 ? "s" : "");
    for (size_t i = 0; i < run.length_count; i++) {
        char cell[32];
        snprintf(cell, sizeof cell, "%zu KiB", run.lengths[i] >> 10);
        printf("%-20s", cell);
    }
    putchar('\n');
    must_work(ferry_run_threads(ranks, NULL, play, NULL));
    for (int i = 0; kernels[i].pattern != REDUCE; i++) {
        const ferry_options options = {.size = sizeof options, .settings = kernels[i].setting};
        if (kernels[i].reach == UNICAST || run.gpus == ranks)
            must_work(ferry_run_threads(ranks, &options, play, (void *)&kernels[i]));
    }
}

static int count_gpus(void)
{
    int gpus = 0;
    CHECK_CUDA(cuInit(0));
    CHECK_CUDA(cuDeviceGetCount(&gpus));
    return gpus;
}

static int describe(void)
{
    char name[128];
    CUdevice first = 0;
    const int gpus = count_gpus();
    CHECK_CUDA(cuDeviceGet(&first, 0));
    CHECK_CUDA(cuDeviceGetName(name, sizeof name, first));
    printf("%d x %s\n", gpus, name);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--describe") == 0)
        return describe();
    run.only_try = argc > 1 && strcmp(argv[1], "--try") == 0;
    char **next = argv + 1 + run.only_try;
    const long ranks = *next ? strtol(*next++, NULL, 10) : 0;
    bool valid = ranks >= 2 && ranks <= RANKS_MAX && *next;
    for (; valid && *next; next++) {
        const size_t bytes = strtoull(*next, NULL, 10);
        valid = bytes > 0 && bytes % 1024 == 0 && run.length_count < LENGTHS_MAX;
        run.lengths[run.length_count++ % LENGTHS_MAX] = bytes;
        run.longest = bytes > run.longest ? bytes : run.longest;
    }
    if (!valid) {
        fprintf(stderr, "usage: gpu-bench [--try] RANKS BYTES...  (2 to 8 ranks; whole KiB)\n");
        return 2;
    }
    const int gpus = count_gpus();
    run.gpus = variable_is("GPU_TEST_SHARE", "on") ? 1 : gpus < ranks ? gpus : (int)ranks;
    setvbuf(stdout, NULL, _IOLBF, 0); /* the rows so far outlast a failure */
    play_all((int)ranks);
    return 0;
}
