/* MPI 3.1 on Ferry, with MPI 4's large counts and persistent collectives. The standard is the
 * reference for each call, and docs/mpi-programs.md lists what is left out: none of that is
 * declared here. It compiles as C89 and as C++98. */
#ifndef FERRY_MPI_MPI_H
#define FERRY_MPI_MPI_H

#pragma GCC system_header /* for its variadic macros */

#include <stddef.h>
#include <stdint.h>

#define FERRY_MPI 1
#define MPI_VERSION 3
#define MPI_SUBVERSION 1

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

#include "mpi_values.h"

/* Only Ferry's library has this symbol. It holds Ferry's version. */
extern const char ferry_mpi_library[];

/* Each call has a second name, for profilers: FERRY_MPI_(int, Wait, ...) declares MPI_Wait and
 * PMPI_Wait. */
#define FERRY_MPI_(result, name, ...) \
    result MPI_##name(__VA_ARGS__);   \
    result PMPI_##name(__VA_ARGS__)

/* ---- Functions of the program's ------------------------------------------------------------- */

typedef void MPI_User_function(void *invec, void *inoutvec, int *len, MPI_Datatype *datatype);
typedef void MPI_User_function_c(void *invec, void *inoutvec, MPI_Count *len,
                                 MPI_Datatype *datatype);
typedef void MPI_Comm_errhandler_function(MPI_Comm *comm, int *errorcode, ...);
typedef int MPI_Comm_copy_attr_function(MPI_Comm comm, int keyval, void *extra_state, void *in,
                                        void *out, int *flag);
typedef int MPI_Comm_delete_attr_function(MPI_Comm comm, int keyval, void *value,
                                          void *extra_state);
typedef int MPI_Type_copy_attr_function(MPI_Datatype datatype, int keyval, void *extra_state,
                                        void *in, void *out, int *flag);
typedef int MPI_Type_delete_attr_function(MPI_Datatype datatype, int keyval, void *value,
                                          void *extra_state);
typedef int MPI_Grequest_query_function(void *extra_state, MPI_Status *status);
typedef int MPI_Grequest_free_function(void *extra_state);
typedef int MPI_Grequest_cancel_function(void *extra_state, int complete);

typedef MPI_Comm_errhandler_function MPI_Comm_errhandler_fn, MPI_Handler_function;
typedef MPI_Comm_copy_attr_function MPI_Copy_function;
typedef MPI_Comm_delete_attr_function MPI_Delete_function;

#define MPI_COMM_NULL_COPY_FN MPI_NULL_COPY_FN
#define MPI_COMM_NULL_DELETE_FN MPI_NULL_DELETE_FN
#define MPI_COMM_DUP_FN MPI_DUP_FN
#define MPI_TYPE_NULL_COPY_FN MPI_NULL_COPY_FN
#define MPI_TYPE_NULL_DELETE_FN MPI_NULL_DELETE_FN
#define MPI_TYPE_DUP_FN MPI_DUP_FN

/* ---- The calls that take counts, as MPI_Send and again as MPI_Send_c ------------------------ */

#define FERRY_MPI_COUNTED_(name, ...) FERRY_MPI_(int, name, __VA_ARGS__)
#define FERRY_COUNT_ int
#define FERRY_DISPLACEMENT_ int
#define FERRY_ADDRESS_ MPI_Aint
#include "mpi_counted.h"

#define FERRY_MPI_COUNTED_(name, ...) FERRY_MPI_(int, name##_c, __VA_ARGS__)
#define FERRY_COUNT_ MPI_Count
#define FERRY_DISPLACEMENT_ MPI_Aint
#define FERRY_ADDRESS_ MPI_Count
#include "mpi_counted.h" /* NOLINT(readability-duplicate-include) */

#include "mpi_files.h"
#include "mpi_rma.h"

/* ---- Probes and requests --------------------------------------------------------------------- */

FERRY_MPI_(int, Probe, int source, int tag, MPI_Comm comm, MPI_Status *status);
FERRY_MPI_(int, Iprobe, int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status);
FERRY_MPI_(int, Mprobe, int source, int tag, MPI_Comm comm, MPI_Message *message,
           MPI_Status *status);
FERRY_MPI_(int, Improbe, int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
           MPI_Status *status);
FERRY_MPI_(int, Wait, MPI_Request *request, MPI_Status *status);
FERRY_MPI_(int, Test, MPI_Request *request, int *flag, MPI_Status *status);
FERRY_MPI_(int, Waitany, int count, MPI_Request requests[], int *index, MPI_Status *status);
FERRY_MPI_(int, Testany, int count, MPI_Request requests[], int *index, int *flag,
           MPI_Status *status);
FERRY_MPI_(int, Waitall, int count, MPI_Request requests[], MPI_Status *statuses);
FERRY_MPI_(int, Testall, int count, MPI_Request requests[], int *flag, MPI_Status *statuses);
FERRY_MPI_(int, Waitsome, int incount, MPI_Request requests[], int *outcount, int indices[],
           MPI_Status *statuses);
FERRY_MPI_(int, Testsome, int incount, MPI_Request requests[], int *outcount, int indices[],
           MPI_Status *statuses);
FERRY_MPI_(int, Request_get_status, MPI_Request request, int *flag, MPI_Status *status);
FERRY_MPI_(int, Request_free, MPI_Request *request);
FERRY_MPI_(int, Start, MPI_Request *request);
FERRY_MPI_(int, Startall, int count, MPI_Request requests[]);
FERRY_MPI_(int, Cancel, MPI_Request *request);
FERRY_MPI_(int, Test_cancelled, const MPI_Status *status, int *flag);
FERRY_MPI_(int, Grequest_start, MPI_Grequest_query_function *query_fn,
           MPI_Grequest_free_function *free_fn, MPI_Grequest_cancel_function *cancel_fn,
           void *extra_state, MPI_Request *request);
FERRY_MPI_(int, Grequest_complete, MPI_Request request);
FERRY_MPI_(int, Status_set_cancelled, MPI_Status *status, int flag);
FERRY_MPI_(int, Status_set_elements_x, MPI_Status *status, MPI_Datatype datatype, MPI_Count count);
FERRY_MPI_(int, Get_elements_x, const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count);

/* ---- Datatypes ------------------------------------------------------------------------------- */

FERRY_MPI_(int, Type_commit, MPI_Datatype *datatype);
FERRY_MPI_(int, Type_free, MPI_Datatype *datatype);
FERRY_MPI_(int, Type_dup, MPI_Datatype oldtype, MPI_Datatype *newtype);
FERRY_MPI_(int, Type_size_x, MPI_Datatype datatype, MPI_Count *size);
FERRY_MPI_(int, Type_get_extent_x, MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent);
FERRY_MPI_(int, Type_get_true_extent_x, MPI_Datatype datatype, MPI_Count *true_lb,
           MPI_Count *true_extent);
FERRY_MPI_(int, Type_get_envelope, MPI_Datatype datatype, int *num_integers, int *num_addresses,
           int *num_datatypes, int *combiner);
FERRY_MPI_(int, Type_get_envelope_c, MPI_Datatype datatype, MPI_Count *num_integers,
           MPI_Count *num_addresses, MPI_Count *num_large_counts, MPI_Count *num_datatypes,
           int *combiner);
FERRY_MPI_(int, Type_get_contents, MPI_Datatype datatype, int max_integers, int max_addresses,
           int max_datatypes, int integers[], MPI_Aint addresses[], MPI_Datatype datatypes[]);
FERRY_MPI_(int, Type_get_contents_c, MPI_Datatype datatype, MPI_Count max_integers,
           MPI_Count max_addresses, MPI_Count max_large_counts, MPI_Count max_datatypes,
           int integers[], MPI_Aint addresses[], MPI_Count large_counts[],
           MPI_Datatype datatypes[]);
FERRY_MPI_(int, Type_set_name, MPI_Datatype datatype, const char *type_name);
FERRY_MPI_(int, Type_get_name, MPI_Datatype datatype, char *type_name, int *resultlen);
FERRY_MPI_(int, Type_match_size, int typeclass, int size, MPI_Datatype *datatype);
FERRY_MPI_(int, Type_create_f90_integer, int r, MPI_Datatype *newtype);
FERRY_MPI_(int, Type_create_f90_real, int p, int r, MPI_Datatype *newtype);
FERRY_MPI_(int, Type_create_f90_complex, int p, int r, MPI_Datatype *newtype);
FERRY_MPI_(int, Get_address, const void *location, MPI_Aint *address);
FERRY_MPI_(MPI_Aint, Aint_add, MPI_Aint base, MPI_Aint disp);
FERRY_MPI_(MPI_Aint, Aint_diff, MPI_Aint addr1, MPI_Aint addr2);

/* ---- Barriers and operations ----------------------------------------------------------------- */

FERRY_MPI_(int, Barrier, MPI_Comm comm);
FERRY_MPI_(int, Ibarrier, MPI_Comm comm, MPI_Request *request);
FERRY_MPI_(int, Barrier_init, MPI_Comm comm, MPI_Info info, MPI_Request *request);
FERRY_MPI_(int, Op_create, MPI_User_function *user_fn, int commute, MPI_Op *op);
FERRY_MPI_(int, Op_create_c, MPI_User_function_c *user_fn, int commute, MPI_Op *op);
FERRY_MPI_(int, Op_commutative, MPI_Op op, int *commute);
FERRY_MPI_(int, Op_free, MPI_Op *op);

/* ---- Groups ---------------------------------------------------------------------------------- */

FERRY_MPI_(int, Group_size, MPI_Group group, int *size);
FERRY_MPI_(int, Group_rank, MPI_Group group, int *rank);
FERRY_MPI_(int, Group_translate_ranks, MPI_Group group1, int n, const int ranks1[],
           MPI_Group group2, int ranks2[]);
FERRY_MPI_(int, Group_compare, MPI_Group group1, MPI_Group group2, int *result);
FERRY_MPI_(int, Group_union, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup);
FERRY_MPI_(int, Group_intersection, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup);
FERRY_MPI_(int, Group_difference, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup);
FERRY_MPI_(int, Group_incl, MPI_Group group, int n, const int ranks[], MPI_Group *newgroup);
FERRY_MPI_(int, Group_excl, MPI_Group group, int n, const int ranks[], MPI_Group *newgroup);
FERRY_MPI_(int, Group_range_incl, MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup);
FERRY_MPI_(int, Group_range_excl, MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup);
FERRY_MPI_(int, Group_free, MPI_Group *group);

/* ---- Communicators --------------------------------------------------------------------------- */

FERRY_MPI_(int, Comm_rank, MPI_Comm comm, int *rank);
FERRY_MPI_(int, Comm_size, MPI_Comm comm, int *size);
FERRY_MPI_(int, Comm_group, MPI_Comm comm, MPI_Group *group);
FERRY_MPI_(int, Comm_compare, MPI_Comm comm1, MPI_Comm comm2, int *result);
FERRY_MPI_(int, Comm_dup, MPI_Comm comm, MPI_Comm *newcomm);
FERRY_MPI_(int, Comm_dup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm);
FERRY_MPI_(int, Comm_idup, MPI_Comm comm, MPI_Comm *newcomm, MPI_Request *request);
FERRY_MPI_(int, Comm_idup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm,
           MPI_Request *request);
FERRY_MPI_(int, Comm_create, MPI_Comm comm, MPI_Group group, MPI_Comm *newcomm);
FERRY_MPI_(int, Comm_create_group, MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *newcomm);
FERRY_MPI_(int, Comm_split, MPI_Comm comm, int color, int key, MPI_Comm *newcomm);
FERRY_MPI_(int, Comm_split_type, MPI_Comm comm, int split_type, int key, MPI_Info info,
           MPI_Comm *newcomm);
FERRY_MPI_(int, Comm_free, MPI_Comm *comm);
FERRY_MPI_(int, Comm_set_info, MPI_Comm comm, MPI_Info info);
FERRY_MPI_(int, Comm_get_info, MPI_Comm comm, MPI_Info *info_used);
FERRY_MPI_(int, Comm_set_name, MPI_Comm comm, const char *comm_name);
FERRY_MPI_(int, Comm_get_name, MPI_Comm comm, char *comm_name, int *resultlen);
FERRY_MPI_(int, Comm_get_parent, MPI_Comm *parent);
FERRY_MPI_(int, Comm_test_inter, MPI_Comm comm, int *flag);
FERRY_MPI_(int, Comm_remote_size, MPI_Comm comm, int *size);
FERRY_MPI_(int, Comm_remote_group, MPI_Comm comm, MPI_Group *group);
FERRY_MPI_(int, Intercomm_create, MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm,
           int remote_leader, int tag, MPI_Comm *newintercomm);
FERRY_MPI_(int, Intercomm_merge, MPI_Comm intercomm, int high, MPI_Comm *newintracomm);

/* ---- Attributes ------------------------------------------------------------------------------ */

FERRY_MPI_(int, Comm_create_keyval, MPI_Comm_copy_attr_function *copy_fn,
           MPI_Comm_delete_attr_function *delete_fn, int *keyval, void *extra_state);
FERRY_MPI_(int, Comm_free_keyval, int *keyval);
FERRY_MPI_(int, Comm_set_attr, MPI_Comm comm, int keyval, void *attribute_val);
FERRY_MPI_(int, Comm_get_attr, MPI_Comm comm, int keyval, void *attribute_val, int *flag);
FERRY_MPI_(int, Comm_delete_attr, MPI_Comm comm, int keyval);
FERRY_MPI_(int, Type_create_keyval, MPI_Type_copy_attr_function *copy_fn,
           MPI_Type_delete_attr_function *delete_fn, int *keyval, void *extra_state);
FERRY_MPI_(int, Type_free_keyval, int *keyval);
FERRY_MPI_(int, Type_set_attr, MPI_Datatype datatype, int keyval, void *attribute_val);
FERRY_MPI_(int, Type_get_attr, MPI_Datatype datatype, int keyval, void *attribute_val, int *flag);
FERRY_MPI_(int, Type_delete_attr, MPI_Datatype datatype, int keyval);

/* ---- Topologies ------------------------------------------------------------------------------ */

FERRY_MPI_(int, Topo_test, MPI_Comm comm, int *status);
FERRY_MPI_(int, Dims_create, int nnodes, int ndims, int dims[]);
FERRY_MPI_(int, Cart_create, MPI_Comm comm, int ndims, const int dims[], const int periods[],
           int reorder, MPI_Comm *newcomm);
FERRY_MPI_(int, Cart_map, MPI_Comm comm, int ndims, const int dims[], const int periods[],
           int *newrank);
FERRY_MPI_(int, Cart_sub, MPI_Comm comm, const int remain_dims[], MPI_Comm *newcomm);
FERRY_MPI_(int, Cartdim_get, MPI_Comm comm, int *ndims);
FERRY_MPI_(int, Cart_get, MPI_Comm comm, int maxdims, int dims[], int periods[], int coords[]);
FERRY_MPI_(int, Cart_rank, MPI_Comm comm, const int coords[], int *rank);
FERRY_MPI_(int, Cart_coords, MPI_Comm comm, int rank, int maxdims, int coords[]);
FERRY_MPI_(int, Cart_shift, MPI_Comm comm, int direction, int disp, int *rank_source,
           int *rank_dest);
FERRY_MPI_(int, Graph_create, MPI_Comm comm, int nnodes, const int index[], const int edges[],
           int reorder, MPI_Comm *newcomm);
FERRY_MPI_(int, Graph_map, MPI_Comm comm, int nnodes, const int index[], const int edges[],
           int *newrank);
FERRY_MPI_(int, Graphdims_get, MPI_Comm comm, int *nnodes, int *nedges);
FERRY_MPI_(int, Graph_get, MPI_Comm comm, int maxindex, int maxedges, int index[], int edges[]);
FERRY_MPI_(int, Graph_neighbors_count, MPI_Comm comm, int rank, int *nneighbors);
FERRY_MPI_(int, Graph_neighbors, MPI_Comm comm, int rank, int maxneighbors, int neighbors[]);
FERRY_MPI_(int, Dist_graph_create_adjacent, MPI_Comm comm, int indegree, const int sources[],
           const int *sourceweights, int outdegree, const int destinations[],
           const int *destweights, MPI_Info info, int reorder, MPI_Comm *newcomm);
FERRY_MPI_(int, Dist_graph_create, MPI_Comm comm, int n, const int sources[], const int degrees[],
           const int destinations[], const int *weights, MPI_Info info, int reorder,
           MPI_Comm *newcomm);
FERRY_MPI_(int, Dist_graph_neighbors_count, MPI_Comm comm, int *indegree, int *outdegree,
           int *weighted);
FERRY_MPI_(int, Dist_graph_neighbors, MPI_Comm comm, int maxindegree, int sources[],
           int *sourceweights, int maxoutdegree, int destinations[], int *destweights);

/* ---- The environment ------------------------------------------------------------------------- */

FERRY_MPI_(int, Init, int *argc, char ***argv);
FERRY_MPI_(int, Init_thread, int *argc, char ***argv, int required, int *provided);
FERRY_MPI_(int, Initialized, int *flag);
FERRY_MPI_(int, Query_thread, int *provided);
FERRY_MPI_(int, Is_thread_main, int *flag);
FERRY_MPI_(int, Finalize, void);
FERRY_MPI_(int, Finalized, int *flag);
FERRY_MPI_(int, Abort, MPI_Comm comm, int errorcode);
FERRY_MPI_(double, Wtime, void);
FERRY_MPI_(double, Wtick, void);
FERRY_MPI_(int, Get_processor_name, char *name, int *resultlen);
FERRY_MPI_(int, Get_version, int *version, int *subversion);
FERRY_MPI_(int, Get_library_version, char *version, int *resultlen);
FERRY_MPI_(int, Alloc_mem, MPI_Aint size, MPI_Info info, void *baseptr);
FERRY_MPI_(int, Free_mem, void *base);
FERRY_MPI_(int, Pcontrol, int level, ...);

/* ---- Errors ---------------------------------------------------------------------------------- */

FERRY_MPI_(int, Comm_create_errhandler, MPI_Comm_errhandler_function *function,
           MPI_Errhandler *errhandler);
FERRY_MPI_(int, Comm_set_errhandler, MPI_Comm comm, MPI_Errhandler errhandler);
FERRY_MPI_(int, Comm_get_errhandler, MPI_Comm comm, MPI_Errhandler *errhandler);
FERRY_MPI_(int, Comm_call_errhandler, MPI_Comm comm, int errorcode);
FERRY_MPI_(int, Errhandler_free, MPI_Errhandler *errhandler);
FERRY_MPI_(int, Error_class, int errorcode, int *errorclass);
FERRY_MPI_(int, Error_string, int errorcode, char *string, int *resultlen);
FERRY_MPI_(int, Add_error_class, int *errorclass);
FERRY_MPI_(int, Add_error_code, int errorclass, int *errorcode);
FERRY_MPI_(int, Add_error_string, int errorcode, const char *string);

/* ---- Info objects ---------------------------------------------------------------------------- */

FERRY_MPI_(int, Info_create, MPI_Info *info);
FERRY_MPI_(int, Info_dup, MPI_Info info, MPI_Info *newinfo);
FERRY_MPI_(int, Info_free, MPI_Info *info);
FERRY_MPI_(int, Info_set, MPI_Info info, const char *key, const char *value);
FERRY_MPI_(int, Info_delete, MPI_Info info, const char *key);
FERRY_MPI_(int, Info_get, MPI_Info info, const char *key, int valuelen, char *value, int *flag);
FERRY_MPI_(int, Info_get_string, MPI_Info info, const char *key, int *buflen, char *value,
           int *flag);
FERRY_MPI_(int, Info_get_valuelen, MPI_Info info, const char *key, int *valuelen, int *flag);
FERRY_MPI_(int, Info_get_nkeys, MPI_Info info, int *nkeys);
FERRY_MPI_(int, Info_get_nthkey, MPI_Info info, int n, char *key);

/* ---- Fortran's handles and statuses ---------------------------------------------------------- */

FERRY_MPI_(MPI_Fint, Comm_c2f, MPI_Comm handle);
FERRY_MPI_(MPI_Comm, Comm_f2c, MPI_Fint handle);
FERRY_MPI_(MPI_Fint, Errhandler_c2f, MPI_Errhandler handle);
FERRY_MPI_(MPI_Errhandler, Errhandler_f2c, MPI_Fint handle);
FERRY_MPI_(MPI_Fint, Group_c2f, MPI_Group handle);
FERRY_MPI_(MPI_Group, Group_f2c, MPI_Fint handle);
FERRY_MPI_(MPI_Fint, Info_c2f, MPI_Info handle);
FERRY_MPI_(MPI_Info, Info_f2c, MPI_Fint handle);
FERRY_MPI_(MPI_Fint, Message_c2f, MPI_Message handle);
FERRY_MPI_(MPI_Message, Message_f2c, MPI_Fint handle);
FERRY_MPI_(MPI_Fint, Op_c2f, MPI_Op handle);
FERRY_MPI_(MPI_Op, Op_f2c, MPI_Fint handle);
FERRY_MPI_(MPI_Fint, Request_c2f, MPI_Request handle);
FERRY_MPI_(MPI_Request, Request_f2c, MPI_Fint handle);
FERRY_MPI_(MPI_Fint, Type_c2f, MPI_Datatype handle);
FERRY_MPI_(MPI_Datatype, Type_f2c, MPI_Fint handle);
FERRY_MPI_(int, Status_c2f, const MPI_Status *from, MPI_Fint *to);
FERRY_MPI_(int, Status_f2c, const MPI_Fint *from, MPI_Status *to);
FERRY_MPI_(int, Status_c2f08, const MPI_Status *from, MPI_F08_status *to);
FERRY_MPI_(int, Status_f082c, const MPI_F08_status *from, MPI_Status *to);
FERRY_MPI_(int, Status_f2f08, const MPI_Fint *from, MPI_F08_status *to);
FERRY_MPI_(int, Status_f082f, const MPI_F08_status *from, MPI_Fint *to);

/* ---- MPI 1's names, which old programs still use --------------------------------------------- */

FERRY_MPI_(int, Keyval_create, MPI_Copy_function *copy_fn, MPI_Delete_function *delete_fn,
           int *keyval, void *extra_state);
FERRY_MPI_(int, Keyval_free, int *keyval);
FERRY_MPI_(int, Attr_put, MPI_Comm comm, int keyval, void *attribute_val);
FERRY_MPI_(int, Attr_get, MPI_Comm comm, int keyval, void *attribute_val, int *flag);
FERRY_MPI_(int, Attr_delete, MPI_Comm comm, int keyval);
FERRY_MPI_(int, Errhandler_create, MPI_Handler_function *function, MPI_Errhandler *errhandler);
FERRY_MPI_(int, Errhandler_set, MPI_Comm comm, MPI_Errhandler errhandler);
FERRY_MPI_(int, Errhandler_get, MPI_Comm comm, MPI_Errhandler *errhandler);
FERRY_MPI_(int, Address, void *location, MPI_Aint *address);
FERRY_MPI_(int, Type_hvector, int count, int blocklength, MPI_Aint stride, MPI_Datatype oldtype,
           MPI_Datatype *newtype);
FERRY_MPI_(int, Type_hindexed, int count, int blocklengths[], MPI_Aint displacements[],
           MPI_Datatype oldtype, MPI_Datatype *newtype);
FERRY_MPI_(int, Type_struct, int count, int blocklengths[], MPI_Aint displacements[],
           MPI_Datatype types[], MPI_Datatype *newtype);
FERRY_MPI_(int, Type_extent, MPI_Datatype datatype, MPI_Aint *extent);
FERRY_MPI_(int, Type_lb, MPI_Datatype datatype, MPI_Aint *displacement);
FERRY_MPI_(int, Type_ub, MPI_Datatype datatype, MPI_Aint *displacement);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

#endif
