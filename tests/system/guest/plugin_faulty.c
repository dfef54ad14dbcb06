/* A transport that loads, and whose open() fails on rank 1 while the others wait in theirs. */
#include <ferry/plugin.h>

#include <stdlib.h>

static ferry_status faulty_open(ferry_view *view)
{
    const ferry_services *core = view->instance->core;
    return view->rank == 1 ? core->error(FERRY_ERR_TRANSPORT, "the adapter is unplugged")
                           : core->allgather(view, NULL, NULL, 0);
}

/* An instance that never opened must get no other call. */

static ferry_status never_close(ferry_instance *instance, bool failed)
{
    (void)instance, (void)failed;
    abort();
}

static ferry_status never_start(ferry_transfer *transfer)
{
    (void)transfer;
    abort();
}

static bool never_look(ferry_transfer *transfer)
{
    (void)transfer;
    abort();
}

static bool never_progress(ferry_instance *instance)
{
    (void)instance;
    abort();
}

const ferry_plugin_descriptor ferry_plugin = {.abi = FERRY_PLUGIN_ABI,
                                              .size = sizeof(ferry_plugin_descriptor),
                                              .name = "faulty",
                                              .kind = FERRY_PLUGIN_TRANSPORT,
                                              .open = faulty_open,
                                              .close = never_close,
                                              .isend = never_start,
                                              .irecv = never_start,
                                              .probe = never_look,
                                              .cancel = never_look,
                                              .progress = never_progress};
