/* Picks by a cost model. Its form and its figures for NVLink are those of NCCL 2.27's symmetric
 * kernels: a latency, and then the traffic at a rate that grows with the blocks up to the links'
 * own. The figures for ranks that share a GPU are fitted to times measured on an H100. */
#include "picker.h"

#include "settings.h"

#include <math.h>

#define DESCRIBE_KERNEL(collective, name, pattern, protocol, reach) \
    {#name, "ferry_" #collective "_" #name, pattern, protocol, reach},
const kernel_description kernels[KERNEL_COUNT] = {
    [EXCHANGE_KERNEL] = {"exchange", "ferry_exchange", .pattern = PATTERN_COUNT},
    [BACKLOG_KERNEL] = {"backlog", "ferry_fill_backlog", .pattern = PATTERN_COUNT},
    [0] = EACH_KERNEL(DESCRIBE_KERNEL)};

static const double BYTES_PER_MICROSECOND = 1073.741824; /* at 1 GiB/s */

/* Microseconds and GiB/s, by pattern where they differ. */
static const struct generation {
    double ll_latency[PATTERN_COUNT], barrier_latency[PATTERN_COUNT], block_rate[PATTERN_COUNT];
    double link_rate, switch_rate;
    int switch_blocks;
} before_blackwell =
    {{4.5, 4.5, 4.5, 4.5, 4.5}, {7.8, 7.8, 7.8, 7.8, 7.8}, {65, 44, 44, 65, 44}, 320, 480, 16},
  since_blackwell = {
      {11, 8.5, 11, 11, 8.5}, {19.5, 13, 13, 19.5, 13}, {55, 55, 55, 55, 55}, 600, 1000, 32};

/* One kernel on one length. */
typedef struct {
    double latency, traffic, block_rate, peak_rate;
    double block_worth; /* through the switch, one block does the work of several */
    int max_blocks;
} cost;

static double setting_or(const picker *model, cudasym_setting setting, double usual)
{
    return model->settings[setting].real > 0 ? model->settings[setting].real : usual;
}

static int smaller(int a, int b)
{
    return a < b ? a : b;
}

static double link_traffic(kernel_pattern pattern, double ranks, double bytes)
{
    if (pattern == BCAST)
        return bytes;
    return fmax(ranks - 1, 1) * bytes * (pattern == ALLREDUCE || pattern == REDUCE ? 2 / ranks : 1);
}

static cost cost_on_links(const picker *model, const kernel_description *kernel, double bytes)
{
    const struct generation *const gpu = model->blackwell ? &since_blackwell : &before_blackwell;
    const kernel_pattern pattern = kernel->pattern;
    const double ranks = model->ranks;
    cost c = {
        .latency = setting_or(model, SETTING_BARRIER_LATENCY, gpu->barrier_latency[pattern]),
        .traffic = link_traffic(pattern, ranks, bytes),
        .block_rate = setting_or(model, SETTING_BLOCK_RATE, gpu->block_rate[pattern]),
        .peak_rate = setting_or(model, SETTING_LINK_RATE, gpu->link_rate),
        .block_worth = 1,
        .max_blocks = model->max_blocks,
    };
    if (kernel->protocol == LOW_LATENCY) {
        c.latency = setting_or(model, SETTING_LL_LATENCY, gpu->ll_latency[pattern]);
        c.traffic = setting_or(model, SETTING_LL_TRAFFIC, 9) * ranks * bytes;
        if (kernel->reach == MULTICAST)
            c.block_worth = model->settings[SETTING_LL_MULTICAST_GAIN].real;
    } else if (kernel->reach == MULTICAST) {
        const int given = (int)model->settings[SETTING_SWITCH_BLOCKS].number;
        const int all_blocks = given > 0 ? given : gpu->switch_blocks;
        c.max_blocks = smaller(c.max_blocks, (all_blocks + model->ranks - 1) / model->ranks);
        c.block_worth = model->settings[SETTING_SWITCH_GAIN].real * ranks;
        if (pattern == ALLREDUCE) {
            c.block_worth = ranks;
            c.traffic = bytes + bytes / ranks;
            c.peak_rate = setting_or(model, SETTING_SWITCH_RATE, gpu->switch_rate);
        }
    }
    return c;
}

/* max(0, x), with the corner rounded. */
static double soft_plus(double x)
{
    return x >= 100 ? x : log1p(exp(x));
}

static double microseconds(const cost *c, int blocks)
{
    /* min(blocks * block_worth, full), rounded likewise, in a form that cannot overflow. */
    const double full = c->peak_rate / c->block_rate;
    const double busy = full - soft_plus(full - blocks * c->block_worth + log1p(-exp(-full)));
    return c->latency + soft_plus(c->traffic / (busy * c->block_rate * BYTES_PER_MICROSECOND) - 1);
}

/* The fewest blocks that are nearly as fast as the most. Time falls as blocks are added. */
static int enough_blocks(const picker *model, const cost *c)
{
    if (model->settings[SETTING_BLOCKS].number > 0)
        return smaller((int)model->settings[SETTING_BLOCKS].number, model->max_blocks);
    const double good =
        microseconds(c, c->max_blocks) * (1 + model->settings[SETTING_BLOCK_PENALTY].real);
    int low = 1, high = c->max_blocks;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (microseconds(c, middle) <= good)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* One for each `block_bytes`, unless the settings give a number. */
static int blocks_for(const picker *model, size_t bytes, size_t block_bytes, int most)
{
    if (model->settings[SETTING_BLOCKS].number > 0)
        return smaller((int)model->settings[SETTING_BLOCKS].number, model->max_blocks);
    const size_t blocks = (bytes > 0 ? bytes - 1 : 0) / block_bytes + 1;
    return smaller(blocks < (size_t)most ? (int)blocks : most, model->max_blocks);
}

/* A block for every two warps of words. Links are full with half of the blocks. */
uint64_t picker_portion(const picker *model, size_t bytes)
{
    const int blocks = blocks_for(model, bytes, 2 * WARP_THREADS * 8,
                                  model->one_gpu ? BLOCKS_MAX : BLOCKS_MAX / 2);
    return ((bytes > 0 ? bytes - 1 : 0) / 16 / (size_t)blocks + 1) * 16;
}

/* With no links to fill, there is a block for every 256 words or packs, and the ranks divide the
 * memory's rate among them. */
static void weigh_on_one_gpu(const picker *model, size_t bytes, pick *candidate)
{
    const kernel_description *const kernel = &kernels[candidate->kernel];
    const bool low_latency = kernel->protocol == LOW_LATENCY;
    const double ranks = model->ranks;
    double latency = setting_or(model, SETTING_BARRIER_LATENCY, 4.1 + 1.5 * log2(ranks));
    double passes = kernel->pattern == ALLREDUCE ? 2 : ranks + 1; /* over `bytes`, by each rank */
    if (kernel->pattern == REDUCE || kernel->pattern == BCAST)
        passes /= ranks;
    if (low_latency) {
        latency = setting_or(model, SETTING_LL_LATENCY, 1.4 + 1.1 * log2(ranks));
        passes = setting_or(model, SETTING_LL_TRAFFIC, 2.5 + 6 / ranks) * ranks;
    }
    const double rate = model->settings[SETTING_MEMORY_RATE].real * BYTES_PER_MICROSECOND / ranks;
    candidate->blocks = blocks_for(model, bytes, low_latency ? 256 * 8 : 256 * 16, BLOCKS_MAX);
    candidate->microseconds = latency + soft_plus(passes * (double)bytes / rate - 1);
}

/* Sets its blocks and time, and returns a score, of which the least wins. */
static double weigh(const picker *model, size_t bytes, pick *candidate)
{
    if (model->one_gpu) {
        weigh_on_one_gpu(model, bytes, candidate);
        return candidate->microseconds;
    }
    const cost c = cost_on_links(model, &kernels[candidate->kernel], (double)bytes);
    candidate->blocks = enough_blocks(model, &c);
    candidate->microseconds = microseconds(&c, candidate->blocks);
    return candidate->microseconds *
           (1 + model->settings[SETTING_BLOCK_PENALTY].real * candidate->blocks);
}

/* A thread for each word or pack, and a warp more to compare signatures. */
static int enough_warps(const picker *model, const pick *chosen, size_t bytes)
{
    if (model->settings[SETTING_WARPS].number > 0)
        return (int)model->settings[SETTING_WARPS].number;
    const bool low_latency = kernels[chosen->kernel].protocol == LOW_LATENCY;
    const size_t warp_bytes = (size_t)chosen->blocks * WARP_THREADS * (low_latency ? 8 : 16);
    const size_t warps = (bytes > 0 ? bytes - 1 : 0) / warp_bytes + 2;
    return warps < WARPS_MAX ? (int)warps : WARPS_MAX;
}

/* Where `wanted` is in the list, or -1. */
static int position(const uint32_t *list, int count, uint32_t wanted)
{
    while (count > 0 && list[count - 1] != wanted)
        count--;
    return count - 1;
}

/* An exchange, which cannot reduce, has PATTERN_COUNT. */
static bool classify(const ferry_call *call, kernel_pattern *pattern, pick *chosen)
{
    static const uint32_t collectives[] = {[ALLREDUCE] = FERRY_ALLREDUCE,
                                           [ALLGATHER] = FERRY_ALLGATHER,
                                           [REDUCE_SCATTER] = FERRY_REDUCE_SCATTER,
                                           [REDUCE] = FERRY_REDUCE,
                                           [BCAST] = FERRY_BCAST};
    static const uint32_t types[] = {[ELEMENT_FLOAT32] = FERRY_FLOAT32,
                                     [ELEMENT_FLOAT16] = FERRY_FLOAT16,
                                     [ELEMENT_BFLOAT16] = FERRY_BFLOAT16,
                                     [ELEMENT_FLOAT8_E4M3] = FERRY_FLOAT8_E4M3,
                                     [ELEMENT_FLOAT8_E5M2] = FERRY_FLOAT8_E5M2,
                                     [ELEMENT_FLOAT64] = FERRY_FLOAT64,
                                     [ELEMENT_INT32] = FERRY_INT32,
                                     [ELEMENT_UINT32] = FERRY_UINT32,
                                     [ELEMENT_INT64] = FERRY_INT64,
                                     [ELEMENT_UINT64] = FERRY_UINT64};
    static const uint32_t ops[] = {[OPERATION_SUM] = FERRY_SUM,
                                   [OPERATION_AVG] = FERRY_AVG,
                                   [OPERATION_MIN] = FERRY_MIN,
                                   [OPERATION_MAX] = FERRY_MAX};
#define POSITION(list, wanted) position(list, sizeof(list) / sizeof *(list), wanted)
    const int collective = POSITION(collectives, call->collective);
    const int element = call->op ? POSITION(types, call->type) : 0;
    const int operation = call->op ? POSITION(ops, call->op) : 0;
    if ((collective < 0 && call->op) || element < 0 || operation < 0)
        return false;
    *pattern = collective < 0 ? PATTERN_COUNT : (kernel_pattern)collective;
    *chosen = (pick){.element = (kernel_element)element, .operation = (kernel_operation)operation};
    return true;
}

/* The switch only sums, and for floats of 8 bits it would round before the end. */
static bool can_run(const picker *model, const kernel_description *kernel, const pick *call)
{
    if (kernel->reach == UNICAST)
        return true;
    const bool switch_sums = kernel->protocol == BARRIERS && kernel->pattern != ALLGATHER;
    return model->multicast && (!switch_sums || (call->operation == OPERATION_SUM &&
                                                 call->element <= ELEMENT_BFLOAT16));
}

int picker_forced_kernel(const ferry_value *settings, kernel_pattern pattern)
{
    int64_t choice = settings[SETTING_ALLREDUCE + pattern].number;
    for (int kernel = 0; kernel < KERNEL_COUNT; kernel++)
        if (kernels[kernel].pattern == pattern && --choice == 0)
            return kernel;
    return -1;
}

static void weigh_kernels(const picker *model, kernel_pattern pattern, size_t bytes, pick *chosen)
{
    const int forced = picker_forced_kernel(model->settings, pattern);
    const bool obeys = forced >= 0 && can_run(model, &kernels[forced], chosen);

    bool first = true;
    double best = 0;
    for (int kernel = 0; kernel < KERNEL_COUNT; kernel++) {
        if (kernels[kernel].pattern != pattern || !can_run(model, &kernels[kernel], chosen) ||
            (obeys && kernel != forced))
            continue;
        pick candidate = *chosen;
        candidate.kernel = kernel;
        const double score = weigh(model, bytes, &candidate);
        if (first || score < best) {
            first = false;
            best = score;
            *chosen = candidate;
        }
    }
    chosen->warps = enough_warps(model, chosen, bytes);
}

bool picker_choose(picker *model, const ferry_call *call, pick *chosen)
{
    kernel_pattern pattern = ALLREDUCE;
    if (!classify(call, &pattern, chosen))
        return false;
    const size_t bytes = call->count * call->element_bytes;
    if (pattern == PATTERN_COUNT || bytes == 0) { /* with no data, it only compares the calls */
        chosen->kernel = EXCHANGE_KERNEL;
        return true;
    }
    struct remembered_pick *const entry = &model->remembered[(bytes + pattern) % REMEMBERED_PICKS];
    if (entry->bytes == bytes && kernels[entry->chosen.kernel].pattern == pattern &&
        entry->chosen.element == chosen->element && entry->chosen.operation == chosen->operation) {
        *chosen = entry->chosen;
    } else {
        weigh_kernels(model, pattern, bytes, chosen);
        *entry = (struct remembered_pick){bytes, *chosen};
    }
    return true;
}
