/* The one-sided calls that take counts. */
#include "rma/access.h"
#include "rma/accumulate.h"

/* ---- Windows -------------------------------------------------------------------------------- */

COUNTED(Win_create, void *base, MPI_Aint size, displacement_type disp_unit, MPI_Info info,
        MPI_Comm comm, MPI_Win *win)
{
    return END_ON(
        comm, window_create(MPI_WIN_FLAVOR_CREATE, base, size, disp_unit, info, comm, NULL, win));
}

COUNTED(Win_allocate, MPI_Aint size, displacement_type disp_unit, MPI_Info info, MPI_Comm comm,
        void *baseptr, MPI_Win *win)
{
    return END_ON(comm, window_create(MPI_WIN_FLAVOR_ALLOCATE, NULL, size, disp_unit, info, comm,
                                      baseptr, win));
}

COUNTED(Win_allocate_shared, MPI_Aint size, displacement_type disp_unit, MPI_Info info,
        MPI_Comm comm, void *baseptr, MPI_Win *win)
{
    return END_ON(comm, window_create(MPI_WIN_FLAVOR_SHARED, NULL, size, disp_unit, info, comm,
                                      baseptr, win));
}

/* As in MPI 4.1, it takes other windows too, and memory that is out of reach has the size 0. */
COUNTED(Win_shared_query, MPI_Win win, int rank, MPI_Aint *size, displacement_type *disp_unit,
        void *baseptr)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    NEED_WIN(win, REQUIRE(window->flavor != MPI_WIN_FLAVOR_DYNAMIC, MPI_ERR_RMA_FLAVOR,
                          "a dynamic window has no memory to ask for"));
    for (int each = 0; rank == MPI_PROC_NULL && each < window->comm->size; each++)
        if (window->targets[each].bytes > 0 || each == window->comm->size - 1)
            rank = each;
    NEED_WIN(win, check_rank(window->comm, rank, "rank", MPI_ERR_RANK));
    const rma_target *const target = &window->targets[rank];
    NEED_WIN(win, GIVE(size, target->mapped ? (MPI_Aint)target->bytes : 0));
    NEED_WIN(win, GIVE(disp_unit, count_or_undefined(target->unit)));
    NEED_WIN(win, GIVEN(baseptr));
    memcpy(baseptr, (const void *)&target->mapped, sizeof target->mapped);
    return MPI_SUCCESS;
}

/* ---- Accesses ------------------------------------------------------------------------------- */

#define ORIGIN count_type origin_count, MPI_Datatype origin_datatype
#define RESULT void *result_addr, count_type result_count, MPI_Datatype result_datatype
#define TARGET \
    int target_rank, MPI_Aint target_disp, count_type target_count, MPI_Datatype target_datatype

#define MOVE(way)                                                                          \
    access_move(way, origin_addr, origin_count, origin_datatype, target_rank, target_disp, \
                target_count, target_datatype, win)
#define ACCUMULATE(result)                                                               \
    access_accumulate(&(rma_buffer){origin_addr, origin_count, origin_datatype}, result, \
                      target_rank, target_disp, target_count, target_datatype, op, win)

/* Such as MPI_Put and MPI_Rput. */
#define ACCESS(plain, with_request, attempt, ...)                         \
    COUNTED(plain, __VA_ARGS__, MPI_Win win)                              \
    {                                                                     \
        return END_WIN(win, attempt);                                     \
    }                                                                     \
    COUNTED(with_request, __VA_ARGS__, MPI_Win win, MPI_Request *request) \
    {                                                                     \
        NEED_WIN(win, GIVE(request, MPI_REQUEST_NULL));                   \
        NEED_WIN(win, attempt);                                           \
        return END_WIN(win, access_request(win, target_rank, request));   \
    }

ACCESS(Put, Rput, MOVE(PUT), const void *origin_addr, ORIGIN, TARGET)
ACCESS(Get, Rget, MOVE(GET), void *origin_addr, ORIGIN, TARGET)
ACCESS(Accumulate, Raccumulate, ACCUMULATE(NULL), const void *origin_addr, ORIGIN, TARGET,
       MPI_Op op)
ACCESS(Get_accumulate, Rget_accumulate,
       ACCUMULATE((&(rma_buffer){result_addr, result_count, result_datatype})),
       const void *origin_addr, ORIGIN, RESULT, TARGET, MPI_Op op)
