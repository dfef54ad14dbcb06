/* The calls that take counts. mpi.h includes this twice, for int and for MPI_Count. */

/* Such as MPI_Send, MPI_Isend and MPI_Send_init. */
#define FERRY_MPI_SEND_(blocking, starting)                                                  \
    FERRY_MPI_COUNTED_(blocking, const void *buf, FERRY_COUNT_ count, MPI_Datatype datatype, \
                       int dest, int tag, MPI_Comm comm);                                    \
    FERRY_MPI_COUNTED_(starting, const void *buf, FERRY_COUNT_ count, MPI_Datatype datatype, \
                       int dest, int tag, MPI_Comm comm, MPI_Request *request);              \
    FERRY_MPI_COUNTED_(blocking##_init, const void *buf, FERRY_COUNT_ count,                 \
                       MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,              \
                       MPI_Request *request)

/* Such as MPI_Bcast, MPI_Ibcast and MPI_Bcast_init. */
#define FERRY_MPI_COLLECTIVE_(blocking, starting, ...)                              \
    FERRY_MPI_COUNTED_(blocking, __VA_ARGS__, MPI_Comm comm);                       \
    FERRY_MPI_COUNTED_(starting, __VA_ARGS__, MPI_Comm comm, MPI_Request *request); \
    FERRY_MPI_COUNTED_(blocking##_init, __VA_ARGS__, MPI_Comm comm, MPI_Info info,  \
                       MPI_Request *request)

/* ---- Messages -------------------------------------------------------------------------------- */

FERRY_MPI_SEND_(Send, Isend);
FERRY_MPI_SEND_(Ssend, Issend);
FERRY_MPI_SEND_(Rsend, Irsend);
FERRY_MPI_SEND_(Bsend, Ibsend);
FERRY_MPI_COUNTED_(Recv, void *buf, FERRY_COUNT_ count, MPI_Datatype datatype, int source, int tag,
                   MPI_Comm comm, MPI_Status *status);
FERRY_MPI_COUNTED_(Irecv, void *buf, FERRY_COUNT_ count, MPI_Datatype datatype, int source, int tag,
                   MPI_Comm comm, MPI_Request *request);
FERRY_MPI_COUNTED_(Recv_init, void *buf, FERRY_COUNT_ count, MPI_Datatype datatype, int source,
                   int tag, MPI_Comm comm, MPI_Request *request);
FERRY_MPI_COUNTED_(Mrecv, void *buf, FERRY_COUNT_ count, MPI_Datatype datatype,
                   MPI_Message *message, MPI_Status *status);
FERRY_MPI_COUNTED_(Imrecv, void *buf, FERRY_COUNT_ count, MPI_Datatype datatype,
                   MPI_Message *message, MPI_Request *request);
FERRY_MPI_COUNTED_(Sendrecv, const void *sendbuf, FERRY_COUNT_ sendcount, MPI_Datatype sendtype,
                   int dest, int sendtag, void *recvbuf, FERRY_COUNT_ recvcount,
                   MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm,
                   MPI_Status *status);
FERRY_MPI_COUNTED_(Sendrecv_replace, void *buf, FERRY_COUNT_ count, MPI_Datatype datatype, int dest,
                   int sendtag, int source, int recvtag, MPI_Comm comm, MPI_Status *status);
FERRY_MPI_COUNTED_(Buffer_attach, void *buffer, FERRY_COUNT_ size);
FERRY_MPI_COUNTED_(Buffer_detach, void *buffer_addr, FERRY_COUNT_ *size);
FERRY_MPI_COUNTED_(Get_count, const MPI_Status *status, MPI_Datatype datatype, FERRY_COUNT_ *count);
FERRY_MPI_COUNTED_(Get_elements, const MPI_Status *status, MPI_Datatype datatype,
                   FERRY_COUNT_ *count);
FERRY_MPI_COUNTED_(Status_set_elements, MPI_Status *status, MPI_Datatype datatype,
                   FERRY_COUNT_ count);

/* ---- Windows --------------------------------------------------------------------------------- */

/* Such as MPI_Put and MPI_Rput. */
#define FERRY_MPI_ONE_SIDED_(plain, with_request, ...)   \
    FERRY_MPI_COUNTED_(plain, __VA_ARGS__, MPI_Win win); \
    FERRY_MPI_COUNTED_(with_request, __VA_ARGS__, MPI_Win win, MPI_Request *request)

FERRY_MPI_COUNTED_(Win_create, void *base, MPI_Aint size, FERRY_DISPLACEMENT_ disp_unit,
                   MPI_Info info, MPI_Comm comm, MPI_Win *win);
FERRY_MPI_COUNTED_(Win_allocate, MPI_Aint size, FERRY_DISPLACEMENT_ disp_unit, MPI_Info info,
                   MPI_Comm comm, void *baseptr, MPI_Win *win);
FERRY_MPI_COUNTED_(Win_allocate_shared, MPI_Aint size, FERRY_DISPLACEMENT_ disp_unit, MPI_Info info,
                   MPI_Comm comm, void *baseptr, MPI_Win *win);
FERRY_MPI_COUNTED_(Win_shared_query, MPI_Win win, int rank, MPI_Aint *size,
                   FERRY_DISPLACEMENT_ *disp_unit, void *baseptr);
FERRY_MPI_ONE_SIDED_(Put, Rput, const void *origin_addr, FERRY_COUNT_ origin_count,
                     MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp,
                     FERRY_COUNT_ target_count, MPI_Datatype target_datatype);
FERRY_MPI_ONE_SIDED_(Get, Rget, void *origin_addr, FERRY_COUNT_ origin_count,
                     MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp,
                     FERRY_COUNT_ target_count, MPI_Datatype target_datatype);
FERRY_MPI_ONE_SIDED_(Accumulate, Raccumulate, const void *origin_addr, FERRY_COUNT_ origin_count,
                     MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp,
                     FERRY_COUNT_ target_count, MPI_Datatype target_datatype, MPI_Op op);
FERRY_MPI_ONE_SIDED_(Get_accumulate, Rget_accumulate, const void *origin_addr,
                     FERRY_COUNT_ origin_count, MPI_Datatype origin_datatype, void *result_addr,
                     FERRY_COUNT_ result_count, MPI_Datatype result_datatype, int target_rank,
                     MPI_Aint target_disp, FERRY_COUNT_ target_count, MPI_Datatype target_datatype,
                     MPI_Op op);

#undef FERRY_MPI_ONE_SIDED_

/* ---- Datatypes ------------------------------------------------------------------------------- */

FERRY_MPI_COUNTED_(Type_contiguous, FERRY_COUNT_ count, MPI_Datatype oldtype,
                   MPI_Datatype *newtype);
FERRY_MPI_COUNTED_(Type_vector, FERRY_COUNT_ count, FERRY_COUNT_ blocklength, FERRY_COUNT_ stride,
                   MPI_Datatype oldtype, MPI_Datatype *newtype);
FERRY_MPI_COUNTED_(Type_create_hvector, FERRY_COUNT_ count, FERRY_COUNT_ blocklength,
                   FERRY_ADDRESS_ stride, MPI_Datatype oldtype, MPI_Datatype *newtype);
FERRY_MPI_COUNTED_(Type_indexed, FERRY_COUNT_ count, const FERRY_COUNT_ blocklengths[],
                   const FERRY_COUNT_ displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype);
FERRY_MPI_COUNTED_(Type_create_hindexed, FERRY_COUNT_ count, const FERRY_COUNT_ blocklengths[],
                   const FERRY_ADDRESS_ displacements[], MPI_Datatype oldtype,
                   MPI_Datatype *newtype);
FERRY_MPI_COUNTED_(Type_create_indexed_block, FERRY_COUNT_ count, FERRY_COUNT_ blocklength,
                   const FERRY_COUNT_ displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype);
FERRY_MPI_COUNTED_(Type_create_hindexed_block, FERRY_COUNT_ count, FERRY_COUNT_ blocklength,
                   const FERRY_ADDRESS_ displacements[], MPI_Datatype oldtype,
                   MPI_Datatype *newtype);
FERRY_MPI_COUNTED_(Type_create_struct, FERRY_COUNT_ count, const FERRY_COUNT_ blocklengths[],
                   const FERRY_ADDRESS_ displacements[], const MPI_Datatype types[],
                   MPI_Datatype *newtype);
FERRY_MPI_COUNTED_(Type_create_subarray, int ndims, const FERRY_COUNT_ sizes[],
                   const FERRY_COUNT_ subsizes[], const FERRY_COUNT_ starts[], int order,
                   MPI_Datatype oldtype, MPI_Datatype *newtype);
FERRY_MPI_COUNTED_(Type_create_darray, int size, int rank, int ndims, const FERRY_COUNT_ gsizes[],
                   const int distribs[], const int dargs[], const int psizes[], int order,
                   MPI_Datatype oldtype, MPI_Datatype *newtype);
FERRY_MPI_COUNTED_(Type_create_resized, MPI_Datatype oldtype, FERRY_ADDRESS_ lb,
                   FERRY_ADDRESS_ extent, MPI_Datatype *newtype);
FERRY_MPI_COUNTED_(Type_size, MPI_Datatype datatype, FERRY_COUNT_ *size);
FERRY_MPI_COUNTED_(Type_get_extent, MPI_Datatype datatype, FERRY_ADDRESS_ *lb,
                   FERRY_ADDRESS_ *extent);
FERRY_MPI_COUNTED_(Type_get_true_extent, MPI_Datatype datatype, FERRY_ADDRESS_ *true_lb,
                   FERRY_ADDRESS_ *true_extent);
FERRY_MPI_COUNTED_(Pack, const void *inbuf, FERRY_COUNT_ incount, MPI_Datatype datatype,
                   void *outbuf, FERRY_COUNT_ outsize, FERRY_COUNT_ *position, MPI_Comm comm);
FERRY_MPI_COUNTED_(Unpack, const void *inbuf, FERRY_COUNT_ insize, FERRY_COUNT_ *position,
                   void *outbuf, FERRY_COUNT_ outcount, MPI_Datatype datatype, MPI_Comm comm);
FERRY_MPI_COUNTED_(Pack_size, FERRY_COUNT_ incount, MPI_Datatype datatype, MPI_Comm comm,
                   FERRY_COUNT_ *size);
FERRY_MPI_COUNTED_(Pack_external, const char *datarep, const void *inbuf, FERRY_COUNT_ incount,
                   MPI_Datatype datatype, void *outbuf, FERRY_ADDRESS_ outsize,
                   FERRY_ADDRESS_ *position);
FERRY_MPI_COUNTED_(Unpack_external, const char *datarep, const void *inbuf, FERRY_ADDRESS_ insize,
                   FERRY_ADDRESS_ *position, void *outbuf, FERRY_COUNT_ outcount,
                   MPI_Datatype datatype);
FERRY_MPI_COUNTED_(Pack_external_size, const char *datarep, FERRY_COUNT_ incount,
                   MPI_Datatype datatype, FERRY_ADDRESS_ *size);

/* ---- Collectives ----------------------------------------------------------------------------- */

FERRY_MPI_COLLECTIVE_(Bcast, Ibcast, void *buffer, FERRY_COUNT_ count, MPI_Datatype datatype,
                      int root);
FERRY_MPI_COLLECTIVE_(Gather, Igather, const void *sendbuf, FERRY_COUNT_ sendcount,
                      MPI_Datatype sendtype, void *recvbuf, FERRY_COUNT_ recvcount,
                      MPI_Datatype recvtype, int root);
FERRY_MPI_COLLECTIVE_(Gatherv, Igatherv, const void *sendbuf, FERRY_COUNT_ sendcount,
                      MPI_Datatype sendtype, void *recvbuf, const FERRY_COUNT_ recvcounts[],
                      const FERRY_DISPLACEMENT_ rdispls[], MPI_Datatype recvtype, int root);
FERRY_MPI_COLLECTIVE_(Scatter, Iscatter, const void *sendbuf, FERRY_COUNT_ sendcount,
                      MPI_Datatype sendtype, void *recvbuf, FERRY_COUNT_ recvcount,
                      MPI_Datatype recvtype, int root);
FERRY_MPI_COLLECTIVE_(Scatterv, Iscatterv, const void *sendbuf, const FERRY_COUNT_ sendcounts[],
                      const FERRY_DISPLACEMENT_ sdispls[], MPI_Datatype sendtype, void *recvbuf,
                      FERRY_COUNT_ recvcount, MPI_Datatype recvtype, int root);
FERRY_MPI_COLLECTIVE_(Allgather, Iallgather, const void *sendbuf, FERRY_COUNT_ sendcount,
                      MPI_Datatype sendtype, void *recvbuf, FERRY_COUNT_ recvcount,
                      MPI_Datatype recvtype);
FERRY_MPI_COLLECTIVE_(Allgatherv, Iallgatherv, const void *sendbuf, FERRY_COUNT_ sendcount,
                      MPI_Datatype sendtype, void *recvbuf, const FERRY_COUNT_ recvcounts[],
                      const FERRY_DISPLACEMENT_ rdispls[], MPI_Datatype recvtype);
FERRY_MPI_COLLECTIVE_(Alltoall, Ialltoall, const void *sendbuf, FERRY_COUNT_ sendcount,
                      MPI_Datatype sendtype, void *recvbuf, FERRY_COUNT_ recvcount,
                      MPI_Datatype recvtype);
FERRY_MPI_COLLECTIVE_(Alltoallv, Ialltoallv, const void *sendbuf, const FERRY_COUNT_ sendcounts[],
                      const FERRY_DISPLACEMENT_ sdispls[], MPI_Datatype sendtype, void *recvbuf,
                      const FERRY_COUNT_ recvcounts[], const FERRY_DISPLACEMENT_ rdispls[],
                      MPI_Datatype recvtype);
FERRY_MPI_COLLECTIVE_(Alltoallw, Ialltoallw, const void *sendbuf, const FERRY_COUNT_ sendcounts[],
                      const FERRY_DISPLACEMENT_ sdispls[], const MPI_Datatype sendtypes[],
                      void *recvbuf, const FERRY_COUNT_ recvcounts[],
                      const FERRY_DISPLACEMENT_ rdispls[], const MPI_Datatype recvtypes[]);
FERRY_MPI_COLLECTIVE_(Reduce, Ireduce, const void *sendbuf, void *recvbuf, FERRY_COUNT_ count,
                      MPI_Datatype datatype, MPI_Op op, int root);
FERRY_MPI_COLLECTIVE_(Allreduce, Iallreduce, const void *sendbuf, void *recvbuf, FERRY_COUNT_ count,
                      MPI_Datatype datatype, MPI_Op op);
FERRY_MPI_COLLECTIVE_(Reduce_scatter_block, Ireduce_scatter_block, const void *sendbuf,
                      void *recvbuf, FERRY_COUNT_ count, MPI_Datatype datatype, MPI_Op op);
FERRY_MPI_COLLECTIVE_(Reduce_scatter, Ireduce_scatter, const void *sendbuf, void *recvbuf,
                      const FERRY_COUNT_ recvcounts[], MPI_Datatype datatype, MPI_Op op);
FERRY_MPI_COLLECTIVE_(Scan, Iscan, const void *sendbuf, void *recvbuf, FERRY_COUNT_ count,
                      MPI_Datatype datatype, MPI_Op op);
FERRY_MPI_COLLECTIVE_(Exscan, Iexscan, const void *sendbuf, void *recvbuf, FERRY_COUNT_ count,
                      MPI_Datatype datatype, MPI_Op op);
FERRY_MPI_COLLECTIVE_(Neighbor_allgather, Ineighbor_allgather, const void *sendbuf,
                      FERRY_COUNT_ sendcount, MPI_Datatype sendtype, void *recvbuf,
                      FERRY_COUNT_ recvcount, MPI_Datatype recvtype);
FERRY_MPI_COLLECTIVE_(Neighbor_allgatherv, Ineighbor_allgatherv, const void *sendbuf,
                      FERRY_COUNT_ sendcount, MPI_Datatype sendtype, void *recvbuf,
                      const FERRY_COUNT_ recvcounts[], const FERRY_DISPLACEMENT_ rdispls[],
                      MPI_Datatype recvtype);
FERRY_MPI_COLLECTIVE_(Neighbor_alltoall, Ineighbor_alltoall, const void *sendbuf,
                      FERRY_COUNT_ sendcount, MPI_Datatype sendtype, void *recvbuf,
                      FERRY_COUNT_ recvcount, MPI_Datatype recvtype);
FERRY_MPI_COLLECTIVE_(Neighbor_alltoallv, Ineighbor_alltoallv, const void *sendbuf,
                      const FERRY_COUNT_ sendcounts[], const FERRY_DISPLACEMENT_ sdispls[],
                      MPI_Datatype sendtype, void *recvbuf, const FERRY_COUNT_ recvcounts[],
                      const FERRY_DISPLACEMENT_ rdispls[], MPI_Datatype recvtype);
FERRY_MPI_COLLECTIVE_(Neighbor_alltoallw, Ineighbor_alltoallw, const void *sendbuf,
                      const FERRY_COUNT_ sendcounts[], const MPI_Aint sdispls[],
                      const MPI_Datatype sendtypes[], void *recvbuf,
                      const FERRY_COUNT_ recvcounts[], const MPI_Aint rdispls[],
                      const MPI_Datatype recvtypes[]);
FERRY_MPI_COUNTED_(Reduce_local, const void *inbuf, void *inoutbuf, FERRY_COUNT_ count,
                   MPI_Datatype datatype, MPI_Op op);

/* ---- Files ----------------------------------------------------------------------------------- */

/* Such as MPI_File_read, and its collective and non-blocking forms. */
#define FERRY_MPI_ACCESS_(name, ...)                                                     \
    FERRY_MPI_COUNTED_(File_##name, MPI_File fh, __VA_ARGS__, MPI_Status *status);       \
    FERRY_MPI_COUNTED_(File_i##name, MPI_File fh, __VA_ARGS__, MPI_Request *request);    \
    FERRY_MPI_COUNTED_(File_##name##_all, MPI_File fh, __VA_ARGS__, MPI_Status *status); \
    FERRY_MPI_COUNTED_(File_##name##_all_begin, MPI_File fh, __VA_ARGS__);               \
    FERRY_MPI_COUNTED_(File_i##name##_all, MPI_File fh, __VA_ARGS__, MPI_Request *request)

/* Such as MPI_File_read_shared, MPI_File_iread_shared and MPI_File_read_ordered. */
#define FERRY_MPI_SHARED_ACCESS_(name, ...)                                                    \
    FERRY_MPI_COUNTED_(File_##name##_shared, MPI_File fh, __VA_ARGS__, MPI_Status *status);    \
    FERRY_MPI_COUNTED_(File_i##name##_shared, MPI_File fh, __VA_ARGS__, MPI_Request *request); \
    FERRY_MPI_COUNTED_(File_##name##_ordered, MPI_File fh, __VA_ARGS__, MPI_Status *status);   \
    FERRY_MPI_COUNTED_(File_##name##_ordered_begin, MPI_File fh, __VA_ARGS__)

FERRY_MPI_ACCESS_(read, void *buf, FERRY_COUNT_ count, MPI_Datatype datatype);
FERRY_MPI_ACCESS_(write, const void *buf, FERRY_COUNT_ count, MPI_Datatype datatype);
FERRY_MPI_ACCESS_(read_at, MPI_Offset offset, void *buf, FERRY_COUNT_ count, MPI_Datatype datatype);
FERRY_MPI_ACCESS_(write_at, MPI_Offset offset, const void *buf, FERRY_COUNT_ count,
                  MPI_Datatype datatype);
FERRY_MPI_SHARED_ACCESS_(read, void *buf, FERRY_COUNT_ count, MPI_Datatype datatype);
FERRY_MPI_SHARED_ACCESS_(write, const void *buf, FERRY_COUNT_ count, MPI_Datatype datatype);
FERRY_MPI_COUNTED_(File_get_type_extent, MPI_File fh, MPI_Datatype datatype,
                   FERRY_ADDRESS_ *extent);

#undef FERRY_MPI_ACCESS_
#undef FERRY_MPI_SHARED_ACCESS_
#undef FERRY_MPI_SEND_
#undef FERRY_MPI_COLLECTIVE_
#undef FERRY_MPI_COUNTED_
#undef FERRY_COUNT_
#undef FERRY_DISPLACEMENT_
#undef FERRY_ADDRESS_
