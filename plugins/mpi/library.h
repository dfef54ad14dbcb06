/* The MPI library as a whole, which starts once a process and serves all of its worlds. */
#ifndef MPI_LIBRARY_H
#define MPI_LIBRARY_H

#include <ferry/plugin.h>
#include <mpi.h>
#include <stdatomic.h>

enum { MILLISECOND = 1000000, SECOND = 1000 * MILLISECOND };

/* The plugin calls MPI_Isend as mpi.Isend, since Ferry's own MPI library may hold the name. */
/* clang-format off */
#define MPI_FUNCTIONS(X)                                                                          \
    X(Abort) X(Allgather) X(Allreduce) X(Alltoall) X(Barrier) X(Bcast) X(Cancel)                  \
    X(Comm_create_group) X(Comm_create_keyval) X(Comm_free) X(Comm_free_keyval) X(Comm_group)     \
    X(Comm_idup) X(Comm_rank) X(Comm_set_attr) X(Comm_set_errhandler) X(Comm_size) X(Comm_split)  \
    X(Comm_test_inter) X(Error_string) X(Finalize) X(Finalized) X(Gather) X(Get_count)            \
    X(Get_library_version) X(Group_free) X(Group_incl) X(Iallgather) X(Ibarrier) X(Improbe)       \
    X(Imrecv) X(Init_thread) X(Initialized) X(Irecv) X(Isend) X(Query_thread) X(Reduce)           \
    X(Reduce_scatter_block) X(Rget) X(Rput) X(Scan) X(Scatter) X(Test) X(Testsome) X(Wait)        \
    X(Win_allocate) X(Win_create) X(Win_flush) X(Win_flush_all) X(Win_free) X(Win_get_attr)       \
    X(Win_lock_all) X(Win_set_errhandler) X(Win_sync) X(Win_unlock_all)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a field */
#define MPI_FUNCTION_FIELD(name) __typeof__(MPI_##name) *name;
typedef struct {
    MPI_FUNCTIONS(MPI_FUNCTION_FIELD)
} mpi_functions;

/* The slot available. It sets the two tables, which are the same for every world. */
ferry_status library_bind(const ferry_instance *instance);
extern mpi_functions mpi;
extern const ferry_services *core;
/* Whether it found MPI's names held by Ferry's own MPI library. */
bool library_is_beside_ferrys(void);

/* Once MPI_Finalize has begun, no call of MPI is allowed. */
extern atomic_bool library_finalized;
static inline bool library_is_finalized(void)
{
    return atomic_load_explicit(&library_finalized, memory_order_relaxed);
}

/* Local: says why MPI cannot be used, or could not be started, if so. */
ferry_status library_check(const ferry_instance *instance);
/* Checks, and starts MPI unless it is running. That takes all the launcher's ranks. */
ferry_status library_start(const ferry_instance *instance);

/* Whether MPI has been started in this process, a world has used it, and the plugin started it. */
bool library_is_started(void);
bool library_is_in_use(void);
bool library_is_ours(void);

/* Such as "Open MPI v4.1.4" or "MPICH Version: 4.0.2". A standard-ABI build learns only from this
 * whose library it has been given. */
void library_name(char name[MPI_MAX_LIBRARY_VERSION_STRING]);
bool library_is_open_mpi(void);

/* The communicator that holds the instance's ranks: the adopted one, or else MPI's world. */
MPI_Comm library_parent(const ferry_instance *instance);
/* Makes a communicator of some of the parent's ranks. It blocks until all of those have come. */
ferry_status library_make_comm(MPI_Comm parent, int size, const int *ranks, MPI_Comm *comm);

/* Records MPI's words for an error of `call`, and returns FERRY_ERR_TRANSPORT. */
ferry_status library_error(const char *call, int code);
/* Passes the time between two polls of a wait that began at `start`: the older, the lazier. */
void library_pause(int64_t start);

#endif
