/* Declares the [mpi] settings. */
#include "settings.h"

const ferry_setting declarations[SETTING_COUNT] = {
    [SETTING_LIBRARY] = {.name = "library",
                         .type = FERRY_SETTING_CHOICE,
                         .choices = "auto|openmpi|mpich|abi",
                         .default_value = "auto",
                         .help = "Which MPI to use; auto follows the program, then the launcher"},
    [SETTING_CHECK_LAUNCHER] = {.name = "check_launcher",
                                .type = FERRY_SETTING_SWITCH,
                                .default_value = "on",
                                .help = "Refuse to start MPI under a launcher of another kind"},
    [SETTING_BLOCKING] = {.name = "blocking",
                          .type = FERRY_SETTING_SWITCH,
                          .default_value = "off",
                          .agreed = true,
                          .help =
                              "Use MPI's blocking collectives, which spin and notice no failure"},
    [SETTING_EAGER_LIMIT] = {.name = "eager_limit",
                             .type = FERRY_SETTING_BYTES,
                             .default_value = "0",
                             .agreed = true,
                             .help = "Longer messages go from buffer to buffer, and are not "
                                     "copied; 0 for 4K, or a slice if that is shorter"},
    [SETTING_SLICES] = {.name = "slices",
                        .type = FERRY_SETTING_INTEGER,
                        .default_value = "0",
                        .help = "Within a host, a message may go in this many slices that MPI "
                                "sends at once; 0 for 3 over Open MPI, else 4"},
    [SETTING_EXIT_TIMEOUT] = {.name = "exit_timeout",
                              .type = FERRY_SETTING_DURATION,
                              .default_value = "10s",
                              .help = "How long exit waits for the other ranks of a failed world"},
};
