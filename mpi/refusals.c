/* Calls that Ferry lacks, but without which prebuilt binaries would not load. mpi.h declares none
 * of them. MPICH's libmpifort imports most, and conda-forge's binds them all at once. */
#include "base/entry.h"

static int refuse(const char *call, const char *subject)
{
    return finish(MPI_COMM_WORLD, call,
                  FAIL(MPI_ERR_UNSUPPORTED_OPERATION, "Ferry has no %s", subject));
}

/* The arguments are never looked at. */
#define PROFILED(name, subject)        \
    int P##name(void);                 \
    int P##name(void)                  \
    {                                  \
        return refuse(#name, subject); \
    }

#define REFUSAL(name, subject) \
    PROFILED(name, subject)    \
    int name(void) __attribute__((weak, alias("P" #name)));

/* mpi4py imports the calls since MPI 4 weakly. Where their address is NULL it does without them, or
 * tells the program that they are missing, and a refusal would defeat both. So in a process that
 * runs Python these names resolve to NULL, which is enough for libmpifort to load. */
extern int Py_IsInitialized(void) __attribute__((weak));

#define OPTIONAL(name, subject)                                    \
    PROFILED(name, subject)                                        \
    __attribute__((used)) static int (*resolve_##name(void))(void) \
    {                                                              \
        return Py_IsInitialized ? NULL : P##name;                  \
    }                                                              \
    int name(void) __attribute__((ifunc("resolve_" #name)));

#define DYNAMIC(name) REFUSAL(MPI_##name, "dynamic processes")
#define SESSIONS(name) OPTIONAL(MPI_##name, "sessions")
#define PARTITIONED(name) OPTIONAL(MPI_##name, "partitioned messages")
#define NEWER(name) OPTIONAL(MPI_##name, "such call of MPI 4 or 5")
#define MPICH(name) REFUSAL(MPIX_##name, "such extension of MPICH's")
#define CLASSES(name) REFUSAL(MPII_##name, "operations or error handlers for the MPI:: classes")

#pragma GCC visibility push(default)
/* clang-format off */

DYNAMIC(Close_port) DYNAMIC(Comm_accept) DYNAMIC(Comm_connect) DYNAMIC(Comm_disconnect)
DYNAMIC(Comm_join) DYNAMIC(Comm_spawn) DYNAMIC(Comm_spawn_multiple) DYNAMIC(Lookup_name)
DYNAMIC(Open_port) DYNAMIC(Publish_name) DYNAMIC(Unpublish_name)

SESSIONS(Comm_create_from_group) SESSIONS(Group_from_session_pset)
SESSIONS(Intercomm_create_from_groups) SESSIONS(Session_attach_buffer)
SESSIONS(Session_attach_buffer_c) SESSIONS(Session_c2f) SESSIONS(Session_call_errhandler)
SESSIONS(Session_create_errhandler) SESSIONS(Session_detach_buffer)
SESSIONS(Session_detach_buffer_c) SESSIONS(Session_finalize) SESSIONS(Session_flush_buffer)
SESSIONS(Session_get_errhandler) SESSIONS(Session_get_info) SESSIONS(Session_get_nth_pset)
SESSIONS(Session_get_num_psets) SESSIONS(Session_get_pset_info) SESSIONS(Session_iflush_buffer)
SESSIONS(Session_init) SESSIONS(Session_set_errhandler)

PARTITIONED(Parrived) PARTITIONED(Pready) PARTITIONED(Pready_list) PARTITIONED(Pready_range)
PARTITIONED(Precv_init) PARTITIONED(Psend_init)

NEWER(Abi_get_fortran_booleans) NEWER(Abi_get_fortran_info) NEWER(Abi_get_info)
NEWER(Abi_set_fortran_booleans) NEWER(Abi_set_fortran_info) NEWER(Buffer_flush) NEWER(Buffer_iflush)
NEWER(Comm_attach_buffer) NEWER(Comm_attach_buffer_c) NEWER(Comm_detach_buffer)
NEWER(Comm_detach_buffer_c) NEWER(Comm_flush_buffer) NEWER(Comm_iflush_buffer)
NEWER(Get_hw_resource_info) NEWER(Info_create_env) NEWER(Isendrecv) NEWER(Isendrecv_c)
NEWER(Isendrecv_replace) NEWER(Isendrecv_replace_c) NEWER(Remove_error_class)
NEWER(Remove_error_code) NEWER(Remove_error_string) NEWER(Request_get_status_all)
NEWER(Request_get_status_any) NEWER(Request_get_status_some) NEWER(Status_get_error)
NEWER(Status_get_source) NEWER(Status_get_tag) NEWER(Status_set_error) NEWER(Status_set_source)
NEWER(Status_set_tag) NEWER(Type_get_value_index)

MPICH(Allreduce_enqueue) MPICH(Allreduce_enqueue_c) MPICH(Comm_agree) MPICH(Comm_failure_ack)
MPICH(Comm_failure_get_acked) MPICH(Comm_get_failed) MPICH(Comm_get_stream) MPICH(Comm_revoke)
MPICH(Comm_shrink) MPICH(Comm_test_threadcomm) MPICH(Info_set_hex) MPICH(Irecv_enqueue)
MPICH(Irecv_enqueue_c) MPICH(Isend_enqueue) MPICH(Isend_enqueue_c) MPICH(Recv_enqueue)
MPICH(Recv_enqueue_c) MPICH(Request_is_complete) MPICH(Send_enqueue) MPICH(Send_enqueue_c)
MPICH(Session_create_errhandler_x) MPICH(Start_progress_thread) MPICH(Stop_progress_thread)
MPICH(Stream_comm_create) MPICH(Stream_comm_create_multiplex) MPICH(Stream_create)
MPICH(Stream_free) MPICH(Stream_irecv) MPICH(Stream_irecv_c) MPICH(Stream_isend)
MPICH(Stream_isend_c) MPICH(Stream_progress) MPICH(Stream_recv) MPICH(Stream_recv_c)
MPICH(Stream_send) MPICH(Stream_send_c) MPICH(Threadcomm_finish) MPICH(Threadcomm_free)
MPICH(Threadcomm_init) MPICH(Threadcomm_start) MPICH(Wait_enqueue) MPICH(Waitall_enqueue)

CLASSES(Errhandler_set_cxx) CLASSES(Op_set_cxx)

/* clang-format on */
#pragma GCC visibility pop
