/* Declares the plugin's settings. */
#include "settings.h"

#include "kernels/protocol.h"

#include <inttypes.h>

/* All but the timeout decide what a kernel does, so the ranks must agree on them. */
#define NUMBER(kind, key, value, text)                                                          \
    {                                                                                           \
        .name = (key), .type = (kind), .default_value = (value), .help = (text), .agreed = true \
    }
#define CHOICE(key, among, text)                                                                  \
    {                                                                                             \
        .name = (key), .type = FERRY_SETTING_CHOICE, .default_value = "auto", .choices = (among), \
        .help = (text), .agreed = true                                                            \
    }

const ferry_setting declared_settings[SETTING_COUNT] = {
    [SETTING_ALLREDUCE] = CHOICE("allreduce", "auto|AGxLL_R|AGxLLMC_R|RSxLD_AGxST|RSxLDMC_AGxSTMC",
                                 "The kernel for every allreduce whose type and operation it has."),
    [SETTING_ALLGATHER] =
        CHOICE("allgather", "auto|LL|LLMC|ST|STMC", "The kernel for every allgather."),
    [SETTING_REDUCE_SCATTER] =
        CHOICE("reduce_scatter", "auto|LL|LD|LDMC",
               "The kernel for every reduce-scatter whose type and operation it has."),
    [SETTING_REDUCE] = CHOICE("reduce", "auto|LL|LD",
                              "The kernel for every reduce whose type and operation it has."),
    [SETTING_BCAST] = CHOICE("bcast", "auto|LL|ST", "The kernel for every bcast."),
    [SETTING_BLOCKS] = NUMBER(FERRY_SETTING_INTEGER, "blocks", "0",
                              "Blocks in every kernel, as far as they fit; 0 lets the model pick."),
    [SETTING_WARPS] = NUMBER(FERRY_SETTING_INTEGER, "warps", "0",
                             "Warps in every block, up to 16; 0 picks them by the length."),
    [SETTING_MAX_BLOCKS] = NUMBER(FERRY_SETTING_INTEGER, "max_blocks", "64",
                                  "The most blocks that a kernel may have, from 1 to 64."),
    [SETTING_DIRECT] = CHOICE("direct", "auto|on|off",
                              "Move data from GPU to GPU: where possible, or else fail, or never."),
    [SETTING_MULTICAST] = CHOICE("multicast", "auto|on|off",
                                 "Use NVSwitch multicast: where it helps, or else fail, or never."),
    [SETTING_PACING] = CHOICE("pacing", "auto|on|off",
                              "End a call only with its kernel: where threads' streams may share a "
                              "hardware queue, always, or never."),
    [SETTING_MAILBOXES] = CHOICE("mailboxes", "auto|on|off",
                                 "Let a collective's stream wait, and no kernel: where processes "
                                 "take turns on a GPU, always, or never."),
    [SETTING_SCRATCH] = NUMBER(
        FERRY_SETTING_BYTES, "scratch", "16 MiB",
        "Device memory through which a communicator copies buffers that peers cannot reach."),
    [SETTING_TIMEOUT] = {.name = "timeout",
                         .type = FERRY_SETTING_DURATION,
                         .default_value = "600s",
                         .help = "How long a kernel waits for a rank, where `timeout` is off."},
    [SETTING_LL_LATENCY] =
        NUMBER(FERRY_SETTING_REAL, "ll_latency", "0",
               "Model: microseconds of a short low-latency kernel; 0 goes by the GPU."),
    [SETTING_BARRIER_LATENCY] =
        NUMBER(FERRY_SETTING_REAL, "barrier_latency", "0",
               "Model: microseconds of a short barrier kernel; 0 goes by the GPU."),
    [SETTING_BLOCK_RATE] = NUMBER(FERRY_SETTING_REAL, "block_rate", "0",
                                  "Model: GiB/s that one block moves; 0 goes by the GPU."),
    [SETTING_LINK_RATE] = NUMBER(FERRY_SETTING_REAL, "link_rate", "0",
                                 "Model: GiB/s of a GPU's links; 0 goes by the GPU."),
    [SETTING_SWITCH_RATE] =
        NUMBER(FERRY_SETTING_REAL, "switch_rate", "0",
               "Model: GiB/s of an allreduce that the switch sums; 0 goes by the GPU."),
    [SETTING_MEMORY_RATE] = NUMBER(FERRY_SETTING_REAL, "memory_rate", "2500",
                                   "Model: GiB/s of the memory of a GPU that all ranks share."),
    [SETTING_SWITCH_BLOCKS] =
        NUMBER(FERRY_SETTING_INTEGER, "switch_blocks", "0",
               "Model: blocks, of all ranks together, that fill the switch; 0 goes by the GPU."),
    [SETTING_LL_TRAFFIC] =
        NUMBER(FERRY_SETTING_REAL, "ll_traffic", "0",
               "Model: what one low-latency byte costs, in plain bytes; 0 goes by the GPU."),
    [SETTING_LL_MULTICAST_GAIN] =
        NUMBER(FERRY_SETTING_REAL, "ll_multicast_gain", "1.1",
               "Model: what a low-latency block moves by multicast, in plain blocks."),
    [SETTING_SWITCH_GAIN] =
        NUMBER(FERRY_SETTING_REAL, "switch_gain", "0.55",
               "Model: what a block of STMC or LDMC moves, in plain blocks for each rank."),
    [SETTING_BLOCK_PENALTY] = NUMBER(FERRY_SETTING_REAL, "block_penalty", "0.025",
                                     "Model: the share of time that is given up to free a block."),
};

ferry_status settings_check(const ferry_instance *instance)
{
    static const struct {
        cudasym_setting setting;
        int64_t least, most;
    } ranges[] = {
        {SETTING_BLOCKS, 0, BLOCKS_MAX},
        {SETTING_WARPS, 0, WARPS_MAX},
        {SETTING_MAX_BLOCKS, 1, BLOCKS_MAX},
        {SETTING_SCRATCH, 16 * RANKS_MAX * BLOCKS_MAX, INT64_C(1) << 36},
        {SETTING_SWITCH_BLOCKS, 0, RANKS_MAX * BLOCKS_MAX},
    };
    const ferry_value *const values = instance->settings;
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++) {
        const ferry_value *const value = &values[ranges[i].setting];
        if (value->number < ranges[i].least || value->number > ranges[i].most)
            return instance->core->error(FERRY_ERR_CONFIG,
                                         "cudasym.%s is %s: give %" PRId64 " to %" PRId64,
                                         declared_settings[ranges[i].setting].name, value->text,
                                         ranges[i].least, ranges[i].most);
    }
    if (values[SETTING_TIMEOUT].number == 0)
        return instance->core->error(
            FERRY_ERR_CONFIG, "cudasym.timeout is off, but a kernel needs a deadline: give a time");
    static const cudasym_setting divisors[] = {SETTING_MEMORY_RATE, SETTING_LL_MULTICAST_GAIN,
                                               SETTING_SWITCH_GAIN};
    for (size_t i = 0; i < sizeof divisors / sizeof *divisors; i++)
        if (values[divisors[i]].real <= 0)
            return instance->core->error(FERRY_ERR_CONFIG, "cudasym.%s is 0: give more than that",
                                         declared_settings[divisors[i]].name);
    return FERRY_OK;
}
