/* gpu-bench [--try] RANKS BYTES...
 * gpu-bench --describe
 *
 * Times each contender on all ranks at once, called directly and replayed from a graph, and prints
 * rows of `what <tab> result`. A time is the best of several batches, each as long as its slowest
 * rank. With --try, each runs once: enough to see that it works, and no measurement. */
#include "contenders.h"

static struct {
    bool only_try, shared;
    size_t lengths[16], length_count, longest;
    player players[RANKS_MAX];
} run;

static char *allocate(size_t bytes)
{
    CUdeviceptr memory = 0;
    MUST(cuMemAlloc(&memory, bytes));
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
    MUST(cuModuleLoadData(&module, image));
    MUST(cuModuleGetFunction(&self->empty, module, "baseline_empty"));
    MUST(cuModuleGetFunction(&self->sum, module, "baseline_sum"));
    MUST(cuFuncLoad(self->empty));
    MUST(cuFuncLoad(self->sum));
}

static void set_up(player *self, ferry_comm *world)
{
    const uint32_t one = 0x3f800000;
    ferry_window *window = NULL;
    self->world = world;
    self->rank = ferry_rank(world);
    self->size = ferry_size(world);
    self->all = run.players;
    self->stream = use_gpu(self->rank);
    load_baselines(self);
    MUST(cuEventCreate(&self->ready, CU_EVENT_DISABLE_TIMING));
    MUST(cuEventCreate(&self->copied, CU_EVENT_DISABLE_TIMING));
    self->plain_in = allocate(run.longest);
    self->plain_out = allocate(run.longest);
    self->gathered = allocate(run.longest * (size_t)self->size);
    must_work(ferry_comm_on_device(world, self->stream, &self->comm));
    must_work(ferry_window_create(self->comm, 2 * run.longest, &window));
    self->window_in = ferry_window_base(window);
    self->window_out = self->window_in + run.longest;
    MUST(cuMemsetD32Async((uintptr_t)self->plain_in, one, run.longest / 4, self->stream));
    MUST(cuMemsetD32Async((uintptr_t)self->window_in, one, run.longest / 4, self->stream));
}

static void settle(const player *self)
{
    MUST(cuStreamSynchronize(self->stream));
    must_work(ferry_barrier(self->world));
}

static void check_sum(player *self, const contender *who, size_t bytes)
{
    char *const last =
        (who->result == SUM_IN_WINDOW ? self->window_out : self->plain_out) + bytes - 4;
    float sum = 0;
    MUST(cuMemsetD32Async((uintptr_t)last, 0, 1, self->stream));
    who->enqueue(self, bytes);
    settle(self);
    copy_in_stream(&sum, last, sizeof sum, self->stream);
    settle(self);
    if (who->result != NO_SUM && sum != (float)self->size) {
        fprintf(stderr, "%s gave %g, not %d\n", who->name, sum, self->size);
        _Exit(1);
    }
}

static CUgraphExec capture(player *self, const contender *who, size_t bytes, int calls)
{
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    MUST(cuStreamBeginCapture(self->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    for (int i = 0; i < calls; i++)
        who->enqueue(self, bytes);
    MUST(cuStreamEndCapture(self->stream, &graph));
    MUST(cuGraphInstantiate(&executable, graph, 0));
    MUST(cuGraphDestroy(graph));
    return executable;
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
            MUST(cuGraphLaunch(graph, self->stream));
        for (int i = 0; i < calls && !graph; i++)
            who->enqueue(self, bytes);
        MUST(cuStreamSynchronize(self->stream));
        double taken = seconds() - start;
        must_work(ferry_allreduce(self->world, &taken, &taken, 1, FERRY_FLOAT64, FERRY_MAX));
        best = batch == 0 || taken < best ? taken : best;
    }
    if (graph)
        MUST(cuGraphExecDestroy(graph));
    settle(self);
    return best / calls * 1e6;
}

/* On one GPU, an allreduce and a copy by every rank read and write the same number of bytes. */
static void judge(const player *self, size_t bytes, const double *replayed)
{
    const double extra = replayed[ALLREDUCE_IN_WINDOW] - replayed[EMPTY_KERNEL];
    const double share = 100 * replayed[DEVICE_COPY] / replayed[ALLREDUCE_IN_WINDOW];
    if (self->rank > 0 || self->size != 4 || !run.shared || run.only_try)
        return;
    if (bytes == 1024)
        printf("target: 1 KiB within 3 us of an empty kernel\t%s, %.2f us\n",
               extra <= 3 ? "met" : "MISSED", extra);
    if (bytes == 256 << 20)
        printf("target: 256 MiB at 80%% of a copy's rate\t%s, %.0f%%\n",
               share >= 80 ? "met" : "MISSED", share);
}

static void print_what(const player *self, const contender *who, size_t bytes)
{
    printf("%d ranks, %zu KiB: %s", self->size, bytes >> 10, who->name);
    if (who->collective) {
        const size_t shares = who->collective == FERRY_ALLREDUCE ? 1 : (size_t)self->size;
        ferry_choice choice;
        must_work(ferry_explain(self->comm, who->collective, bytes / 4 / shares, FERRY_FLOAT32,
                                FERRY_SUM, &choice));
        printf(" (%.*s)", (int)strcspn(choice.algorithm, " "), choice.algorithm);
    }
    putchar('\t');
}

static void time_length(player *self, size_t bytes)
{
    double replayed[CONTENDER_COUNT] = {0};
    for (int i = 0; i < CONTENDER_COUNT; i++) {
        const contender *const who = &contenders[i];
        if (who->needs_nccl && !self->nccl)
            continue;
        check_sum(self, who, bytes);
        const double called = microseconds(self, who, bytes, false);
        replayed[i] = who->capturable ? microseconds(self, who, bytes, true) : 0;
        if (self->rank > 0)
            continue;
        print_what(self, who, bytes);
        if (run.only_try)
            printf("works\n");
        else if (who->capturable)
            printf("%.2f us called, %.2f us replayed\n", called, replayed[i]);
        else
            printf("%.2f us called\n", called);
        fflush(stdout);
    }
    judge(self, bytes, replayed);
}

static int play(ferry_comm *world, void *unused)
{
    (void)unused;
    player *const self = &run.players[ferry_rank(world)];
    set_up(self, world);
    for (size_t i = 0; i < run.length_count; i++)
        time_length(self, run.lengths[i]);
    return 0;
}

static int count_gpus(void)
{
    int gpus = 0;
    MUST(cuInit(0));
    MUST(cuDeviceGetCount(&gpus));
    return gpus;
}

static int describe(void)
{
    char name[128];
    CUdevice first = 0;
    const int gpus = count_gpus();
    MUST(cuDeviceGet(&first, 0));
    MUST(cuDeviceGetName(name, sizeof name, first));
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
        valid = bytes > 0 && bytes % 1024 == 0 && run.length_count < 16;
        run.lengths[run.length_count++ % 16] = bytes;
        run.longest = bytes > run.longest ? bytes : run.longest;
    }
    if (!valid) {
        fprintf(stderr, "usage: gpu-bench [--try] RANKS BYTES...  (2 to 8 ranks; whole KiB)\n");
        return 2;
    }
    const int gpus = count_gpus();
    run.shared = gpus == 1 || variable_is("GPU_TEST_SHARE", "on");
    if (!run.shared && gpus >= ranks && !run.only_try && !nccl_open(run.players, (int)ranks))
        printf("%ld ranks: NCCL\tnot installed, or did not start\n", ranks);
    must_work(ferry_run_threads((int)ranks, NULL, play, NULL));
    return 0;
}
