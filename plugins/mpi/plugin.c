/* The descriptor of a build for one MPI library. chooser.c picks among the builds. */
#include "entry_barrier.h"
#include "collectives.h"
#include "boot.h"
#include "receive.h"
#include "send.h"
#include "settings.h"
#include "rma.h"

const ferry_plugin_descriptor ferry_plugin = {
    .abi = FERRY_PLUGIN_ABI,
    .size = sizeof(ferry_plugin_descriptor),
    .name = "mpi",
    .kind = FERRY_PLUGIN_TRANSPORT,
    .setting_count = SETTING_COUNT,
    .settings = declarations,

    .boot = boot_start,
    .accepts = boot_accepts,
    .open = link_open,
    .close = link_close,
    .attach = arrivals_attach,
    .detach = arrivals_detach,
    .abort = link_abort,

    .isend = sending_start,
    .irecv = receiving_start,
    .probe = receiving_probe,
    .cancel = receiving_cancel,
    .progress = link_progress,
    .wait = link_wait,

    .barrier = blocking_start,
    .bcast = blocking_start,
    .iallreduce = blocking_start,
    .reduce = blocking_start,
    .reduce_scatter = blocking_start,
    .scan = blocking_start,
    .allgather = blocking_start,
    .gather = blocking_start,
    .scatter = blocking_start,
    .alltoall = blocking_start,
    .awaits = arrivals_awaits,
    .explain = blocking_explain,

    .window_create = windows_create,
    .window_free = windows_free,
    .put = windows_put,
    .get = windows_get,
    .flush = windows_flush,
};
