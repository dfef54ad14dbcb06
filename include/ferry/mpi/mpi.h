/* The part of MPI 3.1 that Ferry serves. The standard is the reference for each call, and
 * docs/mpi-programs.md lists what is left out: none of that is declared here.
 *
 * MPI_Send links as ferry_mpi_Send, and so on, so a real MPI can live in the same process.
 * It compiles as C89 and as C++98. */
#ifndef FERRY_MPI_MPI_H
#define FERRY_MPI_MPI_H

#include <stddef.h>
#include <stdint.h>

#define FERRY_MPI 1
#define MPI_VERSION 3
#define MPI_SUBVERSION 1

#define FERRY_MPI_(name) __asm__("ferry_mpi_" #name) __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Handles and constants ------------------------------------------------------------------- */

/* Handles are integer constants, fit for static initialisers and case labels. No value is of two
 * kinds, so swapped arguments are caught. */
typedef int MPI_Comm, MPI_Datatype, MPI_Op, MPI_Errhandler, MPI_Info;
typedef struct ferry_request *MPI_Request;

typedef ptrdiff_t MPI_Aint;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wlong-long"
typedef long long MPI_Offset, MPI_Count;
#pragma GCC diagnostic pop

typedef struct MPI_Status {
    int MPI_ERROR, MPI_SOURCE, MPI_TAG;
    size_t ferry_bytes;
} MPI_Status;

typedef void MPI_User_function(void *invec, void *inoutvec, int *len, MPI_Datatype *datatype);

#define MPI_COMM_NULL 0
#define MPI_COMM_WORLD 0x10000000
#define MPI_COMM_SELF 0x10000001

#define MPI_DATATYPE_NULL 0
#define MPI_CHAR 0x20000000
#define MPI_SIGNED_CHAR 0x20000001
#define MPI_UNSIGNED_CHAR 0x20000002
#define MPI_SHORT 0x20000003
#define MPI_UNSIGNED_SHORT 0x20000004
#define MPI_INT 0x20000005
#define MPI_UNSIGNED 0x20000006
#define MPI_LONG 0x20000007
#define MPI_UNSIGNED_LONG 0x20000008
#define MPI_LONG_LONG 0x20000009
#define MPI_UNSIGNED_LONG_LONG 0x2000000a
#define MPI_FLOAT 0x2000000b
#define MPI_DOUBLE 0x2000000c
#define MPI_LONG_DOUBLE 0x2000000d
#define MPI_BYTE 0x2000000e
#define MPI_WCHAR 0x2000000f
#define MPI_C_BOOL 0x20000010
#define MPI_INT8_T 0x20000011
#define MPI_INT16_T 0x20000012
#define MPI_INT32_T 0x20000013
#define MPI_INT64_T 0x20000014
#define MPI_UINT8_T 0x20000015
#define MPI_UINT16_T 0x20000016
#define MPI_UINT32_T 0x20000017
#define MPI_UINT64_T 0x20000018
#define MPI_AINT 0x20000019
#define MPI_OFFSET 0x2000001a
#define MPI_COUNT 0x2000001b
#define MPI_C_FLOAT_COMPLEX 0x2000001c
#define MPI_C_DOUBLE_COMPLEX 0x2000001d
#define MPI_C_LONG_DOUBLE_COMPLEX 0x2000001e
#define MPI_CXX_BOOL 0x2000001f
#define MPI_CXX_FLOAT_COMPLEX 0x20000020
#define MPI_CXX_DOUBLE_COMPLEX 0x20000021
#define MPI_CXX_LONG_DOUBLE_COMPLEX 0x20000022
#define MPI_FLOAT_INT 0x20000023
#define MPI_DOUBLE_INT 0x20000024
#define MPI_LONG_INT 0x20000025
#define MPI_2INT 0x20000026
#define MPI_SHORT_INT 0x20000027
#define MPI_LONG_DOUBLE_INT 0x20000028
#define MPI_LONG_LONG_INT MPI_LONG_LONG
#define MPI_C_COMPLEX MPI_C_FLOAT_COMPLEX

#define MPI_OP_NULL 0
#define MPI_MAX 0x30000000
#define MPI_MIN 0x30000001
#define MPI_SUM 0x30000002
#define MPI_PROD 0x30000003
#define MPI_LAND 0x30000004
#define MPI_LOR 0x30000005
#define MPI_LXOR 0x30000006
#define MPI_BAND 0x30000007
#define MPI_BOR 0x30000008
#define MPI_BXOR 0x30000009
#define MPI_MINLOC 0x3000000a
#define MPI_MAXLOC 0x3000000b

#define MPI_ERRHANDLER_NULL 0
#define MPI_ERRORS_ARE_FATAL 0x40000000
#define MPI_ERRORS_RETURN 0x40000001

#define MPI_INFO_NULL 0
#define MPI_REQUEST_NULL ((MPI_Request)0)
#define MPI_STATUS_IGNORE ((MPI_Status *)0)
#define MPI_STATUSES_IGNORE ((MPI_Status *)0)
#define MPI_IN_PLACE ((void *)1)

#define MPI_ANY_SOURCE (-1)
#define MPI_ANY_TAG (-1)
#define MPI_PROC_NULL (-32767)
#define MPI_UNDEFINED (-32766)
#define MPI_TAG_UB 0x50000000
#define MPI_COMM_TYPE_SHARED 1

#define MPI_THREAD_SINGLE 0
#define MPI_THREAD_FUNNELED 1
#define MPI_THREAD_SERIALIZED 2
#define MPI_THREAD_MULTIPLE 3

#define MPI_MAX_PROCESSOR_NAME 256
#define MPI_MAX_LIBRARY_VERSION_STRING 256
#define MPI_MAX_ERROR_STRING 512

/* Every error code is its own class. */
#define MPI_SUCCESS 0
#define MPI_ERR_BUFFER 1
#define MPI_ERR_COUNT 2
#define MPI_ERR_TYPE 3
#define MPI_ERR_TAG 4
#define MPI_ERR_COMM 5
#define MPI_ERR_RANK 6
#define MPI_ERR_REQUEST 7
#define MPI_ERR_ROOT 8
#define MPI_ERR_GROUP 9
#define MPI_ERR_OP 10
#define MPI_ERR_TOPOLOGY 11
#define MPI_ERR_DIMS 12
#define MPI_ERR_ARG 13
#define MPI_ERR_UNKNOWN 14
#define MPI_ERR_TRUNCATE 15
#define MPI_ERR_OTHER 16
#define MPI_ERR_INTERN 17
#define MPI_ERR_IN_STATUS 18
#define MPI_ERR_PENDING 19
#define MPI_ERR_KEYVAL 20
#define MPI_ERR_NO_MEM 21
#define MPI_ERR_INFO 22
#define MPI_ERR_LASTCODE 127

/* ---- Starting, ending and errors ------------------------------------------------------------- */

int MPI_Init(int *argc, char ***argv) FERRY_MPI_(Init);
int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) FERRY_MPI_(Init_thread);
int MPI_Query_thread(int *provided) FERRY_MPI_(Query_thread);
int MPI_Is_thread_main(int *flag) FERRY_MPI_(Is_thread_main);
int MPI_Initialized(int *flag) FERRY_MPI_(Initialized);
int MPI_Finalize(void) FERRY_MPI_(Finalize);
int MPI_Finalized(int *flag) FERRY_MPI_(Finalized);
int MPI_Abort(MPI_Comm comm, int errorcode) FERRY_MPI_(Abort);

double MPI_Wtime(void) FERRY_MPI_(Wtime);
double MPI_Wtick(void) FERRY_MPI_(Wtick);
int MPI_Get_processor_name(char *name, int *resultlen) FERRY_MPI_(Get_processor_name);
int MPI_Get_version(int *version, int *subversion) FERRY_MPI_(Get_version);
int MPI_Get_library_version(char *version, int *resultlen) FERRY_MPI_(Get_library_version);
int MPI_Alloc_mem(MPI_Aint size, MPI_Info info, void *baseptr) FERRY_MPI_(Alloc_mem);
int MPI_Free_mem(void *base) FERRY_MPI_(Free_mem);

int MPI_Error_class(int errorcode, int *errorclass) FERRY_MPI_(Error_class);
/* For the code of this thread's last error, the text also gives its cause. */
int MPI_Error_string(int errorcode, char *string, int *resultlen) FERRY_MPI_(Error_string);
int MPI_Comm_set_errhandler(MPI_Comm comm, MPI_Errhandler errhandler)
    FERRY_MPI_(Comm_set_errhandler);
int MPI_Comm_get_errhandler(MPI_Comm comm, MPI_Errhandler *errhandler)
    FERRY_MPI_(Comm_get_errhandler);
int MPI_Errhandler_free(MPI_Errhandler *errhandler) FERRY_MPI_(Errhandler_free);

/* ---- Communicators --------------------------------------------------------------------------- */

int MPI_Comm_rank(MPI_Comm comm, int *rank) FERRY_MPI_(Comm_rank);
int MPI_Comm_size(MPI_Comm comm, int *size) FERRY_MPI_(Comm_size);
int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *newcomm) FERRY_MPI_(Comm_dup);
int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *newcomm) FERRY_MPI_(Comm_split);
int MPI_Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm *newcomm)
    FERRY_MPI_(Comm_split_type);
int MPI_Comm_free(MPI_Comm *comm) FERRY_MPI_(Comm_free);
int MPI_Comm_get_attr(MPI_Comm comm, int keyval, void *attribute_val, int *flag)
    FERRY_MPI_(Comm_get_attr);

/* ---- Types and operations -------------------------------------------------------------------- */

int MPI_Type_contiguous(int count, MPI_Datatype oldtype, MPI_Datatype *newtype)
    FERRY_MPI_(Type_contiguous);
int MPI_Type_commit(MPI_Datatype *datatype) FERRY_MPI_(Type_commit);
int MPI_Type_free(MPI_Datatype *datatype) FERRY_MPI_(Type_free);
int MPI_Type_size(MPI_Datatype datatype, int *size) FERRY_MPI_(Type_size);
int MPI_Type_get_extent(MPI_Datatype datatype, MPI_Aint *lb, MPI_Aint *extent)
    FERRY_MPI_(Type_get_extent);

int MPI_Op_create(MPI_User_function *user_fn, int commute, MPI_Op *op) FERRY_MPI_(Op_create);
int MPI_Op_free(MPI_Op *op) FERRY_MPI_(Op_free);
int MPI_Reduce_local(const void *inbuf, void *inoutbuf, int count, MPI_Datatype datatype, MPI_Op op)
    FERRY_MPI_(Reduce_local);

/* ---- Messages -------------------------------------------------------------------------------- */

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
    FERRY_MPI_(Send);
int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request) FERRY_MPI_(Isend);
int MPI_Ssend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
    FERRY_MPI_(Ssend);
int MPI_Issend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
               MPI_Request *request) FERRY_MPI_(Issend);
int MPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Status *status) FERRY_MPI_(Recv);
int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request *request) FERRY_MPI_(Irecv);
int MPI_Sendrecv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                 void *recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag,
                 MPI_Comm comm, MPI_Status *status) FERRY_MPI_(Sendrecv);
int MPI_Sendrecv_replace(void *buf, int count, MPI_Datatype datatype, int dest, int sendtag,
                         int source, int recvtag, MPI_Comm comm, MPI_Status *status)
    FERRY_MPI_(Sendrecv_replace);
int MPI_Probe(int source, int tag, MPI_Comm comm, MPI_Status *status) FERRY_MPI_(Probe);
int MPI_Iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
    FERRY_MPI_(Iprobe);
int MPI_Get_count(const MPI_Status *status, MPI_Datatype datatype, int *count)
    FERRY_MPI_(Get_count);

/* ---- Requests -------------------------------------------------------------------------------- */

int MPI_Wait(MPI_Request *request, MPI_Status *status) FERRY_MPI_(Wait);
int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status) FERRY_MPI_(Test);
int MPI_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status)
    FERRY_MPI_(Waitany);
int MPI_Testany(int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status)
    FERRY_MPI_(Testany);
int MPI_Waitall(int count, MPI_Request requests[], MPI_Status *statuses) FERRY_MPI_(Waitall);
int MPI_Testall(int count, MPI_Request requests[], int *flag, MPI_Status *statuses)
    FERRY_MPI_(Testall);
int MPI_Waitsome(int incount, MPI_Request requests[], int *outcount, int indices[],
                 MPI_Status *statuses) FERRY_MPI_(Waitsome);
int MPI_Testsome(int incount, MPI_Request requests[], int *outcount, int indices[],
                 MPI_Status *statuses) FERRY_MPI_(Testsome);
int MPI_Request_get_status(MPI_Request request, int *flag, MPI_Status *status)
    FERRY_MPI_(Request_get_status);
int MPI_Request_free(MPI_Request *request) FERRY_MPI_(Request_free);
/* A send is never cancelled: it ends as it would have. */
int MPI_Cancel(MPI_Request *request) FERRY_MPI_(Cancel);
int MPI_Test_cancelled(const MPI_Status *status, int *flag) FERRY_MPI_(Test_cancelled);

/* ---- Collectives ----------------------------------------------------------------------------- */

int MPI_Barrier(MPI_Comm comm) FERRY_MPI_(Barrier);
int MPI_Ibarrier(MPI_Comm comm, MPI_Request *request) FERRY_MPI_(Ibarrier);
int MPI_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm)
    FERRY_MPI_(Bcast);
int MPI_Ibcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm,
               MPI_Request *request) FERRY_MPI_(Ibcast);

int MPI_Gather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
               int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm) FERRY_MPI_(Gather);
int MPI_Igather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request)
    FERRY_MPI_(Igather);
int MPI_Gatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                const int recvcounts[], const int displs[], MPI_Datatype recvtype, int root,
                MPI_Comm comm) FERRY_MPI_(Gatherv);
int MPI_Igatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                 const int recvcounts[], const int displs[], MPI_Datatype recvtype, int root,
                 MPI_Comm comm, MPI_Request *request) FERRY_MPI_(Igatherv);
int MPI_Scatter(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm) FERRY_MPI_(Scatter);
int MPI_Iscatter(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                 int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                 MPI_Request *request) FERRY_MPI_(Iscatter);
int MPI_Scatterv(const void *sendbuf, const int sendcounts[], const int displs[],
                 MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype,
                 int root, MPI_Comm comm) FERRY_MPI_(Scatterv);
int MPI_Iscatterv(const void *sendbuf, const int sendcounts[], const int displs[],
                  MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype,
                  int root, MPI_Comm comm, MPI_Request *request) FERRY_MPI_(Iscatterv);
int MPI_Allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                  int recvcount, MPI_Datatype recvtype, MPI_Comm comm) FERRY_MPI_(Allgather);
int MPI_Iallgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                   int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
    FERRY_MPI_(Iallgather);
int MPI_Allgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                   const int recvcounts[], const int displs[], MPI_Datatype recvtype, MPI_Comm comm)
    FERRY_MPI_(Allgatherv);
int MPI_Iallgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                    const int recvcounts[], const int displs[], MPI_Datatype recvtype,
                    MPI_Comm comm, MPI_Request *request) FERRY_MPI_(Iallgatherv);
int MPI_Alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                 int recvcount, MPI_Datatype recvtype, MPI_Comm comm) FERRY_MPI_(Alltoall);
int MPI_Ialltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                  int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
    FERRY_MPI_(Ialltoall);
int MPI_Alltoallv(const void *sendbuf, const int sendcounts[], const int sdispls[],
                  MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int rdispls[],
                  MPI_Datatype recvtype, MPI_Comm comm) FERRY_MPI_(Alltoallv);
int MPI_Ialltoallv(const void *sendbuf, const int sendcounts[], const int sdispls[],
                   MPI_Datatype sendtype, void *recvbuf, const int recvcounts[],
                   const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
    FERRY_MPI_(Ialltoallv);

int MPI_Reduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               int root, MPI_Comm comm) FERRY_MPI_(Reduce);
int MPI_Ireduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                int root, MPI_Comm comm, MPI_Request *request) FERRY_MPI_(Ireduce);
int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) FERRY_MPI_(Allreduce);
int MPI_Iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                   MPI_Comm comm, MPI_Request *request) FERRY_MPI_(Iallreduce);
int MPI_Reduce_scatter_block(const void *sendbuf, void *recvbuf, int recvcount,
                             MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
    FERRY_MPI_(Reduce_scatter_block);
int MPI_Ireduce_scatter_block(const void *sendbuf, void *recvbuf, int recvcount,
                              MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
    FERRY_MPI_(Ireduce_scatter_block);
int MPI_Reduce_scatter(const void *sendbuf, void *recvbuf, const int recvcounts[],
                       MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) FERRY_MPI_(Reduce_scatter);
int MPI_Ireduce_scatter(const void *sendbuf, void *recvbuf, const int recvcounts[],
                        MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
    FERRY_MPI_(Ireduce_scatter);
int MPI_Scan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
             MPI_Comm comm) FERRY_MPI_(Scan);
int MPI_Iscan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
              MPI_Comm comm, MPI_Request *request) FERRY_MPI_(Iscan);
int MPI_Exscan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               MPI_Comm comm) FERRY_MPI_(Exscan);
int MPI_Iexscan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                MPI_Comm comm, MPI_Request *request) FERRY_MPI_(Iexscan);

#ifdef __cplusplus
}
#endif

#endif
