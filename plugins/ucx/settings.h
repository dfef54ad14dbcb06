/* The [ucx] settings, and their positions among an instance's values. */
#ifndef UCX_SETTINGS_H
#define UCX_SETTINGS_H

#include <ferry/plugin.h>

enum {
    SETTING_TRANSPORTS,
    SETTING_DEVICES,
    SETTING_WATCH_INTERFACE,
    SETTING_LINK_TIMEOUT,
    SETTING_COUNT
};

extern const ferry_setting declared_settings[SETTING_COUNT];

#endif
