/* Names the plugin's settings. */
#ifndef CUDASYM_SETTINGS_H
#define CUDASYM_SETTINGS_H

#include <ferry/plugin.h>

typedef enum {
    /* The first five are in the order of kernel_pattern. */
    SETTING_ALLREDUCE,
    SETTING_ALLGATHER,
    SETTING_REDUCE_SCATTER,
    SETTING_REDUCE,
    SETTING_BCAST,
    SETTING_BLOCKS,
    SETTING_WARPS,
    SETTING_MAX_BLOCKS,
    SETTING_DIRECT,
    SETTING_MULTICAST,
    SETTING_PACING,
    SETTING_MAILBOXES,
    SETTING_SCRATCH,
    SETTING_TIMEOUT,
    SETTING_LL_LATENCY,
    SETTING_BARRIER_LATENCY,
    SETTING_BLOCK_RATE,
    SETTING_LINK_RATE,
    SETTING_SWITCH_RATE,
    SETTING_MEMORY_RATE,
    SETTING_SWITCH_BLOCKS,
    SETTING_LL_TRAFFIC,
    SETTING_LL_MULTICAST_GAIN,
    SETTING_SWITCH_GAIN,
    SETTING_BLOCK_PENALTY,
    SETTING_COUNT
} cudasym_setting;

/* The choices of `direct`, `multicast` and their like. */
enum { CHOICE_AUTO, CHOICE_ON, CHOICE_OFF };

extern const ferry_setting declared_settings[SETTING_COUNT];

/* Refuses the values that are of the right type but out of range. */
ferry_status settings_check(const ferry_instance *instance);

#endif
