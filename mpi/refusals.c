/* Calls that Ferry lacks, but without which prebuilt binaries would not load. mpi.h declares none
 * of them. A call that binaries import weakly must not be here, since they then do without it. */
#include "base/entry.h"

static int refuse(const char *call, const char *subject)
{
    return finish(MPI_COMM_WORLD, call,
                  FAIL(MPI_ERR_UNSUPPORTED_OPERATION, "Ferry has no %s", subject));
}

/* The arguments are never looked at. */
#define REFUSAL(name, subject)         \
    int name(void);                    \
    int name(void)                     \
    {                                  \
        return refuse(#name, subject); \
    }

#define ONE_SIDED(name) REFUSAL(MPI_##name, "one-sided calls")
#define DYNAMIC(name) REFUSAL(MPI_##name, "dynamic processes")
#define STREAMS(name) REFUSAL(MPIX_##name, "calls of MPICH's for GPU streams")
#define CLASSES(name) REFUSAL(MPII_##name, "operations or error handlers for the MPI:: classes")

#pragma GCC visibility push(default)
/* clang-format off */

ONE_SIDED(Accumulate) ONE_SIDED(Compare_and_swap) ONE_SIDED(Fetch_and_op) ONE_SIDED(Get)
ONE_SIDED(Get_accumulate) ONE_SIDED(Put) ONE_SIDED(Raccumulate) ONE_SIDED(Rget)
ONE_SIDED(Rget_accumulate) ONE_SIDED(Rput) ONE_SIDED(Win_allocate) ONE_SIDED(Win_allocate_shared)
ONE_SIDED(Win_attach) ONE_SIDED(Win_call_errhandler) ONE_SIDED(Win_complete) ONE_SIDED(Win_create)
ONE_SIDED(Win_create_dynamic) ONE_SIDED(Win_create_errhandler) ONE_SIDED(Win_create_keyval)
ONE_SIDED(Win_delete_attr) ONE_SIDED(Win_detach) ONE_SIDED(Win_fence) ONE_SIDED(Win_flush)
ONE_SIDED(Win_flush_all) ONE_SIDED(Win_flush_local) ONE_SIDED(Win_flush_local_all)
ONE_SIDED(Win_free) ONE_SIDED(Win_free_keyval) ONE_SIDED(Win_get_attr) ONE_SIDED(Win_get_errhandler)
ONE_SIDED(Win_get_group) ONE_SIDED(Win_get_info) ONE_SIDED(Win_get_name) ONE_SIDED(Win_lock)
ONE_SIDED(Win_lock_all) ONE_SIDED(Win_post) ONE_SIDED(Win_set_attr) ONE_SIDED(Win_set_errhandler)
ONE_SIDED(Win_set_info) ONE_SIDED(Win_set_name) ONE_SIDED(Win_shared_query) ONE_SIDED(Win_start)
ONE_SIDED(Win_sync) ONE_SIDED(Win_test) ONE_SIDED(Win_unlock) ONE_SIDED(Win_unlock_all)
ONE_SIDED(Win_wait)

DYNAMIC(Close_port) DYNAMIC(Comm_accept) DYNAMIC(Comm_connect) DYNAMIC(Comm_disconnect)
DYNAMIC(Comm_join) DYNAMIC(Comm_spawn) DYNAMIC(Comm_spawn_multiple) DYNAMIC(Lookup_name)
DYNAMIC(Open_port) DYNAMIC(Publish_name) DYNAMIC(Unpublish_name)

STREAMS(Irecv_enqueue) STREAMS(Isend_enqueue) STREAMS(Waitall_enqueue)

CLASSES(Errhandler_set_cxx) CLASSES(Op_set_cxx)

/* clang-format on */
#pragma GCC visibility pop
