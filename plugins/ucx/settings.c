/* Declares the [ucx] settings. */
#include "settings.h"

const ferry_setting declared_settings[SETTING_COUNT] = {
    [SETTING_TRANSPORTS] = {.name = "transports",
                            .type = FERRY_SETTING_TEXT,
                            .default_value = "",
                            .help =
                                "The transports that UCX may use, such as rc,sm,self. If empty, "
                                "UCX_TLS applies."},
    [SETTING_DEVICES] = {.name = "devices",
                         .type = FERRY_SETTING_TEXT,
                         .default_value = "",
                         .help = "The network devices that UCX may use, such as mlx5_0:1 or eth0. "
                                 "If empty, UCX_NET_DEVICES applies."},
    [SETTING_WATCH_INTERFACE] = {.name = "watch_interface",
                                 .type = FERRY_SETTING_TEXT,
                                 .default_value = "",
                                 .help =
                                     "The IP interface through which ranks on other hosts watch "
                                     "this one. If empty, any that they can reach."},
    [SETTING_LINK_TIMEOUT] = {.name = "link_timeout",
                              .type = FERRY_SETTING_DURATION,
                              .default_value = "6s",
                              .help = "How long another host may be silent before its ranks count "
                                      "as lost, or off."},
};
