/* gpu-race [--try] ferry|nccl window|plain THREADS BYTES[,BYTES...] CALL...
 * gpu-race --calls
 * gpu-race --nccl       prints NCCL's release, or 0
 *
 * Times one contestant's calls, after checking each one's result. With 0 threads the ranks are a
 * launcher's processes. BYTES is the length of the larger buffer. It prints a line for each call:
 * the name, and for each length the microseconds when replayed from a graph and when called. A time
 * is the median of five batches, each as long as its slowest rank. With --try there is one batch of
 * one call: enough to see that it works, and no measurement. */
#include "race.h"

enum { LENGTHS_MAX = 8, BATCHES = 5, RANKS_MAX = 8 };

static const race_call calls[] = {
    {.name = "allreduce", .collective = FERRY_ALLREDUCE, .sums = true},
    {.name = "allreduce_bf16", .collective = FERRY_ALLREDUCE, .sums = true, .narrow = true},
    {.name = "allgather", .collective = FERRY_ALLGATHER, .collects = true},
    {.name = "reduce_scatter", .collective = FERRY_REDUCE_SCATTER, .deals = true, .sums = true},
    {.name = "reduce_scatter_bf16",
     .collective = FERRY_REDUCE_SCATTER,
     .deals = true,
     .sums = true,
     .narrow = true},
    {.name = "barrier", .collective = FERRY_BARRIER},
    {.name = "bcast", .collective = FERRY_BCAST},
    {.name = "reduce", .collective = FERRY_REDUCE, .sums = true},
    {.name = "allgatherv", .collective = FERRY_ALLGATHERV, .collects = true},
    {.name = "gather", .collective = FERRY_GATHER, .collects = true},
    {.name = "gatherv", .collective = FERRY_GATHERV, .collects = true},
    {.name = "scatter", .collective = FERRY_SCATTER, .deals = true},
    {.name = "scatterv", .collective = FERRY_SCATTERV, .deals = true},
    {.name = "alltoall", .collective = FERRY_ALLTOALL, .deals = true, .collects = true},
    {.name = "alltoallv", .collective = FERRY_ALLTOALLV, .deals = true, .collects = true},
    {.name = "sendrecv", .collective = SENDRECV},
};
enum { CALL_COUNT = sizeof calls / sizeof *calls };

static struct {
    bool only_try, in_window;
    const contestant *who;
    size_t lengths[LENGTHS_MAX], length_count, longest;
    const race_call *calls[CALL_COUNT];
    size_t call_count;
} run;

static void settle(const racer *self)
{
    CHECK_CUDA(cuStreamSynchronize(self->stream));
    must_work(ferry_barrier(self->world));
}

/* ---- Results. Small whole floats, read as bfloat16, are 0 and themselves by turns. ----------- */

static float input_of(const race_call *call, int rank, int share)
{
    return (float)(1 + rank + (call->sums ? 1 : RANKS_MAX) * share);
}

/* 0 where the call leaves this rank's output alone. */
static float output_of(const racer *self, const race_call *call, int share)
{
    const int kind = call->collective, mine = call->deals ? self->rank : 0;
    const bool to_root = kind == FERRY_REDUCE || kind == FERRY_GATHER || kind == FERRY_GATHERV;
    if (kind == FERRY_BARRIER ||
        (to_root ? self->rank > 0 : kind == FERRY_BCAST && self->rank == 0))
        return 0;
    if (!call->sums)
        return input_of(call, kind == SENDRECV ? (self->rank + self->size - 1) % self->size : share,
                        mine);
    float sum = 0;
    for (int rank = 0; rank < self->size; rank++)
        sum += input_of(call, rank, mine);
    return sum;
}

static void fill(const racer *self, char *at, size_t bytes, float value)
{
    unsigned bits = 0;
    memcpy(&bits, &value, sizeof bits);
    CHECK_CUDA(cuMemsetD32Async((uintptr_t)at, bits, bytes / sizeof value, self->stream));
}

/* It looks at both ends of each share. */
static void check_result(const racer *self, const race_call *call, size_t bytes)
{
    const int outputs = call->collects ? self->size : 1;
    for (int share = 0; share < (call->deals ? self->size : 1); share++)
        fill(self, self->in + (size_t)share * bytes, bytes, input_of(call, self->rank, share));
    fill(self, self->out, (size_t)outputs * bytes, 0);
    settle(self);
    run.who->enqueue(self, call, bytes);
    settle(self);
    for (int end = 0; end < 2 * outputs; end++) {
        const size_t at = (size_t)(end / 2) * bytes + (end % 2 ? bytes - sizeof(float) : 0);
        const float right = output_of(self, call, end / 2);
        float seen = 0;
        copy_in_stream(&seen, self->out + at, sizeof seen, self->stream);
        CHECK_CUDA(cuStreamSynchronize(self->stream));
        if (seen != right) {
            fprintf(stderr, "%s gave rank %d %g at byte %zu, not %g\n", call->name, self->rank,
                    seen, at, right);
            _Exit(1);
        }
    }
}

/* ---- Times ---------------------------------------------------------------------------------- */

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* With a graph, which holds `times` calls, that is replayed. */
static double microseconds(const racer *self, const race_call *call, size_t bytes, int times,
                           CUgraphExec graph)
{
    const int batches = run.only_try ? 1 : BATCHES;
    double taken[BATCHES];
    for (int batch = 0; batch < batches; batch++) {
        settle(self);
        const double start = seconds();
        if (graph)
            CHECK_CUDA(cuGraphLaunch(graph, self->stream));
        for (int i = 0; i < times && !graph; i++)
            run.who->enqueue(self, call, bytes);
        CHECK_CUDA(cuStreamSynchronize(self->stream));
        taken[batch] = seconds() - start;
    }
    must_work(
        ferry_allreduce(self->world, taken, taken, (size_t)batches, FERRY_FLOAT64, FERRY_MAX));
    qsort(taken, (size_t)batches, sizeof *taken, by_value);
    return taken[batches / 2] / times * 1e6;
}

static void time_call(const racer *self, const race_call *call)
{
    const size_t lengths = call->collective == FERRY_BARRIER ? 1 : run.length_count;
    double replayed[LENGTHS_MAX], called[LENGTHS_MAX];
    for (size_t i = 0; i < lengths; i++) {
        const size_t shares = call->deals || call->collects ? (size_t)self->size : 1;
        const size_t bytes = run.lengths[i] / sizeof(float) / shares * sizeof(float);
        const int times = run.only_try ? 1 : run.lengths[i] <= 1 << 20 ? 100 : 4;
        for (int rank = 0; rank < self->size; rank++)
            self->counts[rank] = bytes / sizeof(float);
        check_result(self, call, bytes);
        called[i] = microseconds(self, call, bytes, times, NULL);
        CHECK_CUDA(cuStreamBeginCapture(self->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        for (int turn = 0; turn < times; turn++)
            run.who->enqueue(self, call, bytes);
        CUgraphExec graph = end_capture(self->stream);
        replayed[i] = microseconds(self, call, bytes, times, graph);
        CHECK_CUDA(cuGraphExecDestroy(graph));
    }
    if (self->rank > 0)
        return;
    printf("%s", call->name);
    for (size_t i = 0; i < lengths; i++)
        printf(" %.2f %.2f", replayed[i], called[i]);
    putchar('\n');
    fflush(stdout); /* the lines so far outlast a failure */
}

static int play(ferry_comm *world, void *unused)
{
    (void)unused;
    size_t counts[RANKS_MAX];
    racer self = {
        .world = world, .rank = ferry_rank(world), .size = ferry_size(world), .counts = counts};
    if (self.size > RANKS_MAX) {
        fprintf(stderr, "gpu-race takes up to %d ranks\n", RANKS_MAX);
        _Exit(2);
    }
    self.stream = use_gpu(self.rank);
    self.in = run.who->open(&self, run.in_window ? 2 * run.longest : 0);
    if (!self.in) {
        CUdeviceptr memory = 0;
        CHECK_CUDA(cuMemAlloc(&memory, 2 * run.longest));
        self.in = (char *)(uintptr_t)memory;
    }
    self.out = self.in + run.longest;
    settle(&self);
    for (size_t i = 0; i < run.call_count; i++)
        time_call(&self, run.calls[i]);
    settle(&self);
    return 0;
}

/* ---- The command line ----------------------------------------------------------------------- */

static bool parse_lengths(const char *text)
{
    for (char *end = NULL; run.length_count < LENGTHS_MAX; text = end + 1) {
        const size_t bytes = run.lengths[run.length_count++] = strtoull(text, &end, 10);
        run.longest = bytes > run.longest ? bytes : run.longest;
        if (bytes == 0 || bytes % 1024 != 0 || *end != ',')
            return bytes > 0 && bytes % 1024 == 0 && !*end;
    }
    return false;
}

static bool parse_call(const char *name)
{
    for (size_t i = 0; i < CALL_COUNT && run.call_count < CALL_COUNT; i++)
        if (strcmp(calls[i].name, name) == 0) {
            run.calls[run.call_count++] = &calls[i];
            return true;
        }
    return false;
}

static bool parse(int count, char **words, long *threads)
{
    if (count < 5)
        return false;
    char *end = NULL;
    run.who = strcmp(words[0], "nccl") == 0 ? &nccl_contestant : &ferry_contestant;
    run.in_window = strcmp(words[1], "window") == 0;
    *threads = strtol(words[2], &end, 10);
    bool valid = strcmp(words[0], run.who->name) == 0 &&
                 (run.in_window || strcmp(words[1], "plain") == 0) && !*end && *threads >= 0 &&
                 *threads <= RANKS_MAX && parse_lengths(words[3]);
    for (int i = 4; valid && i < count; i++)
        valid = parse_call(words[i]);
    return valid;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--nccl") == 0)
        return printf("%d\n", nccl_release()) < 0;
    if (argc == 2 && strcmp(argv[1], "--calls") == 0) {
        for (size_t i = 0; i < CALL_COUNT; i++)
            puts(calls[i].name);
        return 0;
    }
    long threads = 0;
    run.only_try = argc > 1 && strcmp(argv[1], "--try") == 0;
    if (!parse(argc - 1 - run.only_try, argv + 1 + run.only_try, &threads)) {
        fprintf(stderr, "usage: gpu-race [--try] ferry|nccl window|plain THREADS BYTES[,BYTES...] "
                        "CALL...\n(up to 8 ranks; whole KiB; --calls lists the calls)\n");
        return 2;
    }
    if (threads > 0) {
        must_work(ferry_run_threads((int)threads, NULL, play, NULL));
        return 0;
    }
    ferry_comm *world = NULL;
    must_work(ferry_init(NULL, &world));
    (void)play(world, NULL);
    must_work(ferry_finalize(world));
    return 0;
}
