/* The one-sided calls, but for those in mpi_counted.h. Include <mpi.h>. */

typedef void MPI_Win_errhandler_function(MPI_Win *win, int *errorcode, ...);
typedef MPI_Win_errhandler_function MPI_Win_errhandler_fn;
typedef int MPI_Win_copy_attr_function(MPI_Win win, int keyval, void *extra_state, void *in,
                                       void *out, int *flag);
typedef int MPI_Win_delete_attr_function(MPI_Win win, int keyval, void *value, void *extra_state);

#define MPI_WIN_NULL_COPY_FN MPI_NULL_COPY_FN
#define MPI_WIN_NULL_DELETE_FN MPI_NULL_DELETE_FN
#define MPI_WIN_DUP_FN MPI_DUP_FN

FERRY_MPI_(int, Win_create_dynamic, MPI_Info info, MPI_Comm comm, MPI_Win *win);
FERRY_MPI_(int, Win_attach, MPI_Win win, void *base, MPI_Aint size);
FERRY_MPI_(int, Win_detach, MPI_Win win, const void *base);
FERRY_MPI_(int, Win_free, MPI_Win *win);

FERRY_MPI_(int, Fetch_and_op, const void *origin_addr, void *result_addr, MPI_Datatype datatype,
           int target_rank, MPI_Aint target_disp, MPI_Op op, MPI_Win win);
FERRY_MPI_(int, Compare_and_swap, const void *origin_addr, const void *compare_addr,
           void *result_addr, MPI_Datatype datatype, int target_rank, MPI_Aint target_disp,
           MPI_Win win);

FERRY_MPI_(int, Win_fence, int assertion, MPI_Win win);
FERRY_MPI_(int, Win_post, MPI_Group group, int assertion, MPI_Win win);
FERRY_MPI_(int, Win_start, MPI_Group group, int assertion, MPI_Win win);
FERRY_MPI_(int, Win_complete, MPI_Win win);
FERRY_MPI_(int, Win_wait, MPI_Win win);
FERRY_MPI_(int, Win_test, MPI_Win win, int *flag);

FERRY_MPI_(int, Win_lock, int lock_type, int rank, int assertion, MPI_Win win);
FERRY_MPI_(int, Win_unlock, int rank, MPI_Win win);
FERRY_MPI_(int, Win_lock_all, int assertion, MPI_Win win);
FERRY_MPI_(int, Win_unlock_all, MPI_Win win);
FERRY_MPI_(int, Win_flush, int rank, MPI_Win win);
FERRY_MPI_(int, Win_flush_local, int rank, MPI_Win win);
FERRY_MPI_(int, Win_flush_all, MPI_Win win);
FERRY_MPI_(int, Win_flush_local_all, MPI_Win win);
FERRY_MPI_(int, Win_sync, MPI_Win win);

FERRY_MPI_(int, Win_get_group, MPI_Win win, MPI_Group *group);
FERRY_MPI_(int, Win_set_name, MPI_Win win, const char *win_name);
FERRY_MPI_(int, Win_get_name, MPI_Win win, char *win_name, int *resultlen);
FERRY_MPI_(int, Win_set_info, MPI_Win win, MPI_Info info);
FERRY_MPI_(int, Win_get_info, MPI_Win win, MPI_Info *info_used);

FERRY_MPI_(int, Win_create_keyval, MPI_Win_copy_attr_function *copy_fn,
           MPI_Win_delete_attr_function *delete_fn, int *keyval, void *extra_state);
FERRY_MPI_(int, Win_free_keyval, int *keyval);
FERRY_MPI_(int, Win_set_attr, MPI_Win win, int keyval, void *attribute_val);
FERRY_MPI_(int, Win_get_attr, MPI_Win win, int keyval, void *attribute_val, int *flag);
FERRY_MPI_(int, Win_delete_attr, MPI_Win win, int keyval);

FERRY_MPI_(int, Win_create_errhandler, MPI_Win_errhandler_function *function,
           MPI_Errhandler *errhandler);
FERRY_MPI_(int, Win_set_errhandler, MPI_Win win, MPI_Errhandler errhandler);
FERRY_MPI_(int, Win_get_errhandler, MPI_Win win, MPI_Errhandler *errhandler);
FERRY_MPI_(int, Win_call_errhandler, MPI_Win win, int errorcode);

FERRY_MPI_(MPI_Fint, Win_c2f, MPI_Win handle);
FERRY_MPI_(MPI_Win, Win_f2c, MPI_Fint handle);
